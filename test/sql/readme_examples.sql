-- Runs the examples of README.md in a new database, as a newcomer would.
\getenv tests PG_ABS_SRCDIR
\set home :DBNAME
CREATE DATABASE regression_readme;
\connect regression_readme
\set page README.md
\o /dev/null
\i :tests/support/examples.sql
\o

SELECT id FROM items ORDER BY embedding <=> '{0.3, 0.7}' LIMIT 10;
SELECT index_name, rows FROM flash_info('items_embedding_tenant_idx');

\connect :home
DROP DATABASE regression_readme WITH (FORCE);
