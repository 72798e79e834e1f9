-- Batched searches find the same rows as a scan, whatever the index's kind, state and policies.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/batch.sql
SET max_parallel_workers_per_gather = 0;
SET flash.max_threads = 2;
SET flash.threads = 2;
SET flash.recall = 1;
SET enable_seqscan = off;

-- Ties may be broken either way, so the nearest rows are compared by their distances.
CREATE FUNCTION checks(a text, b text, operator text, radius float8)
RETURNS TABLE (shape text, batched boolean, same float8) AS $$
	SELECT shape, batched >= 0.5, same FROM (VALUES
		('nearest', 'SELECT a.id, n.d FROM %s AS a, LATERAL (SELECT b.v %3$s a.v AS d FROM %2$s AS b ORDER BY d LIMIT 4) AS n'),
		('within', 'SELECT a.id, b.id FROM %s AS a JOIN %s AS b ON b.v %s a.v <= %s')) AS s (shape, statement),
		batch_check(format(statement, a, b, operator, radius))
$$ LANGUAGE sql;

CREATE TABLE b (id int PRIMARY KEY, tenant int, v real[]) WITH (autovacuum_enabled = off);
INSERT INTO b SELECT id, id % 4, topic_vector(id, id % 61, 24) FROM generate_series(1, 2500) AS id;
INSERT INTO b VALUES (-1, 1, NULL), (-2, 1, random_vector(0, 24, 0)), (-3, 2, random_vector(0, 24, 0));
CREATE INDEX b_v ON b USING flash (v);
CREATE TABLE a AS SELECT id, tenant, v FROM b WHERE id % 20 = 0 OR id < 0;
ANALYZE a, b;
SELECT * FROM checks('a', 'b', '<=>', 0.1);

-- Zero vectors are at NaN, which passes a lower limit on the similarity and is the greatest one.
SELECT * FROM batch_check('SELECT a.id, b.id FROM a JOIN b ON 1 - (b.v <=> a.v) > 0.9');
SELECT * FROM batch_check('SELECT a.id, n.s FROM a,
	LATERAL (SELECT 1 - (b.v <=> a.v) AS s FROM b ORDER BY s DESC NULLS LAST LIMIT 4) AS n');
SELECT * FROM batch_check('SELECT a.id, n.s FROM a,
	LATERAL (SELECT 1 - (b.v <=> a.v) AS s FROM b ORDER BY s DESC LIMIT 4) AS n');

-- Dead rows, rows that only the newest pages have, and TIDs that VACUUM has freed for other rows.
DELETE FROM b WHERE id % 61 < 3 OR id % 40 = 0;
UPDATE b SET v = topic_vector(-id, id % 59, 24) WHERE id % 23 = 1;
SELECT * FROM checks('a', 'b', '<->', 1.8);
VACUUM b;
INSERT INTO b SELECT id, id % 4, topic_vector(id, id % 61, 24) FROM generate_series(3001, 3200) AS id;
SELECT * FROM checks('a', 'b', '<->', 1.8);

-- A small index has no image, and here fewer rows than the LIMIT.
CREATE TABLE few AS SELECT * FROM b WHERE id IN (-1, -2, 5, 6, 7) OR id % 100 = 4;
CREATE INDEX ON few USING flash (v);
ANALYZE few;
SELECT * FROM checks('a', 'few', '<=>', 0.3);
SELECT * FROM batch_check('SELECT a.id, n.id FROM a, LATERAL (SELECT id FROM few ORDER BY few.v <=> a.v LIMIT 50) AS n');

-- Partitions, on either side.
CREATE TABLE parts (LIKE b) PARTITION BY LIST (tenant);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES IN (0, 1);
CREATE TABLE parts_high PARTITION OF parts FOR VALUES IN (2, 3);
INSERT INTO parts SELECT * FROM b WHERE id < 500;
CREATE INDEX ON parts USING flash (v);
ANALYZE parts;
SELECT * FROM checks('a', 'parts', '<=>', 0.1);
SELECT * FROM batch_check('SELECT id, (SELECT few.v <-> p.v FROM few ORDER BY 1 LIMIT 1) FROM parts AS p');
SELECT * FROM batch_check('SELECT a.id, n.d FROM a,
	LATERAL (SELECT p.v <-> a.v AS d FROM parts AS p WHERE p.tenant = a.id / 20 % 4 ORDER BY d LIMIT 2) AS n');

-- Sets and sparse vectors, in inverted lists and in LSH tables.
CREATE TABLE sets AS SELECT id, topic_set(id, id % 40, 30) AS v FROM generate_series(1, 1500) AS id;
INSERT INTO sets VALUES (0, '{}');
CREATE TABLE some_sets AS SELECT * FROM sets WHERE id % 15 = 0;
CREATE TABLE hashed_sets AS TABLE sets;
CREATE TABLE sparse AS
SELECT id, (SELECT format('{%s}/5000', string_agg(format('%s:%s', n, 2 + noise(id, n)), ','))
	FROM (SELECT DISTINCT 1 + abs(e) % 5000 FROM unnest(v) AS e) AS s (n))::flash_sparse AS v
FROM sets WHERE id > 0;
CREATE TABLE some_sparse AS SELECT * FROM sparse WHERE id % 15 = 0;
CREATE INDEX ON sets USING flash (v);
CREATE INDEX ON hashed_sets USING flash (v) WITH (buckets = lsh);
CREATE INDEX ON sparse USING flash (v);
ANALYZE sets, some_sets, hashed_sets, sparse, some_sparse;
SELECT * FROM checks('some_sets', 'sets', '<%>', 0.35);
SELECT * FROM checks('some_sets', 'sets', '@->', 0.2);
SELECT * FROM checks('some_sets', 'hashed_sets', '<%>', 0.35);
SELECT * FROM checks('some_sparse', 'sparse', '<=>', 0.25);

-- A row that a policy hides is no candidate of a batch, so the count does not tell where it is.
CREATE ROLE regress_batch_reader;
GRANT USAGE ON SCHEMA test TO regress_batch_reader;
GRANT SELECT ON a, b TO regress_batch_reader;
ALTER TABLE b ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON b USING (tenant = 1 AND id < 5000);
CREATE FUNCTION candidates() RETURNS jsonb
RETURN jsonb_path_query_first(plan_of('SELECT FROM a, LATERAL (SELECT FROM b ORDER BY b.v <-> a.v LIMIT 2) AS n', 'ANALYZE'),
	'strict $.** ? (exists (@.Candidates)).Candidates');
SET ROLE regress_batch_reader;
SELECT * FROM batch_check('SELECT a.id, n.d FROM a, LATERAL (SELECT b.v <-> a.v AS d FROM b ORDER BY d LIMIT 4) AS n');
SELECT candidates() AS before \gset
RESET ROLE;
INSERT INTO b SELECT 10000 + id, 1, v FROM a WHERE id > 2000;
SET ROLE regress_batch_reader;
SELECT candidates() = :'before' AS same_count;
RESET ROLE;
DROP OWNED BY regress_batch_reader;
DROP ROLE regress_batch_reader;
