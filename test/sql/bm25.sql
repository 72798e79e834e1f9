-- The values of keyword vectors.  Users store them, so those of flash_bm25 may never change.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\pset format unaligned
\pset null NULL

SELECT flash_bm25('a:1,3 appl:2', 3), flash_bm25('', 3), flash_bm25(NULL, 3), flash_bm25('a', NULL);
SELECT flash_bm25_length('a:1,3 appl:2'), flash_bm25_length('a b:7,8'), flash_bm25_length('');
SELECT ARRAY(SELECT flash_bm25_terms(v)) FROM unnest(ARRAY[flash_bm25('a:1,3 appl:2', 3), flash_bm25('', 3), NULL]) AS v;
SELECT md5(flash_bm25(to_tsvector('simple', string_agg('w' || n * n % 1009, ' ')), 700.5, 0.9, 0.4)::text)
FROM generate_series(1, 2000) AS n;

-- With k1 = 1 and b = 0, a frequency f has the weight f / (f + 1).
SELECT document, weights, flash_sparse_values(flash_bm25(document, 1, 1, 0, weights))
FROM (VALUES ('a:1,2,3'::tsvector, '{1,1,1,1}'::real[]), ('a:1A,2B,3C,4', '{1,2,4,8}'), ('a:1A', '{1,1,1,3}'),
	('a', '{3,1,1,1}'), ('a:1 b:2A', '{0,0,0,1}'), ('a:1', '{1e-45,1,1,1}')) AS cases (document, weights);

-- A row of twice the average length, and the ends of each range.
SELECT average_length, k1, b, flash_sparse_values(flash_bm25('a:1,2', average_length, k1, b))
FROM (VALUES (1, 1, 1), (1, 1, 0.5), (1, 1, 0), (1, 0, 1), (0.001, 1000, 1), (1000000, 1, 1)) AS cases (average_length, k1, b);

-- The limits of a tsvector: 255 positions of a word, and none beyond 16,383.
SELECT flash_bm25_length(to_tsvector('simple', repeat('a ', 300))) AS repeated,
	flash_bm25_length(to_tsvector('english', repeat('the ', 16383) || 'tea tea cup')) AS late,
	flash_bm25_length(strip('a:1,2 b:3')) AS stripped;

-- These two words have the same hash.
SELECT flash_bm25('w8429:1 w13721:2,3', 3), flash_bm25('w8429:1,2,3', 3);

-- Values that are stored out of line.
CREATE TABLE long AS
SELECT words, flash_bm25(words, 20000) AS terms
FROM (SELECT array_to_tsvector(array_agg('x' || n)) AS words FROM generate_series(1, 20000) AS n) AS made;
SELECT flash_bm25_length(words), flash_bm25(words, 20000)::text = terms::text AS same,
	(SELECT count(*) FROM flash_bm25_terms(terms)) AS terms FROM long;

SELECT arguments, error_of(format('SELECT flash_bm25(''a'', %s)', arguments)) FROM (VALUES
	('0'), ('-1'), ('''NaN'''), ('''Infinity'''), ('1, k1 => -0.1'), ('1, k1 => 1001'), ('1, b => 75'), ('1, b => ''NaN'''),
	('1, weights => ''{1,1,1}'''), ('1, weights => ''{}'''), ('1, weights => ''{1,1,1,NULL}'''),
	('1, weights => ''{{1,1},{1,1}}'''), ('1, weights => ''{1,1,-1,1}''')) AS cases (arguments);
SELECT flash_bm25_terms('{1:1}');

-- Of 9 documents, 2 have "a" and all have "b".  The weights are ln(4), ln(20 / 19) and ln(20).
CREATE TABLE counts AS
SELECT flash_bm25_terms(flash_bm25(CASE WHEN n <= 2 THEN 'a b' ELSE 'b' END::tsvector, 1)) AS term, count(*) AS documents
FROM generate_series(1, 9) AS n GROUP BY term;
SELECT query, flash_sparse_values(flash_bm25_query(query, 'counts'))
FROM (VALUES ('a'::tsvector), ('b'), ('unknown'), ('a:1,2'), ('a:1A'), ('a b unknown'), (''), (NULL)) AS cases (query);
SELECT flash_bm25_query(tsvector 'a', 'counts'), flash_bm25_query(tsvector 'a', NULL);
SELECT cardinality(flash_sparse_values(flash_bm25_query(words, 'counts'))) FROM long;

-- A string is read in the default configuration.
SET default_text_search_config = simple;
SELECT flash_bm25_query('A, a!', 'counts');
SET default_text_search_config = english;
SELECT flash_bm25_query('The Apples', 'counts');

-- The rows of one term are added, whatever their types of number, and NULLs are skipped.
CREATE TEMPORARY VIEW "Odd ""counts""" AS
SELECT documents::numeric * factor AS documents, term::bigint FROM counts, unnest('{2,-1,NULL}'::int[]) AS factor;
SELECT flash_bm25_query(tsvector 'a', '"Odd ""counts"""');

-- The kept plan follows a name to another table, and a table to another name or type.
ALTER TABLE counts RENAME TO earlier;
CREATE TABLE counts (term int, documents int);
SELECT flash_bm25_query(tsvector 'a', 'earlier'), flash_bm25_query(tsvector 'a', 'counts') AS without_counts;
ALTER TABLE counts ALTER documents TYPE bigint;
INSERT INTO counts TABLE earlier;
SELECT flash_bm25_query(tsvector 'a', 'counts');

-- A view may itself call the function.
CREATE VIEW nested AS SELECT * FROM counts WHERE flash_bm25_query(tsvector 'b', 'counts') IS NOT NULL;
SELECT flash_bm25_query(tsvector 'a', 'nested');

DELETE FROM counts WHERE term = 0;
SELECT flash_bm25_query(tsvector 'a', 'counts');
UPDATE counts SET documents = -1;
SELECT error_of($$SELECT flash_bm25_query(tsvector 'a', 'counts')$$);
SELECT flash_bm25_query(tsvector 'a', 'long');
SELECT flash_bm25_query(tsvector 'a', 0);
CREATE MATERIALIZED VIEW unfilled AS TABLE counts WITH NO DATA;
SELECT error_of($$SELECT flash_bm25_query(tsvector 'a', 'unfilled')$$);

-- A word has the same term in every encoding.
\set home :DBNAME
CREATE DATABASE regression_bm25_latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0;
CREATE DATABASE regression_bm25_unicode ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0;
\c regression_bm25_latin
CREATE EXTENSION flash;
SELECT flash_bm25(array_to_tsvector(ARRAY[U&'caf\00e9', 'a']), 2);
\c regression_bm25_unicode
CREATE EXTENSION flash;
SELECT flash_bm25(array_to_tsvector(ARRAY[U&'caf\00e9', 'a']), 2);
\c :home
DROP DATABASE regression_bm25_latin WITH (FORCE);
DROP DATABASE regression_bm25_unicode WITH (FORCE);
