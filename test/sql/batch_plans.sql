-- Searches that are repeated for many outer rows are batched, and return what a scan would.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/batch.sql
SET max_parallel_workers_per_gather = 0;
SET flash.max_threads = 2;
SET flash.threads = 2;

CREATE TABLE b (id int PRIMARY KEY, tenant int, colour int, v real[]) WITH (autovacuum_enabled = off);
INSERT INTO b SELECT id, id % 3, id % 5, topic_vector(id, id % 61, 24) FROM generate_series(1, 3000) AS id;
CREATE INDEX b_v ON b USING flash (v, tenant) WITH (buckets = learned);
CREATE TABLE a AS SELECT id, tenant, colour, v FROM b WHERE id % 10 = 0;
INSERT INTO a SELECT -id, id % 3, id % 5, topic_vector(-id, id % 61, 24) FROM generate_series(1, 100) AS id;
ANALYZE a, b;

EXPLAIN (COSTS OFF) SELECT a.id, n.id FROM a, LATERAL (SELECT id FROM b ORDER BY b.v <=> a.v LIMIT 5) AS n;
EXPLAIN (COSTS OFF) SELECT a.id, b.id FROM a JOIN b ON b.v <=> a.v < 0.1;
SELECT has_batch('SELECT FROM a, LATERAL (SELECT FROM b ORDER BY b.v <=> a.v LIMIT 5) AS n WHERE a.id = 10') AS few_rows;

CREATE TABLE statements (name text, statement text);
INSERT INTO statements VALUES
	('lateral', 'SELECT a.id, n.* FROM a, LATERAL (SELECT id, b.v <=> a.v FROM b ORDER BY 2 LIMIT 5) AS n'),
	('similarity', 'SELECT a.id, n.* FROM a LEFT JOIN LATERAL
		(SELECT id, 1 - (a.v <=> b.v) FROM b ORDER BY 2 DESC LIMIT 3) AS n ON true'),
	('second key', 'SELECT a.id, n.id FROM a, LATERAL (SELECT id FROM b ORDER BY b.v <-> a.v, id LIMIT 4) AS n'),
	('offset', 'SELECT a.id, n.id FROM a, LATERAL (SELECT id FROM b ORDER BY b.v <#> a.v LIMIT 3 OFFSET 20) AS n'),
	('own limit', 'SELECT a.id, n.id FROM a, LATERAL (SELECT id FROM b ORDER BY b.v <=> a.v LIMIT a.colour + 1) AS n'),
	('not itself', 'SELECT a.id, n.id FROM a,
		LATERAL (SELECT id FROM b WHERE b.id <> a.id ORDER BY b.v <=> a.v LIMIT 5) AS n'),
	('filter column', 'SELECT a.id, n.id FROM a,
		LATERAL (SELECT id FROM b WHERE b.tenant = a.tenant AND b.id <> a.id ORDER BY b.v <=> a.v LIMIT 5) AS n'),
	('other column', 'SELECT a.id, n.id FROM a,
		LATERAL (SELECT id FROM b WHERE b.colour = a.colour ORDER BY b.v <=> a.v LIMIT 3) AS n'),
	('fixed filter', 'SELECT a.id, n.id FROM a,
		LATERAL (SELECT id FROM b WHERE colour = 2 AND tenant = (SELECT 1) ORDER BY b.v <=> a.v LIMIT 3) AS n'),
	('top k within', 'SELECT a.id, n.id FROM a,
		LATERAL (SELECT id FROM b WHERE b.v <=> a.v < 0.08 ORDER BY b.v <=> a.v LIMIT 3) AS n'),
	('expression', 'SELECT a.id, n.id FROM a, LATERAL (SELECT id FROM b ORDER BY b.v <=> (a.v[2:] || a.v[1]) LIMIT 2) AS n'),
	('aggregated', 'SELECT a.id, n.* FROM a,
		LATERAL (SELECT max(id) FROM (SELECT id FROM b ORDER BY b.v <=> a.v LIMIT 2) AS two) AS n'),
	('twice', 'SELECT a.id, m.id, n.id FROM a, LATERAL (SELECT id, v FROM b ORDER BY b.v <-> a.v LIMIT 1) AS m,
		LATERAL (SELECT id FROM b WHERE b.id <> m.id ORDER BY b.v <=> m.v LIMIT 1) AS n'),
	('rescanned', 'SELECT t, (SELECT sum(n.id) FROM a,
		LATERAL (SELECT id FROM b WHERE b.tenant = t ORDER BY b.v <=> a.v LIMIT 1) AS n) FROM generate_series(0, 1) AS t'),
	('scalar', 'SELECT id, (SELECT b.id FROM b WHERE b.id <> a.id ORDER BY b.v <=> a.v LIMIT 1) FROM a'),
	('two scalars', 'SELECT id, ARRAY(SELECT id FROM b ORDER BY b.v <=> a.v LIMIT 2),
		coalesce((SELECT id FROM b ORDER BY b.v <#> a.v LIMIT 1), 0) FROM a ORDER BY id'),
	('in an aggregate', 'SELECT id / 20, sum((SELECT b.id FROM b ORDER BY b.v <=> a.v LIMIT 1)) FROM a GROUP BY 1'),
	('threshold', 'SELECT a.id, b.id, b.v <=> a.v FROM a JOIN b ON b.v <=> a.v < 0.1'),
	('many within', 'SELECT a.id, b.id FROM a JOIN b ON 1 - (b.v <=> a.v) > 0.6 AND b.tenant <> a.tenant'),
	('own threshold', 'SELECT a.id, b.id FROM a LEFT JOIN b ON b.v <-> a.v < 0.3 * (1 + a.colour) AND b.tenant = a.tenant'),
	('flash_within', 'SELECT a.id, b.id FROM a JOIN b ON flash_within(b.v, a.v, 0.1)'),
	('not exists', 'SELECT id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.v <=> a.v < 0.09 AND b.id <> a.id)'),
	('exists', 'SELECT id, EXISTS (SELECT FROM b WHERE b.v <=> a.v < 0.09 AND b.id <> a.id) FROM a');

SET enable_seqscan = off;
SET flash.recall = 1;
SELECT name, batched >= 0.7 AS batched, same FROM statements, batch_check(statement);
RESET flash.recall;
SELECT name, batched >= 0.7 AS batched, same >= 0.95 AS same FROM statements, batch_check(statement)
WHERE name IN ('lateral', 'similarity', 'not itself', 'filter column', 'other column', 'scalar');

-- Pages do not overlap, and each is sorted.
SELECT count(*), count(DISTINCT (a_id, id)) AS different, every(ds = sorted(ds)) AS sorted
FROM generate_series(0, 40, 20) AS skipped, LATERAL (
	SELECT a.id AS a_id, n.* FROM a, LATERAL (
		SELECT array_agg(id) AS ids, array_agg(d) AS ds
		FROM (SELECT id, b.v <-> a.v AS d FROM b ORDER BY d LIMIT 20 OFFSET skipped) AS page) AS n
	OFFSET 0) AS pages, unnest(ids) AS id;

-- An outer LIMIT ends the reading ahead, and each query is evaluated once.
CREATE FUNCTION counted(v real[]) RETURNS real[] STABLE AS $$ BEGIN
	PERFORM set_config('test.calls', (current_setting('test.calls')::int + 1)::text, false);
	RETURN v;
END $$ LANGUAGE plpgsql;
CREATE FUNCTION calls(rows int) RETURNS int AS $$ BEGIN
	SET test.calls = 0;
	PERFORM FROM a, LATERAL (SELECT id FROM b ORDER BY b.v <=> counted(a.v) LIMIT 2) AS n LIMIT rows;
	RETURN current_setting('test.calls');
END $$ LANGUAGE plpgsql;
SELECT rows, calls(rows) FROM unnest('{2, 16, 18, 200, 10000}'::int[]) AS rows;

-- A query is not evaluated, or read, for a row that a condition keeps from the search.
CREATE TABLE mixed AS SELECT id, CASE WHEN id % 7 = 0 THEN 'none' WHEN id % 7 = 1 THEN '{}' ELSE v::text END AS body FROM a;
ANALYZE mixed;
SET flash.recall = 1;
SELECT * FROM batch_check($$SELECT m.id, n.id FROM mixed AS m,
	LATERAL (SELECT id FROM b WHERE length(body) > 4 ORDER BY b.v <=> body::real[] LIMIT 2) AS n$$);
SELECT * FROM batch_check($$SELECT id,
	CASE WHEN length(body) > 4 THEN (SELECT id FROM b ORDER BY b.v <=> body::real[] LIMIT 1) END FROM mixed$$);
SELECT * FROM batch_check($$SELECT m.id, n.id FROM mixed AS m, LATERAL
	(SELECT id FROM b ORDER BY b.v <=> body::real[] LIMIT CASE WHEN length(body) > 4 THEN 2 ELSE 0 END) AS n$$);
SELECT * FROM batch_check($$SELECT m.id, n.id FROM mixed AS m, LATERAL ((SELECT 0 AS id WHERE length(body) <= 4)
	UNION ALL (SELECT id FROM b ORDER BY b.v <=> body::real[] LIMIT 1) LIMIT 1) AS n$$);
SELECT error_of('SELECT FROM a, LATERAL (SELECT FROM b ORDER BY b.v <=> a.v[:CASE a.id WHEN -50 THEN 3 ELSE 24 END] LIMIT 1) AS n');

-- The inner side may compute a query for each outer row, which is then not known in advance.
SELECT * FROM batch_check('SELECT a.id, n.id FROM a,
	LATERAL (SELECT id FROM b ORDER BY b.v <=> (SELECT v FROM b WHERE b.id = abs(a.id) + 1) LIMIT 2) AS n WHERE a.id < 3000');

-- Statements that change rows, and cursors.
CREATE TABLE labels AS SELECT id, v, 0 AS nearest FROM a;
ANALYZE labels;
SELECT batched_share('UPDATE labels SET nearest = (SELECT id FROM b ORDER BY b.v <=> labels.v LIMIT 1)');
SELECT every(nearest = (SELECT id FROM b ORDER BY (b.v <=> labels.v) + random() * 0 LIMIT 1)) FROM labels;
BEGIN;
DECLARE forward NO SCROLL CURSOR FOR SELECT id, (SELECT id FROM b ORDER BY b.v <=> labels.v LIMIT 1) FROM labels;
MOVE 20 IN forward;
DELETE FROM labels WHERE CURRENT OF forward RETURNING id;
DECLARE limited NO SCROLL CURSOR FOR SELECT id, (SELECT id FROM b ORDER BY b.v <=> labels.v LIMIT 1) FROM labels LIMIT 100;
MOVE 20 IN limited;
DELETE FROM labels WHERE CURRENT OF limited RETURNING id;
DECLARE scrolling SCROLL CURSOR FOR SELECT a.id, n.id FROM a, LATERAL (SELECT id FROM b ORDER BY b.v <=> a.v LIMIT 1) AS n;
FETCH ABSOLUTE 50 FROM scrolling;
FETCH BACKWARD 2 FROM scrolling;
COMMIT;

-- With little memory the batches are smaller, and enable_material turns them off.
SET work_mem = '128kB';
SELECT name, batched >= 0.7 AS batched, same FROM statements, batch_check(statement) WHERE name IN ('lateral', 'threshold');
RESET work_mem;
SET enable_material = off;
SELECT count(*) FILTER (WHERE has_batch(statement)) FROM statements;
