-- flash_load(), flash_buckets() and flash_hashes() agree with each other and with the table, and
-- flash_check() finds nothing wrong, in every kind and state of index.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE FUNCTION new_rows(first int, last int)
RETURNS TABLE (id int, note text, dense real[], sparse flash_sparse, members int[]) AS $$
	SELECT id, NULL, v, v::flash_sparse, topic_set(id, id % 30, 10)
	FROM generate_series(first, last) AS id, topic_vector(id, id % 30, 16) AS v
$$ LANGUAGE sql;
CREATE TABLE items WITH (fillfactor = 90, autovacuum_enabled = off) AS SELECT * FROM new_rows(1, 2000);
CREATE INDEX cells ON items USING flash (dense, id) WITH (buckets = learned);
CREATE INDEX one_cell ON items USING flash (dense);
CREATE INDEX tables ON items USING flash (dense) WITH (tables = 3, reservoir_size = 1024);
CREATE INDEX shared ON items USING flash (dense)
	WITH (tables = 3, reservoir_size = 8, reservoir_fraction = 0.3, insert_probes = 2);
CREATE INDEX sparse ON items USING flash (sparse) WITH (tables = 3);
CREATE INDEX sets ON items USING flash (members) WITH (tables = 3);
CREATE VIEW indexes AS SELECT index, pg_get_indexdef(index, 1, false) AS value
	FROM unnest('{cells,one_cell,tables,shared,sparse,sets}'::regclass[]) AS index;

-- flash_load() matches the buckets' contents, and accounts for every row of the image.
CREATE VIEW loads AS
SELECT index, count(DISTINCT l.segment) AS segments, max(l.table_number) AS tables,
	bool_or(l.overflow_rows > 0) AS overflows,
	every(l.rows = b.rows AND l.used_reservoirs = b.reservoirs AND l.reservoirs <= l.buckets
		AND (l.overflow_rows > 0) = (l.overflowed_reservoirs > 0)
		AND l.occupancy IS NOT DISTINCT FROM CASE WHEN l.buckets > 1 THEN l.rows / (l.reservoirs * i.reservoir_size::float8) END
		AND least(l.hottest_rows[1], i.reservoir_size) IN (b.most, i.reservoir_size)
		AND l.hottest_rows[1] >= ALL (l.hottest_rows)
		AND b.most = (SELECT count(*) FROM flash_buckets(index, l.table_number, l.hottest_buckets[1])
			WHERE segment = l.segment)) AS agrees,
	sum(l.rows + l.overflow_rows) FILTER (WHERE l.table_number = 1) / max(i.rows - i.null_rows - i.unfolded_rows + i.dead_slots)
		BETWEEN 1 AND max(coalesce(i.insert_probes, 1)) AS has_all
FROM indexes, flash_info(index) AS i, flash_load(index) AS l,
	LATERAL (SELECT sum(count) AS rows, count(*) AS reservoirs, max(count) AS most
		FROM (SELECT count(*) FROM flash_buckets(index, l.table_number) WHERE segment = l.segment
			GROUP BY reservoir) AS s) AS b
GROUP BY index ORDER BY index;
TABLE loads;

-- The share of some rows that are in the bucket that their value is hashed to.
CREATE FUNCTION share_at_home(index regclass, value text) RETURNS numeric AS $$
DECLARE
	share numeric;
BEGIN
	EXECUTE format('SELECT round(avg((SELECT count(*) FROM flash_buckets($1, h.table_number, h.bucket) AS b
			WHERE b.heap_tid = items.ctid AND (b.bucket, b.reservoir) = (h.bucket, h.reservoir))), 1)
		FROM items, flash_hashes($1, %s) AS h WHERE id <= 20', value) INTO share USING index;
	RETURN share;
END $$ LANGUAGE plpgsql;

-- These updates are HOT, so the records have the TIDs of earlier versions.
UPDATE items SET note = 'moved' WHERE id <= 2;
SELECT index, share_at_home(index, value) FROM indexes WHERE index <> 'shared'::regclass;
SELECT share_at_home('shared', 'dense') BETWEEN 0.1 AND 0.9 AS some_overflowed;

SELECT count(*), count(DISTINCT signature) AS signatures, max(length(signature)) AS bytes,
	every(rows = (SELECT count(*) FROM flash_buckets('sets', h.table_number, h.bucket))) AS rows_agree
FROM flash_hashes('sets', topic_set(1, 1, 10)) AS h;
SELECT a.signature = b.signature AS by_direction, a.signature = c.signature AS by_chance, a.key
FROM flash_hashes('cells', random_vector(1, 16)) AS a, flash_hashes('cells', random_vector(1, 16, 4)::text) AS b,
	flash_hashes('cells', random_vector(2, 16)) AS c;

-- In inverted lists, a row has a bucket for each of its features.  The key is the element, or the index.
CREATE TABLE listed AS
SELECT id, members, flash_sparse_from_arrays(members, dense[:10], 2147483647) AS sparse FROM items;
CREATE INDEX listed_sets ON listed USING flash (members);
CREATE INDEX listed_vectors ON listed USING flash (sparse);
CREATE VIEW lists (index) AS VALUES ('listed_sets'::regclass), ('listed_vectors');
SELECT index, i.buckets, i.format_version, i.cells, i.tables, l.table_number, l.buckets = l.reservoirs AS unshared,
	l.rows = 10 * (i.rows - i.unfolded_rows) AS has_all, l.overflow_rows, l.occupancy,
	(l.rows, l.used_reservoirs, l.hottest_rows[1]) = (b.rows, b.lists, b.most) AS agrees
FROM lists, flash_info(index) AS i, flash_load(index) AS l,
	LATERAL (SELECT sum(count) AS rows, count(*) AS lists, max(count) AS most
		FROM (SELECT count(*) FROM flash_buckets(index) GROUP BY bucket) AS s) AS b;
SELECT index, array_agg(key ORDER BY key) = ARRAY(SELECT unnest(members)::bigint ORDER BY 1) AS has_keys,
	count(signature) AS signatures, every(b.rows = h.rows AND b.has_row) AS at_home
FROM lists, listed, flash_hashes(index, CASE index WHEN 'listed_sets'::regclass THEN members::text ELSE sparse::text END) AS h,
	LATERAL (SELECT count(*) AS rows, bool_or(heap_tid = listed.ctid) AS has_row
		FROM flash_buckets(index, h.table_number, h.bucket)) AS b
WHERE id = 7 GROUP BY index, members ORDER BY index;
SELECT segment, table_number, signature IS NOT NULL AS has_signature, key, bucket FROM flash_hashes('listed_sets', '{}');
SELECT * FROM lists, flash_check(index);

-- Rows that cannot be seen have no TID.
DELETE FROM items WHERE id BETWEEN 101 AND 150;
SELECT count(*) - count(heap_tid) AS gone, count(id) = count(heap_tid) AS others_join
FROM flash_buckets('cells') LEFT JOIN items ON items.ctid = heap_tid;
SELECT * FROM indexes, flash_check(index);

-- From here on, the threads that check a segment are not those that built it.
SET flash.max_threads = 3;
SET flash.threads = 3;

-- Several segments, dead slots, slots that are used again, and NULLs.
VACUUM items;
INSERT INTO items SELECT * FROM new_rows(2001, 2250);
INSERT INTO items (id) VALUES (NULL), (0);
SELECT every(flash_prewarm(index) > 0) FROM indexes;
SELECT index, segments, agrees, has_all FROM loads;
SELECT segment, count(*) FROM flash_hashes('tables', random_vector(1, 16)) GROUP BY 1 ORDER BY 1;
SELECT * FROM indexes, flash_check(index);

CREATE FUNCTION counts(index regclass, OUT load bigint, OUT buckets bigint, OUT hashes bigint,
	OUT signatures bigint, OUT problems bigint) AS $$
	SELECT (SELECT count(*) FROM flash_load(index)), (SELECT sign(count(*)) FROM flash_buckets(index)),
		count(bucket), count(signature), (SELECT count(*) FROM flash_check(index))
	FROM flash_hashes(index, random_vector(1, 16))
$$ LANGUAGE sql;

-- No image, no rows, a part of the rows, an expression, partitions, and a temporary table.
CREATE TABLE late (LIKE items);
CREATE INDEX no_image ON late USING flash (dense);
INSERT INTO late TABLE items;
CREATE INDEX empty ON late USING flash (dense) WHERE id < 0;
CREATE INDEX partial ON late USING flash ((dense[1:16])) WHERE id > 500;
CREATE TABLE parts (LIKE items) PARTITION BY RANGE (id);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (1900);
CREATE TABLE parts_2 PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE items;
CREATE INDEX partitioned ON parts USING flash (dense);
CREATE TEMPORARY TABLE passing AS TABLE items;
CREATE INDEX temporary ON passing USING flash (dense);
SELECT index, counts.*
FROM unnest('{no_image,empty,partial,partitioned,temporary}'::regclass[]) AS index, counts(index);

-- An expression that is wrongly marked immutable damages an index without any editing of files.
CREATE FUNCTION fickle(v real[], id int) RETURNS real[] IMMUTABLE
AS 'BEGIN RETURN v; END' LANGUAGE plpgsql;
CREATE INDEX fickle ON late USING flash (fickle(dense, id));
CREATE OR REPLACE FUNCTION fickle(v real[], id int) RETURNS real[] IMMUTABLE
AS $$ BEGIN
	RETURN CASE id WHEN 1 THEN test.random_vector(0, 16) WHEN 2 THEN NULL WHEN 3 THEN '{1}' ELSE v END;
END $$ LANGUAGE plpgsql;
SELECT id, part, problem FROM flash_check('fickle') LEFT JOIN late ON late.ctid = heap_tid ORDER BY id;

SELECT call, error_of('SELECT ' || call) FROM (VALUES
	($$flash_buckets('tables', 0)$$), ($$flash_buckets('tables', NULL)$$), ($$flash_buckets(NULL)$$),
	($$flash_buckets('tables', 1, -1)$$), ($$flash_hashes('tables', '{1,2}')$$),
	($$flash_hashes('sets', now())$$)) AS calls (call);
SELECT (SELECT count(*) FROM flash_buckets('tables', 4)) AS no_table,
	(SELECT count(*) FROM flash_buckets('cells', 1, 1000000)) AS no_bucket;
