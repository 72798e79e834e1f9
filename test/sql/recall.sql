-- flash_recall() gives the recall that a comparison with a sort does.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items AS SELECT id, CASE WHEN id % 100 > 0 THEN random_vector(id, 32) END AS v,
	topic_set(id, id % 30, 10) AS members
FROM generate_series(1, 2500) AS id;
CREATE INDEX items_cells ON items USING flash (v, id) WITH (buckets = learned);
ANALYZE items;
\set queries 'SELECT random_vector(-i, 32) FROM generate_series(1, 10) AS i'

SELECT recall >= 0.95 AS enough, worst_recall <= recall AS worst, queries,
	index_milliseconds > 0 AND exact_milliseconds > 0 AS timed
FROM flash_recall('items_cells');

-- A search that probes one cell misses many neighbours.
SET flash.probes = 1;
SELECT metric, r.recall BETWEEN 0.01 AND 0.8 AS poor,
	abs(r.recall - recall('items_cells', operator, :'queries', 7)) < 1e-9 AS agrees
FROM (VALUES ('l2', '<->'), ('cosine', '<=>'), ('ip', '<#>')) AS metrics (metric, operator),
	flash_recall('items_cells', :'queries', 7, metric) AS r;

-- A row is found in its own cell, so it is a certain hit for a query, and none for itself.
SELECT recall, queries FROM flash_recall('items_cells', 'SELECT id, v FROM items WHERE id <= 100;', 1);
SELECT recall BETWEEN 0.01 AND 0.8 AS poor, worst_recall FROM flash_recall('items_cells', 1);
RESET flash.probes;

SET enable_sort = off;
CREATE INDEX items_sets ON items USING flash (members);
CREATE INDEX items_sparse ON items USING flash ((v::flash_sparse)) WHERE id > 500;
CREATE TABLE parts (LIKE items) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX parts_v ON parts USING flash (v);
SELECT recall, worst_recall, queries FROM flash_recall('parts_v');
SELECT recall, queries FROM flash_recall('parts_v', $$VALUES ('{1,2}')$$);
INSERT INTO parts TABLE items;
SELECT index, recall >= 0.9 AS enough, queries
FROM unnest('{items_sets,items_sparse,parts_v}'::regclass[]) AS index, flash_recall(index, samples => 10);
SELECT recall >= 0.9 AS enough FROM flash_recall('items_cells', filter => 'id < 200', samples => 10);

-- Ties, NaN, and fewer rows than k.
CREATE TABLE copies AS SELECT random_vector(id % 3, 8, id % 3) AS v FROM generate_series(1, 1500) AS id;
CREATE INDEX copies_v ON copies USING flash (v);
SELECT k, recall FROM unnest('{5,600,2147483647}'::int[]) AS k, flash_recall('copies_v', k, samples => 6);
RESET enable_sort;

SET enable_indexscan = off;
SELECT error_of($$SELECT flash_recall('items_cells')$$);
RESET enable_indexscan;

-- Nor does a search of another index count.
SELECT error_of($$SELECT flash_recall('items_cells', filter =>
	'ctid = ''(0,1)'' AND (SELECT v FROM copies ORDER BY v <-> random_vector(0, 8) LIMIT 1) IS NOT NULL')$$);

SELECT arguments, error_of(format('SELECT flash_recall(%s)', arguments)) FROM (VALUES
	($$NULL$$), ($$'items_cells', 0$$), ($$'items_cells', samples => 0$$), ($$'items_cells', NULL::text$$),
	($$'items_cells', 'DELETE FROM items RETURNING v'$$), ($$'items_cells', 'TABLE items'$$),
	($$'items_cells', 'SELECT now()'$$), ($$'items_cells', filter => 'true) OR (true'$$)) AS calls (arguments);

SET statement_timeout = '100ms';
SELECT * FROM flash_recall('items_cells', 'SELECT a.v FROM items AS a, items AS b');
