-- Cells are learned again as the rows change, with no REINDEX, and recall holds all the while.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- An era is a batch of rows with ten topics of its own, in a direction of its own.
CREATE FUNCTION era_vector(seed bigint, era int) RETURNS real[] IMMUTABLE
RETURN ARRAY(SELECT (2 * noise(-era - (1::bigint << 41), i)
		+ noise(era * 10 + abs(seed) % 10 + (1::bigint << 40), i) + 0.7 * noise(seed, i))::real
	FROM generate_series(1, 16) AS i);
CREATE FUNCTION era_queries(era int) RETURNS text
RETURN format('SELECT era_vector(-i, %s) FROM generate_series(1, 10) AS i', era);

-- No worker can compact a temporary index, so it is the searches that do, at repeatable points.
CREATE TEMPORARY TABLE items (id int, v real[]);
CREATE INDEX items_v ON items USING flash (v) WITH (buckets = learned);
SET enable_sort = off;
SET plan_cache_mode = force_generic_plan;

-- Searches until the oldest segment is one that was not there before, if that ever happens.
CREATE TABLE known (file text);
CREATE FUNCTION is_retrained(era int, searches int) RETURNS boolean AS $$
DECLARE
	oldest text;
	query real[];
BEGIN
	FOR i IN 1..searches LOOP
		IF i % 10 = 1 THEN
			query := era_vector(-i / 10, era);
		END IF;
		PERFORM FROM items ORDER BY v <-> query LIMIT 1;
		CONTINUE WHEN i % 50 > 0;
		SELECT file INTO oldest FROM image_files(pg_relation_filenode('items_v')) AS file
		WHERE file ~ '[.]0-[^/]*$' AND file NOT IN (TABLE known);
		EXIT WHEN FOUND;
	END LOOP;
	INSERT INTO known VALUES (coalesce(oldest, ''));
	RETURN oldest IS NOT NULL;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION verdict(era int, searches int = 5000, OUT retrained boolean, OUT segments int, OUT cells int,
	OUT dead_slots bigint, OUT recall_met boolean) AS $$
BEGIN
	retrained := is_retrained(era, searches);
	SELECT i.segments, i.cells, i.dead_slots INTO segments, cells, dead_slots FROM flash_info('items_v') AS i;
	recall_met := recall('items_v', '<->', era_queries(era)) >= 0.95;
END $$ LANGUAGE plpgsql;

-- The rows come after the index, one era after another.
INSERT INTO items SELECT id, era_vector(id, 1) FROM generate_series(1, 2000) AS id;
SELECT * FROM verdict(1);
INSERT INTO items SELECT id, era_vector(id, 2) FROM generate_series(2001, 4000) AS id;
SELECT * FROM verdict(2);

-- A few rows, far from all others, get a segment of their own.  Queries among the others pay for a
-- merge slowly.  Queries among them scan the old cells in vain, so all rows are trained sooner.
INSERT INTO items SELECT id, era_vector(id, 3) FROM generate_series(4001, 4400) AS id;
SELECT flash_prewarm('items_v') > 0 AS folded;
SELECT recall('items_v', '<->', era_queries(3)) >= 0.95 AS recall_met;
SELECT * FROM verdict(2, 50);
SELECT sum(rows) AS scanned FROM flash_explain('items_v', era_vector(0, 3), 10, metric => 'l2') \gset
SELECT * FROM verdict(3, 50);
SELECT sum(rows) < :scanned / 2 AS scans_less FROM flash_explain('items_v', era_vector(0, 3), 10, metric => 'l2');

-- The size stays, and UPDATE replaces an era.  VACUUM has not run.
UPDATE items SET v = era_vector(id, 4) WHERE id <= 2000;
SELECT * FROM verdict(4);

-- Where that era was, only dead rows are near.
SELECT recall('items_v', '<->', era_queries(1)) >= 0.95 AS recall_met;

-- With nothing new, VACUUM alone makes the cells out of date.
VACUUM items;
SELECT * FROM verdict(1);

-- DELETE and INSERT replace an era, in the slots that VACUUM frees.
DELETE FROM items WHERE id BETWEEN 2001 AND 4000;
VACUUM items;
INSERT INTO items SELECT id, era_vector(id, 5) FROM generate_series(2001, 4000) AS id;
SELECT * FROM verdict(5);

-- Small steps add up, though none is large enough on its own.
DELETE FROM items WHERE id <= 400;
VACUUM items;
INSERT INTO items SELECT id, era_vector(id, 6) FROM generate_series(1, 400) AS id;
SELECT retrained, dead_slots > 0 AS has_dead_slots, recall_met FROM verdict(5, 300);
DELETE FROM items WHERE id BETWEEN 401 AND 1200;
VACUUM items;
INSERT INTO items SELECT id, era_vector(id, 7) FROM generate_series(401, 1200) AS id;
SELECT * FROM verdict(7);

-- The eras that are now few among the rest are found as well.
SELECT era, recall('items_v', '<=>', era_queries(era)) >= 0.95 AS recall_met FROM unnest('{3,6}'::int[]) AS era;

-- The least memory and the default give the same cells, with their rows in the same order.
CREATE TABLE contents (memory text, digest text);
CREATE PROCEDURE rebuild(memory text) AS $$
	SELECT set_config('maintenance_work_mem', memory, true);
	REINDEX INDEX items_v;
	INSERT INTO contents SELECT memory, string_agg(concat(bucket, heap_tid), '') FROM flash_buckets('items_v');
$$ LANGUAGE sql;
CALL rebuild('64MB');
SELECT min_val AS least FROM pg_settings WHERE name = 'maintenance_work_mem' \gset
CALL rebuild(:'least');
SELECT count(*) AS builds, count(DISTINCT digest) AS segments FROM contents;
SELECT recall('items_v', '<->', era_queries(7)) >= 0.95 AS recall_met;
