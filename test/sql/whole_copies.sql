-- Copies and near-copies take short cuts through a self-join, which must not change its result.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Values have from 1 to 60 copies.  Each set of words is contained in those of greater values.
CREATE TABLE copies AS
SELECT (row_number() OVER (ORDER BY md5(value || ' ' || copy)))::int AS id,
	CASE WHEN value = 30 THEN '{0,0,0,0,0,0,0,0}' ELSE topic_vector(value, value % 3, 8, 0.5) END AS v,
	topic_set(value, value % 3, 10) AS s,
	ARRAY(SELECT 'word' || n FROM generate_series(1, value) AS n) AS words
FROM generate_series(1, 30) AS value, generate_series(1, CASE WHEN value > 25 THEN 60 ELSE value END) AS copy;
ALTER TABLE copies ADD PRIMARY KEY (id);
CREATE INDEX copies_v ON copies USING flash (v);
CREATE INDEX copies_s ON copies USING flash (s) WITH (buckets = lsh);
CREATE INDEX copies_words ON copies USING flash (words);
SET flash.recall = 1;

-- Copies tie, so an edge is right if it has the distance of its rank and of its two rows.
CREATE FUNCTION graph_is_exact(name text, metric text, operator text, k int, filter text, sources text)
RETURNS boolean AS $$
DECLARE
	is_exact boolean;
BEGIN
	EXECUTE format($sql$
		WITH graph AS (
			SELECT * FROM flash_knn_graph('copies_%1$s', %4$s, metric => %2$L, filter => %5$L, sources => %6$L)),
		pairs AS MATERIALIZED (
			SELECT a.id AS source, b.id AS target, b.%1$I %3$s a.%1$I AS distance
			FROM (SELECT * FROM copies WHERE %6$s) AS a, (SELECT * FROM copies WHERE %5$s) AS b
			WHERE a.id <> b.id),
		expected AS (
			SELECT * FROM (SELECT source, distance, row_number() OVER (PARTITION BY source ORDER BY distance) AS rank
				FROM pairs WHERE distance <> 'NaN') AS ranked WHERE rank <= %4$s)
		SELECT count(DISTINCT (source, target)) = ALL (ARRAY[(SELECT count(*) FROM expected), (SELECT count(*) FROM graph)])
			AND count(*) > 0
		FROM graph JOIN expected USING (source, distance, rank) JOIN pairs USING (source, target, distance)
	$sql$, name, metric, operator, k, filter, sources) INTO is_exact;
	RETURN is_exact;
END
$$ LANGUAGE plpgsql;

SELECT name, metric, graph_is_exact(name, metric, operator, 1, 'true', 'id % 4 = 0') AS one,
	graph_is_exact(name, metric, operator, 10, 'id < 300', 'id < 300') AS ten,
	graph_is_exact(name, metric, operator, 4, 'id % 3 = 0', 'id % 2 = 0') AS other_roles
FROM (VALUES ('v', 'l2', '<->'), ('v', 'cosine', '<=>'), ('v', 'ip', '<#>'), ('s', 'jaccard', '<%>'),
	('words', 'jaccard', '<%>')) AS cases (name, metric, operator);

-- Under containment, a distance of 0 does not make two rows copies.
SELECT graph_is_exact('words', 'containment', '@->', 3, 'id < 300', 'id < 300');

-- Two crowds of near-copies.  A chain leads away from the first, and a pair and a single row lie apart.
CREATE TABLE near (id int PRIMARY KEY, v real[]);
INSERT INTO near SELECT id, ARRAY[10 + 90 * (id % 2), sin(id) / 100, cos(id * id::float8) / 100]
FROM generate_series(1, 6000) AS id;
INSERT INTO near SELECT 7000 + step, ARRAY[10 + 0.9 * step, 0, 0] FROM generate_series(1, 20) AS step;
INSERT INTO near VALUES (8000, '{50,0,0}'), (8001, '{50.5,0,0}'), (8002, '{60,0,0}');
CREATE INDEX near_v ON near USING flash (v);
SELECT group_id, count(*), max(id) FROM flash_duplicates('near_v', 1, 'l2') GROUP BY 1 ORDER BY 1;

-- Only the first step of the chain is near a source, and only the findable rows are reached.
SELECT group_id, count(*), max(id)
FROM flash_duplicates('near_v', 1, 'l2', filter => 'id > 3000', sources => 'id <= 5000') GROUP BY 1 ORDER BY 1;

RESET flash.recall;
SELECT group_id, count(*) FROM flash_duplicates('near_v', 0.5, 'l2', filter => 'id <= 6000') GROUP BY 1 ORDER BY 1;

-- Cosine distances below a millionth tie in an approximate search, if very many rows have them.  The
-- last rows are ordinary, and the first of those has its neighbours in the crowd.
RESET flash.recall;
CREATE TABLE sines (id int PRIMARY KEY, v real[]);
INSERT INTO sines SELECT id, ARRAY(SELECT sin(i) + noise(id, i) * CASE WHEN id = 3001 THEN 0.2 ELSE 0.0002 END
	FROM generate_series(1, 64) AS i) FROM generate_series(1, 3001) AS id;
INSERT INTO sines SELECT id, topic_vector(id, id % 5, 64) FROM generate_series(3002, 3200) AS id;
CREATE INDEX sines_v ON sines USING flash (v) WITH (buckets = learned);
ANALYZE sines;
CREATE TABLE edges AS SELECT g.*, a.v <=> b.v AS measured
FROM flash_knn_graph('sines_v', 5) AS g JOIN sines AS a ON a.id = source JOIN sines AS b ON b.id = target;
SELECT source <= 3000 AS in_crowd, count(DISTINCT (source, target)), every(distance < 1e-6) AS tie,
	every(distance = measured AND source <> target) AS exact
FROM edges GROUP BY 1 ORDER BY 1;
SELECT every(distances = sorted(distances)) FROM (SELECT array_agg(distance ORDER BY rank) FROM edges GROUP BY source) AS s (distances);
SELECT ARRAY(SELECT target::int FROM edges WHERE source = 3001 ORDER BY rank) =
	ARRAY(SELECT id FROM sines ORDER BY (v <=> (SELECT v FROM sines WHERE id = 3001)) + random() * 0 LIMIT 5 OFFSET 1) AS outsider;

\set search 'SELECT id FROM sines ORDER BY v <=> (SELECT v FROM sines WHERE id = 9) LIMIT 10'
SELECT jsonb_path_query_first(plan_of(:'search', 'ANALYZE'), 'strict $.** ? (exists (@.Candidates)).Candidates') < '200' AS few;
SET flash.recall = 1;
SELECT is_exact('sines_v', '<=>', 'SELECT v FROM sines WHERE id = 9'), is_exact('sines_v', '<->', 'SELECT v FROM sines WHERE id = 9');
SELECT ARRAY(SELECT target::int FROM flash_knn_graph('sines_v', 5, sources => 'id = 9') ORDER BY rank) =
	(ARRAY(:search))[2:6] AS exact_graph;
