-- Runs the scripts and the SQL of docs/getting-started.md in a new database, with a stand-in model.
-- Requires: fortunes python3
\getenv tests PG_ABS_SRCDIR
\getenv scratch PG_ABS_BUILDDIR
\set home :DBNAME
CREATE DATABASE regression_getting_started TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C';
\connect regression_getting_started

-- Each script starts with a comment that gives its name.
\set page docs/getting-started.md
\cd :scratch/results
\set extracted `for name in embed.py quotes.py; do sed -n "/^# $name/,/^\x60/{/^\x60/!p}" :'tests'/../:'page' > $name; done`
\set model :tests '/support/model'
\setenv PYTHONPATH :model
\setenv PYTHONDONTWRITEBYTECODE 1
\setenv PYTHONUTF8 1
\o /dev/null
\i :tests/support/examples.sql
\o
\i :tests/support/helpers.sql

SELECT count(*) BETWEEN 2500 AND 3100 AS about_2800, count(DISTINCT topic) AS topics FROM quotes;
SELECT dimensions, rows = (SELECT count(*) FROM quotes) AS all_indexed FROM flash_info('quotes_embedding');

-- The page's search uses the index, and has the default recall.
RESET flash.recall;
\set search 'SELECT body FROM quotes ORDER BY embedding <=> %L LIMIT 3'
SELECT scans_of(format(:'search', :'question')), search_of(format(:'search', :'question'));
SELECT recall('quotes_embedding', '<=>', 'SELECT embedding FROM quotes WHERE id % 100 = 0') >= 0.95 AS recall;

-- The stand-in knows only spelling, so this asks for a quotation by most of its words.
\set question `python3 embed.py "never eat anything bigger than my head"`
SELECT body FROM quotes WHERE topic = 'food' ORDER BY embedding <=> :'question' LIMIT 1;

\connect :home
DROP DATABASE regression_getting_started WITH (FORCE);
