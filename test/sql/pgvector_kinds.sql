-- pgvector's bit operators and L1 classes, and VectorChord's classes for arrays of its types.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

CREATE TABLE items (id int PRIMARY KEY, v vector(64));
INSERT INTO items SELECT i, topic_vector(i, i % 40, 64) FROM generate_series(1, 3000) AS i;
ANALYZE items;

-- pgvector's operators on bit use the index, and have the same results as flash's on bit varying.
CREATE INDEX items_hamming ON items USING flash ((binary_quantize(v)::bit(64)) bit_hamming_ops) WITH (buckets = learned);
CREATE INDEX items_jaccard ON items USING flash ((binary_quantize(v)::bit(64)) bit_jaccard_ops) WITH (buckets = learned);
CREATE VIEW bit_queries AS SELECT topic_bits(-i, i, 64)::text FROM generate_series(1, 20) AS i;
SELECT recall('items_hamming', '<~>', 'TABLE bit_queries') >= 0.95 AS hamming,
	recall('items_jaccard', '<%>', 'TABLE bit_queries') >= 0.95 AS jaccard;
SELECT every(hamming_distance(a, b) = flash_hamming_distance(a, b) AND jaccard_distance(a, b) = flash_jaccard_distance(a, b)) AS same
FROM generate_series(1, 200) AS i, topic_bits(i, 1, i, 1, i % 3) AS a, topic_bits(-i, 1, i, 1, i % 3) AS b;
EXPLAIN (COSTS OFF) SELECT id FROM items
ORDER BY binary_quantize((SELECT v FROM items WHERE id = 1)) <~> binary_quantize(v)::bit(64) LIMIT 5;

-- They do so without flash_pgvector too.  An operator that only looks like pgvector's does not.
BEGIN;
DROP FUNCTION precise(vector), precise(halfvec), precise(sparsevec);
DROP EXTENSION flash_pgvector;
SELECT recall('items_hamming', '<~>', 'TABLE bit_queries LIMIT 5') >= 0.9 AS hamming;
CREATE FUNCTION other_distance(bit, bit) RETURNS float8 IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE OPERATOR <~~> (LEFTARG = bit, RIGHTARG = bit, FUNCTION = other_distance);
SELECT scans_of($$SELECT id FROM items ORDER BY binary_quantize(v)::bit(64) <~~> 1::bit(64) LIMIT 5$$);
ROLLBACK;

-- L1.  Half of the numbers are zero, and the others have either sign and a scale of their own.
CREATE FUNCTION thinned(seed int) RETURNS real[] IMMUTABLE
RETURN ARRAY(SELECT CASE WHEN abs(x) > 0.6 AND seed % 101 <> 0 THEN x ELSE 0 END
	FROM unnest(topic_vector(seed / 2, seed / 2 % 20, 40, 0.5, 2 ^ noise(seed / 2, -1))) AS x);
CALL for_each_type('CREATE TABLE %1$s_rows (id int PRIMARY KEY, v %1$s(40));
	INSERT INTO %1$s_rows SELECT i, thinned(i)::vector FROM generate_series(1, 2000) AS i;
	CREATE INDEX %1$s_l1 ON %1$s_rows USING flash (v %1$s_l1_ops);
	INSERT INTO %1$s_rows SELECT i, thinned(i)::vector FROM generate_series(2001, 2020) AS i;
	ANALYZE %1$s_rows');
SELECT type, buckets, recall(index, '<+>', queries) >= 0.95 AS recall, pages_read(index, '<+>', queries) < 25 AS tight,
	is_complete(index, '<+>', literal(type, thinned(-3))) AS complete, (SELECT count(*) FROM flash_check(index)) AS problems
FROM types, CAST(type || '_l1' AS regclass) AS index, flash_info(index),
	format('SELECT literal(%L, thinned(i)) FROM generate_series(-9, 9) AS i', type) AS queries;
SET flash.recall = 1;
SELECT type, is_exact((type || '_l1')::regclass, '<+>', format('SELECT literal(%L, thinned(i)) FROM generate_series(-9, 9) AS i', type), 40)
FROM types;

-- The whole-table functions give the same for a sparse vector as for its dense form.
SELECT count(*) AS edges, every(abs(a.distance - b.distance) <= 1e-12 * a.distance) AS same
FROM flash_knn_graph('vector_l1', 5) AS a FULL JOIN flash_knn_graph('sparsevec_l1', 5) AS b USING (source, rank);
SELECT count(*) > 1500 AS pairs, every(abs(x.distance - y.distance) <= 1e-12 * x.distance IS TRUE) AS same
FROM flash_pairs('vector_l1', 6) AS x FULL JOIN flash_pairs('sparsevec_l1', 6) AS y USING (a, b);
RESET flash.recall;
SELECT whole_recall('halfvec_l1', '<+>', 6, 'id <= 100', 'id <= 500') >= 0.95 AS halfvec;
SELECT scans_of(format('SELECT id FROM vector_rows ORDER BY v <+> %L::real[] LIMIT 5', thinned(1)));
SELECT error_of('CREATE INDEX ON sparsevec_rows USING flash (v sparsevec_l1_ops) WITH (buckets = lsh)');

-- Multi-vector rows.  An array of vectors gives what the same numbers give as a real[].
CREATE FUNCTION vectors_of(matrix real[]) RETURNS vector[] IMMUTABLE
RETURN ARRAY(SELECT ARRAY(SELECT unnest(matrix[i:i]))::vector FROM generate_subscripts(matrix, 1) AS i);
CREATE TABLE passages AS SELECT i AS id, m, vectors_of(m)::vector(12)[] AS v, vectors_of(m)::halfvec[] AS h
FROM generate_series(1, 1500) AS i, topic_matrix(i, i % 30, 2 + i % 5, 12) AS m;
ALTER TABLE passages ADD PRIMARY KEY (id);
CREATE INDEX passages_v ON passages USING flash (v vector_maxsim_ops) WITH (buckets = learned);
CREATE INDEX passages_h ON passages USING flash (h halfvec_maxsim_ops) WITH (buckets = learned);
ANALYZE passages;
SELECT every(a.v @# b.v = a.m @# b.m AND abs((a.h @# b.h) - (a.m @# b.m)) < 0.05) AS same
FROM passages AS a, passages AS b WHERE a.id <= 20 AND b.id <= 20;
SELECT index, recall(index, '@#', 'SELECT vectors_of(topic_matrix(-i, i, 4, 12))::text FROM generate_series(1, 10) AS i') >= 0.95 AS recall,
	graph_recall(index, '@#', sources => 'id <= 10') >= 0.95 AS graph
FROM unnest('{passages_v, passages_h}'::regclass[]) AS index;
SELECT clause, scans_of(format('SELECT a.id FROM passages AS a ' || clause, (SELECT v FROM passages WHERE id = 1)))
FROM unnest(ARRAY['ORDER BY v @# %L::vector[] LIMIT 5', 'ORDER BY h @# %L::vector[] LIMIT 5', 'WHERE flash_within(v, %L, -9)',
	'ORDER BY v @# (SELECT v FROM passages WHERE id = 1) LIMIT 5',
	', LATERAL (SELECT FROM passages AS b ORDER BY b.v @# a.v LIMIT 5) AS s WHERE a.id < 9']) AS clause;
SELECT error_of(format('INSERT INTO passages (id, h) VALUES (0, %L)', value))
FROM unnest(ARRAY['{}', '{"[1,2]", NULL}', '{"[1,2]", "[1,2,3]"}', '{{"[1,2]"}}', '{"[1,2]"}']) AS value;

-- VectorChord's operator can be in the same schema.
CREATE FUNCTION other_maxsim(vector[], vector[]) RETURNS real RETURN 0;
CREATE OPERATOR @# (LEFTARG = vector[], RIGHTARG = vector[], FUNCTION = other_maxsim);
