-- The query of an ORDER BY distance may come from another table.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/shapes.sql

CREATE TABLE probes AS SELECT id, CASE WHEN id > 1 THEN random_vector(-id, 8) END AS v FROM generate_series(1, 5) AS id;
CREATE TABLE tenants AS SELECT generate_series(0, 5) AS tenant;
CREATE TABLE parts (LIKE items) PARTITION BY RANGE (id);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (2900);
CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE items;
CREATE INDEX ON parts_low USING flash (v);
ANALYZE probes, tenants, parts;

CREATE FUNCTION vector_of(int) RETURNS real[] STABLE AS $$
BEGIN
	RETURN random_vector($1, 8);
END $$ LANGUAGE plpgsql;

CREATE FUNCTION nearest(tables text, OUT custom text, OUT generic text, OUT rows int)
RETURN tried('SELECT b.id, b.v <=> a.v FROM ' || tables || ' ORDER BY 2, 1 LIMIT 5', '7::int');

-- With one query row at most, the search is as it is for a constant.
SELECT tables, nearest.* FROM (VALUES
	('items a, items b WHERE a.id = $1'),
	('items a, items b WHERE a.id = -$1'),
	('items a JOIN items b ON b.id <> a.id WHERE a.id = $1'),
	('items a JOIN items b ON b.tenant <> a.tenant WHERE a.id = $1'),
	('items a JOIN items b ON b.v <=> a.v < 0.01 WHERE a.id = $1'),
	('items a, items b JOIN tenants t USING (tenant) WHERE a.id = $1'),
	('items b, (SELECT v FROM probes WHERE id < $1 ORDER BY id DESC LIMIT 1) a'),
	('items b, (SELECT max(v) AS v FROM probes) a'),
	('items b, (VALUES (vector_of($1))) a (v)'),
	('items b, vector_of($1) a (v)'),
	('items q, LATERAL vector_of(q.id) a (v), items b WHERE q.id = $1')
) AS statements (tables), nearest(tables);

SELECT definition, tried.* FROM (VALUES
	('(SELECT v FROM items WHERE id = $1)'), ('MATERIALIZED (SELECT v FROM items WHERE id = $1)'),
	('MATERIALIZED (SELECT vector_of($1) AS v)'), ('(SELECT vector_of($1 + (0 * random())::int) AS v)'),
	('MATERIALIZED (SELECT v FROM items WHERE id IN ($1, 8))')
) AS statements (definition),
	tried('WITH a AS ' || definition || ' SELECT b.id FROM a, items b ORDER BY 1 - (b.v <=> a.v) DESC, 1 LIMIT 9', '7::int');

-- With any other number, each gets an exact search that ends at the LIMIT.
SELECT tables, nearest.* FROM (VALUES
	('probes a, items b WHERE a.id = $1 - 4'),
	('probes a, items b WHERE a.id > 1'),
	('items a JOIN items b ON b.id <> a.id WHERE a.id <= $1'),
	('items b, (VALUES (vector_of($1)), (vector_of(8))) a (v)'),
	('items b, (SELECT v FROM probes ORDER BY id DESC LIMIT 2) a'),
	('items b, (SELECT max(v) AS v FROM probes WHERE id > 1 GROUP BY id) a'),
	('items b, (SELECT vector_of(generate_series(1, count(*)::int)) AS v FROM probes) a'),
	('items b, (SELECT coalesce(x.v, y.v) AS v FROM (SELECT * FROM items WHERE id = 7) x '
		'FULL JOIN (SELECT * FROM items WHERE id = 8) y USING (id) OFFSET 0) a'),
	('probes a, parts b WHERE a.id > 1'),
	('probes a, items b')
) AS statements (tables), nearest(tables);

SELECT clauses, tried.* FROM (VALUES
	('ORDER BY 1 LIMIT $1'), ('ORDER BY 1 LIMIT 3 OFFSET $1'),
	('ORDER BY round((b.v <=> a.v)::numeric, 1), b.id DESC LIMIT $1'), ('ORDER BY 1 - (b.v <=> a.v) DESC LIMIT 20 + $1'),
	('ORDER BY 1 LIMIT nullif($1, 7)'), ('GROUP BY 1 ORDER BY 1 LIMIT $1'), ('ORDER BY 1 FETCH FIRST ($1) ROWS WITH TIES')
) AS statements (clauses),
	tried('SELECT b.v <=> a.v FROM probes a, items b WHERE a.id = 2 ' || clauses, '7::int');

-- Scalar subqueries.
SELECT statement, tried.* FROM (VALUES
	('id FROM items ORDER BY v <=> (SELECT v FROM items WHERE id = $1), id LIMIT 5'),
	('b.id FROM items a, items b WHERE a.id = $1 ORDER BY b.v <=> (SELECT v FROM probes WHERE id = a.id - 4), 1 LIMIT 5'),
	('b.id FROM items a, items b WHERE a.id = $1 ORDER BY b.v <=> (SELECT v FROM probes WHERE id = a.id - 4 + 0 * random()), 1 LIMIT 5'),
	('p.id, n.id FROM probes p, LATERAL (SELECT id FROM items ORDER BY v <=> (SELECT v FROM items WHERE id = p.id), id LIMIT $1) n')
) AS statements (statement), tried('SELECT ' || statement, '7::int');

-- A filter column takes its value from the query's row, also if the joins are planned genetically.
DROP INDEX items_v;
CREATE INDEX items_v ON items USING flash (v, tenant);
SELECT conditions_of('SELECT b.id FROM items a JOIN items b USING (tenant) WHERE a.id = 7 ORDER BY b.v <=> a.v LIMIT 5');
SET geqo_threshold = 2;
SELECT tables, nearest.* FROM (VALUES
	('items a JOIN items b USING (tenant) WHERE a.id = $1'),
	('probes a JOIN tenants t ON t.tenant = a.id, parts b WHERE a.id > 1')
) AS statements (tables), nearest(tables);
RESET geqo_threshold;

-- Pages are sorted and have each row once, also at the lowest recall.
SET flash.recall = 0.1;
SELECT queries, search_of(replace(page, 'start', '0')), rows_of(format('SELECT count(*), count(DISTINCT name), every(is_sorted)
	FROM generate_series(0, 2999, 500) AS start, LATERAL (SELECT name, coalesce(d >= lag(d) OVER (), true) AS is_sorted
		FROM (%s) AS page) AS pages', page))
FROM unnest(ARRAY['a.id = 7', 'a.id IN (7, 8)']) AS queries,
	format('SELECT b.v <=> a.v AS d, a.id * 10000 + b.id AS name FROM items a, items b WHERE %s
		ORDER BY 1, 2 LIMIT 500 OFFSET start', queries) AS page;
