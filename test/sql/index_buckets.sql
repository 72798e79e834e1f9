-- LSH tables and learned cells both fill a LIMIT at the recall.  So small an index must name its kind.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE learned (id int, tenant int, v real[]) WITH (autovacuum_enabled = off);
CREATE TABLE lsh (LIKE learned) WITH (autovacuum_enabled = off);
CREATE TABLE items (LIKE learned);
CREATE INDEX learned_v ON learned USING flash (v) WITH (buckets = learned);
CREATE INDEX lsh_v ON lsh USING flash (v) WITH (buckets = lsh);
CREATE VIEW searches AS
SELECT index, operator FROM unnest('{learned_v,lsh_v}'::regclass[]) AS index, dense_operators;

-- Gives both tables the rows of a statement.
CREATE PROCEDURE fill(statement text) AS $$
BEGIN
	TRUNCATE items, learned, lsh;
	EXECUTE 'INSERT INTO items ' || statement;
	INSERT INTO learned TABLE items;
	INSERT INTO lsh TABLE items;
	PERFORM flash_prewarm('learned_v'), flash_prewarm('lsh_v');
	ASSERT (SELECT cells > 1 FROM flash_info('learned_v')) AND (SELECT tables > 0 FROM flash_info('lsh_v'));
END $$ LANGUAGE plpgsql;

-- The searches that fall short of the default recall.
CREATE FUNCTION failures(queries text, k int = 10, filter text = 'true') RETURNS text
RETURN (SELECT coalesce(string_agg(concat_ws(' ', index, operator, recall), ', '), 'none')
	FROM searches, recall(index, operator, queries, k, filter) WHERE (recall >= 0.95) IS NOT TRUE);

CREATE TABLE near AS SELECT topic_vector(-i, i, 24) FROM generate_series(1, 20) AS i;
CREATE TABLE anywhere AS SELECT random_vector(-i, 24) FROM generate_series(1, 20) AS i;
SELECT topic_vector(0, 1, 24) AS query, random_vector(0, 24, 0) AS zero \gset

-- One topic after another.  Tenant 7 has few rows, and tenant 8 many, of topics that no query has.
CALL fill($$SELECT id, CASE WHEN id < 25 THEN 7 WHEN id >= 3000 THEN 8 ELSE 1 END,
	topic_vector(id, id / 100, 24) FROM generate_series(0, 3999) AS id$$);
SELECT failures('TABLE near') AS near, failures('TABLE anywhere') AS unlike_the_rows,
	failures('TABLE near LIMIT 4', 300) AS at_300, failures('TABLE near LIMIT 1', 3500) AS at_3500;
SELECT failures('TABLE near LIMIT 5', 20, 'tenant = 7') AS few_far_rows,
	failures('TABLE near', 10, 'tenant = 8') AS many_far_rows;

-- The same filters, inside the index.
BEGIN;
DROP INDEX learned_v, lsh_v;
CREATE INDEX learned_v ON learned USING flash (v, tenant) WITH (buckets = learned);
CREATE INDEX lsh_v ON lsh USING flash (v, tenant) WITH (buckets = lsh);
CREATE OR REPLACE VIEW searches AS
SELECT index, operator FROM unnest('{learned_v,lsh_v}'::regclass[]) AS index, dense_operators;
SELECT failures('TABLE near LIMIT 5', 20, 'tenant = 7') AS few_far_rows,
	failures('TABLE near', 10, 'tenant = 8') AS many_far_rows;
ROLLBACK;

-- A radius around each query that holds 5 rows, and one that holds 400.
CREATE FUNCTION share_within(index regclass, metric text, operator text, k int) RETURNS float8
SET enable_seqscan = off AS $$
DECLARE
	query real[];
	radius float8;
	search text;
	shares float8[];
BEGIN
	FOR query IN TABLE near LOOP
		EXECUTE format('SELECT v %s $1 FROM items ORDER BY 1 OFFSET $2 LIMIT 1', operator)
		INTO radius USING query, k - 1;
		search := format('SELECT $1 || count(*) / %s::float8 FROM %s WHERE flash_within(v, %L::real[], %s, %L)',
			k, (SELECT indrelid::regclass FROM pg_index WHERE indexrelid = index), query, radius, metric);
		CALL assert_scans(index, replace(search, '$1 ||', ''));
		EXECUTE search INTO shares USING shares;
	END LOOP;
	RETURN (SELECT avg(share) FROM unnest(shares) AS share);
END $$ LANGUAGE plpgsql;
SELECT index, metric, share_within(index, metric, operator, 5) BETWEEN 0.95 AND 1 AS narrow,
	share_within(index, metric, operator, 400) BETWEEN 0.95 AND 1 AS wide
FROM searches JOIN (VALUES ('l2', '<->'), ('cosine', '<=>'), ('ip', '<#>')) AS metrics (metric, operator) USING (operator)
ORDER BY 1, 2;

-- The 2,000 nearest rows are dead.
DELETE FROM learned WHERE id IN (SELECT id FROM items ORDER BY v <=> :'query' LIMIT 2000);
DELETE FROM lsh WHERE id NOT IN (SELECT id FROM learned);
SELECT failures('SELECT topic_vector(-i, 1, 24) FROM generate_series(1, 10) AS i') AS dead_rows;

-- Later rows, of new topics, get a segment of their own.
INSERT INTO learned SELECT id, 1, topic_vector(id, 100 + id % 5, 24) FROM generate_series(4000, 4799) AS id;
INSERT INTO lsh SELECT * FROM learned WHERE id >= 4000;
SELECT flash_prewarm('learned_v') > 0 AND flash_prewarm('lsh_v') > 0 AS folded;
SELECT failures('SELECT topic_vector(-i, 95 + i, 24) FROM generate_series(0, 9) AS i') AS new_topics;

-- Norms that differ a hundredfold.
CALL fill($$SELECT id, 1, topic_vector(id, id % 40, 24, scale => 10 ^ noise(1, id))
	FROM generate_series(1, 3000) AS id$$);
SELECT failures('TABLE near') AS near, failures('TABLE anywhere') AS unlike_the_rows,
	failures('SELECT random_vector(-i, 24, 30 ^ noise(2, i)) FROM generate_series(1, 20) AS i') AS unlike_norms;

-- 5,000 copies, zero vectors and NULLs.
CALL fill(format($$SELECT id, 1, topic_vector(id, id %% 20, 24) FROM generate_series(1, 1500) AS id
	UNION ALL SELECT id, 2, %L FROM generate_series(1, 5000) AS id
	UNION ALL SELECT id, 3, CASE WHEN id %% 2 = 0 THEN %L::real[] END FROM generate_series(1, 200) AS id$$,
	:'query', :'zero'));
SELECT failures('TABLE near OFFSET 10') AS elsewhere,
	failures('TABLE near LIMIT 2', 10, 'tenant = 1') AS behind_the_copies;
SELECT index, operator, is_complete(index, operator, :'query') AS from_a_copy,
	is_complete(index, operator, :'zero') AS from_zero
FROM searches;
SET flash.recall = 0.1;
SELECT every(is_complete(index, operator, random_vector(0, 24)::text)) AS at_low_recall FROM searches;
SET flash.probes = 1;
SELECT every(is_complete(index, operator, random_vector(0, 24)::text)) AS with_one_probe FROM searches;
RESET flash.probes;
RESET flash.recall;
SELECT index, is_exact(index, '<->', format('SELECT %L', :'query'), 5000) AS all_copies
FROM searches WHERE operator = '<->';

-- Few dimensions and many.
\set points 'SELECT random_vector(-i, (SELECT cardinality(v) FROM items LIMIT 1)) FROM generate_series(1, 20) AS i'
CALL fill('SELECT id, 1, random_vector(id, 2) FROM generate_series(1, 2000) AS id');
SELECT failures(:'points') AS in_2;
CALL fill('SELECT id, 1, random_vector(id, 3) FROM generate_series(1, 2000) AS id');
SELECT failures(:'points') AS in_3;
CREATE FUNCTION wide(id int) RETURNS real[] IMMUTABLE
RETURN topic_vector(id, abs(id) % 20, 16) || array_fill(0::real, '{4080}');
CALL fill('SELECT id, 1, wide(id) FROM generate_series(1, 1100) AS id');
SELECT failures('SELECT wide(-i) FROM generate_series(1, 2) AS i') AS in_4096;

-- With the default options, a large index learns cells.
CREATE TABLE large AS SELECT topic_vector(id, id % 100, 6) AS v FROM generate_series(1, 30000) AS id;
CREATE INDEX large_v ON large USING flash (v);
SELECT buckets, cells > 1 AS has_cells, recall('large_v', '<->',
	'SELECT topic_vector(-i, i, 6) FROM generate_series(1, 20) AS i') >= 0.95 AS recall_met
FROM flash_info('large_v');
