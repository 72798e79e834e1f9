-- What an unprivileged role can take: disk space for images, and threads.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE ROLE regress_flash_guest;
SET ROLE regress_flash_guest;
CREATE TEMPORARY TABLE items AS
SELECT id, topic_vector(id, id % 20, 16) AS v, topic_set(id, id % 20, 20) AS s
FROM generate_series(1, 1400) AS id;
\set queries 'SELECT topic_vector(-i, i, 16) FROM generate_series(0, 9) AS i'

-- The largest options give an image of at most ten times the index, and the usual recall.
\set largest 'tables = 128, bucket_bits = 24, reservoir_size = 1024, insert_probes = 16'
CREATE INDEX items_v ON items USING flash (v) WITH (:largest, hashes_per_table = 32);
CREATE INDEX items_s ON items USING flash (s) WITH (:largest, hashes_per_table = 8);
SELECT index_name, tables, insert_probes, image_bytes BETWEEN 5 * page_bytes AND 10 * page_bytes AS bounded
FROM (SELECT * FROM flash_info('items_v') UNION ALL SELECT * FROM flash_info('items_s')) AS info;
SELECT recall('items_v', '<->', :'queries') >= 0.95 AS dense,
	recall('items_s', '<%>', 'SELECT topic_set(-i, i, 20) FROM generate_series(0, 9) AS i') >= 0.95 AS sets;
DROP INDEX items_v, items_s;

-- The images of temporary indexes stay within temp_file_limit together.  Each of these has 1.2 MB.
RESET ROLE;
SET temp_file_limit = '2MB';
SET ROLE regress_flash_guest;
CREATE INDEX first ON items USING flash (v) WITH (tables = 128);
CREATE INDEX second ON items USING flash (v) WITH (tables = 128);
RESET ROLE;
SELECT index, segments, (SELECT count(*) FROM image_files(pg_relation_filenode(index))) AS files
FROM unnest('{first, second}'::regclass[]) AS index, flash_info(index);
SELECT error_of($$SELECT flash_prewarm('second')$$);

-- A dropped index's share is free at once.
DROP INDEX first;
SELECT flash_prewarm('second') > 0 AS has_image;
DROP INDEX second;

-- Searches make no image past the limit either, and are right without one.
SET temp_file_limit = '1MB';
CREATE TEMPORARY TABLE later (id int, v real[]);
CREATE INDEX later_v ON later USING flash (v) WITH (tables = 128);
INSERT INTO later SELECT id, v FROM items;
SELECT recall('later_v', '<->', 'SELECT v FROM items WHERE id <= 60') >= 0.95 AS recall;
SELECT segments FROM flash_info('later_v');

-- A permanent index is not charged.
CREATE TABLE kept AS TABLE later;
CREATE INDEX kept_v ON kept USING flash (v) WITH (tables = 128);
SELECT image_bytes > 1 << 20 AS larger FROM flash_info('kept_v');
RESET temp_file_limit;
DROP TABLE items, later;

-- Threads.  Those that are told to end take a moment to do so.
CREATE FUNCTION threads() RETURNS bigint SECURITY DEFINER
RETURN (SELECT count(*) FROM pg_ls_dir('/proc/self/task'));
CREATE FUNCTION threads_come_to(expected bigint) RETURNS boolean AS $$
BEGIN
	FOR attempt IN 1..1000 LOOP
		EXIT WHEN threads() = expected;
		PERFORM pg_sleep(0.01);
	END LOOP;
	RETURN threads() = expected;
END $$ LANGUAGE plpgsql;
ALTER TABLE kept OWNER TO regress_flash_guest;
GRANT CREATE ON SCHEMA test TO regress_flash_guest;
REINDEX INDEX kept_v;
SELECT threads() AS processors \gset

SET ROLE regress_flash_guest;
SET flash.max_threads = 256;
SET flash.threads = 256;
REINDEX INDEX kept_v;
SELECT threads() = :processors AS one_for_each_processor;

RESET ROLE;
SET flash.max_threads = 7;
SET ROLE regress_flash_guest;
REINDEX INDEX kept_v;
SELECT threads_come_to(7);
SET flash.threads = 5;
REINDEX INDEX kept_v;
SELECT threads_come_to(5);

-- A lower limit ends the threads that are there.
RESET ROLE;
SET flash.max_threads = 1;
SELECT threads_come_to(1);
REINDEX INDEX kept_v;
SELECT threads();
SET flash.max_threads = 3;
REINDEX INDEX kept_v;
SELECT threads();

DROP OWNED BY regress_flash_guest;
DROP ROLE regress_flash_guest;
