-- pgvector's cast from an array can make a sparsevec with more non-zeros than its parser takes.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

CREATE FUNCTION filled(number float8, count int) RETURNS sparsevec IMMUTABLE
RETURN (array_fill(number::real, ARRAY[count]) || array_fill(0::real, ARRAY[1000001 - count]))::sparsevec;

CREATE TABLE items (id int PRIMARY KEY, v sparsevec);
INSERT INTO items VALUES (1, filled(1, 16000)), (2, filled(1, 16001)), (3, filled(1, 20000));
CREATE INDEX items_v ON items USING flash (v);
INSERT INTO items VALUES (4, filled(1, 1000000));
SELECT error_of('INSERT INTO items VALUES (5, filled(1, 1000001))');
SELECT count(*) AS problems FROM flash_check('items_v');

-- Such a query has no text, so it is a subquery.
SET enable_seqscan = off;
SELECT operator, scans_of(search), query_to_xml(search, false, true, '')::text ~ '<id>3<' AS finds_3
FROM unnest('{<->, <=>}'::text[]) AS operator,
	format('SELECT id FROM items ORDER BY v %s (SELECT filled(1, 19000)) LIMIT 1', operator) AS search;
SELECT id FROM items WHERE flash_within(v, filled(1, 16002), 1.5, 'l2') ORDER BY id;
SELECT * FROM flash_pairs('items_v', 1, metric => 'l2');
RESET enable_seqscan;

-- The first row is at 714, but not in single precision.  An exact search follows the operator.
TRUNCATE items;
INSERT INTO items VALUES (1, filled(0.714, 1000000)), (2, filled(712, 1));
SELECT id FROM items ORDER BY (v <-> '{}/1000001') + 0;
SET flash.recall = 1;
SELECT is_exact('items_v', '<->', $$SELECT '{}/1000001'$$, 1);
ALTER INDEX items_v SET (buckets = lsh);
REINDEX INDEX items_v;
SELECT is_exact('items_v', '<->', $$SELECT '{}/1000001'$$, 1);
