-- Searches reach the recall that is asked for, with every operator and on unlike data.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items AS
SELECT id, topic_vector(id, id / 200, 96) AS v FROM generate_series(0, 7999) AS id;
CREATE TABLE queries AS SELECT topic_vector(-i, i, 96) AS v FROM generate_series(1, 39) AS i;
CREATE INDEX items_v ON items USING flash (v);
SELECT segments > 0 AS has_image, recall FROM flash_info('items_v');

SELECT operator, recall('items_v', operator, 'TABLE queries') >= 0.95 AS at_10,
	recall('items_v', operator, 'TABLE queries LIMIT 10', 300) >= 0.95 AS at_300
FROM dense_operators;

SET flash.recall = 0.99;
SELECT operator, recall('items_v', operator, 'TABLE queries') >= 0.99 AS ok FROM dense_operators;

-- The comparison can fail: a low setting misses rows.
SET flash.recall = 0.1;
SELECT recall('items_v', '<->', 'TABLE queries') BETWEEN 0.1 AND 0.99 AS ok;
RESET flash.recall;

-- The index comes first, and then the rows, one topic after another, with searches in between.
CREATE TABLE late (LIKE items);
CREATE INDEX late_v ON late USING flash (v);
DO $$
BEGIN
	FOR topic IN 0..39 LOOP
		INSERT INTO late SELECT * FROM items WHERE id / 200 = topic;
		PERFORM (SELECT id FROM late ORDER BY late.v <=> queries.v LIMIT 1) FROM queries;
	END LOOP;
END $$;
SELECT segments > 0 AS has_image FROM flash_info('late_v');
SELECT operator, recall('late_v', operator, 'TABLE queries') >= 0.95 AS ok FROM dense_operators;

-- Norms that differ a hundredfold.
TRUNCATE items;
INSERT INTO items
SELECT id, topic_vector(id, id % 40, 96, scale => 10 ^ noise(1, id)) FROM generate_series(1, 4000) AS id;
REINDEX INDEX items_v;
SELECT operator, recall('items_v', operator, 'TABLE queries') >= 0.95 AS ok FROM dense_operators;

-- Far from the origin, where all directions are nearly the same.
TRUNCATE items;
INSERT INTO items SELECT id, random_vector(id, 32, shift => 100) FROM generate_series(1, 3000) AS id;
REINDEX INDEX items_v;
SELECT operator, recall('items_v', operator,
	'SELECT random_vector(-i, 32, shift => 100) FROM generate_series(1, 20) AS i') >= 0.95 AS ok
FROM dense_operators;

-- Few dimensions and many, on rows with no structure.
CREATE FUNCTION least_recall(dimensions int, rows int, queries int) RETURNS float8 AS $$
BEGIN
	TRUNCATE items;
	INSERT INTO items SELECT id, random_vector(id, dimensions) FROM generate_series(1, rows) AS id;
	REINDEX INDEX items_v;
	ASSERT (SELECT segments > 0 FROM flash_info('items_v'));
	RETURN min(coalesce(recall('items_v', operator, format(
		'SELECT random_vector(-i, %s) FROM generate_series(1, %s) AS i', dimensions, queries)), 0))
	FROM dense_operators;
END $$ LANGUAGE plpgsql;
ALTER TABLE items ALTER v SET STORAGE EXTERNAL;
SELECT dimensions, least_recall(dimensions, rows, queries) >= 0.95 AS ok
FROM (VALUES (1, 2000, 20), (2, 3000, 20), (3, 3000, 20), (65, 2000, 20), (3072, 1100, 6),
	(4096, 1100, 6)) AS sizes (dimensions, rows, queries);
