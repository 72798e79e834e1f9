-- What flash_pgvector adds to the list in surface.sql, under the same rule.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

\set extension flash_pgvector
\i :tests/support/surface.sql
