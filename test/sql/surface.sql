-- Every object that a program can name.  A release may add to this list, but nothing listed may stop working.
\getenv tests PG_ABS_SRCDIR
\set extension flash
\i :tests/support/surface.sql

LOAD 'flash';
SELECT name COLLATE "C", vartype, context, boot_val, unit, min_val, max_val, enumvals
FROM pg_settings WHERE name LIKE 'flash.%' ORDER BY 1;
