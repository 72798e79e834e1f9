-- The whole-table functions on small indexes, where they are exact, and their arguments.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

-- 1 is near 2 and 2 is near 3, but 1 is far from 3.
CREATE TABLE points (id int PRIMARY KEY, v real[], name text COLLATE "C", token uuid, extra json);
INSERT INTO points SELECT id, v::real[], name, md5(name)::uuid FROM (VALUES
	(3, '{3,0}', 'a'), (2, '{2,0}', 'c'), (1, '{1,0}', 'b'), (10, '{0,9}', 'Z'), (9, '{0,9}', 'y'),
	(6, '{-20,-20}', 'f'), (7, NULL, 'g'), (8, '{0,0}', NULL)) AS given (id, v, name);
CREATE INDEX points_v ON points USING flash (v);

SELECT * FROM flash_pairs('points_v', 1, 'l2', filter => 'id <> 8') ORDER BY a, b;
SELECT * FROM flash_duplicates('points_v', 1, 'l2', filter => 'id <> 8') ORDER BY id;
SELECT * FROM flash_pairs('points_v', 0.999, 'l2');

-- NULL is near nothing, and under the cosine neither is zero.
SELECT source, count(*), min(distance) FROM flash_knn_graph('points_v', 2147483647) GROUP BY 1 ORDER BY 1;
SELECT * FROM flash_search_batch('points_v', $$VALUES (1, '{2.25,0}'), (2, NULL), (NULL, '{0,0}')$$, 2, 'l2');
SELECT * FROM flash_search_batch('points_v', $$VALUES (1, '{0,0}'), (2, '{-1,-1}')$$, 1);
SELECT count(*) FROM flash_search_batch('points_v', 'SELECT id, v FROM points WHERE false', 3);
SELECT count(*) FROM flash_knn_graph('points_v', 3, filter => 'false');
SELECT count(*) FROM flash_knn_graph('points_v', 3, sources => 'NULL');
SELECT * FROM flash_knn_graph('points_v', 1, 'l2', sources => 'id = 6', filter => 'id < 4');

-- Keys of other types, in their own order, and after updates in place.
UPDATE points SET extra = '1';
UPDATE points SET extra = '2' WHERE id % 2 = 0;
SELECT * FROM flash_duplicates('points_v', 1, key_type => NULL::text, metric => 'l2', key => 'name')
ORDER BY id COLLATE "C";
SELECT * FROM flash_pairs('points_v', 1, key_type => NULL::text, metric => 'l2', key => 'name')
ORDER BY a COLLATE "C", b COLLATE "C";
SELECT * FROM flash_pairs('points_v', 0, key_type => NULL::text, metric => 'l2');
SELECT * FROM flash_knn_graph('points_v', 1, key_type => NULL::uuid, key => 'token', sources => 'id = 9');
SELECT * FROM flash_search_batch('points_v', 'SELECT name, v FROM points WHERE id = 6', 1,
	key_type => NULL::text);
SELECT * FROM flash_search_batch('points_v', 'SELECT id, v FROM points WHERE id = 6', 1,
	key_type => NULL::uuid, query_id_type => NULL::int, key => 'token');
SELECT * FROM flash_search_batch('points_v', 'SELECT id, v FROM points WHERE id = 6', 1, NULL::int, 'l2');

-- Statements as people write them.
SELECT to_json(queries), found.* FROM unnest(ARRAY[
	E' select 1, ''{3,1}'';\n', 'SELECT 1::int2, ARRAY[3, 1.0] -- comment', E'; /* é */ SELECT 1, ''{3,1}''::float8[];;',
	'WITH q AS (SELECT 1 AS x, ''{3,1}''::real[] AS x) TABLE q',
	'SELECT 1, ARRAY[n, 1] FROM generate_series(1, 3) AS n ORDER BY n DESC LIMIT 1']) AS queries,
	flash_search_batch('points_v', queries, 1, ' L2 ') AS found;

-- Wrong arguments.
CREATE TABLE keyless AS SELECT v FROM points;
CREATE INDEX keyless_v ON keyless USING flash (v);
CREATE SEQUENCE counter;
SELECT * FROM flash_knn_graph('points', 1);
SELECT * FROM flash_pairs('points_pkey', 1);
SELECT * FROM flash_duplicates('keyless_v', 1);
SELECT * FROM flash_knn_graph('points_v', 0);
SELECT * FROM flash_knn_graph('points_v', 1, key => 'token');
SELECT * FROM flash_pairs('points_v', 1, NULL::json, key => 'extra');
SELECT * FROM flash_search_batch('points_v', 'points', 1);
SELECT * FROM flash_search_batch('points_v', 'SELECT v FROM points', 1);
SELECT * FROM flash_search_batch('points_v', 'SELECT v, id FROM points', 1);
SELECT * FROM flash_search_batch('points_v', 'SELECT id, token FROM points', 1);
SELECT * FROM flash_search_batch('points_v', 'SELECT id, ARRAY[1, 2, 3] FROM points', 1);
SELECT * FROM flash_search_batch('points_v', 'DELETE FROM points RETURNING id, v', 1);
\pset format unaligned
\pset tuples_only
SELECT call, error_of('SELECT * FROM ' || call) FROM unnest(ARRAY[
	$$flash_knn_graph(NULL, 1)$$,
	$$flash_knn_graph('points_v', NULL)$$,
	$$flash_knn_graph('points_v', 1, exact => NULL)$$,
	$$flash_knn_graph('points_v', 1, 'jaccard')$$,
	$$flash_knn_graph('points_v', 1, key => 'missing')$$,
	$$flash_knn_graph('points_v', 1, max_distance => -1)$$,
	$$flash_knn_graph('points_v', 1, filter => 'true) UNION (SELECT 1')$$,
	$$flash_knn_graph('points_v', 1, sources => 'true LIMIT 1')$$,
	$$flash_knn_graph('points_v', 1, sources => 'missing')$$,
	$$flash_knn_graph('points_v', 1, filter => 'nextval(''counter'') > 0')$$,
	$$flash_knn_graph('points_v', 1, filter => 'id IN (SELECT id FROM points FOR UPDATE)')$$,
	$$flash_pairs('points_v', NULL)$$,
	$$flash_pairs('points_v', 'NaN')$$,
	$$flash_duplicates('points_v', -0.1)$$,
	$$flash_search_batch('points_v', NULL, 1)$$,
	$$flash_search_batch('points_v', '', 1)$$,
	$$flash_search_batch('points_v', 'SELECT id, v FROM points', -1)$$,
	$$flash_search_batch('points_v', 'SELECT id, v FROM points; SELECT 1', 1)$$,
	$$flash_search_batch('points_v', 'SELECT id, v INTO made FROM points', 1)$$,
	$$flash_search_batch('points_v', 'SELECT id, v FROM points FOR UPDATE', 1)$$,
	$$flash_search_batch('points_v', 'WITH d AS (DELETE FROM points RETURNING id, v) TABLE d', 1)$$,
	$$flash_search_batch('points_v', 'SELECT nextval(''counter''), v FROM points', 1)$$,
	$$flash_search_batch('points_v', 'SELECT $1, v FROM points', 1)$$,
	$$flash_search_batch('points_v', 'SELECT 1.5, v FROM points', 1)$$,
	$$flash_search_batch('points_v', 'SELECT 1, ''{1,NaN}''', 1)$$]) AS call;
\pset format aligned
\pset tuples_only
SELECT count(*) FROM flash_stat_progress;

-- Every type and operator, with copies, NULLs and zeros among the rows.
CREATE TABLE items AS
SELECT id, v, v::flash_sparse AS sparse, s AS ints, s::bigint[] AS bigints, s::text[] AS texts,
	array_to_string(s, ' ') AS body
FROM generate_series(1, 100) AS id, LATERAL (SELECT
	CASE WHEN id % 40 = 1 THEN array_fill(0::real, '{12}')
		WHEN id % 40 > 0 THEN topic_vector(id % 70, id % 10, 12, 0.4) END,
	CASE WHEN id % 40 = 1 THEN '{}' WHEN id % 40 > 0 THEN topic_set(id % 70, id % 10, 20) END) AS made (v, s);
ALTER TABLE items ADD PRIMARY KEY (id);
CREATE INDEX dense ON items USING flash (v);
CREATE INDEX sparse ON items USING flash (sparse);
CREATE INDEX ints ON items USING flash (ints);
CREATE INDEX bigints ON items USING flash (bigints, id);
CREATE INDEX texts ON items USING flash (texts) WHERE id > 20;
CREATE INDEX sparse_lsh ON items USING flash (sparse) WITH (buckets = lsh);
CREATE INDEX ints_lsh ON items USING flash (ints) WITH (buckets = lsh);
CREATE INDEX texts_lsh ON items USING flash (texts) WITH (buckets = lsh);
CREATE INDEX shingles ON items USING flash (flash_shingles(body, 1, 'word'));
SELECT index, operator, whole_recall(index, operator, radius) AS all_rows,
	whole_recall(index, operator, radius, 'id > 60') AS sources,
	whole_recall(index, operator, radius, filter => 'id % 3 > 0') AS filter,
	whole_recall(index, operator, radius, 'id % 4 < 2', 'id % 3 > 0') AS overlapping,
	whole_recall(index, operator, radius, 'id > 50', 'id <= 50') AS disjoint,
	graph_recall(index, operator, max_distance => radius) AS limited
FROM (VALUES ('dense'::regclass, '<->', 1), ('dense', '<=>', 0.1), ('dense', '<#>', -4),
	('sparse', '<->', 1), ('sparse', '<=>', 0.1), ('sparse', '<#>', -4), ('ints', '<%>', 0.5),
	('bigints', '<%>', 0.5), ('texts', '<%>', 0.5), ('shingles', '<%>', 0.5),
	('sparse_lsh', '<->', 1), ('sparse_lsh', '<=>', 0.1), ('sparse_lsh', '<#>', -4),
	('ints_lsh', '<%>', 0.5), ('texts_lsh', '<%>', 0.5))
	AS cases (index, operator, radius);

-- An empty index has no dimensions yet.
TRUNCATE items;
SELECT (SELECT count(*) FROM flash_knn_graph('dense', 1)), (SELECT count(*) FROM flash_pairs('ints', 1)),
	(SELECT count(*) FROM flash_search_batch('dense', $$SELECT n, '{1}' FROM generate_series(1, 9) AS n$$, 1));
INSERT INTO items VALUES (1), (2);
SELECT count(*) FROM flash_duplicates('dense', 1);
