-- The whole-table functions need what a SELECT needs, and see what it sees.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

CREATE TABLE items (id int PRIMARY KEY, v real[], secret int);
INSERT INTO items SELECT id, topic_vector(id, id % 20, 16, 0.3), id FROM generate_series(1, 1500) AS id;
CREATE INDEX items_v ON items USING flash (v);
ANALYZE items;
CREATE ROLE regress_flash_reader;
CREATE FUNCTION outcomes(more text = '') RETURNS TABLE (outcome text, calls bigint) AS $$
	SELECT error_of(format('SELECT * FROM %s%s)', call, more)), count(*) FROM unnest(ARRAY[
		'flash_search_batch(''items_v'', ''SELECT 1, random_vector(1, 16) WHERE false'', 1',
		'flash_search_batch(''items_v'', ''SELECT n, random_vector(n, 16) FROM generate_series(1, 9) AS n'', 1',
		'flash_knn_graph(''items_v'', 1, exact => false', 'flash_pairs(''items_v'', 0',
		'flash_duplicates(''items_v'', 0']) AS call
	GROUP BY 1
$$ LANGUAGE sql;

\set reader 'SET ROLE regress_flash_reader; SELECT * FROM outcomes'
:reader();
RESET ROLE;
GRANT SELECT (id) ON items TO regress_flash_reader;
:reader();
RESET ROLE;
GRANT SELECT (v) ON items TO regress_flash_reader;
:reader();
:reader(', key => ''secret''');
:reader(', filter => ''secret > 0''');
SELECT * FROM flash_search_batch('items_v', 'SELECT secret, v FROM items', 1);
RESET ROLE;

-- A hidden row takes no visible row's place, and links no two rows into a group.
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY sevenths ON items USING (secret % 7 = 0);
SET ROLE regress_flash_reader;
SELECT count(*), every(source % 7 = 0 AND target % 7 = 0) AS visible
FROM flash_knn_graph('items_v', 10, exact => false);
SELECT graph_recall('items_v', '<=>') >= 0.95 AS recall;
SET flash.recall = 1;
SELECT whole_recall('items_v', '<->', 0.8);
SET row_security = off;
SELECT * FROM outcomes();
RESET row_security;
RESET ROLE;

-- The policies and privileges of a partitioned table are its own.
CREATE TABLE parts (LIKE items INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts TABLE items;
ALTER TABLE parts ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON parts USING (id % 11 = 0);
GRANT SELECT ON parts TO regress_flash_reader;
SET ROLE regress_flash_reader;
SELECT whole_recall('parts_v_idx', '<->', 0.8);
SELECT * FROM flash_pairs('part0_v_idx', 1);
RESET ROLE;

DROP OWNED BY regress_flash_reader;
DROP ROLE regress_flash_reader;
