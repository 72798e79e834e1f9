-- A sketch whose key type only a later release knows is unsupported, not damaged.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

SELECT type, error_of(format('SELECT %L::flash_sketch',
	format('version=1 type=%s width=1 depth=1 seed=0 counts={{0}} keys={}', type)))
FROM unnest('{time, timestamp, timestamptz, timetz, tim, macaddr8, ?}'::text[]) AS type;

-- The stored form, whose third byte is the type's number.
CREATE CAST (bytea AS flash_sketch) WITHOUT FUNCTION;
CREATE TABLE stored AS
SELECT number, set_byte(flash_sketch_send(flash_sketch_from_shape(1, 1)), 2, number) AS bytes
FROM unnest('{0, 13, 14, 255}'::int[]) AS number;
SELECT number, error_of(format('SELECT flash_sketch_info(%L::bytea::flash_sketch)', bytes)) FROM stored;
SELECT flash_sketch_info(bytes::flash_sketch) FROM stored WHERE number = 14;
DROP CAST (bytea AS flash_sketch);

-- The binary form.
\copy (SELECT bytes FROM stored WHERE number = 14) TO 'results/sketch_later.data' (FORMAT binary)
CREATE TABLE received (sketch flash_sketch);
\copy received FROM 'results/sketch_later.data' (FORMAT binary)
\echo :LAST_ERROR_SQLSTATE
