-- The L1 distance of real[].
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

SELECT '{1,-2,3}'::real[] <+> '{0,2,3.5}' AS l1, '{3e38}'::real[] <+> '{-3e38}' AS huge,
	'{1,2}'::real[] <+> '{0.5,0}'::float8[] AS doubles, '{1,2}'::real[] <+> ARRAY[0.5, 0] AS numerics;
SELECT error_of($$SELECT '{1,2}'::real[] <+> '{1}'$$), error_of($$SELECT '{1,2}'::real[] <+> '{1,NaN}'$$);

CREATE TABLE items (id int PRIMARY KEY, tenant int, v real[]);
INSERT INTO items SELECT i, i % 10, topic_vector(i, i % 60, 24, 0.8) FROM generate_series(1, 6000) AS i;
CREATE INDEX items_v ON items USING flash (v flash_l1_ops, tenant) WITH (buckets = learned);
ANALYZE items;
CREATE VIEW queries AS SELECT topic_vector(-i, i, 24, 0.8)::text FROM generate_series(1, 30) AS i;
SELECT dimensions, buckets, cells, rows FROM flash_info('items_v');
SELECT count(*) AS problems FROM flash_check('items_v');

SELECT recall('items_v', '<+>', 'TABLE queries') >= 0.95 AS usual,
	recall('items_v', '<+>', 'SELECT random_vector(i, 24, 3, 1)::text FROM generate_series(1, 20) AS i') >= 0.95 AS foreign,
	recall('items_v', '<+>', 'TABLE queries LIMIT 10', 10, 'tenant = 3') >= 0.95 AS filtered,
	recall('items_v', '<+>', 'TABLE queries LIMIT 5', 300) >= 0.95 AS deep,
	is_complete('items_v', '<+>', (TABLE queries LIMIT 1)) AS complete,
	pages_read('items_v', '<+>', 'TABLE queries') < 4 AS tight;
SELECT avg(rows) < 1500 AS skips_cells FROM queries AS q (v), flash_explain('items_v', v::real[]) WHERE stage = 'scan';

-- flash.probes scans so many cells at first.
SET flash.probes = 3;
SELECT buckets FROM flash_explain('items_v', (TABLE queries LIMIT 1)) WHERE stage = 'scan' LIMIT 1;
RESET flash.probes;

SELECT graph_recall('items_v', '<+>', sample => 'id <= 40') >= 0.95 AS graph,
	graph_recall('items_v', '<+>', exact => false, sample => 'id <= 40') >= 0.9 AS estimated,
	whole_recall('items_v', '<+>', 10, 'id <= 200', 'id <= 900') >= 0.95 AS filtered;
SELECT error_of($$SELECT * FROM flash_cluster('items_v', 2)$$);

-- An index serves only the metrics that its codes can bound, even if the metric is a parameter.
CREATE INDEX items_angles ON items USING flash (v);
SELECT v AS query FROM items WHERE id = 7 \gset
SELECT metric, scans_of(format('SELECT id FROM items WHERE flash_within(v, %L, 0.01, %L)', :'query', metric))
FROM unnest('{l1, l2, cosine, maxsim}'::text[]) AS metric;
SELECT operator, scans_of(format('SELECT id FROM items ORDER BY v %s %L::float8[] LIMIT 3', operator, :'query'))
FROM unnest('{<+>, <->}'::text[]) AS operator;

SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
PREPARE within (real[], float8, text) AS SELECT count(*) FROM items WHERE flash_within(v, $1, $2, $3);
SELECT count(*) FILTER (WHERE (v <+> :'query') + 0 <= 12) AS l1, count(*) FILTER (WHERE (v <-> :'query') + 0 <= 3) AS l2 FROM items;
BEGIN;
DROP INDEX items_v;
SELECT scans_of($$EXECUTE within('{1}', 1, 'l1')$$);
EXECUTE within(:'query', 12, 'l1');
ROLLBACK;
DROP INDEX items_angles;
SELECT scans_of($$EXECUTE within('{1}', 1, 'l2')$$);
EXECUTE within(:'query', 3, 'l2');
EXECUTE within(:'query', 12, 'l1');
SELECT error_of($$SELECT * FROM items WHERE flash_within(v, '{1}', 1)$$);
RESET plan_cache_mode;

-- Long codes have four bits a coordinate.
CREATE TABLE wide AS SELECT i AS id, topic_vector(i, i % 3, 8100) AS v FROM generate_series(1, 24) AS i;
CREATE INDEX wide_v ON wide USING flash (v flash_l1_ops);
SELECT is_exact('wide_v', '<+>', 'SELECT topic_vector(0, 1, 8100)::text', 5);

-- A filter that passes few rows makes a search exact, so their bounds must allow for rounding.
CREATE TABLE rounded AS SELECT i AS id, array_fill((255 - i % 2)::real, '{128}') AS v FROM generate_series(1, 3000) AS i;
CREATE INDEX rounded_v ON rounded USING flash (v flash_l1_ops, id);
SELECT flash_prewarm('rounded_v') > 0 AS prewarmed;
SELECT count(*) FROM flash_search('rounded_v', array_fill(100.01::real, '{128}'), 10, key => 'id', max_distance => 19839, filter => 'id <= 8');

-- Short vectors are kept whole, so those that lie far from zero can be told apart.
CREATE TABLE places AS
SELECT i AS id, ARRAY[48.8 + noise(i, 1) / 30, 2.3 + noise(i, 2) / 30]::real[] AS v FROM generate_series(1, 20000) AS i;
CREATE INDEX places_v ON places USING flash (v flash_l1_ops) WITH (buckets = learned);
SELECT recall >= 0.95 AS recall FROM flash_recall('places_v', samples => 30);
SELECT sum(rows) FILTER (WHERE stage = 'check') < 20 AS tight, sum(rows) FILTER (WHERE stage = 'scan') < 4000 AS skips_cells
FROM flash_explain('places_v', '{48.81, 2.31}');
