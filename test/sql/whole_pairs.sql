-- Pairs at the edge of the distance, and groups that have too many pairs to list.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Pairs that are only just near enough: each shares 81 of 101 elements.
CREATE TABLE twos AS SELECT id, ARRAY(SELECT id / 2 * 1000 + id % 2 * 10 + n FROM generate_series(1, 91) AS n) AS s
FROM generate_series(0, 2399) AS id;
CREATE INDEX twos_s ON twos USING flash (s) WITH (buckets = lsh);
SELECT count(*) >= 0.95 * 1200 AS found, every(a / 2 = b / 2 AND distance = 20 / 101::float8) AS true_pairs
FROM flash_pairs('twos_s', 0.2, key => 'id');
SET flash.recall = 0.99;
SELECT count(*) >= 0.99 * 1200 AS found FROM flash_pairs('twos_s', 0.2, key => 'id');
SELECT count(*) FROM flash_pairs('twos_s', 0.198, key => 'id');
SELECT count(*) BETWEEN 300 AND 1000 AS about_half FROM flash_pairs('twos_s', 0.2, key => 'id', exact => false);
RESET flash.recall;

-- 100,000 copies; a dense cluster of rows that all differ, with a chain hanging from it; and a pair.
CREATE TABLE crowds AS
SELECT id, CASE WHEN id <= 100000 THEN '{1,2,3}'
	WHEN id <= 103000 THEN ARRAY[50 + noise(id, 1) / 9, noise(id, 2) / 9, noise(id, 3) / 9]
	WHEN id <= 103020 THEN ARRAY[50, 0, (id - 103000) * 0.75]
	ELSE ARRAY[-9, 0, least(id - 103022, 0) * 5] END::real[] AS v
FROM generate_series(1, 103023) AS id;
CREATE INDEX crowds_v ON crowds USING flash (v);
SELECT group_id, count(*) FROM flash_duplicates('crowds_v', 1, 'l2', 'id') GROUP BY 1 ORDER BY 1;
SELECT group_id, count(*) FROM flash_duplicates('crowds_v', 1, 'l2', 'id', 'id % 2 = 0', 'id % 2 = 1')
GROUP BY 1 ORDER BY 1;
SELECT count(*), max(distance), every(source <> target) AS others
FROM flash_knn_graph('crowds_v', 3, 'l2', 'id', sources => 'id <= 100');

-- The same for sets, which use LSH banding: copies, a cluster, a chain, and a pair just too far apart.
CREATE TABLE heaps AS
SELECT id, CASE WHEN id <= 20000 THEN '{1,2,3}'
	WHEN id <= 30000 THEN ARRAY(SELECT generate_series(101, 140)) || -id
	WHEN id <= 30020 THEN ARRAY(SELECT generate_series(id * 3, id * 3 + 99))
	ELSE ARRAY(SELECT generate_series(id * 6, id * 6 + 51)) END AS s
FROM generate_series(1, 30022) AS id;
CREATE INDEX heaps_s ON heaps USING flash (s) WITH (buckets = lsh);
SELECT group_id, count(*) FROM flash_duplicates('heaps_s', 0.2, key => 'id') GROUP BY 1 ORDER BY 1;

-- And with inverted lists.
DELETE FROM heaps WHERE id BETWEEN 22000 AND 30000;
CREATE INDEX heaps_lists ON heaps USING flash (s);
SELECT group_id, count(*) FROM flash_duplicates('heaps_lists', 0.2, key => 'id') GROUP BY 1 ORDER BY 1;

-- Under the cosine, zero vectors are in no pair.
CREATE TABLE zeros AS
SELECT id, CASE WHEN id % 1000 = 0 THEN '{1:1}/9' ELSE '{}/9' END::flash_sparse AS v FROM generate_series(1, 3000) AS id;
CREATE INDEX zeros_v ON zeros USING flash (v) WITH (buckets = lsh);
SELECT * FROM flash_pairs('zeros_v', 0.1, key => 'id') ORDER BY 1, 2;
CREATE INDEX zeros_lists ON zeros USING flash (v);
SELECT * FROM flash_pairs('zeros_lists', 0.1, key => 'id') ORDER BY 1, 2;

-- Listing their pairs would take hours.
SET statement_timeout = '300ms';
SELECT count(*) FROM flash_pairs('crowds_v', 1, 'l2', 'id');
SELECT count(*) FROM flash_pairs('heaps_lists', 1, key => 'id');
RESET statement_timeout;
SELECT count(*) FROM flash_stat_progress;
