-- A condition that limits a distance, or a monotone function of it, ends a search at that distance.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/shapes.sql

CREATE FUNCTION matching(condition text, arguments text, OUT custom text, OUT generic text, OUT rows int)
RETURN tried(filled('SELECT id FROM items WHERE ' || condition || ' ORDER BY id'), arguments);

-- The zero vectors are at NaN, which is above every number.
SELECT condition, tried.* FROM (VALUES
	('D < 0.2'), ('0.2 >= D'), ('D < 0.2::real'), ('D <= 0'), ('D = 0'), ('D BETWEEN 0.1 AND 0.2'),
	('NOT D > 0.2'), ('D < 0.3 AND 1 - D > 0.8'), ('$1 <=> v < 0.2'), ('v <-> $1 < 1'),
	('1 - D > 0.8'), ('0.8 <= 1 - D'), ('-D >= -0.2'), ('(v <#> $1) * -1 > 2'), ('1 + (v <#> $1) < -1'),
	('1 - D / 2 > 0.9'), ('(2 - D) / 2 > 0.9'), ('100 * (1 - D) > 80'), ('1 / (1 + (v <-> $1)) > 0.5'),
	('(1 - D)::real > 0.8'), ('1 - D::numeric > 0.8'), ('round((1 - D)::numeric, 1) >= 0.9'),
	('(1 - D)::numeric(3, 2) >= 0.8'), ('round(100 * D) <= 20')
) AS conditions (condition), matching(condition, :'q') AS tried;

-- These are no upper bounds, or not for all distances.  Adding zero asks for a plain scan.
SELECT condition, tried.* FROM (VALUES
	('D > 1.8'), ('1 - D < -0.8'), ('D * -1 < -1.8'), ('D <> 0'), ('D + 0 < 0.2'), ('D * 0 < 1'),
	('1 / (D - 1) > 1.2'), ('D < tenant / 20.0'), ('D * tenant < 0.1'), ('D < 0.2 + 0 * random()')
) AS conditions (condition), matching(condition, :'q') AS tried;

-- Parameters of each type, and those that let no row pass or all.
SELECT condition, bound, tried.* FROM (VALUES
	('D < $2', '0.2::real'), ('D < $2', '0.2::numeric'), ('v <-> $1 < $2', '1::int'),
	('1 - D > $2', '0.8::float8'), ('1 - D > $2', '0.8::real'), ('D < 1 - $2', '0.8::float8'),
	('$2 - D > 0.8', '1::int'), ('round((1 - D)::numeric, 2) > $2', '0.8::numeric'),
	('1 - D > $2', 'NULL::float8'), ('$2 - D > 0.8', 'NULL::int'), ('1 - D > $2', '1e308::float8'),
	('1 - D >= $2', '''NaN''::float8'), ('D <= $2', '''NaN''::float8'),
	('1 - D > $2', '''-Infinity''::float8'), ('$2 - D > 0.8', '''Infinity''::float8'),
	('1 / (1 + D) > $2', '0::float8'), ('D <= $2 AND 1 - D > 0.8', '''NaN''::float8')
) AS conditions (condition, bound), matching(condition, :'q' || ', ' || bound) AS tried;

SELECT query, condition, tried.*
FROM unnest(ARRAY['NULL', '''{0,0,0,0,0,0,0,0}''']) AS query, unnest('{D < 0.2,1 - D > 0.8}'::text[]) AS condition,
	matching(condition, query || '::real[]') AS tried;

-- A row that is exactly at the threshold passes, however the function rounds.
CREATE TABLE near AS SELECT (v <=> :q) + 0 AS d FROM items ORDER BY 1 LIMIT 12;
SELECT expression, every(custom = 'exact' AND generic = 'exact' AND rows >= 2) AS found
FROM (VALUES ('1 - D', 'float8'), ('(1000000.1 - D) / 3', 'float8'), ('1 / (0.1 + 7 * D)', 'float8'),
		('(1 - D)::real', 'real'), ('(1 - D)::numeric', 'numeric'), ('(-D)::real::numeric', 'numeric')
	) AS functions (expression, type),
	unnest(rows_of(format('SELECT DISTINCT %s FROM near', expression))) AS bound,
	matching(expression || ' >= $2', format('%s, %L::%s', :'q', btrim(bound, '()'), type))
GROUP BY expression ORDER BY expression COLLATE "C";

-- Under a strict comparison, the search returns no row that is at the threshold itself.  A row that
-- is barely nearer still passes.
CREATE TABLE axes AS SELECT id, CASE id WHEN 1 THEN '{1,0}' WHEN 2 THEN '{1e-15,1}' ELSE '{0,1}' END::real[] AS v
FROM generate_series(1, 300) AS id;
CREATE INDEX ON axes USING flash (v);
SET enable_seqscan = off;
SELECT condition, bound, tried.*, jsonb_path_query_first(plan_of(format('EXECUTE tried (%s)', arguments), 'ANALYZE'),
	'strict $.**."Rows Removed by Filter"') AS removed
FROM (VALUES ('v <#> $1 < $2', 0), ('-(v <#> $1) > $2', 0), ('(v <#> $1) * -1 > $2', 0), ('D < $2', 1),
		('1 - D > $2', 0), ('$2 < 100 * (1 - D)', 0), ('D <= $2', 1)) AS conditions (condition, bound),
	format('''{1,0}''::real[], %s::float8', bound) AS arguments,
	tried(filled('SELECT id FROM axes WHERE ' || condition || ' ORDER BY id'), arguments);
RESET enable_seqscan;

-- With an order and a LIMIT that is not filled, the search still ends at the threshold.
SELECT clauses, tried.* FROM (VALUES
	('1 - D > $2 ORDER BY D, id LIMIT 50'), ('D < 1 - $2 ORDER BY D, id LIMIT 50'),
	('1 - D > $2 ORDER BY 1 - D DESC, id LIMIT 50'), ('1 - D > $2 ORDER BY D, id'),
	('1 - D > $2 ORDER BY v <-> $1, id LIMIT 50')
) AS statements (clauses), tried(filled('SELECT id FROM items WHERE ' || clauses), :'q' || ', 0.9::float8');

-- A client may send the query once for each place.  The two need not be equal.
SELECT other, tried.*
FROM unnest(ARRAY[:'q', 'random_vector(1, 8)::real[]', 'NULL::real[]']) AS other,
	tried('SELECT id FROM items WHERE v <=> $2 < 0.1 ORDER BY v <=> $1, id LIMIT 50', :'q' || ', ' || other);

-- In a join, the index is searched for each outer row.
CREATE TABLE probes AS
SELECT id, id / 100.0 AS radius, CASE WHEN id > 1 THEN random_vector(-id, 8) END AS v FROM generate_series(1, 12) AS id;
CREATE TABLE parts (LIKE items) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts TABLE items;
CREATE INDEX ON parts USING flash (v);
ANALYZE probes, parts;
SELECT statement, tried.* FROM (VALUES
	('p.id, i.id, p.v <=> i.v FROM probes p JOIN items i ON p.v <=> i.v < $1 ORDER BY 1, 2'),
	('p.id, i.id FROM probes p LEFT JOIN items i ON 1 - (i.v <=> p.v) > 1 - $1 ORDER BY 1, 2'),
	('p.id, i.id FROM probes p JOIN items i ON i.v <=> p.v < p.radius + $1 AND i.tenant <> p.id ORDER BY 1, 2'),
	('id FROM probes p WHERE EXISTS (SELECT FROM items i WHERE i.v <=> p.v < $1) ORDER BY 1'),
	('id FROM probes p WHERE NOT EXISTS (SELECT FROM items i WHERE i.v <=> p.v < $1) ORDER BY 1'),
	('id, (SELECT count(*) FROM items i WHERE i.v <=> p.v < $1) FROM probes p ORDER BY 1'),
	('a.id, b.id FROM items a JOIN items b ON a.v <=> b.v < $1 WHERE a.id < 9 ORDER BY 1, 2'),
	('p.id, i.id FROM probes p JOIN parts i ON p.v <=> i.v < $1 ORDER BY 1, 2'),
	('p.id, i.id FROM probes p JOIN items i ON p.v <=> i.v < $1 ORDER BY 1, 2 FOR UPDATE')
) AS statements (statement), tried('SELECT ' || statement, '0.08::float8');

SET enable_partitionwise_join = on;
SELECT * FROM tried('SELECT a.id, b.id FROM parts a JOIN parts b ON a.v <=> b.v < $1 AND a.id = b.id
	WHERE a.tenant = 1 AND a.id < 9 ORDER BY 1, 2', '0.08::float8');
RESET enable_partitionwise_join;

-- The rows within a threshold are estimated as those within a radius are.
CREATE FUNCTION estimate(condition text) RETURNS float8 AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (FORMAT JSON) SELECT FROM ' || replace(condition, 'Q', 'random_vector(0, 8)') INTO plan;
	RETURN plan->0->'Plan'->'Plan Rows';
END $$ LANGUAGE plpgsql;
SELECT name, radius, estimate(format('%s WHERE 1 - (v <=> Q) > 1 - %s', name, radius))
	= estimate(format('%s WHERE flash_within(v, Q, %s)', name, radius)) AS same
FROM unnest('{items,parts}'::text[]) AS name, unnest('{0.2,0.8,2}'::float8[]) AS radius;

-- A partial index serves if its predicate follows from a threshold or from a constraint.
DROP INDEX items_v;
CREATE INDEX items_present ON items USING flash (v) WHERE v IS NOT NULL;
SELECT $$SELECT clauses, tried.* FROM (VALUES
	('WHERE 1 - D > 0.8 ORDER BY id'), ('WHERE v IS NOT NULL ORDER BY D, id LIMIT 5'), ('ORDER BY D, id LIMIT 5')
) AS statements (clauses), tried(filled('SELECT id FROM items ' || clauses), 'random_vector(7, 8)::real[]')$$ AS searches \gset
:searches;
DELETE FROM items WHERE v IS NULL;
ALTER TABLE items ALTER v SET NOT NULL;
:searches;

DROP INDEX items_present;
CREATE INDEX items_both ON items USING flash (v) WHERE v IS NOT NULL AND tenant IS NOT NULL;
:searches;
ALTER TABLE items ALTER tenant SET NOT NULL;
:searches;
