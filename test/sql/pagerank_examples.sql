-- Runs the examples of docs/pagerank.md, and checks what they make.
-- Requires: fashion-mnist
\getenv tests PG_ABS_SRCDIR
\getenv scratch PG_ABS_BUILDDIR
CREATE SCHEMA pagerank_examples;
SET search_path = pagerank_examples, public;

\set tables :scratch '/results/pagerank_tables.sql'
\set extracted `sed -n '/^.set images/,/^CREATE INDEX/p' :'tests'/../docs/whole-table.md > :'tables'`
\set ECHO none
\i :tables
\set page docs/pagerank.md
\i :tests/support/examples.sql

-- Typical rows are the neighbours of many more rows than the 10 of an average one.
SELECT count(DISTINCT id), count(*) > 10 * 20 AS much_pointed_at FROM most_typical JOIN likeness ON target = id;

-- The first shopper likes trousers, and the second sneakers.
SELECT shopper, array_agg(DISTINCT kind) AS kinds FROM likes JOIN items ON id = item GROUP BY 1 ORDER BY 1;
SELECT shopper, count(*), mode() WITHIN GROUP (ORDER BY kind) AS usual_kind
FROM suggestions JOIN items ON id = item GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA pagerank_examples CASCADE;
