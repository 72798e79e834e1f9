-- flash_shingles(), in databases of several encodings.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Users store these values, so they can never change.  The checksums are those of release 1.0.
SELECT flash_shingles('Hello W') = '{-3743276465673843730,4541732982661964772,4729806412282105601}' AS characters,
	flash_shingles('hi') = '{-6553618536277034290}' AS short,
	flash_shingles('To be or', 2, 'word') = '{2571374283265952668,5831401962692209812}' AS words;
SELECT unit, fold, md5(flash_shingles(body, 2, unit, fold)::text)
FROM (SELECT string_agg(chr(1 + (hashint4(i) & 1023) % 127), '') FROM generate_series(1, 5000) AS i) AS ascii (body),
	unnest('{character,word}'::text[]) AS unit, unnest('{t,f}'::bool[]) AS fold;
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
-- Text that differs only in how it is written has the same shingles.
SELECT variant, flash_shingles(clean) = flash_shingles(written) AS characters,
	flash_shingles(clean, 1, 'word') = flash_shingles(written, 1, 'word') AS words,
	flash_shingles(clean, fold => false) = flash_shingles(written, fold => false) AS unfolded
FROM (VALUES
	('decomposed', U&'caf\00E9 noir', U&'cafe\0301 noir'),
	('order of marks', U&'Vi\1EC7t', U&'Vie\0302\0323t'),
	('iota subscript', U&'\1FB3\0323', U&'\03B1\0323\0345'),
	('Hangul', U&'\D55C\AE00', U&'\1112\1161\11AB\1100\1173\11AF'),
	('sharp s', 'STRASSE', U&'Stra\00DFe'),
	('ligature', 'final offer', U&'\FB01nal o\FB00er'),
	('full width', 'A4 12', U&'\FF21\FF14\3000\FF11\FF12'),
	('half width', U&'\30AC\30B9', U&'\FF76\FF9E\FF7D'),
	('soft hyphen', 'cooperate', U&'co\00ADop\00ADerate'),
	('invisible', U&'r\00E9sum\00E9', U&'\200Fre\200D\0301sume\0301\FE0F'),
	('another word', 'resume', U&'r\00E9sum\00E9')
) AS variants (variant, clean, written);

-- So has every normal form of every character, in any context, however the text is cut for ICU.
CREATE TABLE texts AS
SELECT string_agg(chr(c), '' ORDER BY hashint4(c + seed)) AS body
FROM generate_series(1, 2) AS seed, generate_series(1, 65533) AS c
WHERE c NOT BETWEEN 55296 AND 63743 AND c NOT BETWEEN 13312 AND 40959 AND c NOT BETWEEN 45000 AND 55203
	AND c <> 2199 -- newer than Unicode 15.0
GROUP BY seed, (hashint4(c) & 63);
SELECT fold, count(*) FILTER (WHERE flash_shingles(body, 3, fold => fold) <> flash_shingles(form, 3, fold => fold)) AS differ
FROM texts, unnest(ARRAY[normalize(body, NFC), normalize(body, NFD)]) AS form, unnest('{t,f}'::bool[]) AS fold
GROUP BY 1 ORDER BY 1;

-- No version of ICU from 72 on changes a value.
SELECT fold, md5(flash_shingles(body, 2, fold => fold)::text)
FROM (SELECT string_agg(chr(c), '' ORDER BY c) FROM (SELECT generate_series(1, 55295) UNION ALL SELECT generate_series(57344, 131071)
		UNION ALL SELECT generate_series(194560, 195103) UNION ALL SELECT generate_series(917504, 921599)) AS s (c)) AS s (body),
	unnest('{t,f}'::bool[]) AS fold;

-- The greatest expansion, and a run of marks that takes quadratic time to sort.
SELECT flash_shingles(repeat(U&'\FDFA', 600)) = flash_shingles(repeat(normalize(U&'\FDFA', NFKC), 600)) AS expanded,
	cardinality(flash_shingles('a' || repeat(U&'\0301\0323', 300000), 1)) AS marks;

-- A long text is read in slices, which may end within a character, a word or white space.
SELECT size, unit, count(DISTINCT shingles) AS results, max(cardinality(shingles)) AS shingles
FROM (VALUES (1, 'word'), (3, 'word'), (4, 'character'), (256, 'character')) AS how (size, unit),
	generate_series(0, 1100) AS indent,
	flash_shingles(repeat(' ', indent) || repeat(U&'Été \2003 日本\FEFF \+01F600x  ', 30) || 'end' || repeat(' ', indent % 3),
		size, unit) AS shingles
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT flash_sparse_from_libsvm(U&'\FEFF+1 2:3 # été', 3, false);
SELECT '{1:日本語日本語日本語日本語日本語日本語日本語}/3'::text::flash_sparse;

\c flash_latin1
SET client_encoding = 'UTF8';
CREATE EXTENSION flash;
SELECT octet_length('ÉTé'), flash_shingles('ÉTé', 2) = :'latin' AS latin;
SELECT flash_shingles(U&'Stra\00DF\00ADe \00B2') = flash_shingles('STRASSE 2') AS normalized;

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
