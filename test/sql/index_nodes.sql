-- The plan nodes: what EXPLAIN shows of them, and what the executor may ask of a scan.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, id % 10 AS tenant, random_vector(id, 3) AS v FROM generate_series(1, 5000) AS id;
CREATE INDEX items_v ON items USING flash (v, tenant);
ANALYZE items;

-- The first query of a connection, which has yet to load the library.
\connect
EXPLAIN (COSTS OFF) SELECT id FROM test.items
WHERE tenant = 7 AND id > 9 AND v <-> '{1,0,0}' < 0.75 ORDER BY v <-> '{1,0,0}', id DESC LIMIT 5;
SET search_path = test, public;
SET jit = off;
SET flash.device = cpu;

EXPLAIN (COSTS OFF) SELECT id FROM items WHERE flash_within(v, '{1,0,0}', 0.01);
PREPARE nearest (real[], float8, bigint) AS
SELECT id FROM items WHERE v <=> $1 <= $2 ORDER BY v <=> $1 LIMIT $3;
SET plan_cache_mode = force_generic_plan;
EXPLAIN (COSTS OFF) EXECUTE nearest ('{1,0,0}', 0.1, 3);

CREATE FUNCTION executed(statement text, OUT exact jsonb, OUT recall jsonb, OUT device jsonb,
	OUT few_candidates bool) AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
	plan := jsonb_path_query_first(plan, 'strict $.** ? (exists (@.Exact))');
	SELECT plan->'Exact', plan->'Recall', plan->'Device',
		(plan->'Candidates')::numeric BETWEEN (plan->'Actual Rows')::numeric AND 1000
	INTO exact, recall, device, few_candidates;
END $$ LANGUAGE plpgsql;
SELECT * FROM executed($$EXECUTE nearest ('{1,0,0}', 0.01, 3)$$);
SELECT * FROM executed($$EXECUTE nearest ('{1,0,0}', 0.01, NULL)$$);
SET flash.recall = 1;
SELECT * FROM executed($$EXECUTE nearest ('{1,0,0}', 0.01, 3)$$);
RESET plan_cache_mode;

-- Whole rows and system columns.
\set search 'SELECT items, tableoid::regclass, ctid, xmin::text <> ''0'' AS has_xmin FROM items ORDER BY v <-> random_vector(7, 3) LIMIT 1'
SELECT scans_of(:'search'), * FROM (:search) AS s;
RESET flash.recall;

-- The LIMIT and the OFFSET may be among the columns.
\set lateral 'FROM generate_series(1::bigint, 2) AS k, LATERAL (SELECT k AS rows, k + 1 AS skipped, id FROM items ORDER BY v <-> random_vector(7, 3) LIMIT k OFFSET k + 1) AS s'
SELECT search_of('SELECT * ' || :'lateral'), rows, skipped, count(id) :lateral GROUP BY 2, 3 ORDER BY 2;

-- A cursor that scrolls, and one that updates its rows.
SET enable_sort = off;
\set ordered 'SELECT id FROM items ORDER BY v <-> random_vector(7, 3)'
SELECT scans_of('DECLARE c SCROLL CURSOR FOR ' || :'ordered'),
	ARRAY(SELECT id FROM items ORDER BY (v <-> random_vector(7, 3)) + 0 LIMIT 3) AS expected;
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR :ordered LIMIT 3;
FETCH ALL FROM scrolling;
FETCH BACKWARD ALL FROM scrolling;
DECLARE plain CURSOR FOR :ordered;
MOVE 2 IN plain;
DELETE FROM items WHERE CURRENT OF plain RETURNING id;
DECLARE locking CURSOR FOR :ordered FOR UPDATE;
MOVE 2 IN locking;
UPDATE items SET tenant = -1 WHERE CURRENT OF locking RETURNING id;
ROLLBACK;
RESET enable_sort;

-- In parallel workers, as the inner side of a join.
CREATE TABLE probes WITH (parallel_workers = 2) AS SELECT v FROM items WHERE id <= 200;
ANALYZE probes;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET parallel_leader_participation = off;
\set join 'SELECT count(*) FROM probes AS p JOIN items AS i ON flash_within(i.v, p.v, 0.1, ''l2'')'
EXPLAIN (COSTS OFF) :join;
SELECT count = (SELECT count(*) FROM probes AS p JOIN items AS i ON (i.v <-> p.v) + 0 <= 0.1) AS same FROM (:join) AS s;
RESET parallel_setup_cost;
RESET parallel_tuple_cost;
RESET parallel_leader_participation;

-- The operator behind flash_within() may also get a plain index scan.  That is exact too.
SET flash.recall = 0.1;
\set ball 'FROM items WHERE v <@> ROW(random_vector(7, 3), 0.5::float8, ''l2''::text)'
SELECT scans_of('SELECT ' || :'ball'), search_of('SELECT ' || :'ball'),
	ARRAY(SELECT v <-> random_vector(7, 3) :ball ORDER BY 1)
		= ARRAY(SELECT d FROM items, LATERAL (SELECT (v <-> random_vector(7, 3)) + 0) AS s (d) WHERE d <= 0.5 ORDER BY 1) AS same,
	(SELECT count(*) :ball) = (SELECT count(*) FROM items WHERE (v <-> random_vector(7, 3)) + 0 <= 0.5) AS same_count;
