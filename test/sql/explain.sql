-- flash_explain() shows the steps of a search, of the index that it is given.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int PRIMARY KEY, v real[]);
INSERT INTO items SELECT id, topic_vector(id, id % 30, 16) FROM generate_series(1, 3000) AS id;
CREATE INDEX items_learned ON items USING flash (v) WITH (buckets = learned);
CREATE INDEX items_lsh ON items USING flash (v) WITH (buckets = lsh, tables = 8);
CREATE INDEX items_exact ON items USING flash (v) WITH (recall = 1);
CREATE INDEX items_some ON items USING flash (v) WHERE id < 500;
SELECT topic_vector(0, 1, 16) AS query \gset

CREATE FUNCTION stages(index regclass, OUT indexes text, OUT stages text, OUT is_sane boolean) AS $$
	SELECT string_agg(DISTINCT index_name::text COLLATE "C", ', '), string_agg(DISTINCT stage COLLATE "C", ', '),
		every(offered <= rows AND milliseconds >= 0 AND NOT on_device
			AND (segment IS NULL) = (stage IN ('check', 'pages')))
			FILTER (WHERE stage NOT IN ('prepare', 'stop'))
		AND max(step) = count(*) AND sum(offered) FILTER (WHERE stage = 'check') >= 10
	FROM flash_explain(index, topic_vector(0, 1, 16))
$$ LANGUAGE sql;
SELECT stages.* FROM unnest('{items_learned,items_lsh,items_exact,items_some}'::regclass[]) AS index, stages(index);

SELECT buckets BETWEEN 1 AND 20 AS few_cells, rows < 1000 AS few_rows
FROM flash_explain('items_learned', :'query', metric => 'l2') WHERE stage = 'scan' ORDER BY step LIMIT 1;
SET flash.probes = 2;
SELECT index, stage, buckets
FROM unnest('{items_learned,items_lsh}'::regclass[]) AS index, flash_explain(index, :'query')
WHERE step = 2;

-- The counts are those of the buckets that were probed.
WITH step AS (SELECT * FROM flash_explain('items_lsh', :'query') WHERE step = 2),
	found AS (SELECT heap_tid, count(*) FROM step, generate_series(1, 8) AS t, unnest(probed[t:t]) AS b,
		flash_buckets('items_lsh', t, b) GROUP BY 1)
SELECT array_dims(probed), count(*) = offered AS all_given, every(given = found.count) AS counts_agree,
	max(given) > 1 AS some_repeat
FROM step, unnest(candidates, counts) AS c (heap_tid, given) LEFT JOIN found USING (heap_tid)
GROUP BY probed, offered;

-- Rows that the first probes missed turn up when the search has to go on.
SET flash.probes = 1;
SELECT sum(late) > 0 AS some_late FROM flash_explain('items_learned', random_vector(0, 16), 500);
SELECT reason FROM flash_explain('items_lsh', :'query') WHERE stage = 'stop';
RESET flash.probes;

-- No row that was not checked is nearer than the last frontier.
SELECT index, k, reason, frontier >= (SELECT max(distance) FROM flash_search(index, :'query', k)) AS beyond
FROM (VALUES ('items_learned'::regclass, 10), ('items_exact', 10), ('items_some', 1000)) AS s (index, k),
	flash_explain(index, :'query', k)
WHERE stage = 'stop';
SELECT sum(late) AS late FROM flash_explain('items_exact', :'query', 500);
SELECT reason FROM flash_explain('items_learned', random_vector(0, 16, 0)) WHERE stage = 'stop';

CREATE INDEX items_filtered ON items USING flash (v, id) WHERE id > 0;
SELECT stage, ARRAY(SELECT id FROM items WHERE ctid = ANY (candidates) ORDER BY id)
FROM flash_explain('items_filtered', :'query', filter => 'id BETWEEN 4 AND 6') WHERE step = 2;
DROP INDEX items_filtered;

CREATE TABLE others AS SELECT v::flash_sparse, topic_set(id, id % 30, 10) AS members FROM items WHERE id < 1300;
CREATE INDEX others_sparse ON others USING flash (v) WITH (buckets = lsh);
CREATE INDEX others_sets ON others USING flash (members) WITH (buckets = lsh);
CREATE INDEX others_none ON others USING flash (members) WHERE members = '{}';
SET flash.probes = 1;
SELECT index, stage, cardinality(counts) = offered AS counted, reason
FROM (VALUES ('others_sparse'::regclass, :'query'::real[]::flash_sparse::text),
		('others_sets', topic_set(0, 1, 10)::text), ('others_none', '{1}')) AS s (index, query),
	flash_explain(index, query)
WHERE step = 2;
RESET flash.probes;

-- Inverted lists are read for each element of the query, whatever the probes, and few rows are checked.
CREATE INDEX others_lists ON others USING flash (members);
SELECT buckets, rows BETWEEN 10 AND 1000 AS few_entries, cardinality(candidates) = offered AS all_given, probed, counts
FROM flash_explain('others_lists', topic_set(1, 1, 10)) WHERE stage = 'lists' ORDER BY step LIMIT 1;
SELECT sum(rows) BETWEEN 10 AND 20 AS few_checked, sum(late) AS late
FROM flash_explain('others_lists', topic_set(1, 1, 10)) WHERE stage = 'check';

-- It works under any planner settings, and leaves them as they were.
SET enable_indexscan = off;
SELECT indexes FROM stages('items_lsh');
SELECT current_setting('enable_indexscan') AS enable_indexscan, current_setting('enable_sort') AS enable_sort;
RESET enable_indexscan;

-- flash_search() also uses the index that it is given, and so that index's options.
CREATE FUNCTION is_scanned(index regclass) RETURNS boolean AS $$
DECLARE
	before bigint := pg_stat_get_xact_numscans(index);
BEGIN
	PERFORM flash_search(index, topic_vector(0, 1, 16), 10);
	RETURN pg_stat_get_xact_numscans(index) > before;
END $$ LANGUAGE plpgsql;
SELECT index, is_scanned(index) FROM unnest('{items_learned,items_lsh,items_exact}'::regclass[]) AS index;

-- An error leaves nothing behind.
SELECT arguments, error_of(format('SELECT flash_explain(%s)', arguments)) FROM (VALUES
	($$'items_lsh', '{1,2}'$$), ($$'items_lsh', '{1,2}', 0$$), ($$NULL, '{1,2}'$$), ($$'items', '{1,2}'$$),
	($$'items_lsh', '{1,2}', metric => 'jaccard'$$)) AS calls (arguments);
SELECT FROM flash_explain('items_lsh', '{1,2}');
SELECT count(*) FROM (SELECT FROM items ORDER BY v <-> :'query' LIMIT 10) AS s;
SELECT * FROM stages('items_learned');
SELECT count(*) FROM flash_explain('items_lsh', NULL);

-- Partitions.
CREATE TABLE parts (LIKE items) PARTITION BY RANGE (id);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (2500);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM (2500) TO (5000) PARTITION BY RANGE (id);
CREATE TABLE parts_3 PARTITION OF parts_2 DEFAULT;
INSERT INTO parts TABLE items;
CREATE INDEX parts_a ON parts USING flash (v);
CREATE INDEX parts_b ON parts USING flash (v) WITH (recall = 1);
SELECT stages.* FROM unnest('{parts_a,parts_b,parts_1_v_idx}'::regclass[]) AS index, stages(index);

-- The steps reveal something about every row, so the caller must be allowed to read them all.
CREATE ROLE regress_flash_reader;
\set attempt 'SELECT error_of($$SET LOCAL ROLE regress_flash_reader; SELECT stages(''items_lsh''); RESET ROLE$$)'
GRANT SELECT (v) ON items TO regress_flash_reader;
:attempt;
GRANT SELECT ON items TO regress_flash_reader;
:attempt;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
:attempt;
DROP TABLE items;
DROP ROLE regress_flash_reader;
