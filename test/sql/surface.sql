-- All that programs can name.  A release may add to this list, but what one has listed must go on working.
\getenv tests PG_ABS_SRCDIR
\set extension flash
\i :tests/support/surface.sql

LOAD 'flash';
SELECT name COLLATE "C", vartype, context, boot_val, unit, min_val, max_val, enumvals
FROM pg_settings WHERE name LIKE 'flash.%' ORDER BY 1;
