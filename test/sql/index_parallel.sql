-- A build that is shared with parallel workers gives the index that one process would.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int, tenant int, v real[]) WITH (parallel_workers = 2, fillfactor = 80);
INSERT INTO items
SELECT id, id % 10, CASE WHEN id % 50 > 0 THEN topic_vector(id, id % 20, 16) END
FROM generate_series(1, 3000) AS id;
UPDATE items SET id = -id WHERE id % 100 = 1;
DELETE FROM items WHERE id % 100 = 2;
VACUUM items;

-- Gives v, or in a worker what it is told to.  The leader stops at an early row until a
-- worker has written to the newest index.
CREATE FUNCTION shared(id int, v real[], in_worker real[] = NULL) RETURNS real[]
IMMUTABLE PARALLEL SAFE AS $$
BEGIN
	IF pg_backend_pid()::text <> current_setting('test.leader') THEN
		RETURN coalesce(in_worker, v);
	END IF;
	WHILE id = 3 AND current_setting('test.waits')::bool AND (SELECT pg_relation_size(max(indexrelid))
		FROM pg_catalog.pg_index WHERE indrelid = 'test.items'::regclass) < 5 * 8192
	LOOP
		PERFORM pg_sleep(0.01);
	END LOOP;
	RETURN v;
END $$ LANGUAGE plpgsql;
SELECT FROM set_config('test.leader', pg_backend_pid()::text, false);
SET test.waits = on;
SET statement_timeout = '60s';

CREATE FUNCTION verdict(index regclass, OUT rows bigint, OUT null_rows bigint, OUT counted real,
	OUT complete boolean, OUT recall_met boolean) AS $$
	SELECT rows, null_rows, reltuples, is_complete(index, '<->', random_vector(0, 16)::text),
		recall(index, '<=>', 'SELECT topic_vector(-i, i, 16) FROM generate_series(1, 5) AS i') >= 0.95
	FROM flash_info(index), pg_class WHERE oid = index
$$ LANGUAGE sql;

CREATE INDEX items_v ON items USING flash (shared(id, v), tenant);
SELECT * FROM verdict('items_v');
SELECT * FROM filtered('items_v', '<->', random_vector(0, 16)::text, 'tenant = 0');
REINDEX INDEX CONCURRENTLY items_v;
SELECT * FROM verdict('items_v');

-- The page that was opened last takes inserts.
INSERT INTO items SELECT id, 0, random_vector(id, 16) FROM generate_series(3001, 3200) AS id;
SELECT * FROM verdict('items_v');
DROP INDEX items_v;

CREATE INDEX CONCURRENTLY items_v ON items USING flash (shared(id, v)) WHERE tenant % 2 = 1;
SELECT * FROM verdict('items_v');
REINDEX INDEX items_v;
SELECT * FROM verdict('items_v');

-- No worker is free.
SET max_parallel_workers = 0;
SET test.waits = off;
REINDEX INDEX items_v;
SELECT * FROM verdict('items_v');
RESET max_parallel_workers;
SET test.waits = on;
DROP INDEX items_v;

-- What a worker refuses, the statement does.
SELECT error_of($$CREATE INDEX items_v ON items USING flash (shared(id, v, '{1,2}'))
	WITH (dimensions = 16)$$) AS wrong_dimensions;
SELECT left(error_of($$CREATE INDEX items_v ON items USING flash (shared(id, v, '{1,2}'))$$), 5) AS unlike_dimensions;

-- An expression that is not safe in a worker stays out of one.
ALTER FUNCTION shared PARALLEL UNSAFE;
SET test.waits = off;
CREATE INDEX items_v ON items USING flash (shared(id, v, '{1,2}'));
SELECT dimensions FROM flash_info('items_v');
DROP INDEX items_v;

-- A table that its transaction has changed or emptied.
BEGIN;
DELETE FROM items WHERE id > 2000;
CREATE INDEX items_v ON items USING flash (v);
SELECT complete, recall_met FROM verdict('items_v');
TRUNCATE items;
TRUNCATE items;
SELECT rows FROM flash_info('items_v');
COMMIT;
