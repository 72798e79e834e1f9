-- Updates, and VACUUM's reuse of space.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- No other session can keep the dead rows of a temporary table from being removed.
CREATE TEMPORARY TABLE items (id int, note int, v real[]) WITH (fillfactor = 40);
INSERT INTO items SELECT id, 0, topic_vector(id, id % 20, 16) FROM generate_series(1, 3000) AS id;
CREATE INDEX items_v ON items USING flash (v);
SELECT pg_relation_size('items_v') AS fresh_size \gset
\set queries 'SELECT topic_vector(-i, i, 16) FROM generate_series(0, 19) AS i'
CREATE VIEW pg_temp.state AS
SELECT rows, null_rows, is_complete('items_v', '<->', random_vector(0, 16)::text) AS complete,
	recall('items_v', '<->', :'queries') >= 0.95 AS recall
FROM flash_info('items_v');

-- HOT updates add no record, and the scan gives the new version; also after a build over the chains.
UPDATE items SET note = 1;
TABLE state;
SELECT id, note FROM items ORDER BY v <-> topic_vector(42, 2, 16) LIMIT 1;
REINDEX INDEX items_v;
VACUUM items;
UPDATE items SET note = 2;
TABLE state;
SELECT id, note FROM items ORDER BY v <-> topic_vector(42, 2, 16) LIMIT 1;

-- A row whose vector changes is found at its new place, and not at its old one.
UPDATE items SET v = random_vector(0, 16) WHERE id = 42;
SELECT (SELECT id FROM items ORDER BY v <-> random_vector(0, 16) LIMIT 1) = 42 AS new,
	(SELECT id FROM items ORDER BY v <-> topic_vector(42, 2, 16) LIMIT 1) = 42 AS old;

-- The image still names the slots that VACUUM frees, and new rows take them.
DELETE FROM items WHERE id % 6 = 1;
VACUUM (INDEX_CLEANUP ON) items;
SELECT rows, dead_slots > 400 AS has_dead_slots FROM flash_info('items_v');
SELECT reltuples FROM pg_class WHERE oid = 'items_v'::regclass;
INSERT INTO items
SELECT id, 0, CASE WHEN id % 50 > 0 THEN topic_vector(id, id % 20, 16) END FROM generate_series(3001, 3500) AS id;
SELECT pg_relation_size('items_v') <= :fresh_size + 8192 AS space_reused;
TABLE state;

-- Under steady updates the index stops growing.
SELECT statement
FROM generate_series(1, 20) AS round,
	unnest(ARRAY[format('UPDATE items SET v = topic_vector(id + %s, id %% 20, 16) WHERE id %% 2 = %s',
			round * 10000, round % 2),
		'VACUUM (INDEX_CLEANUP ON) items',
		$$DO 'BEGIN PERFORM flash_prewarm(''items_v''); END'$$]) WITH ORDINALITY AS s (statement, step)
ORDER BY round, step
\set ECHO errors
\gexec
\set ECHO all
SELECT page_bytes < 2 * :fresh_size AS pages_bounded, dead_slots < rows AS image_bounded
FROM flash_info('items_v');
TABLE state;

-- Rows that were rolled back; then no rows at all, under an image that has some.
BEGIN;
INSERT INTO items TABLE items;
ROLLBACK;
TABLE state;
DELETE FROM items;
VACUUM (INDEX_CLEANUP ON) items;
SELECT rows, is_complete('items_v', '<=>', random_vector(0, 16)::text) FROM flash_info('items_v');
SELECT flash_prewarm('items_v') < 8192 AS image_emptied;
SELECT dead_slots, is_complete('items_v', '<=>', random_vector(0, 16)::text) FROM flash_info('items_v');
INSERT INTO items SELECT id, 0, topic_vector(id, id % 20, 16) FROM generate_series(1, 3000) AS id;
TABLE state;

-- Once a search has met many deleted rows and few others, it leaves them all out.
CREATE TEMPORARY TABLE topics AS SELECT id, topic_vector(id, id % 6, 16) AS v FROM generate_series(1, 12000) AS id;
CREATE INDEX topics_v ON topics USING flash (v) WITH (buckets = learned);
DELETE FROM topics WHERE id % 6 = 0;
VACUUM (INDEX_CLEANUP ON) topics;
SELECT dead_slots, recall('topics_v', '<->', 'SELECT topic_vector(-i, 0, 16) FROM generate_series(1, 10) AS i') >= 0.95 AS recall,
	(SELECT sum(offered) < 1000 FROM flash_explain('topics_v', topic_vector(-1, 0, 16), metric => 'l2')) AS left_out,
	is_complete('topics_v', '<->', topic_vector(-1, 0, 16)::text) AS complete
FROM flash_info('topics_v');
