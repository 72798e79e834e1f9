-- The same rows give the same matrix under any plan.  Some weights are negative, but no total is.
\pset format unaligned
CREATE TABLE hits AS
SELECT n, n % 40 AS g, 100000 / (1 + n % 10000) + n % 10000 % 3 * 1000 AS k, CASE WHEN n < 10000 THEN -1 ELSE 2 END AS w
FROM generate_series(0, 29999) AS n;
ANALYZE hits;
CREATE FUNCTION digest_of(flash_sketch) RETURNS text RETURN md5(flash_sketch_matrix($1)::text);
CREATE FUNCTION plan_has(query text, pattern text) RETURNS boolean AS $$
DECLARE
	plan text;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
	RETURN plan ~ pattern;
END $$ LANGUAGE plpgsql;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE whole AS SELECT flash_sketch_agg(k, w ORDER BY n DESC) AS s FROM hits;
SELECT digest_of(s) AS expected FROM whole \gset
SELECT ARRAY(SELECT key::integer FROM whole, flash_sketch_top(s, 20)) <@ array_agg(k) FILTER (WHERE place <= 20) AS top,
	bool_and(flash_sketch_count((TABLE whole), k) >= total) AS never_below
FROM (SELECT k, sum(w) AS total, rank() OVER (ORDER BY sum(w) DESC) AS place FROM hits GROUP BY k) AS exact;

\set grouped 'SELECT flash_sketch_merge(s) AS s FROM (SELECT flash_sketch_agg(k, w) AS s FROM hits GROUP BY g) AS t'
SET enable_sort = off;
SET work_mem = '1MB';
SELECT digest_of(s) = :'expected' AS spilled, plan_has(:'grouped', '"Disk Usage": [1-9]') FROM (:grouped) AS t;
RESET enable_sort;

-- Two aggregates share a state.  Each row of a window has the rows of its frame.
CREATE AGGREGATE unfinished(integer, bigint) (SFUNC = flash_sketch_agg_step, STYPE = flash_sketch);
SELECT digest_of(flash_sketch_agg(k, w)) = :'expected' AS shared, digest_of(unfinished(k, w)) = :'expected' AS too FROM hits;
SELECT n, flash_sketch_count(flash_sketch_agg(1, n) OVER (ORDER BY n), 1) AS running,
	flash_sketch_count(flash_sketch_agg(1, n) OVER (ORDER BY n ROWS 1 PRECEDING), 1) AS moving
FROM generate_series(1, 4) AS n;

-- A partial result may be below zero, and keeps that in its text form.
SELECT unfinished(k, w)::text AS debt FROM hits WHERE w < 0 \gset
SELECT digest_of(flash_sketch_merge(s)) = :'expected' AS repaid
FROM (SELECT :'debt'::flash_sketch UNION ALL SELECT flash_sketch_agg(k, w) FROM hits WHERE w > 0) AS t (s);
SELECT flash_sketch_count(:'debt', 1);

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT digest_of(flash_sketch_agg(k, w)) = :'expected' AS parallel,
	plan_has('SELECT flash_sketch_agg(k, w) FROM hits', '"Partial Mode": "Partial"') FROM hits;

-- Citus passes a state between servers, which it cannot do with the type "internal".
SELECT DISTINCT aggtranstype::regtype, aggcombinefn, proparallel
FROM pg_aggregate JOIN pg_proc ON oid = aggfnoid WHERE proname LIKE 'flash\_sketch%';

-- Nor can it run a polymorphic aggregate, which is left for enums.
CREATE VIEW typed AS SELECT flash_sketch_agg(1.5) AS a, flash_sketch_agg(varchar 'a', 1) AS b,
	flash_sketch_agg(cidr '10/8', 1, 8, 2) AS c, flash_sketch_agg(now()) AS d, flash_sketch_agg(name 'a') AS e;
SELECT refobjid::regprocedure::text COLLATE "C" AS aggregate FROM pg_depend JOIN pg_rewrite ON oid = objid
WHERE ev_class = 'typed'::regclass AND classid = 'pg_rewrite'::regclass AND refclassid = 'pg_proc'::regclass ORDER BY 1;
DROP VIEW typed;

DROP TABLE hits, whole;
DROP AGGREGATE unfinished(integer, bigint);
DROP FUNCTION digest_of, plan_has;
