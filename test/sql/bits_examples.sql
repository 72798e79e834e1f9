-- Runs the examples of docs/bits.md, and checks that they use their indexes.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

SET enable_seqscan = off;
BEGIN;
\set page docs/bits.md
\i :tests/support/examples.sql
SELECT indexrelid::regclass AS index, pg_stat_get_xact_numscans(indexrelid) > 0 AS is_used
FROM pg_index WHERE indrelid IN ('pictures'::regclass, 'photos'::regclass) AND NOT indisprimary ORDER BY indexrelid;
COMMIT;
