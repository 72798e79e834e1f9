-- Runs the examples of docs/pgvector.md, and checks what they make.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

-- The page creates the extension.  Exact searches give rows that can be shown here.
DROP FUNCTION literal, precise(vector), precise(halfvec), precise(sparsevec);
DROP EXTENSION flash_pgvector, vector;
SET client_min_messages = warning;
SET flash.recall = 1;
BEGIN;
\set page docs/pgvector.md
\i :tests/support/examples.sql
SELECT every(pg_stat_get_xact_numscans(indexrelid) > 0) AS all_used, count(*) AS indexes
FROM pg_index WHERE indrelid = 'items'::regclass AND NOT indisprimary;
COMMIT;

CREATE FUNCTION precise(value vector) RETURNS real[] IMMUTABLE RETURN value::real[];
SELECT neighbour_recall('(TABLE related)', 'items_cosine', '<=>', values_sql('items_cosine', 'id <= 10'),
	3, NULL, NULL, true, true);
DROP INDEX items_any;
SELECT scans_of('SELECT id FROM items ' || clauses) FROM unnest(ARRAY[
	$$ORDER BY 1 - (embedding <=> '[3,1,2]') DESC LIMIT 5$$,
	$$WHERE embedding <=> '[3,1,2]' < 0.01$$,
	$$ORDER BY embedding <=> ARRAY[3, 1, 2] LIMIT 5$$]) AS clauses;
SELECT count(*) FROM items WHERE (embedding <=> '[3,1,2]') + 0 < 0.01;

-- An index of pgvector's can stay, and its settings change nothing.
RESET flash.recall;
SET hnsw.ef_search = 1;
CREATE INDEX items_l1 ON items USING hnsw (embedding vector_l1_ops) WHERE id <= 100;
SELECT count(*) FROM flash_search('items_cosine', '[3,1,2]', 200);
