-- flash_shingles(), in databases of several encodings.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Users store these values, so they can never change.
SELECT flash_shingles('Hello W') = '{-3743276465673843730,4541732982661964772,4729806412282105601}' AS characters,
	flash_shingles('hi') = '{-6553618536277034290}' AS short,
	flash_shingles('To be or', 2, 'word') = '{2571374283265952668,5831401962692209812}' AS words;
\set latin '{295564881848520825,4544527101911510202}'
\set japanese '{-3687691605362719354,-569109666930992884,1317381817365015880}'
\set astral '{-6919192012376750810}'

SELECT to_json(body) AS body, cardinality(flash_shingles(body, 3)) AS characters,
	cardinality(flash_shingles(body, 3, fold => false)) AS unfolded,
	cardinality(flash_shingles(body, 2, 'word')) AS words,
	cardinality(flash_shingles(body, 1, 'word', false)) AS unfolded_words
FROM unnest(ARRAY['', E' \t\n', 'a', 'abc', 'abcd', 'aaaaAAAA', E' a  A\r\na b ', 'a, b', NULL]) AS body;

SELECT flash_shingles(E'  The QUICK\t\r\n fox\n') = flash_shingles('the quick fox') AS folded,
	flash_shingles('Fox', fold => false) <> flash_shingles('fox', fold => false) AS unfolded,
	flash_shingles('ab') <%> flash_shingles('ba') AS order_counts,
	flash_shingles('ab c', 2, 'word') <%> flash_shingles('a bc', 2, 'word') AS breaks_count;

-- The rolling hash gives what each shingle gives alone, ascending and distinct.
CREATE TABLE docs AS
SELECT string_agg(chr(98 + (1.4 * noise(1, i))::int), '') AS body FROM generate_series(1, 2000) AS i;
SELECT size, flash_shingles(body, size) = ARRAY(
	SELECT DISTINCT unnest(flash_shingles(substr(body, i, size), 256))
	FROM generate_series(1, length(body) - size + 1) AS i ORDER BY 1) AS rolls,
	cardinality(flash_shingles(body, size)) = (SELECT count(DISTINCT substr(body, i, size))
		FROM generate_series(1, length(body) - size + 1) AS i) AS none_collide
FROM docs, unnest('{1,2,5,255,256}'::int[]) AS size;

SELECT unit, cardinality(flash_shingles('one two', 1, unit))
FROM unnest('{character,Characters,char,CHARS,word," Words "}'::text[]) AS unit;

SELECT flash_shingles('a', 0);
SELECT flash_shingles('a', 257);
SELECT flash_shingles('a', 1, 'byte');
SELECT flash_shingles('a', 1, '');
SELECT flash_shingles('a', 1, 'wordss');
SELECT cardinality(flash_shingles(repeat('a', 16777220))) AS at_limit;
SELECT flash_shingles(repeat('a', 16777221));

\set home :DBNAME
\set database 'LOCALE ''C'' TEMPLATE template0'
CREATE DATABASE flash_utf8 ENCODING 'UTF8' :database;
CREATE DATABASE flash_latin1 ENCODING 'LATIN1' :database;
CREATE DATABASE flash_euc ENCODING 'EUC_JP' :database;
CREATE DATABASE flash_ascii ENCODING 'SQL_ASCII' :database;

\c flash_utf8
SET client_encoding = 'UTF8';
CREATE EXTENSION flash;
SELECT flash_shingles('ÉTé', 2) = :'latin' AS latin, flash_shingles('日本　ΣA', 3) = :'japanese' AS japanese,
	flash_shingles(U&'\+010400\+01F600', 1, 'word') = :'astral' AS astral;
SELECT flash_shingles(U&'\FEFFa\00A0\2003b\2028') = flash_shingles('a b') AS spaces,
	flash_shingles(U&'\FEFFa', fold => false) = flash_shingles('a') AS byte_order_mark,
	flash_shingles('ΟΔΟΣ ПУТЬ ẞ') = flash_shingles('οδος путь ß') AS scripts,
	flash_shingles('I') = flash_shingles('i') AND flash_shingles('I') <> flash_shingles('ı') AS no_locale;
-- A long text is read in slices, which may end within a character, a word or white space.
SELECT size, unit, count(DISTINCT shingles) AS results, max(cardinality(shingles)) AS shingles
FROM (VALUES (1, 'word'), (3, 'word'), (4, 'character'), (256, 'character')) AS how (size, unit),
	generate_series(0, 1100) AS indent,
	flash_shingles(repeat(' ', indent) || repeat(U&'Été \2003 日本\FEFF \+01F600x  ', 30) || 'end' || repeat(' ', indent % 3),
		size, unit) AS shingles
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT flash_sparse_from_libsvm(U&'\FEFF+1 2:3 # été', 3);
SELECT '{1:日本語日本語日本語日本語日本語日本語日本語}/3'::text::flash_sparse;

\c flash_latin1
SET client_encoding = 'UTF8';
CREATE EXTENSION flash;
SELECT octet_length('ÉTé'), flash_shingles('ÉTé', 2) = :'latin' AS latin;

\c flash_euc
SET client_encoding = 'UTF8';
CREATE EXTENSION flash;
SELECT octet_length('日本'), flash_shingles('ÉTé', 2) = :'latin' AS latin,
	flash_shingles('日本　ΣA', 3) = :'japanese' AS japanese;
-- A character of the user-defined area has no code point.
SELECT flash_shingles(E'\xfe\xfe');

-- Here bytes are read as UTF-8.
\c flash_ascii
SET client_encoding = 'UTF8';
CREATE EXTENSION flash;
SELECT flash_shingles('ÉTé', 2) = :'latin' AS latin, flash_shingles('日本　ΣA', 3) = :'japanese' AS japanese;
SELECT flash_shingles(E'\xe9t\xe9');

\c :home
DROP DATABASE flash_utf8 WITH (FORCE);
DROP DATABASE flash_latin1 WITH (FORCE);
DROP DATABASE flash_euc WITH (FORCE);
DROP DATABASE flash_ascii WITH (FORCE);
