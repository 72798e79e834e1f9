-- What flash_pgvector adds to the list in surface.sql, under the same rule.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql
\if :no_pgvector
\quit
\endif

\set extension flash_pgvector
\i :tests/support/surface.sql
