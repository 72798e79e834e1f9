-- Exact distances are right in whatever form PostgreSQL has stored the vectors, both when all values
-- are loaded at once and when they are read again for each block of queries.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql
SET flash.max_threads = 4;
SET flash.threads = 4;
SET flash.recall = 1;

-- A vector that is nearly all zeros compresses to little, and one that is half zeros to about half.
CREATE FUNCTION padded(id int, numbers int, dimensions int) RETURNS real[] IMMUTABLE
RETURN topic_vector(id, id % 10, numbers) || array_fill(0::real, ARRAY[dimensions - numbers]);

CREATE TABLE wide (id int PRIMARY KEY, note text, dropped int, v real[]);
ALTER TABLE wide DROP dropped;
INSERT INTO wide SELECT id, 'inline', padded(id, 100, 1600) FROM generate_series(1, 60) AS id;
INSERT INTO wide SELECT id, NULL, padded(id, 800, 1600) FROM generate_series(61, 120) AS id;
INSERT INTO wide SELECT id, repeat('x', id), padded(id, 1600, 1600) FROM generate_series(121, 180) AS id;
ALTER TABLE wide ALTER v SET STORAGE PLAIN;
INSERT INTO wide SELECT id, 'plain', padded(id, 1600, 1600) FROM generate_series(181, 200) AS id;
ALTER TABLE wide ALTER v SET STORAGE EXTENDED;
INSERT INTO wide VALUES (0, 'null', NULL);
CREATE INDEX wide_v ON wide USING flash (v);
SELECT pg_column_compression(v) AS compression, pg_column_size(v) > 2000 AS is_large, count(*)
FROM wide GROUP BY 1, 2 ORDER BY 1, 2;

-- Old versions leave their chunks behind.
UPDATE wide SET v[1] = 5 WHERE id % 7 = 1;
UPDATE wide SET note = 'changed' WHERE id % 7 = 2;
DELETE FROM wide WHERE id % 7 = 3;

-- A short value has a header of one byte, so its floats are not aligned.
CREATE TABLE narrow (id int PRIMARY KEY, flag boolean, v real[]);
INSERT INTO narrow SELECT id, true, topic_vector(id, id % 10, 5) FROM generate_series(1, 300) AS id;
UPDATE narrow SET v = ('[0:4]=' || v::text)::real[] WHERE id % 3 = 0;
CREATE INDEX narrow_v ON narrow USING flash (v);

-- The longest vectors have more chunks than a temporary table may pin.
SET temp_buffers = 100;
CREATE TEMP TABLE longest (id int PRIMARY KEY, v real[]);
INSERT INTO longest SELECT id, padded(id, 200, 200) FROM generate_series(1, 20) AS id;
UPDATE longest SET v = ARRAY(SELECT x * n FROM generate_series(1, 80) AS n, unnest(v) AS x)::real[];
CREATE INDEX longest_v ON longest USING flash (v);
CREATE TABLE shared_longest (LIKE longest INCLUDING ALL);
INSERT INTO shared_longest TABLE longest;

CREATE TEMP VIEW recalls AS
SELECT index, graph_recall(index, '<=>', 3, sample => 'id % 9 = 2') AS graph,
	batch_recall(index, '<->', values_sql(index, 'id % 13 = 2'), 3) AS batch,
	pair_recall(index, '<=>', 0.25, sources => 'id % 17 = 1') AS pairs,
	is_exact(index, '<->', format('SELECT value FROM (%s) AS q', values_sql(index, 'id = 4')), 15) AS scan
FROM unnest('{wide_v, narrow_v, longest_v, shared_longest_v_idx}'::regclass[]) AS index;
TABLE recalls;
SET maintenance_work_mem = '1MB';
TABLE recalls;
