-- A query in a small cluster far from all else finds the rest of its neighbours too.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

CREATE TABLE items (id int PRIMARY KEY, v real[]);
INSERT INTO items
SELECT id, topic_vector(id, CASE WHEN id <= 150 THEN 1 + id % 5 ELSE 0 END, 16)
FROM generate_series(1, 30000) AS id;
CREATE TABLE queries AS
SELECT i AS id, topic_vector(-i, 1 + i % 5, 16) AS v FROM generate_series(1, 10) AS i;
SET max_parallel_maintenance_workers = 0;
SET flash.threads = 1;
CREATE INDEX items_v ON items USING flash (v);
SELECT segments > 0 AS has_image FROM flash_info('items_v');

SELECT operator, recall('items_v', operator, 'SELECT v FROM queries', 35) >= 0.95 AS scan,
	batch_recall('items_v', operator, 'TABLE queries', 35) >= 0.95 AS batch
FROM dense_operators;
