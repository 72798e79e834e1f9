-- Index options and settings: their ranges, and that each takes effect.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items AS
SELECT id, topic_vector(id, id % 150, 32, 0.3) AS v FROM generate_series(1, 3000) AS id;
CREATE TABLE queries AS SELECT topic_vector(-i, i, 32, 0.3) AS v FROM generate_series(1, 30) AS i;
CREATE TABLE empty (v real[]);

SELECT option, error_of(format('CREATE INDEX ON empty USING flash (v) WITH (%s)', option))
FROM unnest(ARRAY['buckets = btree', 'tables = 0', 'tables = 129', 'hashes_per_table = 0',
	'hashes_per_table = 33', 'bucket_bits = 0', 'bucket_bits = 25', 'reservoir_size = 0',
	'reservoir_size = 1025', 'insert_probes = 0', 'insert_probes = 17', 'reservoir_fraction = 0',
	'reservoir_fraction = 1.5', 'dimensions = 0', 'dimensions = 16001', 'seed = -1', 'recall = 0',
	'recall = 95', 'recall = nan', 'tables = many', 'lists = many', 'nlist = 100']) AS option;
CREATE INDEX ON empty USING flash (v) WITH (tables = 129);

SELECT setting, left(error_of('SET ' || setting), 5) AS sqlstate
FROM unnest(ARRAY['flash.recall = 0', 'flash.recall = 1.01', 'flash.probes = -1', 'flash.probes = 257',
	'flash.threads = -1', 'flash.device = tpu', 'flash.max_image_size = -2', 'flash.recal = 1']) AS setting;

CREATE PROCEDURE build(options text) AS $$
BEGIN
	IF to_regclass('items_v') IS NOT NULL THEN
		DROP INDEX items_v;
	END IF;
	EXECUTE format('CREATE INDEX items_v ON items USING flash (v) WITH (buckets = lsh, %s)', options);
END $$ LANGUAGE plpgsql;

CALL build('tables = 5, hashes_per_table = 11, bucket_bits = 9, reservoir_size = 7, insert_probes = 3,
	reservoir_fraction = 0.5, dimensions = 32, seed = 99, recall = 0.8');
\set options 'buckets, tables, hashes_per_table, bucket_bits, reservoir_size, insert_probes, reservoir_fraction, dimensions, seed, recall'
SELECT :options FROM flash_info('items_v');

-- A small segment has no room for all buckets of a large one.
BEGIN;
CALL build('tables = 1, bucket_bits = 24');
SELECT buckets, reservoirs <= 4 * 3000 AS few_reservoirs FROM flash_load('items_v');
ROLLBACK;

-- Learned cells have no use for the options of tables.
BEGIN;
ALTER INDEX items_v SET (buckets = learned);
REINDEX INDEX items_v;
SELECT :options FROM flash_info('items_v');
ROLLBACK;

-- Only recall changes before the next build.
ALTER INDEX items_v SET (tables = 6, seed = 1, recall = 0.9);
SELECT tables, seed, recall FROM flash_info('items_v');
REINDEX INDEX items_v;
SELECT tables, seed, recall FROM flash_info('items_v');

-- With flash.probes set, a search never widens, so the options of the tables show in the recall.
CREATE FUNCTION tables_recall(options text, probes int) RETURNS float8 AS $$
BEGIN
	CALL build(options);
	PERFORM set_config('flash.probes', probes::text, true);
	RETURN recall(to_regclass('items_v'), '<=>', 'TABLE queries', 5);
END $$ LANGUAGE plpgsql SET flash.probes = 0;

SELECT worse, better,
	tables_recall(common || worse, 1) + 0.05 < tables_recall(common || better, probes) AS ok
FROM (VALUES
	('hashes_per_table = 10, ', 'tables = 2', 'tables = 32', 1),
	('tables = 2, ', 'hashes_per_table = 14', 'hashes_per_table = 6', 1),
	('tables = 4, reservoir_size = 32, hashes_per_table = 8, ', 'bucket_bits = 2', 'bucket_bits = 10', 1),
	('tables = 4, hashes_per_table = 8, ', 'reservoir_size = 4', 'reservoir_size = 64', 1),
	('tables = 4, reservoir_size = 32, hashes_per_table = 8, bucket_bits = 9, ',
		'reservoir_fraction = 0.01', 'reservoir_fraction = 1', 1),
	('tables = 2, hashes_per_table = 10, ', 'insert_probes = 1', 'insert_probes = 4', 1),
	('tables = 2, ', 'hashes_per_table = 10', 'hashes_per_table = 10', 16)
) AS pairs (common, worse, better, probes);
SELECT tables_recall('tables = 2, seed = 1', 1) = tables_recall('tables = 2, seed = 1', 1) AS same_seed,
	tables_recall('tables = 2, seed = 1', 1) = tables_recall('tables = 2, seed = 2', 1) AS other_seed;

-- Without it, the recall holds at both ends of every range.
SELECT options, tables_recall(options, 0) >= 0.95 AS recall,
	tables_recall(options, 256) IS NOT NULL AS in_order,
	is_complete(to_regclass('items_v'), '<->', random_vector(0, 32)::text) AS complete
FROM (VALUES
	('tables = 1, hashes_per_table = 1, bucket_bits = 1, reservoir_size = 1, insert_probes = 16'),
	('tables = 128, hashes_per_table = 32, reservoir_size = 1024, seed = 2147483647'),
	('tables = 2, bucket_bits = 24, reservoir_fraction = 0.001, insert_probes = 16')
) AS extremes (options);

-- The option recall holds wherever flash.recall is not set, even to its default.
CALL build('recall = 1');
CREATE VIEW in_force AS SELECT recall FROM flash_info('items_v');
TABLE in_force;
SELECT is_exact('items_v', '<->', 'TABLE queries', 100);
SET flash.recall = 0.95;
TABLE in_force;
SET flash.recall = 0.1;
SELECT is_exact('items_v', '<->', 'TABLE queries', 100);
RESET flash.recall;
TABLE in_force;
BEGIN;
SET LOCAL flash.recall = 0.5;
TABLE in_force;
COMMIT;
TABLE in_force;
ALTER INDEX items_v RESET (recall);
TABLE in_force;

-- Threads change nothing in an answer.
SET flash.probes = 2;
SET flash.threads = 1;
REINDEX INDEX items_v;
CREATE TABLE alone AS SELECT given FROM both_answers('items_v', '<->', 'TABLE queries', 10, 'true');
SET flash.max_threads = 5;
SET flash.threads = 5;
REINDEX INDEX items_v;
SELECT given FROM both_answers('items_v', '<->', 'TABLE queries', 10, 'true') EXCEPT TABLE alone;
