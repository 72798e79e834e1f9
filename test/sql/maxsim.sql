-- Multi-vector rows of real[].
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

-- Each vector of the right operand takes its best match on the left.  One vector needs no nesting.
SELECT a @# b AS forward, b @# a AS backward, a @# '{1,1}' AS one, a @# ARRAY[[1.0, 1.0]] AS numerics,
	a @# '{{1,1}}'::float8[] AS doubles, '{0,0}' @# a AS zero
FROM (VALUES ('{{1,0},{0,2},{-1,-1}}'::real[], '{{3,1},{-1,0.5}}'::real[])) AS pair (a, b);
SELECT error_of(format('SELECT %L::real[] @# %L', a, b)) FROM (VALUES ('{}', '{{1,2}}'), ('{{1,2}}', '{}'),
	('{{1,2},{3,NULL}}', '{{1,2}}'), ('{{1,2}}', '{{1,2},{Infinity,0}}'), ('{{{1,2}}}', '{{1,2}}'),
	('{{1,2}}', '{{1,2,3}}'), ('{{1,2},{3}}', '{{1,2}}')) AS pairs (a, b);

CREATE TABLE items (id int PRIMARY KEY, tenant int, v real[]);
INSERT INTO items SELECT i, i % 10, topic_matrix(i, i % 30, 2 + i % 7, 12) FROM generate_series(1, 3000) AS i;
CREATE INDEX items_v ON items USING flash (v flash_maxsim_ops, tenant) WITH (buckets = learned);
ANALYZE items;
CREATE VIEW queries AS SELECT topic_matrix(-i, i, 1 + i % 5, 12)::text FROM generate_series(1, 20) AS i;
SELECT format_version, dimensions, buckets, cells, rows FROM flash_info('items_v');

SELECT recall('items_v', '@#', 'TABLE queries') >= 0.95 AS usual,
	recall('items_v', '@#', 'SELECT topic_matrix(i, 1000, 3, 12)::text FROM generate_series(1, 10) AS i') >= 0.95 AS foreign,
	recall('items_v', '@#', 'SELECT topic_matrix(-i, i, 70 * i, 12)::text FROM generate_series(1, 2) AS i') >= 0.95 AS long,
	recall('items_v', '@#', 'TABLE queries LIMIT 10', 10, 'tenant = 3') >= 0.95 AS filtered,
	recall('items_v', '@#', 'TABLE queries LIMIT 3', 300) >= 0.95 AS deep,
	is_complete('items_v', '@#', (TABLE queries LIMIT 1)) AS complete;
SELECT sum(rows) < 1500 AS skips_rows FROM flash_explain('items_v', (TABLE queries LIMIT 1)) WHERE stage = 'scan';

-- The column must be the left operand.  A score is the negated distance.
SELECT v AS query FROM items WHERE id = 7 \gset
SELECT clause, scans_of(format('SELECT id FROM items ' || clause, :'query'))
FROM unnest(ARRAY['ORDER BY v @# %L LIMIT 5', 'ORDER BY -(v @# %L) DESC LIMIT 5', 'ORDER BY %L @# v LIMIT 5',
	'ORDER BY v @# %L::float8[] LIMIT 5', 'WHERE v @# %L < -8', 'WHERE flash_within(v, %L, -8, ''maxsim'')',
	'WHERE flash_within(%L, v, -8, ''maxsim'')']) AS clause;

SELECT graph_recall('items_v', '@#', sources => 'id <= 20') >= 0.95 AS graph,
	graph_recall('items_v', '@#', sources => 'id <= 20', exact => false) >= 0.9 AS estimated,
	batch_recall('items_v', '@#', 'SELECT i, topic_matrix(-i, i, 4, 12) FROM generate_series(1, 20) AS i') >= 0.95 AS batch,
	pair_recall('items_v', '@#', -25, 'id <= 300') >= 0.95 AS pairs;
SELECT error_of($$SELECT * FROM flash_duplicates('items_v', -25)$$);

-- A row that is longer than a page is found at once, and again after VACUUM and in a new segment.
INSERT INTO items VALUES (0, 0, topic_matrix(0, 500, 400, 12, 2));
DELETE FROM items WHERE id % 3 = 1;
SELECT id FROM flash_search('items_v', topic_matrix(0, 500, 3, 12), 1);
VACUUM items;
INSERT INTO items SELECT -i, 0, topic_matrix(i, i, 20, 12) FROM generate_series(1, 100) AS i;
SELECT flash_prewarm('items_v') > 0 AS prewarmed;
SELECT id FROM flash_search('items_v', topic_matrix(0, 500, 3, 12), 1);
SELECT count(*) AS problems FROM flash_check('items_v');

SELECT error_of(statement) FROM unnest(ARRAY[
	$$INSERT INTO items VALUES (-999, 0, '{{1,2}}')$$,
	$$INSERT INTO items VALUES (-999, 0, '{}')$$,
	$$SELECT * FROM items ORDER BY v @# '{{1,2}}' LIMIT 1$$,
	$$CREATE INDEX ON items USING flash (v)$$,
	$$CREATE INDEX ON items USING flash (v flash_maxsim_ops) WITH (buckets = lsh)$$]) AS statement;

-- JSON has lists of lists.
SELECT flash_dense(' [ [1, 2.5],
	[-3, 4e1] ]'), flash_dense('[[1, 2]]'::jsonb), left(error_of($$SELECT flash_dense('[[1, 2], [3]]')$$), 5) AS ragged;
SELECT (SELECT id FROM flash_search('items_v', to_json(v)::text, 1)) = (SELECT id FROM flash_search('items_v', v, 1)) AS same
FROM items WHERE id = 5;

-- Each of these would take many seconds.
CREATE TABLE long_rows AS SELECT i AS id, array_fill(i::real, '{8192, 1}') AS v FROM generate_series(1, 500) AS i;
CREATE INDEX long_rows_v ON long_rows USING flash (v flash_maxsim_ops, id);
SELECT flash_prewarm('long_rows_v') > 0 AS prewarmed;
SET flash.recall = 1;
SET statement_timeout = '300ms';
SELECT id FROM long_rows ORDER BY v @# array_fill(1::real, '{8192, 1}') LIMIT 1;
SELECT id FROM long_rows WHERE id < 200 ORDER BY v @# array_fill(1::real, '{8192, 1}') LIMIT 1;
