-- Conditions that are no filter columns: tested on candidates, or listed from other indexes or the
-- table once too many candidates have failed.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/prefilter.sql

-- 'topic' is far from the queries unless it is 0.  'draw' has nothing to do with the vector.
CREATE TABLE items (id int PRIMARY KEY, tenant int, topic int, draw int, v real[], meta jsonb,
	tags int[], span int4range, title text, place point, remark text)
WITH (autovacuum_enabled = off, fillfactor = 80);
INSERT INTO items
SELECT id, id % 7, topic, draw, CASE WHEN id % 1000 > 0 THEN topic_vector(id, topic, 16) END,
	jsonb_build_object('topic', topic, 'lang', CASE WHEN draw < 30 THEN 'en' ELSE 'de' END),
	ARRAY[topic, 100 + draw], int4range(topic, topic + 1), 'topic' || topic || ' item',
	point(topic, draw)
FROM generate_series(1, 8000) AS id,
	LATERAL (SELECT id % 50, (50 + 49.99 * noise(id, 0))::int) AS s (topic, draw);
CREATE INDEX items_v ON items USING flash (v, tenant);
ANALYZE items;
CREATE VIEW queries AS SELECT topic_vector(-i, 0, 16) AS query FROM generate_series(1, 4) AS i;
CREATE TABLE filters (condition text);
INSERT INTO filters VALUES
	('topic = 7'), ('topic IN (7, 9)'), ('meta @> ''{"topic": 7}'''), ('tags && ''{7}'''),
	('span @> 7'), ('title LIKE ''topic7 %'''), ('to_tsvector(''simple'', title) @@ ''topic7'''),
	('place <@ box ''(7,0),(7,100)'''), ('topic = 7 OR tags @> ''{9}'''), ('topic = 7 AND tenant = 3'),
	('topic = 7 AND draw < 50'), ('topic = (SELECT 7)'), ('topic = 77');

-- With no index of their own, they end in a scan of the table, after few candidates.
SELECT condition, trial.* FROM filters, trial('items', condition);

-- Conditions that many near rows pass need nothing more, even if they have no statistics.
SELECT condition, trial.* FROM unnest(ARRAY['meta->>''lang'' = ''en''', 'meta @> ''{"lang": "en"}''',
	'topic = 0', 'draw NOT IN (SELECT generate_series(1, 50))']) AS condition, trial('items', condition);

CREATE INDEX ON items (topic);
CREATE INDEX ON items USING gin (meta);
CREATE INDEX ON items USING gin (tags);
CREATE INDEX ON items USING gist (span);
CREATE INDEX ON items (title text_pattern_ops);
CREATE INDEX ON items USING gin (to_tsvector('simple', title));
CREATE INDEX ON items USING spgist (place);
ANALYZE items;
SELECT condition, trial.* FROM filters, trial('items', condition);

-- The planner expects so few rows of these that it would sort them.
SET enable_sort = off;
SELECT condition, trial.* FROM filters, trial('items', condition) WHERE condition ~ 'place|77';
RESET enable_sort;

EXPLAIN (COSTS OFF) SELECT id FROM items WHERE meta @> '{"topic": 7}' ORDER BY v <=> '{1}' LIMIT 10;

-- Other indexes know a row by the root of its HOT chain.  Some chains are pruned, and some TIDs reused.
UPDATE items SET remark = 'first' WHERE id % 3 = 0;
DELETE FROM items WHERE id % 11 = 0;
VACUUM items;
UPDATE items SET remark = 'second' WHERE id % 4 = 0;
INSERT INTO items (id, tenant, topic, draw, v, remark)
SELECT id, 1, 7, 1, topic_vector(id, 7, 16), 'second' FROM generate_series(9001, 9050) AS id;
SELECT condition, whole.* FROM unnest(ARRAY['topic = 7', 'topic + 0 = 7', 'remark = ''second'' AND topic + 0 = 7',
	'topic + 0 = 0 AND draw < 5', 'topic = 7 AND v <=> ''{1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}'' > 1']) AS condition,
	whole('items', condition);

-- A bitmap that knows only pages: from BRIN, and from two indexes beyond work_mem.
CREATE TABLE wide (topic int, tags int[], v real[], filler text) WITH (fillfactor = 10);
INSERT INTO wide SELECT id / 1500, ARRAY[id % 2], topic_vector(id, id / 1500, 16), repeat('x', 300)
FROM generate_series(0, 5999) AS id;
CREATE INDEX ON wide USING flash (v);
CREATE INDEX ON wide USING brin (topic);
CREATE INDEX ON wide USING gin (tags);
VACUUM ANALYZE wide;
SELECT * FROM whole('wide', 'topic = 3');
SET work_mem = '64kB';
SELECT * FROM whole('wide', 'tags @> (SELECT ''{1}''::int[]) OR tags @> (SELECT ''{2}''::int[])');
RESET work_mem;

-- Workers share the scan of the table.  If none is to be had, the leader does it all.
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT FROM wide WHERE topic + 0 = 3 ORDER BY v <=> '{1}' LIMIT 10;
SELECT * FROM whole('wide', 'topic + 0 = (SELECT 3)');
SET max_parallel_workers = 0;
SELECT * FROM whole('wide', 'topic + 0 = 3');
RESET max_parallel_workers;

-- A join, or a subquery that becomes one, is a filter too: by a B-tree on the column, or without.
CREATE TABLE topics AS SELECT id::bigint, 'name' || id AS name FROM generate_series(0, 49) AS id;
ALTER TABLE topics ADD PRIMARY KEY (id);
INSERT INTO topics VALUES (-1, NULL);
ANALYZE topics, items;
SELECT condition, whole.* FROM unnest(ARRAY[
	'topic IN (SELECT id FROM topics WHERE name = ''name7'')',
	'EXISTS (SELECT FROM topics WHERE topics.id = topic AND name LIKE ''name4_'') AND draw < 50',
	'topic + 0 IN (SELECT id FROM topics WHERE name = ''name7'')',
	'topic IN (SELECT id FROM topics WHERE name = ''nobody'')',
	'NOT EXISTS (SELECT FROM topics WHERE topics.id = topic AND name = ''name7'')']) AS condition,
	whole('items', condition);
RESET parallel_setup_cost;
RESET min_parallel_table_scan_size;
SELECT * FROM whole('items', 'topic + 0 IN (SELECT id FROM topics WHERE name = ''name7'')');

-- A list is kept over rescans only while the parameters of its conditions stay the same.
SET enable_sort = off;
CREATE FUNCTION lateral_agrees(condition text) RETURNS text SET flash.recall = 1 SET enable_indexscan = on AS $$
DECLARE
	statement text := format('SELECT array_agg(id) FROM (SELECT i, topic_vector(-i, 0, 16) AS query
		FROM generate_series(7, 10) AS i OFFSET 0) AS o,
		LATERAL (SELECT id FROM items WHERE %s ORDER BY v <=> query LIMIT 5) AS s', condition);
	used text := prefilter_of(statement);
	given int[];
	expected int[];
BEGIN
	EXECUTE statement INTO given;
	SET LOCAL enable_indexscan = off;
	EXECUTE statement INTO expected;
	RETURN concat_ws(': ', used, (given = expected)::text);
END $$ LANGUAGE plpgsql;
SELECT condition, lateral_agrees(condition) FROM unnest(ARRAY['topic = 7', 'topic = i', 'topic + 0 = i',
	'topic + 0 = 7 AND tenant = i - 7', 'topic = (SELECT i + 1)', 'topic + 0 NOT IN (SELECT id FROM topics WHERE id <> i)',
	'topic IN (SELECT id FROM topics WHERE name = ''name'' || 7)',
	'topic IN (SELECT id FROM topics WHERE name LIKE ''name'' || i)']) AS condition;

-- Of two copies of a hashed subplan, only one notices that its parameters have changed.
SET enable_material = off;
SET enable_memoize = off;
SELECT lateral_agrees(format(condition, 'IN (SELECT id FROM topics WHERE id = i)')) FROM unnest(ARRAY[
	'topic + 0 IN (SELECT id FROM topics WHERE name > ''name6'' AND (id %s) IS TRUE)',
	'topic = CASE WHEN 8 %s THEN 1 ELSE 2 END',
	'topic + 0 = 7 AND tenant = CASE WHEN 8 %s THEN 1 ELSE 2 END',
	'topic + 0 = 0 AND v <=> query < CASE WHEN i %s THEN 2 ELSE 0 END']) AS condition;
RESET enable_material;
RESET enable_memoize;

-- Pages do not overlap, wherever the search changes its method.
SELECT count(*) AS rows, count(DISTINCT id) AS different,
	(SELECT count(*) FROM items WHERE topic = 7 OR id % 400 = 50) AS expected
FROM generate_series(0, 210, 7) AS skipped,
	LATERAL (SELECT id FROM items WHERE topic + 0 = 7 OR id % 400 = 50
		ORDER BY v <=> topic_vector(-1, 0, 16) OFFSET skipped LIMIT 7) AS page;

-- A generic plan expects an average value.  It does not list all rows of a very common one.
UPDATE items SET topic = CASE WHEN id % 50 < 45 THEN 0 ELSE id END;
VACUUM ANALYZE items;
SET plan_cache_mode = force_generic_plan;
PREPARE by_topic(int) AS SELECT id FROM items WHERE topic = $1 ORDER BY v <=> topic_vector(-1, 0, 16) LIMIT 10;
SELECT prefilter_of('EXECUTE by_topic(49)') AS rare, prefilter_of('EXECUTE by_topic(0)') AS common;

PREPARE by_meta(jsonb) AS SELECT id FROM items WHERE meta @> $1 ORDER BY v <=> topic_vector(-1, 0, 16) LIMIT 10;
SELECT prefilter_of('EXECUTE by_meta(''{"topic": 7}'')') AS rare, prefilter_of('EXECUTE by_meta(''{}'')') AS common;

-- A volatile condition is evaluated once for a row.
CREATE SEQUENCE calls;
SELECT count(*) AS rows, currval('calls') FROM (SELECT FROM items WHERE nextval('calls') % 100 = 0
	ORDER BY v <=> topic_vector(-1, 0, 16) LIMIT 10) AS s;
SELECT count(*) AS rows, currval('calls') FROM (SELECT FROM items WHERE (SELECT nextval('calls') + 0 * id) % 100 = 0
	ORDER BY v <=> topic_vector(-1, 0, 16) LIMIT 10) AS s;
