-- A sketch counts a value as "=" does, however it was written when it was added or looked up.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\pset format unaligned
CREATE DOMAIN code AS char(8);

-- Each kind of value has these types, and seeded values that are written in several ways.
CREATE TABLE kinds (kind, types) AS VALUES
	('string', '{char(8), bpchar, code, text, varchar, name}'::text[]),
	('whole', '{bigint, numeric, real, float8}'),
	('fraction', '{numeric, real, float8}');
CREATE TABLE written AS
SELECT kind, n, value
FROM generate_series(1, 60) AS n, CAST(floor(abs(noise(1, n)) * 6) AS integer) AS pick,
	CAST(floor(abs(noise(2, n)) * 3) AS integer) AS way,
	LATERAL (VALUES
		('string', (ARRAY['', 'a', ' a', 'ab', 'a b', E'a\t'])[1 + pick % 6] || repeat(' ', way * 2)),
		('whole', (ARRAY['', '-', '+'])[1 + way % 3] || pick::bigint * (1::bigint << 29 * (n % 3))),
		('fraction', (ARRAY['', '-'])[1 + n % 2] || pick / 4.0 || (ARRAY['', '00', 'e0'])[1 + way % 3])) AS v (kind, value);

-- Looks up every value, as a type or as a literal, and counts the answers that differ from a scan's.
CREATE FUNCTION disagreements(kind text, added text, asked text) RETURNS bigint AS $$
DECLARE
	sketches flash_sketch[];
	value text;
	wrong bigint;
	total bigint := 0;
BEGIN
	EXECUTE format($sql$
		SELECT ARRAY[flash_sketch_agg(v, 1, 1024, 3),
			flash_sketch_add_all(flash_sketch_from_shape(1024, 3), array_agg(v))::text::flash_sketch]
		FROM (SELECT value::%s FROM written WHERE kind = $1) AS t (v)$sql$, added) INTO sketches USING kind;
	FOR value IN SELECT DISTINCT quote_literal(w.value) || coalesce('::' || asked, '') FROM written AS w WHERE w.kind = $1 LOOP
		EXECUTE format($sql$
			SELECT count(*) FROM unnest($2) AS s
			WHERE flash_sketch_count(s, %2$s) <> (SELECT count(*) FROM written WHERE kind = $1 AND value::%1$s = %2$s)
			$sql$, added, value) INTO wrong USING kind, sketches;
		total := total + wrong;
	END LOOP;
	RETURN total;
END $$ LANGUAGE plpgsql;

-- "=" takes char(n) for text beside text or a name, and varchar for char(n) beside that.  A sketch
-- always converts to its own type, so those pairs are checked below.
SELECT kind, count(*) AS pairs, sum(disagreements(kind, added, asked)) AS disagreements
FROM kinds, unnest(types) AS added, unnest(types || NULL::text) AS asked
WHERE asked IS NULL OR NOT (added IN ('char(8)', 'bpchar', 'code') AND asked IN ('text', 'name')
	OR added = 'varchar' AND asked IN ('char(8)', 'bpchar', 'code'))
GROUP BY kind ORDER BY kind;

-- A driver reads a padded value, and sends it back as text.
CREATE TABLE sketches AS
SELECT flash_sketch_agg(v::char(8)) AS padded, flash_sketch_agg(v) AS plain FROM unnest('{ab, ab, "ab "}'::text[]) AS v;
SELECT flash_sketch_count(padded, text 'ab      ') AS looked_up,
	flash_sketch_count(flash_sketch_add(padded, 'ab  '), 'ab') AS added,
	flash_sketch_count(flash_sketch_add(padded, 'ab      ', -3), 'ab') AS taken_back,
	flash_sketch_count(plain, 'ab ') AS spaces_count_in_text,
	flash_sketch_count(plain, 'ab '::char(8)) AS but_not_from_char
FROM sketches;

-- The sum of the two is of text, in either order.
SELECT key_type, flash_sketch_count(s, 'ab') AS bare, flash_sketch_count(s, 'ab ') AS spaced
FROM sketches, unnest(ARRAY[flash_sketch_merge(padded, padded), flash_sketch_merge(padded, plain),
	flash_sketch_merge(plain, padded), flash_sketch_merge(flash_sketch_from_shape(), padded)]) AS s, flash_sketch_info(s);

-- Version 1.0 stored a sketch of char(n) as one of text.  Its text form can be given the right type.
\set old 'version=1 type=text width=4 depth=2 seed=0 counts={{0*2,2,0},{0*3,2}} keys={x6869}'
SELECT flash_sketch_count(:'old', 'hi  '::char(4)) AS as_char,
	flash_sketch_count(replace(:'old', 'type=text', 'type=bpchar')::flash_sketch, 'hi  ') AS retyped;

-- An aggregate does not take a type for text just because, like citext, it is cast to that unasked.
SET client_min_messages = warning;
CREATE TYPE caseless;
CREATE FUNCTION caseless_in(cstring) RETURNS caseless AS 'textin' LANGUAGE internal IMMUTABLE STRICT;
CREATE FUNCTION caseless_out(caseless) RETURNS cstring AS 'textout' LANGUAGE internal IMMUTABLE STRICT;
CREATE TYPE caseless (INPUT = caseless_in, OUTPUT = caseless_out, LIKE = text, CATEGORY = 'S',
	COLLATABLE = true);
CREATE CAST (caseless AS text) WITHOUT FUNCTION AS IMPLICIT;
CREATE TABLE names AS SELECT unnest('{Ann, ANN}'::caseless[]) AS name;
SELECT flash_sketch_agg(name) FROM names;
SELECT flash_sketch_count(flash_sketch_agg(name::text), 'Ann') AS cast_to_text,
	flash_sketch_count(flash_sketch_agg(name::text COLLATE "C"), 'Ann') AS collated,
	flash_sketch_count(flash_sketch_agg(lower(name)), 'ann') AS lowered
FROM names;
