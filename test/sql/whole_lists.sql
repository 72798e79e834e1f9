-- The whole-table functions on inverted lists, which are exact at any recall, and on features.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

-- Tags have many ties and copies.  Some rows are NULL, some are empty, and some share nothing.
CREATE TABLE items (id int PRIMARY KEY, tags int[], words text[], terms flash_sparse, note int)
WITH (fillfactor = 70, autovacuum_enabled = off);
CREATE PROCEDURE add_items(first int, last int) BEGIN ATOMIC
	INSERT INTO items SELECT id, tags, tags::text[], CASE WHEN tags IS NOT NULL THEN
		'{' || array_to_string(ARRAY(SELECT tag || ':' || 1 + (tag + id) % 2 FROM unnest(tags) AS tag), ',') || '}/100000'
		END::flash_sparse
	FROM generate_series(first, last) AS id, LATERAL (SELECT CASE WHEN id % 401 = 0 THEN NULL
		WHEN id % 403 = 4 THEN '{}' WHEN id % 9 = 0 THEN ARRAY[100 + id]
		ELSE ARRAY(SELECT DISTINCT 1 + abs(hashint4(id * 5 + n)) % 20 FROM generate_series(0, id % 5) AS n ORDER BY 1)
		END) AS made (tags);
END;
CALL add_items(1, 2000);
CREATE INDEX tags ON items USING flash (tags);
CREATE INDEX words ON items USING flash (words);
CREATE INDEX terms ON items USING flash (terms);
ANALYZE items;
CREATE VIEW cases (index, operator, radius) AS VALUES ('tags'::regclass, '<%>', 0.25), ('words', '<%>', 0.25),
	('terms', '<=>', 0.1), ('terms', '<->', 1), ('terms', '<#>', -9);
\set few '''id % 311 = 4'''

SELECT index, operator, whole_recall(index, operator, radius, :few) AS sources,
	whole_recall(index, operator, radius, 'id % 23 = 4', 'id % 23 = 4') AS filter,
	graph_recall(index, operator, sample => :few, exact => false) AS graph,
	(SELECT segments > 0 FROM flash_info(index)) AS has_image
FROM cases;
SELECT graph_recall('tags', '@->', sample => :few) AS graph, pair_recall('words', '@->', 0.3, sources => :few) AS pairs,
	batch_recall('tags', '@->', values_sql('tags', :few), 3, 'id % 2 = 0') AS batch,
	graph_recall('tags', '<%>', 3000, sources => 'id < 3') AS all_rows;

-- Distances come from the index, so the table is read only once, for the keys.
CREATE FUNCTION passes(call text, heap regclass = 'items') RETURNS numeric AS $$
DECLARE
	before bigint := pg_stat_get_xact_blocks_fetched(heap);
BEGIN
	EXECUTE 'SELECT count(*) FROM ' || call;
	RETURN round((pg_stat_get_xact_blocks_fetched(heap) - before)::numeric
		* current_setting('block_size')::int / pg_relation_size(heap));
END $$ LANGUAGE plpgsql;
SELECT call, passes(call) FROM unnest(ARRAY[$$flash_knn_graph('tags', 10)$$, $$flash_knn_graph('terms', 10)$$,
	$$flash_pairs('words', 0.2)$$, $$flash_duplicates('tags', 0.2)$$]) AS call;

-- Rows updated in place, deleted, and newer than the image.  The deleted ones tie with visible ones.
UPDATE items SET note = 1 WHERE id % 3 = 0;
DELETE FROM items WHERE id % 4 = 1;
SET flash.max_image_size = 0;
CALL add_items(2001, 2200);
SET flash.recall = 1;
SELECT index, operator, batch_recall(index, operator, values_sql(index, :few)) AS batch,
	graph_recall(index, operator, sample => :few) AS graph
FROM cases;
RESET flash.recall;

-- A hidden row takes no visible row's place.
CREATE ROLE regress_flash_lists;
GRANT SELECT ON items TO regress_flash_lists;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON items USING (id % 19 = 0);
SET ROLE regress_flash_lists;
SELECT whole_recall('tags', '<%>', 0.4);
RESET ROLE;
DROP OWNED BY regress_flash_lists;
DROP ROLE regress_flash_lists;

-- Values that are too long for memory together, and one that is too long by itself, with no image.
CREATE TABLE long (id int PRIMARY KEY, s bigint[], words text[]);
INSERT INTO long SELECT id, s, CASE WHEN id BETWEEN 2 AND 7 THEN s::text[] END FROM generate_series(0, 24) AS id,
	LATERAL (SELECT ARRAY(SELECT (id / 2 * 1000 + id % 2 * 9 + n) * 1234567891011
		FROM generate_series(1, CASE id WHEN 0 THEN 50000 ELSE 5000 END) AS n)) AS made (s);
CREATE INDEX long_s ON long USING flash (s) WITH (buckets = inverted);
CREATE INDEX long_words ON long USING flash (words) WITH (buckets = inverted);
CREATE INDEX long_auto ON long USING flash (s);
SET maintenance_work_mem = '1MB';
SELECT index, whole_recall(index, '<%>', 0.1, 'id % 8 < 3'), groups_are_exact(index, '<%>', 0.1),
	(SELECT segments FROM flash_info(index))
FROM unnest('{long_s, long_words, long_auto}'::regclass[]) AS index;
RESET maintenance_work_mem;
RESET flash.max_image_size;

-- Long vectors have LSH tables, and lists for short queries.  Estimates would not be the true distances.
CREATE TABLE documents AS
SELECT id, flash_sparse_from_arrays(array_agg(index), array_agg(1.1 + noise(id, index)), 20000) AS v
FROM generate_series(1, 200) AS id,
	LATERAL (SELECT DISTINCT 1 + element % 20000 FROM unnest(topic_set(id, id % 20, 500)) AS element) AS s (index)
GROUP BY id;
ALTER TABLE documents ADD PRIMARY KEY (id);
CREATE INDEX documents_v ON documents USING flash (v);
\set keywords 'SELECT id, flash_sparse_from_arrays((flash_sparse_indices(v))[1:3], ARRAY[1, 2, 3], 20000) FROM documents WHERE id < 9'
SELECT buckets, batch_recall('documents_v', '<#>', :'keywords') AS recall,
	(SELECT every(distance = (v <#> query))
	FROM flash_search_batch('documents_v', :'keywords', 10, metric => 'ip', exact => false)
		JOIN documents USING (id) JOIN (:keywords) AS q (query_id, query) USING (query_id)) AS is_exact
FROM flash_info('documents_v');

-- Partitions with lists, with LSH tables and features, and with LSH tables alone.
CREATE TABLE parts (id int PRIMARY KEY, s int[]) PARTITION BY RANGE (id);
CREATE TABLE listed PARTITION OF parts FOR VALUES FROM (0) TO (1000);
CREATE TABLE turned PARTITION OF parts FOR VALUES FROM (1000) TO (2000);
CREATE TABLE hashed PARTITION OF parts FOR VALUES FROM (2000) TO (3000);
CREATE INDEX ON hashed USING flash (s) WITH (buckets = lsh);
CREATE INDEX parts_s ON parts USING flash (s);
CREATE PROCEDURE add_parts(first int, last int, length int) BEGIN ATOMIC
	INSERT INTO parts SELECT id, ARRAY(SELECT hashint4(id % 20 * 1000 + id / 20 % 7 + n)
		FROM generate_series(1, length) AS n)
	FROM generate_series(first, last) AS id;
END;
CREATE VIEW recalls AS SELECT whole_recall('parts_s', '<%>', 0.6, 'id % 97 = 4') AS sources,
	graph_recall('parts_s', '<%>', sample => 'id % 97 = 4') AS graph,
	(SELECT count(*) FROM flash_duplicates('parts_s', 0.6)) = count(*) AS all_rows
FROM parts;
SET flash.recall = 1;

-- Each in turn is the largest, whose shape the others' rows are given.
CALL add_parts(0, 199, 100);
CALL add_parts(1000, 1079, 400);
CALL add_parts(2000, 2039, 200);
SELECT index_name, buckets, format_version FROM flash_info('parts_s') ORDER BY 1;
TABLE recalls;
CALL add_parts(1080, 1299, 200);
TABLE recalls;
CALL add_parts(2040, 2399, 100);
TABLE recalls;
RESET flash.recall;

-- An index turns to LSH tables while a call reads it.
CREATE TEMPORARY TABLE turning AS SELECT id, tags FROM items WHERE id <= 300;
CREATE INDEX turning_tags ON turning USING flash ((tags || 0));
CREATE FUNCTION lengthen(id int) RETURNS int AS $$
	INSERT INTO turning SELECT -n, ARRAY(SELECT generate_series(n, 10000000, 20000)) FROM generate_series(1, 200) AS n
	WHERE id = 40;
	SELECT id
$$ LANGUAGE sql;
CREATE TABLE before AS SELECT * FROM flash_search_batch('turning_tags',
	'SELECT id, tags FROM items WHERE id <= 50', 3, key => 'id');
SELECT count(*), every(before.distance IS NOT DISTINCT FROM during.distance) AS are_equal
FROM before FULL JOIN flash_search_batch('turning_tags',
	'SELECT lengthen(id), tags FROM items WHERE id <= 50', 3, key => 'id') AS during USING (query_id, rank);
SELECT buckets FROM flash_info('turning_tags');
