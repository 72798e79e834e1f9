-- What flash_pgvector takes and refuses, and where it may be installed.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

-- The greatest dimensions that the types allow.
CREATE TABLE wide (id int PRIMARY KEY, v vector(16000), h halfvec(16000), s sparsevec(1000000000));
CREATE INDEX wide_v ON wide USING flash (v vector_l2_ops);
CREATE INDEX wide_h ON wide USING flash (h halfvec_cosine_ops);
CREATE INDEX wide_s ON wide USING flash (s sparsevec_ip_ops);
INSERT INTO wide
SELECT id, v, v, (SELECT format('{%s}/1000000000', string_agg(format('%s:%s', i * 62500, x), ','))::sparsevec
	FROM unnest(v) WITH ORDINALITY AS e (x, i))
FROM generate_series(1, 6) AS id, topic_vector(id, id % 2, 16000) AS v;
SELECT is_exact('wide_v', '<->', 'SELECT v FROM wide WHERE id = 1', 4) AS vector,
	is_exact('wide_h', '<=>', 'SELECT h FROM wide WHERE id = 1', 4) AS halfvec,
	is_exact('wide_s', '<#>', 'SELECT s FROM wide WHERE id = 1', 4) AS sparsevec;

-- Without a typmod, the first row fixes the dimensions.  A partial index picks those of one size.
CREATE TABLE items (id int PRIMARY KEY, v vector, b bit(3));
CREATE INDEX items_v ON items USING flash (v vector_l2_ops);
INSERT INTO items VALUES (1, '[1,2,3]');
INSERT INTO items VALUES (2, '[1,2]');
SET enable_seqscan = off;
SELECT id FROM items ORDER BY v <-> '[1,2]' LIMIT 1;
DROP INDEX items_v;
CREATE INDEX items_v ON items USING flash ((v::vector(2)) vector_l2_ops) WHERE id > 1;
INSERT INTO items VALUES (2, '[1,2]'), (3, '[4,6]');
SELECT * FROM flash_search('items_v', '[1,2]', 5);
RESET enable_seqscan;

-- A class of another type.
SELECT error_of('CREATE INDEX ON wide USING flash (v halfvec_l2_ops)');

-- Values that are not what their headers say.  These read the same in either byte order.
CALL for_each_type('CREATE CAST (bytea AS %1$s) WITHOUT FUNCTION;
	CREATE TABLE %1$s_rows (v %1$s);
	CREATE INDEX ON %1$s_rows USING flash (v)');
SELECT type, error_of(format('INSERT INTO %1$s_rows VALUES (%2$L::bytea::%1$s)', type, bytes))
FROM types, LATERAL (VALUES ('\x'::bytea), ('\x00000000'), ('\x0101000000000000000000000000'), ('\xffffffffffffffff00000000'),
	(CASE type WHEN 'vector' THEN '\x01010000' || decode(repeat('ff', 4 * 257), 'hex')
		WHEN 'halfvec' THEN '\x01010000' || decode(repeat('ff', 2 * 257), 'hex')
		ELSE '\x010000010100000100000000' END)) AS damaged (bytes);

SELECT count(*) AS functions, count(obj_description(objid, 'pg_proc')) AS with_comments
FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid
WHERE extname = 'flash_pgvector' AND classid = 'pg_proc'::regclass AND deptype = 'e';

-- Each extension in a schema of its own, with no search path, and then dumped and restored.
\set home :DBNAME
CREATE DATABASE flash_schemas TEMPLATE template0;
CREATE DATABASE flash_restored TEMPLATE template0;
\c flash_schemas
SET search_path = '';
CREATE SCHEMA "Types";
CREATE SCHEMA "The Method";
CREATE SCHEMA classes;
CREATE EXTENSION vector SCHEMA "Types";
CREATE EXTENSION flash SCHEMA "The Method";
CREATE EXTENSION flash_pgvector SCHEMA public;
ALTER EXTENSION flash_pgvector SET SCHEMA classes;
CREATE TABLE public.items (id int PRIMARY KEY, v "Types".vector(2));
INSERT INTO public.items SELECT i, ARRAY[i, 1] FROM generate_series(1, 500) AS i;
CREATE INDEX items_v ON public.items USING flash (v classes.vector_l2_ops);
CREATE INDEX items_half ON public.items USING flash ((v::"Types".halfvec(2)));
CREATE VIEW public.near AS SELECT id FROM public.items WHERE classes.flash_within(v, '[7,1]', 1, 'l2');
SELECT setting AS bindir FROM pg_config WHERE name = 'BINDIR' \gset
\set restored `:'bindir'/pg_dump flash_schemas | :'bindir'/psql -Xq -v ON_ERROR_STOP=1 -o /dev/null flash_restored 2>&1`
\echo :restored
\c flash_restored
SET search_path = '';
SET flash.device = cpu;
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT id FROM public.items ORDER BY v OPERATOR("Types".<->) '[7.25,1]' LIMIT 3;
SELECT id FROM public.items ORDER BY v OPERATOR("Types".<->) '[7.25,1]' LIMIT 3;
EXPLAIN (COSTS OFF) TABLE public.near;
SELECT array_agg(id ORDER BY id) FROM public.near;
SELECT * FROM "The Method".flash_search('public.items_half', '[7.25,1]', 3, metric => 'l2', max_distance => 1);
SELECT * FROM "The Method".flash_search_batch('public.items_v', 'SELECT 1, ''[7.25,1]''', 2);
SELECT count(*) FROM "The Method".flash_pairs('public.items_v', 1);
SELECT count(*) FROM "The Method".flash_knn_graph('public.items_half', 2);

-- The indexes go with the extension, and the table stays.
SET client_min_messages = warning;
DROP EXTENSION flash_pgvector CASCADE;
SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 'public.items'::regclass;
\c :home
DROP DATABASE flash_schemas;
DROP DATABASE flash_restored;
