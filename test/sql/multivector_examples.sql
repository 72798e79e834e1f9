-- Runs the script and the SQL of docs/multivector.md, with a stand-in model.
-- Requires: fortunes python3
\getenv tests PG_ABS_SRCDIR
\getenv scratch PG_ABS_BUILDDIR
\i :tests/support/helpers.sql

\set page docs/multivector.md
\cd :scratch/results
\set extracted `sed -n '/^# colbert.py/,/^\x60/{/^\x60/!p}' :'tests'/../:'page' > colbert.py`
\set model :tests '/support/model'
\setenv PYTHONPATH :model
\setenv PYTHONDONTWRITEBYTECODE 1
\setenv PYTHONUTF8 1
SET client_min_messages = warning;
\o /dev/null
\i :tests/support/examples.sql
\o

SELECT dimensions, rows > 400 AND rows = (SELECT count(*) FROM passages) AS all_indexed FROM flash_info('passages_tokens');
SELECT scans_of(format('SELECT body FROM passages ORDER BY tokens @# %L LIMIT 3', :'query'));
SELECT recall('passages_tokens', '@#', 'SELECT tokens FROM passages WHERE id % 100 = 0') AS recall;

-- The stand-in knows only spelling, so this asks for a quotation by some of its words.
\set query `python3 colbert.py "entropy isn't what"`
SELECT body FROM passages ORDER BY tokens @# :'query' LIMIT 1;
