-- What flash_pgvector adds to the list in surface.sql, under the same rule.
\getenv top PG_ABS_SRCDIR
\i :top/test/support/pgvector.sql
\if :no_pgvector
\quit
\endif

\set extension flash_pgvector
\i :top/test/support/surface.sql
