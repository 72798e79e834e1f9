-- flash_cluster and flash_centroids.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql
SET flash.max_threads = 3;

-- Compares the two functions with each other and with plain SQL.  "mixed" counts the clusters that
-- have rows of several topics, and "misplaced" the rows that have a nearer centroid than their own.
CREATE FUNCTION summary(index regclass, count int, operator text, filter text = NULL,
	OUT rows bigint, OUT clusters bigint, OUT mixed bigint, OUT misplaced bigint, OUT wrong_distances bigint) AS $$
BEGIN
	EXECUTE format($sql$
		WITH centroids AS MATERIALIZED (SELECT * FROM flash_centroids($1, $2, metric => $3, filter => $4)),
		members AS MATERIALIZED (
			SELECT * FROM flash_cluster($1, $2, metric => $3, filter => $4) JOIN (%s) AS t USING (id))
		SELECT count(*), count(DISTINCT cluster),
			(SELECT count(*) FROM (SELECT FROM members GROUP BY cluster HAVING count(DISTINCT id %% 12) > 1) AS s),
			count(*) FILTER (WHERE distance > (SELECT min(value %2$s c.centroid) FROM centroids AS c)),
			count(*) FILTER (WHERE distance <> value %2$s centroid)
		FROM members JOIN centroids USING (cluster)$sql$, values_sql(index, filter), operator)
	INTO rows, clusters, mixed, misplaced, wrong_distances USING index, count, metric_of(operator), filter;
END $$ LANGUAGE plpgsql;

CREATE TABLE items (id int PRIMARY KEY, v real[]) WITH (autovacuum_enabled = off);
INSERT INTO items SELECT id, topic_vector(id, id % 12, 40, 0.2, 3) FROM generate_series(1, 2400) AS id;
INSERT INTO items VALUES (-1, NULL);
CREATE INDEX items_v ON items USING flash (v);
SELECT operator, s.* FROM unnest('{<=>, <->}'::text[]) AS operator, summary('items_v', 12, operator) AS s;
SELECT rows, clusters, misplaced, wrong_distances FROM summary('items_v', 50, '<=>');
SELECT rows, clusters, misplaced, wrong_distances FROM summary('items_v', 1, '<->');
SELECT * FROM summary('items_v', 4, '<->', 'id % 12 < 4');
SELECT * FROM summary('items_v', 12, '<=>', 'id <= 5');
SELECT rows FROM summary('items_v', 3, '<=>', 'false');
EXPLAIN (COSTS OFF) SELECT * FROM flash_cluster('items_v', 12);

-- A Euclidean centroid is the mean of its rows, and a cosine's has the length 1.
SELECT every(centroid <-> mean < 0.02) AS is_mean
FROM flash_centroids('items_v', 12, 'l2') JOIN (
	SELECT cluster, array_agg(x ORDER BY n)::real[] AS mean
	FROM (SELECT cluster, n, avg(x) AS x FROM flash_cluster('items_v', 12, 'l2') JOIN items USING (id),
		unnest(v) WITH ORDINALITY AS e (x, n) GROUP BY 1, 2) AS s GROUP BY 1) AS means USING (cluster);
SELECT min(cluster), max(cluster), every(abs((centroid <#> centroid) + 1) < 1e-6) AS is_unit
FROM flash_centroids('items_v', 12);

-- The result depends on neither the threads, the image nor the way in which the rows are read.
DELETE FROM items WHERE id % 100 = 7;
INSERT INTO items SELECT id, topic_vector(id, id % 12, 40, 0.2, 3) FROM generate_series(2401, 2700) AS id;
CREATE TABLE first AS SELECT * FROM flash_cluster('items_v', 30);
REINDEX INDEX items_v;
SET flash.threads = 1;
SELECT count(*) FROM first JOIN flash_cluster('items_v', 30, filter => 'true') AS again USING (id, cluster, distance);
RESET flash.threads;
SET flash.recall = 1;
SELECT count(*) FROM first JOIN flash_cluster('items_v', 30) AS again USING (id, cluster, distance);
RESET flash.recall;

-- A zero vector has no cosine distance.  Copies leave clusters empty.
INSERT INTO items VALUES (0, random_vector(0, 40, 0));
SELECT metric, count(*) FROM unnest('{cosine, l2}'::text[]) AS metric, flash_cluster('items_v', 5, metric) GROUP BY 1 ORDER BY 1;
CREATE TABLE copies AS SELECT id, ARRAY[1, 2, id % 2]::real[] AS v FROM generate_series(1, 100) AS id;
CREATE INDEX copies_v ON copies USING flash (v);
SELECT count(DISTINCT cluster), max(distance) < 0.02 AS near FROM flash_cluster('copies_v', 5, 'l2', 'id');
SELECT count(*) FROM flash_centroids('copies_v', 5);

-- Places in one town differ by less than their codes can show.
CREATE TABLE places (id int PRIMARY KEY, v real[]);
INSERT INTO places SELECT id, ARRAY[48.8 + id % 4 * 0.01 + noise(id, 1) * 0.0002, 2.3 + id % 3 * 0.01 + noise(id, 2) * 0.0002]
FROM generate_series(1, 1200) AS id;
CREATE INDEX places_v ON places USING flash (v);
SELECT * FROM summary('places_v', 12, '<->');
CREATE TABLE alike AS SELECT id, ARRAY(SELECT 50 + x FROM unnest(v) AS x)::real[] AS v FROM items WHERE id > 0;
ALTER TABLE alike ADD PRIMARY KEY (id);
CREATE INDEX alike_v ON alike USING flash (v);
SELECT * FROM summary('alike_v', 12, '<=>');

-- Partitions with different seeds, of which the smaller ones' rows do not fit in memory.
CREATE TABLE parts (id int PRIMARY KEY, v real[]) PARTITION BY HASH (id);
CREATE TABLE part_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT id, v || v || v || v || v || v || v || v || v || v || v || v || v || v || v || v FROM items WHERE id > 0;
CREATE INDEX ON part_0 USING flash (v) WITH (seed = 5);
CREATE INDEX parts_v ON parts USING flash (v);
SET maintenance_work_mem = '1MB';
SELECT * FROM summary('parts_v', 12, '<=>');
RESET maintenance_work_mem;

-- Keys of other types.
CREATE TABLE named (name text PRIMARY KEY, v real[]);
INSERT INTO named VALUES ('a', '{1, 0}'), ('b', '{2, 0.1}'), ('c', '{0, 1}');
CREATE INDEX named_v ON named USING flash (v);
SELECT string_agg(id, '' ORDER BY id) FROM flash_cluster('named_v', 2, key_type => NULL::text) GROUP BY cluster ORDER BY 1;

-- Rights and policies are those of a SELECT.
CREATE ROLE regress_cluster_reader;
GRANT USAGE ON SCHEMA test TO regress_cluster_reader;
GRANT SELECT (id) ON items TO regress_cluster_reader;
SET ROLE regress_cluster_reader;
SELECT error_of('SELECT flash_centroids(''items_v'', 2)'), error_of('SELECT flash_cluster(''items_v'', 2)');
RESET ROLE;
GRANT SELECT (v) ON items TO regress_cluster_reader;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_topics ON items USING (id % 12 IN (1, 2, 3));
SET ROLE regress_cluster_reader;
SELECT * FROM summary('items_v', 3, '<=>');
RESET ROLE;
DROP OWNED BY regress_cluster_reader;
DROP ROLE regress_cluster_reader;

CREATE TABLE sets (id int PRIMARY KEY, s int[]);
CREATE INDEX sets_s ON sets USING flash (s);
SELECT call, error_of('SELECT * FROM ' || call) FROM (VALUES ('flash_cluster(''items_v'', 0)'),
	('flash_cluster(''items_v'', 100001)'), ('flash_centroids(''items_v'', NULL)'), ('flash_cluster(NULL, 2)'),
	('flash_cluster(''items_v'', 2, ''ip'')'), ('flash_cluster(''sets_s'', 2)'), ('flash_cluster(''copies_v'', 2)')) AS c (call);
