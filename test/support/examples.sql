\set ECHO none
-- Runs the SQL blocks of the page that the variable "page" names.
\getenv scratch PG_ABS_BUILDDIR
\set examples :scratch '/results/examples.sql'
\set extracted `sed -n '/^\x60\x60\x60sql/,/^\x60\x60\x60/{/^\x60/!p}' :'tests'/../:'page' > :'examples'`
\i :examples
\set ECHO all
