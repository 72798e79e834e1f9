-- Every type of filter column: the index applies a condition, and gives the rows that it holds for.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

SET check_function_bodies = off;
CREATE TYPE mood AS ENUM ('sad', 'glad');
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
CREATE DOMAIN positive AS int CHECK (VALUE > 0);

-- Makes the table "items", whose column c has these values and NULL, in a segment and in the tail.
CREATE PROCEDURE fill(type text, "values" text[], class text = '') AS $$
DECLARE
	rows text := format('INSERT INTO items SELECT id, '
		'CASE WHEN id %% 97 > 0 THEN random_vector(id, 4) END, (%L::%s[])[id %% %s] '
		'FROM generate_series($1, $2) AS id',
		"values", split_part(type, ' COLLATE', 1), cardinality("values") + 1);
BEGIN
	SET LOCAL client_min_messages = warning;
	DROP TABLE IF EXISTS items;
	EXECUTE format('CREATE TABLE items (id int, v real[], c %s) WITH (autovacuum_enabled = off)', type);
	EXECUTE rows USING 1, 1300;
	EXECUTE format('CREATE INDEX items_v ON items USING flash (v, c %s)', class);
	EXECUTE rows USING 1301, 1400;
	ASSERT (SELECT segments > 0 AND unfolded_rows >= 99 FROM flash_info('items_v'));
END $$ LANGUAGE plpgsql;

-- Every comparison of c with each of the operands, and with arrays of them.
CREATE FUNCTION comparisons(operators text[], type text, operands text[]) RETURNS SETOF text AS $$
	SELECT format('c %s %L::%s', operator, operand, type)
	FROM unnest(operators) AS operator, unnest(operands) AS operand
	UNION ALL
	SELECT format('c %s ANY (%L::%s[])', operator, list, type)
	FROM unnest(operators) AS operator,
		(VALUES (operands), (operands[1:2] || operands[1:1] || NULL::text), ('{}'), ('{NULL}'))
			AS lists (list)
	UNION ALL
	SELECT format('%L::%s %s c', operands[2], type, operator) FROM unnest(operators) AS operator
	UNION ALL
	VALUES ('c IS NULL'), ('c IS NOT NULL'), (format('c = (SELECT NULL::%s)', type))
$$ LANGUAGE sql;

-- The conditions that give wrong rows, and those for which the executor had to drop rows.
CREATE FUNCTION try(operators text[], type text, operands text[],
	OUT tried bigint, OUT wrong text[], OUT rechecked text[]) AS $$
	SELECT count(*), array_agg(condition) FILTER (WHERE NOT same),
		array_agg(condition) FILTER (WHERE dropped > 0)
	FROM comparisons(operators, type, operands) AS condition,
		filtered('items_v', '<->', '{0,0,0,1}', condition)
$$ LANGUAGE sql;

\set all '''{<,<=,=,>=,>}'''

\set int2 '''{-32768,-1,0,7,32767}'''
\set int4 '''{-2147483648,-32769,0,7,65543,2147483647}'''
\set int8 '''{-9223372036854775808,-9223372036854775807,0,7,4294967303,9223372036854775807}'''
CREATE VIEW integers (type, operands) AS VALUES ('int2', :int2::text[]), ('int4', :int4), ('int8', :int8);
CALL fill('int2', :int2);
SELECT type, try.* FROM integers, try(:all, type, operands);
CALL fill('int4', :int4);
SELECT type, try.* FROM integers, try(:all, type, operands);
CALL fill('int8', :int8);
SELECT type, try.* FROM integers, try(:all, type, operands);

-- Conditions on one column are intersected.
SELECT condition, filtered.* FROM (VALUES
	('c BETWEEN 0 AND 7'),
	('c > 7 AND c < 0'),
	('c IN (0, 7, 8, 4294967303) AND c IN (-1, 7, 4294967303) AND c < 5000000000'),
	('c IN (0, 7, 4294967303) AND c > 0 AND c IS NOT NULL'),
	('c = ANY (''{{0,1},{7,8}}''::int[])'),
	('c = ANY ((SELECT NULL)::text::int[])'),
	('c IS NULL AND c > 0'),
	('c = 7 AND v IS NULL'),
	('c = 7 AND v IS NOT NULL')
) AS conditions (condition), filtered('items_v', '<->', '{0,0,0,1}', condition);

CALL fill('positive', '{1,2,3}');
SELECT * FROM try(:all, 'int', '{1,2,-1}');

CALL fill('bool', '{t,f}');
SELECT condition, filtered.*
FROM unnest('{c,NOT c,c IS TRUE,c IS FALSE,c = true,c <> true,c IS NULL,c = (SELECT true),
		"c = ANY (''{t,f}'')"}'::text[]) AS condition,
	filtered('items_v', '<->', '{0,0,0,1}', condition);

CALL fill('mood', '{sad,calm,glad}');
SELECT * FROM try('{=}', 'mood', '{sad,calm,glad}');

SELECT ARRAY[md5('a'), md5('b'), repeat('0', 32), repeat('f', 32)] AS uuids \gset
CALL fill('uuid', :'uuids');
SELECT * FROM try('{=}', 'uuid', :'uuids');

-- The long ones differ only at their ends, and are compressed.
SELECT ARRAY['', 'en', 'EN', 'en ', repeat('x', 3000) || 'a', repeat('x', 3000) || 'b'] AS texts \gset
CALL fill('text', :'texts');
SELECT * FROM try('{=}', 'text', :'texts');
CALL fill('varchar', :'texts');
SELECT * FROM try('{=}', 'varchar', :'texts');
CALL fill('char(4)', '{en,EN,"",engl}');
SELECT * FROM try('{=}', 'bpchar', '{en,"en ",EN,"",english}');

-- Results stay right when different values have the same filter key.
CREATE FUNCTION poor_hash(text, bigint) RETURNS bigint IMMUTABLE RETURN length($1);
CREATE OPERATOR CLASS poor_ops FOR TYPE text USING flash AS
	OPERATOR 3 =, FUNCTION 2 poor_hash(text, bigint);
CALL fill('text', '{en,de,fra}', 'poor_ops');
SELECT * FROM try('{=}', 'text', '{en,fra}');

-- Times, across types, and around changes of the clocks: Samoa also skipped 30 December 2011.
SET timezone = 'Pacific/Apia';
SET datestyle = ISO;
\set dates '''{-infinity,4714-11-24 BC,1999-12-31,2011-12-30,2011-12-31,2012-04-01,5874897-12-31,infinity}'''
SELECT '{-infinity,4714-11-26 BC,1999-12-31,1999-12-31 23:59:59.999999,2011-12-30 12:00,2011-12-31,
	2012-04-01 03:30,2012-09-30 03:30,2012-09-30 04:10,294276-12-30,infinity}' AS times \gset
CREATE VIEW times (type, operands) AS VALUES ('date', :dates::text[]), ('timestamp', :'times'),
	('timestamptz', :'times'::text[] || '2012-04-01 03:45+14'::text);
CREATE VIEW time_trials AS
SELECT type, tried, wrong, rechecked IS NULL AS exact FROM times, try(:all, type, operands);
CALL fill('date', :dates);
TABLE time_trials;
CALL fill('timestamp', :'times');
TABLE time_trials;
CALL fill('timestamptz', :'times');
TABLE time_trials;

-- Away from such changes, a comparison across types lets through at most the rows at its bound.
CALL fill('timestamp', '{2024-05-31 23:59:59,2024-06-01,2024-06-01 00:00:01,2024-06-01 00:02}');
SELECT * FROM try('{<=,=,>=}', 'timestamptz', '{2024-06-01,2024-06-01 00:02}');
SELECT * FROM try('{<=,=,>=}', 'date', '{2024-06-01,2024-06-02}');
