-- flash_pagerank() and flash_pagerank_from() against power iteration, and what must not change them.
SET flash.device = cpu;
SELECT setseed(0.25);

-- Hubs, dead ends, loops, parallel edges and weights of 0.
CREATE TABLE web AS
SELECT (random() * 45)::bigint AS source, (random() ^ 3 * 60)::bigint AS target,
	floor(random() * 5) AS weight
FROM generate_series(1, 200);
CREATE VIEW web_nodes AS SELECT source AS node FROM web UNION SELECT target FROM web;
CREATE TABLE seeds AS
SELECT node % 3 - 1 AS group_id, node, node + 1 AS weight FROM web_nodes WHERE node < 8;
ANALYZE web, seeds;

-- The starts must list every node, in order.
CREATE FUNCTION power_iteration(has_weights boolean, starts float8[], reset float8)
RETURNS TABLE (node bigint, rank float8) AS $$
DECLARE
	nodes bigint[] := ARRAY(SELECT n.node FROM web_nodes AS n ORDER BY 1);
	ranks float8[];
	next float8[];
	followed float8;
	sources int[];
	targets int[];
	chances float8[];
BEGIN
	starts := ARRAY(SELECT s / sum(s) OVER () FROM unnest(starts) AS s);
	ranks := starts;
	SELECT array_agg(array_position(nodes, source)), array_agg(array_position(nodes, target)), array_agg(chance)
	INTO sources, targets, chances
	FROM (SELECT source, target, w / sum(w) OVER (PARTITION BY source) AS chance
		FROM web, LATERAL (SELECT CASE WHEN has_weights THEN weight ELSE 1 END) AS given (w) WHERE w > 0) AS e;
	FOR round IN 1..60 LOOP
		next := array_fill(0, ARRAY[cardinality(nodes)]);
		FOR i IN 1..cardinality(sources) LOOP
			next[targets[i]] := next[targets[i]] + (1 - reset) * ranks[sources[i]] * chances[i];
		END LOOP;
		followed := (SELECT sum(n) FROM unnest(next) AS n);
		ranks := ARRAY(SELECT n + (1 - followed) * s FROM unnest(next, starts) AS u (n, s));
	END LOOP;
	RETURN QUERY SELECT * FROM unnest(nodes, ranks);
END $$ LANGUAGE plpgsql;

SELECT edges, reset, count(*) = (SELECT count(*) FROM web_nodes) AS all_nodes,
	abs(sum(walked.rank) - 1) < 1e-12 AS sum_is_1, sum(abs(walked.rank - exact.rank)) < 0.005 AS close
FROM (VALUES ('TABLE web', 0.15), ('TABLE web', 0.5), ('SELECT source, target FROM web', 0.15)) AS c (edges, reset),
	flash_pagerank(edges, reset, walks => 10000) AS walked
	JOIN power_iteration(edges = 'TABLE web', ARRAY(SELECT 1 FROM web_nodes), reset) AS exact USING (node)
GROUP BY 1, 2 ORDER BY 1, 2;

-- Without a number of walks, the visits are the expected ones.
SELECT edges, reset, count(*) = (SELECT count(*) FROM web_nodes) AS all_nodes,
	abs(sum(computed.rank) - 1) < 1e-12 AS sum_is_1, sum(abs(computed.rank - exact.rank)) < 0.0002 AS close,
	round(sum(visits) * reset / count(*)) AS walks
FROM (VALUES ('TABLE web', 0.15), ('TABLE web', 0.5), ('SELECT source, target FROM web', 0.15)) AS c (edges, reset),
	flash_pagerank(edges, reset) AS computed
	JOIN power_iteration(edges = 'TABLE web', ARRAY(SELECT 1 FROM web_nodes), reset) AS exact USING (node)
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT ARRAY(SELECT flash_pagerank('TABLE web')) = ARRAY(SELECT flash_pagerank('TABLE web ORDER BY 3, 2', seed => 1)) AS same;

-- The rank goes round a cycle for as long as the walks would.
SET statement_timeout = '50ms';
SELECT flash_pagerank('VALUES (1, 2), (2, 1), (3, 1)', reset => 1e-12);
RESET statement_timeout;

CREATE TABLE personal AS SELECT * FROM flash_pagerank_from('TABLE web', 'TABLE seeds', walks => 200000);
SELECT g.group_id, abs(sum(personal.rank) - 1) < 1e-12 AS sum_is_1,
	sum(abs(coalesce(personal.rank, 0) - exact.rank)) < 0.01 AS close
FROM generate_series(-1, 1) AS g (group_id)
	CROSS JOIN power_iteration(true, ARRAY(SELECT coalesce(weight, 0) FROM web_nodes
		LEFT JOIN seeds ON (seeds.group_id, seeds.node) = (g.group_id, web_nodes.node)
		ORDER BY web_nodes.node), 0.15) AS exact
	LEFT JOIN personal USING (group_id, node)
GROUP BY 1 ORDER BY 1;

-- A top heads its group's list, whatever other groups there are.
SELECT array_agg(f) = ARRAY(SELECT (group_id, node, rank, visits) FROM personal WHERE group_id = 1
	ORDER BY rank DESC, node LIMIT 5) AS same
FROM flash_pagerank_from('TABLE web', 'SELECT * FROM seeds WHERE group_id = 1', top => 5, walks => 200000) AS f;

-- Walks that end at once show the starts: their visits count, and weights set their shares.
SELECT * FROM flash_pagerank('VALUES (0, -9223372036854775808), (9223372036854775807, 4294967296)', 1, 7);
SELECT * FROM flash_pagerank_from('VALUES (1, 2), (2, 3)', 'VALUES (7, 1, 1), (7, 2, 3), (7, 3, 0), (-7, 3, 0.5)',
	reset => 1, walks => 1000);

-- The default walks.
SELECT DISTINCT visits FROM flash_pagerank('VALUES (1, 2)', reset => 1);
SELECT visits FROM flash_pagerank_from('VALUES (1, 2)', 'VALUES (0, 1)', reset => 1);

-- With no way out anywhere, and with only a loop.
SELECT node, round(rank::numeric, 2) FROM flash_pagerank('VALUES (1, 2, 0), (2, 1, 0)') ORDER BY 1;
SELECT node, rank FROM flash_pagerank('VALUES (5, 5)');

SELECT count(*) FROM flash_pagerank('SELECT * FROM web WHERE false');
SELECT count(*) FROM flash_pagerank_from('SELECT * FROM web WHERE false', 'TABLE seeds');
SELECT count(*) FROM flash_pagerank_from('TABLE web', 'SELECT * FROM seeds WHERE false');

CREATE FUNCTION ranks_of(edges text, seed bigint DEFAULT 0) RETURNS text
RETURN (SELECT string_agg(f::text, '') FROM flash_pagerank(edges, walks => 500, seed => seed) AS f);
CREATE DOMAIN web_id AS integer;

SELECT edges, ranks_of(edges) = ranks_of('TABLE web') AS same FROM unnest(ARRAY[
	'SELECT * FROM web ORDER BY random()',
	'SELECT * FROM web ORDER BY weight DESC, target DESC',
	' select * from web ; -- all;',
	'SELECT source::int2, target::web_id, weight::int FROM web',
	'SELECT source * 1.00, target::float8, weight::numeric FROM web',
	'SELECT source::oid, target::real, weight::real / 4 FROM web',
	$$SELECT ' ' || source, target::varchar, weight::text FROM web$$,
	'SELECT source, target, weight * 2 ^ 1020 FROM web',
	'SELECT source, target, weight + 1 FROM web']) AS edges;
SELECT ranks_of('SELECT source, target, 0.3 FROM web') = ranks_of('SELECT source, target FROM web') AS equal_weights,
	ranks_of('TABLE web', 1) = ranks_of('TABLE web') AS other_seed;

SET flash.threads = 1;
SELECT ranks_of('TABLE web') AS alone \gset
SET flash.max_threads = 3;
SET flash.threads = 3;
SELECT ranks_of('TABLE web') = :'alone' AS threads;

-- Only a parallel worker makes these edges.
CREATE FUNCTION in_worker(leader integer) RETURNS boolean PARALLEL SAFE
AS 'BEGIN RETURN pg_backend_pid() <> leader; END' LANGUAGE plpgsql;
ALTER TABLE web SET (parallel_workers = 2);
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT ranks_of(format('SELECT * FROM web WHERE in_worker(%s)', pg_backend_pid())) = :'alone' AS parallel;
