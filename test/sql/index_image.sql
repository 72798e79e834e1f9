-- The image follows the pages, and searches are right without it.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- No worker can compact a temporary index, so nothing here happens in the background.
CREATE TEMPORARY TABLE items (id int, v real[]);
CREATE INDEX items_v ON items USING flash (v);
\set queries 'SELECT topic_vector(-i, i, 16) FROM generate_series(0, 19) AS i'
CREATE FUNCTION works(index regclass) RETURNS boolean
RETURN recall(index, '<->', :'queries') >= 0.95 AND is_complete(index, '<=>', random_vector(0, 16)::text);
SET enable_sort = off;

SELECT format_version, dimensions, rows, null_rows, unfolded_rows, dead_slots, segments, image_bytes,
	page_bytes = pg_relation_size('items_v') AS page_bytes
FROM flash_info('items_v');
SELECT flash_prewarm('items_v');

-- Searches compact new rows into segments as they arrive, and each row is found at once.
CREATE TABLE history (segments int, unfolded_rows bigint, found int);
DO $$
DECLARE
	found int;
BEGIN
	FOR round IN 0..59 LOOP
		INSERT INTO items
		SELECT id, topic_vector(id, id % 20, 16) FROM generate_series(round * 200 + 1, round * 200 + 200) AS id;
		SELECT count(*) INTO found FROM generate_series(round * 200 + 1, round * 200 + 200, 8) AS i
		WHERE i = (SELECT id FROM items ORDER BY v <-> topic_vector(i, i % 20, 16) LIMIT 1);
		INSERT INTO history SELECT segments, unfolded_rows, found FROM flash_info('items_v');
	END LOOP;
END $$;
SELECT max(segments) BETWEEN 2 AND 5 AS few_segments, max(unfolded_rows) < 4000 AS few_unfolded,
	min(found) = 25 AS all_found
FROM history;
SELECT works('items_v');

-- flash_prewarm() leaves out only the open page, and no file that was replaced stays.
SELECT flash_prewarm('items_v') AS bytes \gset
SELECT rows, unfolded_rows < 200 AS folded, image_bytes = :bytes AS as_returned,
	(segments, image_bytes) = (SELECT count(*)::int, sum((pg_stat_file(file)).size)::bigint
		FROM image_files(pg_relation_filenode('items_v')) AS file) AS as_on_disk
FROM flash_info('items_v');
SELECT flash_prewarm('items_v') = :bytes AS unchanged;

-- A cursor keeps its segments when they are replaced.
BEGIN;
DECLARE c CURSOR FOR SELECT id FROM items ORDER BY v <-> random_vector(0, 16);
MOVE 10 IN c;
INSERT INTO items SELECT id, topic_vector(id, id % 20, 16) FROM generate_series(12001, 18000) AS id;
SELECT flash_prewarm('items_v') > :bytes AS grown;
MOVE ALL IN c;
\echo :ROW_COUNT
COMMIT;

-- With no room for an image.
DELETE FROM items WHERE id > 4000;
SET flash.max_image_size = 0;
VACUUM FULL items;
SELECT flash_prewarm('items_v');
SELECT works('items_v');
SELECT segments, unfolded_rows = rows AS all_unfolded,
	(SELECT count(*) FROM image_files(pg_relation_filenode('items_v'))) AS files
FROM flash_info('items_v');
RESET flash.max_image_size;
SELECT flash_prewarm('items_v') > 0 AS has_image, works('items_v');

-- Work that is cancelled leaves no file and no lock, and can be done again.  The segment has so many
-- tables that the work far outlasts each timeout.
DROP TABLE items;
CREATE TEMPORARY TABLE items (id int, v real[]);
CREATE INDEX items_v ON items USING flash (v)
WITH (buckets = lsh, tables = 128, hashes_per_table = 32, insert_probes = 16);
INSERT INTO items SELECT id, topic_vector(id, id % 20, 16) FROM generate_series(1, 20000) AS id;
SET flash.threads = 1;
SET statement_timeout = '30ms';
SELECT flash_prewarm('items_v');
REINDEX INDEX items_v;
RESET statement_timeout;
SELECT (SELECT count(*) FROM image_files(pg_relation_filenode('items_v'))) AS files,
	(SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory') AS locks;

-- Cancelling a search while it builds a segment does not affect the next search.
SET statement_timeout = '60ms';
SELECT count((SELECT id FROM items ORDER BY v <-> q.v LIMIT 1)) FROM items AS q;
RESET statement_timeout;
SELECT id FROM items ORDER BY v <-> topic_vector(1, 1, 16) LIMIT 1;
SELECT segments FROM flash_info('items_v');

RESET flash.threads;
SELECT flash_prewarm('items_v') > 0 AS has_image;
ALTER INDEX items_v RESET (tables, hashes_per_table, insert_probes);
REINDEX INDEX items_v;
SET statement_timeout = '30ms';
SELECT count((SELECT id FROM items ORDER BY v <-> q.v LIMIT 1 OFFSET 7000)) FROM items AS q;
RESET statement_timeout;
SELECT works('items_v');
