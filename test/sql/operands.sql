-- A column's index is used whatever type the query arrives in.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/operands.sql

CREATE TABLE items AS
SELECT id, v, v::flash_sparse(3) AS s, v::numeric[] AS n, v::float8[] AS f
FROM generate_series(1, 200) AS id, random_vector(id, 3, 5) AS v;
ALTER TABLE items ADD PRIMARY KEY (id);
CREATE INDEX items_v ON items USING flash (v);
CREATE INDEX items_s ON items USING flash (s);
CREATE INDEX items_f ON items USING flash ((f::real[]));
ANALYZE items;

SELECT type, string_agg(DISTINCT compare(statement, 'v', type, '{1,2,-1}', $$'{1,2,-1}'::real[]$$), ', ')
FROM (TABLE array_types UNION VALUES ('unknown')) AS types, statements GROUP BY 1 ORDER BY 1;
SELECT DISTINCT compare(statement, 'f', 'float8[]', '{1,2,-1}', $$'{1,2,-1}'::real[]$$) FROM statements;
SELECT * FROM flash_search('items_v', '{1,2,-1}'::float8[], 5) EXCEPT SELECT * FROM flash_search('items_v', '{1,2,-1}', 5);
SELECT query, ARRAY(SELECT s FROM flash_search('items_v', query, 5) AS s) = ARRAY(SELECT s FROM flash_search('items_v', '{1,2,-1}', 5) AS s)
FROM unnest(ARRAY['[1, 2, -1]', '[0:2]={1,2,-1}']) AS query;
SELECT * FROM flash_search('items_v', '{1,2,-1}', 5) EXCEPT SELECT * FROM flash_search('items_v', '[1, 2, -1]'::jsonb, 5);

-- A float8[] is rounded as a cast rounds it, and is held to the same rules.
SELECT '{0.1,3}'::real[] <-> '{0.1,3}'::float8[], '{3,0}'::float8[] <-> '{0,4}'::float8[],
	'{1}'::real[] <=> NULL::float8[] IS NULL,
	flash_within(query => '{1,1}'::float8[], value => '{2,2}'::real[], max_distance => 0.1);
SELECT error_of($$SELECT v <-> '{1e39,0,0}'::float8[] FROM items$$);
SELECT error_of($$SELECT v <-> '{1,NULL,0}'::float8[] FROM items$$);

-- Untyped operands are real[].
SELECT expression, parameters_of(format('SELECT %s FROM items', expression)) FROM unnest(ARRAY[
	'v <=> $1', '$1 <=> v', 'n <=> $1', '$1 <=> n', 'ARRAY[1, 2] <=> $1', 'n <=> n', 'n <=> ARRAY[1]',
	'flash_within(v, $1, $2)', 'flash_within($1, v, $2, $3)', 'flash_within(v, $1, 1)', 'flash_within(v, $1, 0.5)',
	'flash_within(n, $1, $2)', 'flash_within(v, n, $1)', 'flash_within(n, n, 0.5)']) AS expression;

-- A sparse query without dimensions has those of the column.
SELECT DISTINCT compare(statement, 's', 'unknown', '{"1": 1, "3": -1}', $$'{1:1,3:-1}/3'$$) FROM statements;
SELECT * FROM flash_search('items_s', '{1:1,3:-1}', 5) EXCEPT SELECT * FROM flash_search('items_s', '{1:1,3:-1}/3', 5);
SELECT error_of($$SELECT s <-> '{4:1}' FROM items$$);
