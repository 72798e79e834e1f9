-- A search of a partitioned table merges the scans of the partitions that it cannot prune.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int, v real[], tags int[]) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF items FOR VALUES FROM (MINVALUE) TO (2000);
CREATE TABLE middle PARTITION OF items FOR VALUES FROM (2000) TO (6000) PARTITION BY HASH (id);
CREATE TABLE middle_0 PARTITION OF middle FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE middle_1 PARTITION OF middle FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE high (tags int[], v real[], id int);
INSERT INTO items
SELECT id, CASE WHEN id % 101 > 0 THEN topic_vector(id, id % 20, 16) END, topic_set(id, id % 300, 10)
FROM generate_series(1, 5999) AS id;
INSERT INTO high
SELECT topic_set(id, id % 300, 10), topic_vector(id, id % 20, 16), id FROM generate_series(6000, 7999) AS id;
CREATE INDEX items_v ON items USING flash (v) WITH (buckets = learned);
CREATE INDEX items_tags ON items USING flash (tags);
ALTER TABLE items ATTACH PARTITION high DEFAULT;
ANALYZE items;

-- The nodes that sort or merge, and the indexes that were really scanned.
CREATE FUNCTION work_of(statement text, OUT nodes text, OUT scanned text) AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || statement INTO plan;
	SELECT string_agg(DISTINCT (node->>'Node Type') COLLATE "C", ', ')
			FILTER (WHERE node->>'Node Type' ~ 'Sort|Append|Seq Scan'),
		string_agg(DISTINCT (node->>'Index Name') COLLATE "C", ', ')
	INTO nodes, scanned
	FROM jsonb_path_query(plan, 'strict $.** ? (@."Actual Loops" > 0)') AS node;
END $$ LANGUAGE plpgsql;

SET plan_cache_mode = force_generic_plan;
PREPARE search (real[], int) AS SELECT id FROM items WHERE id >= $2 ORDER BY v <=> $1 LIMIT 10;
SELECT name, nodes, scanned FROM (VALUES
	('all', 'SELECT id FROM items ORDER BY v <-> Q LIMIT 10'),
	('sets', 'SELECT id FROM items ORDER BY tags <%> topic_set(0, 1, 10) LIMIT 10'),
	('ties', 'SELECT id FROM items ORDER BY v <-> Q, id LIMIT 10'),
	('pruned when planned', 'SELECT id FROM items WHERE id >= 2000 ORDER BY v <-> Q LIMIT 10'),
	('pruned to one', 'SELECT id FROM items WHERE id < 2000 ORDER BY v <-> Q LIMIT 10'),
	('pruned at the start', 'EXECUTE search(Q, 6000)'),
	('pruned while running', 'SELECT id FROM items WHERE id >= (SELECT 6000) ORDER BY v <-> Q LIMIT 10'),
	('radius', 'SELECT id FROM items WHERE id >= 2000 AND flash_within(v, Q, 0.1)'),
	('no limit', 'SELECT id FROM items ORDER BY v <-> Q')
) AS cases (name, statement), work_of(replace(statement, 'Q', 'topic_vector(0, 1, 16)'));
RESET plan_cache_mode;

\set queries 'SELECT topic_vector(-i, i, 16) FROM generate_series(0, 9) AS i'
SELECT operator, recall('items_v', operator, :'queries') >= 0.95 AS at_target FROM dense_operators;
SELECT recall('items_tags', '<%>', 'SELECT topic_set(-i, i, 10) FROM generate_series(0, 9) AS i')
	>= 0.95 AS at_target;

-- A row that one partition holds back is not lost, and the NULLs of all come last.
SET flash.recall = 0.1;
BEGIN;
\set everything 'DECLARE everything CURSOR FOR SELECT id, v <-> random_vector(0, 16) FROM items ORDER BY 2'
CALL assert_scans('items_v', :'everything');
:everything;
CREATE FUNCTION fetched(OUT id int, OUT distance float8) RETURNS SETOF record AS $$
BEGIN
	RETURN QUERY EXECUTE 'FETCH ALL FROM everything';
END $$ LANGUAGE plpgsql;
SELECT count(*), count(DISTINCT id), max(ordinality) FILTER (WHERE distance IS NOT NULL) = count(distance)
	AS nulls_last
FROM fetched() WITH ORDINALITY;
COMMIT;
RESET flash.recall;

-- The option of the partitioned index is handed down, and a row that changes partitions is found.
CREATE INDEX exact_v ON items USING flash (v) WITH (recall = 1);
DROP INDEX items_v;
SELECT recall, count(*) FROM flash_info('exact_v') GROUP BY 1;
UPDATE items SET id = 8000 - id WHERE id % 20 = 1;
SELECT is_exact('exact_v', '<=>', :'queries');
ALTER TABLE items DETACH PARTITION middle;
SELECT is_exact('exact_v', '<=>', :'queries'), is_exact('middle_v_idx1', '<=>', :'queries');
