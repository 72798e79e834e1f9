-- Arrays as queries of pgvector's columns, and the reverse.  pgvector's own queries keep their meaning.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql
\i :tests/support/operands.sql

CREATE TABLE items AS
SELECT id, a, a::vector(3) AS v, a::halfvec(3) AS h, a::sparsevec(3) AS s, a::vector(3) AS graph, a::numeric[] AS n
FROM generate_series(1, 200) AS id, random_vector(id, 3, 5) AS a;
ALTER TABLE items ADD PRIMARY KEY (id);
CREATE INDEX items_a ON items USING flash (a);
CREATE INDEX items_v ON items USING flash (v);
CREATE INDEX items_h ON items USING flash (h);
CREATE INDEX items_graph ON items USING hnsw (graph vector_l2_ops);
ANALYZE items;

SELECT name, type, string_agg(DISTINCT compare(statement, name, type, '{1,2,-1}', $$'[1,2,-1]'$$), ', ')
FROM unnest('{v, h}'::text[]) AS name, array_types, statements GROUP BY 1, 2 ORDER BY 1, 2;
SELECT type, string_agg(DISTINCT compare(statement, 'a', type, '[1,2,-1]', $$'{1,2,-1}'$$), ', ')
FROM unnest('{vector, halfvec}'::text[]) AS type, statements GROUP BY 1 ORDER BY 1;
SELECT DISTINCT compare('SELECT id FROM items ORDER BY %s <-> %s LIMIT 3', 'graph', type, '{1,2,-1}', $$'[1,2,-1]'$$)
FROM array_types;

-- The functions that take an index take a dense query in any of its forms.
CREATE FUNCTION answer(call text, OUT rows text) AS $$ BEGIN
	EXECUTE 'SELECT array_agg((id, round(distance::numeric, 5)))::text FROM ' || call INTO rows;
END $$ LANGUAGE plpgsql;
SELECT index, count(*), every(answer(format(call, index, query))
	IS NOT DISTINCT FROM answer(format('flash_search(%L, ARRAY[1, 2, -1]::real[], 5)', index)))
FROM unnest('{items_a, items_v, items_h}'::text[]) AS index,
	unnest(ARRAY['flash_search(%L, %s, 5)', 'flash_search_batch(%L, $q$SELECT 1, %s$q$, 5)']) AS call,
	unnest(ARRAY[$$'[1,2,-1]'$$, $$'{1,2,-1}'$$, $$'[1 2 -1]'::varchar$$, $$'[1,2,-1]'::json$$, $$'[1,2,-1]'::jsonb$$,
		$$'[1,2,-1]'::vector$$, $$'[1,2,-1]'::halfvec$$, 'ARRAY[1, 2.0, -1]', 'ARRAY[1, 2, -1]::smallint[]',
		'ARRAY[1, 2, -1]::bigint[]']) AS query
GROUP BY index ORDER BY index;

-- An index on a cast still serves a query that has the cast.
CREATE INDEX items_cast ON items USING flash ((graph::real[]));
SELECT DISTINCT compare(statement, 'graph::real[]', 'real[]', '{1,2,-1}', $$'{1,2,-1}'$$) FROM statements;

-- The distance is that of the column's own operator, unless the column is cast.
SELECT every(v <-> ARRAY[0.1, 0.2, 0.3] = v <-> '[0.1,0.2,0.3]'),
	every(h <-> ARRAY[0.1, 0.2, 0.3] = h <-> '[0.1,0.2,0.3]'),
	every(a <-> '[0.1,0.2,0.3]'::vector = a <-> '{0.1,0.2,0.3}'),
	every(v::real[] <-> ARRAY[0.1, 0.2, 0.3] = a <-> '{0.1,0.2,0.3}')
FROM items;
SELECT '[3,0]'::vector <-> ARRAY[0, 4], ARRAY[0, 4] <-> '[3,0]'::halfvec;

-- Untyped operands, and pairs of pgvector's types, are resolved as pgvector alone resolves them.
SELECT expression, parameters_of(format('SELECT %s FROM items', expression)) FROM unnest(ARRAY[
	'v <=> $1', '$1 <=> v', 'h <=> $1', '$1 <=> h', 's <=> $1', 'a <=> $1', '$1 <=> a', 'n <=> $1', '$1 <=> n',
	'flash_within(v, $1, $2)', 'flash_within($1, v, $2)', 'flash_within(h, $1, $2)', 'flash_within($1, h, 0.5)',
	'flash_within(a, $1, $2)', 'flash_within($1, a, $2)', 'flash_within(n, $1, $2)']) AS expression;
CREATE VIEW pairs AS
SELECT v <=> h AS vh, h <=> v AS hv, v <=> s AS vs, s <=> h AS sh, flash_within(h, v, 1) FROM items;
SELECT replace(pg_get_viewdef('pairs'), 'items.', '');

-- Each extension in a schema of its own, and views that are dumped and restored.
\set home :DBNAME
CREATE DATABASE flash_operands TEMPLATE template0;
CREATE DATABASE flash_operands_restored TEMPLATE template0;
\c flash_operands
CREATE SCHEMA "Types";
CREATE SCHEMA "The Method";
CREATE SCHEMA classes;
CREATE EXTENSION vector SCHEMA "Types";
CREATE EXTENSION flash SCHEMA public;
CREATE EXTENSION flash_pgvector SCHEMA classes;
ALTER EXTENSION flash SET SCHEMA "The Method";
SET search_path = public, "Types", "The Method", classes;
CREATE TABLE items AS SELECT a, a::vector(2) AS v, a::halfvec(2) AS h
FROM generate_series(1, 200) AS i, CAST(ARRAY[i, 1] AS real[]) AS a;
CREATE INDEX ON items USING flash (a);
CREATE INDEX ON items USING flash (v);
CREATE INDEX ON items USING flash (h);
CREATE VIEW near AS
(SELECT a FROM items ORDER BY a <-> ARRAY[1, 1]::float8[] LIMIT 1)
UNION ALL (SELECT a FROM items ORDER BY v <-> ARRAY[2.25, 1] LIMIT 1)
UNION ALL (SELECT a FROM items ORDER BY ARRAY[3, 1]::float8[] <-> v LIMIT 1)
UNION ALL (SELECT a FROM items ORDER BY h <-> ARRAY[4, 1] LIMIT 1)
UNION ALL SELECT a FROM items WHERE flash_within(v, ARRAY[5, 1.0], 0.5, 'l2')
UNION ALL SELECT a FROM items WHERE flash_within(h, ARRAY[6, 1.0], 0.5, 'l2');
SELECT setting AS bindir FROM pg_config WHERE name = 'BINDIR' \gset
\set restored `:'bindir'/pg_dump flash_operands | :'bindir'/psql -Xq -v ON_ERROR_STOP=1 -o /dev/null flash_operands_restored 2>&1`
\echo :restored
\c flash_operands_restored
SET search_path = '';
SET flash.device = cpu;
SET enable_seqscan = off;
BEGIN;
TABLE public.near;
SELECT relname, pg_stat_get_xact_numscans(oid) FROM pg_class WHERE relname ~ '^items' ORDER BY 1;
COMMIT;
\c :home
DROP DATABASE flash_operands;
DROP DATABASE flash_operands_restored;
