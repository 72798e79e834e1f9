\echo Use "ALTER EXTENSION flash UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs this script too, after that of 1.0.
--
-- It runs as a superuser, in a schema where others may have put objects.  So it qualifies every
-- function and operator that it calls, gives the argument types of every function that it names,
-- and does not use CREATE OR REPLACE for a new object.

-- flash_search runs SQL that its caller wrote, which may not be allowed in a parallel query.
ALTER FUNCTION flash_search(regclass, anycompatible, integer, text, text, float8, text)
	PARALLEL UNSAFE;
ALTER FUNCTION flash_search(regclass, anycompatible, integer, anyelement, text, text, float8, text)
	PARALLEL UNSAFE;
