-- Where no worker can compact an index, a search does, once searches have wasted as much as it costs.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TEMPORARY TABLE items (id int, v real[]);
CREATE INDEX items_v ON items USING flash (v);
CREATE PROCEDURE add_rows(first int, last int) AS $$
	INSERT INTO items SELECT id, topic_vector(id, id % 20, 16) FROM generate_series(first, last) AS id
$$ LANGUAGE sql;
SET enable_sort = off;

-- Searches so many times, and tells what the image is like then.
CREATE FUNCTION searched(times int, OUT segments int, OUT is_covered boolean, OUT dead_slots bigint) AS $$
DECLARE
	query real[] := random_vector(0, 16);
BEGIN
	FOR i IN 1..times LOOP
		PERFORM FROM items ORDER BY v <-> query LIMIT 1;
	END LOOP;
	SELECT i.segments, i.unfolded_rows < 200, i.dead_slots INTO segments, is_covered, dead_slots
	FROM flash_info('items_v') AS i;
END $$ LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan;

-- A few searches of the pages cost less than a segment.
CALL add_rows(1, 8000);
SELECT scans_of($$SELECT FROM items ORDER BY v <-> random_vector(0, 16) LIMIT 1$$);
SELECT * FROM searched(10);
SELECT * FROM searched(60);

-- New pages get a segment of their own.  The searches of two segments then pay for a merge.
CALL add_rows(8001, 10000);
SELECT * FROM searched(10);
SELECT * FROM searched(150);
SELECT * FROM searched(500);

-- A few pages are never worth a segment, nor a few deleted rows a new one.
DELETE FROM items WHERE id % 20 = 0;
VACUUM items;
CALL add_rows(10001, 10400);
SELECT * FROM searched(3000);

-- Many deleted rows are.
DELETE FROM items WHERE id % 2 = 0 AND id <= 9000;
VACUUM items;
SELECT * FROM searched(10);
SELECT * FROM searched(1000);

-- flash_prewarm() waits for no searches.  It merges segments of similar sizes, and replaces those
-- that have lost a quarter of their rows.
CALL add_rows(11001, 11300);
SELECT searched.* FROM flash_prewarm('items_v'), searched(0);
CALL add_rows(12001, 14000);
SELECT searched.* FROM flash_prewarm('items_v'), searched(0);
DELETE FROM items WHERE id <= 2000;
VACUUM items;
SELECT searched.* FROM flash_prewarm('items_v'), searched(0);
DELETE FROM items WHERE id <= 6000;
VACUUM items;
SELECT searched.* FROM flash_prewarm('items_v'), searched(0);

SELECT is_complete('items_v', '<->', random_vector(0, 16)::text);
SELECT * FROM flash_check('items_v');
