-- An index gives the order of any monotone function of a distance that has the nearest rows first.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/shapes.sql

-- A descending order starts with the NULLs, and then the zero vectors, which are at NaN.
SELECT key, tried.* FROM (VALUES
	('1 - D DESC'), ('1 - D DESC NULLS LAST'), ('D NULLS FIRST'), ('-D DESC'), ('(v <#> $1) * -1 DESC'),
	('1 + (v <#> $1)'), ('1 - D / 2 DESC'), ('(2 - D) / 2 DESC'), ('1 / (1 + (v <-> $1)) DESC'),
	('$2 - D DESC'), ('(1 - D)::real DESC'), ('round((1 - D)::numeric, 1) DESC'), ('round(100 * D)'),
	('(1 - D)::numeric(3, 2) DESC NULLS LAST'), ('1 - D DESC, tenant DESC')
) AS keys (key),
	tried(filled('SELECT id FROM items ORDER BY ' || key || ', id LIMIT 20'), :'q' || ', 1::int');

-- These have the farthest rows first, or are not monotone, or not for every parameter.  Adding zero
-- asks for a plain scan.
SELECT key, tried.* FROM (VALUES
	('1 - D'), ('2 * D DESC'), ('D + 0'), ('1 / (D - 1) DESC'), ('1 / (100 + (v <#> $1)) DESC'),
	('abs(1 - D) DESC'), ('tenant - D DESC'), ('D * $2 DESC')
) AS keys (key),
	tried(filled('SELECT id FROM items ORDER BY ' || key || ', id LIMIT 20'), :'q' || ', -1::int');

SELECT query, tried.* FROM unnest(ARRAY['NULL', '''{0,0,0,0,0,0,0,0}''']) AS query,
	tried(filled('SELECT id FROM items ORDER BY 1 - D DESC, id LIMIT 20'), query || '::real[]');

CREATE TABLE parts (LIKE items) PARTITION BY RANGE (id);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (1400);
CREATE TABLE parts_high PARTITION OF parts FOR VALUES FROM (1400) TO (2900);
CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE items;
CREATE INDEX ON parts_low USING flash (v);
CREATE INDEX ON parts_high USING flash (v);
ANALYZE parts;

CREATE VIEW scored AS SELECT id, 1 - (v <=> :q) AS score FROM items;
CREATE VIEW ranked AS TABLE scored ORDER BY score DESC, id;
CREATE FUNCTION matches(query real[], threshold float8, count int) RETURNS TABLE (id int, score float8) STABLE AS $$
	SELECT id, 1 - (v <=> query) AS score FROM items WHERE 1 - (v <=> query) > threshold
	ORDER BY score DESC, id LIMIT least(count, 200)
$$ LANGUAGE sql;

SELECT statement, tried.* FROM (VALUES
	('SELECT id, 1 - D AS score FROM items ORDER BY score DESC, id LIMIT 20 OFFSET 3'),
	('SELECT * FROM (SELECT id, 1 - D AS score FROM items) s WHERE score > 0.9 ORDER BY score DESC, id LIMIT 20'),
	('WITH s AS (SELECT id, D AS d FROM items) SELECT id FROM s ORDER BY 1 - d DESC, id LIMIT 20'),
	('SELECT id, 1 - D FROM parts ORDER BY 2 DESC, id LIMIT 20'),
	('SELECT max(1 - D) FROM items'),
	('TABLE scored ORDER BY score DESC, id LIMIT 20'),
	('TABLE ranked LIMIT 20'),
	('TABLE ranked ORDER BY score DESC LIMIT 20'),
	('SELECT * FROM matches($1, 0.9, 50)')
) AS statements (statement), tried(filled(statement), :'q');

-- A function with a setting of its own is not inlined.  It reads only the rows near the query.
ALTER FUNCTION matches SET search_path = test, public;
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('items'::regclass) AS scanned,
	pg_stat_get_xact_tuples_fetched('items_v'::regclass) AS fetched \gset
SELECT exact_rows_of(format('SELECT * FROM matches(%s, 0.9, 50)', :'q')) AS given \gset
SELECT pg_stat_get_xact_tuples_returned('items'::regclass) - :scanned AS scanned,
	pg_stat_get_xact_tuples_fetched('items_v'::regclass) - :fetched BETWEEN 1 AND 100 AS fetched_few;
COMMIT;
SELECT :'given' = plain_rows_of(format('SELECT * FROM matches(%s, 0.9, 50)', :'q')) AS same;

-- Pages are sorted and have each row once, also at the lowest recall.
SET flash.recall = 0.1;
SELECT count(*), count(DISTINCT id), every(is_sorted) AS sorted
FROM generate_series(0, 2999, 500) AS start, LATERAL (
	SELECT id, coalesce(score <= lag(score) OVER (), true) AS is_sorted
	FROM (TABLE scored ORDER BY score DESC LIMIT 500 OFFSET start) AS page) AS pages;
SELECT search_of('TABLE scored ORDER BY score DESC LIMIT 500 OFFSET 500');
RESET flash.recall;

-- The distance of an indexed expression is computed in the search, and not again for the score.
CREATE SEQUENCE calls;
CREATE FUNCTION counted(v real[]) RETURNS real[] IMMUTABLE AS $$
BEGIN
	PERFORM nextval('test.calls');
	RETURN v;
END $$ LANGUAGE plpgsql;
CREATE INDEX ON items USING flash (counted(v));
SELECT setval('calls', 1);
SELECT candidates_per_loop(format('SELECT 1 - (counted(v) <=> %1$s) AS score FROM items
	WHERE 1 - (counted(v) <=> %1$s) > 0.5 ORDER BY score DESC LIMIT 50', :'q')) AS candidates \gset
SELECT currval('calls') - 1 BETWEEN 50 AND :candidates AS once_a_row;

-- The other kinds of value.
CREATE TABLE others AS
SELECT id, CASE WHEN id % 1001 > 0 THEN topic_set(id, id % 100, 40) END AS tags, v::flash_sparse AS sparse FROM items;
CREATE INDEX ON others USING flash (tags);
CREATE INDEX ON others USING flash (sparse);
ANALYZE others;
SELECT distance, clauses, regexp_replace(custom || '; ' || generic, ', long', '', 'g') AS plans, rows
FROM (VALUES ('tags <%> $1', 'topic_set(7, 7, 40)::int[]'), ('sparse <=> $1', 'random_vector(7, 8)::flash_sparse')
	) AS kinds (distance, query),
	unnest(ARRAY['WHERE 1 - (%s) > 0.5 ORDER BY id', 'ORDER BY 1 - (%s) DESC, id LIMIT 20']) AS clauses,
	tried('SELECT id FROM others ' || format(clauses, distance), query);
