-- The containment distance: its operators, and the forms of it that an index serves.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

SELECT value, query, value::int[] @-> query::int[] AS integers, value::text[] @-> query::text[] AS texts,
	query::int[] <-@ value::int[] AS commuted, query::int[] @-> value::int[] AS swapped
FROM (VALUES ('{1,2,3,4,5}', '{2,3}'), ('{1,2,3}', '{3,4,5,6}'), ('{3,1,2,1}', '{1,1,1,9}'), ('{1}', '{2}'),
	('{}', '{}'), ('{1}', '{}'), ('{1}', NULL)) AS pairs (value, query);
SELECT error_of($$SELECT '{1}'::int[] @-> '{1,NULL}'$$), error_of($$SELECT '{{a}}' <-@ '{a}'::text[]$$);

CREATE TABLE items AS
SELECT id, set::smallint[] AS smallints, set AS integers, set::bigint[] AS bigints, set::text[] AS texts,
	set::varchar[] AS varchars, ARRAY(SELECT md5(unnest(set)::text)::uuid) AS uuids
FROM generate_series(1, 120) AS id,
	LATERAL (SELECT ARRAY(SELECT unnest(topic_set(id, id % 6, id % 23)) % 500)) AS made (set);
CREATE VIEW columns (name) AS VALUES ('smallints'), ('integers'), ('bigints'), ('texts'), ('varchars'), ('uuids');
SELECT format('CREATE INDEX %s ON items USING flash (%1$s)', name) FROM columns \gexec
ANALYZE items;
SELECT every(amvalidate(oid)) FROM pg_opclass WHERE opcname LIKE 'flash%set_ops';

-- Every type agrees with plain SQL, and with @> at 0, whichever operand repeats from call to call.
SELECT repeating, count(DISTINCT distance) > 20 AS vary, every((distance = 0) = ((v).integers @> (q).integers)) AS zero,
	every(distance = ALL (ARRAY[(v).smallints @-> (q).smallints, (v).integers @-> (q).bigints,
		(v).bigints @-> (q).smallints, (v).texts @-> (q).varchars, (v).uuids @-> (q).uuids,
		(q).smallints <-@ (v).integers, (q).varchars <-@ (v).varchars, (q).uuids <-@ (v).uuids])) AS agree
FROM (SELECT repeating, v, q, (SELECT coalesce(count(*) FILTER (WHERE x <> ALL (v.integers)) / nullif(count(*), 0)::float8, 0)
			FROM (SELECT DISTINCT unnest(q.integers)) AS elements (x))
	FROM items AS v, items AS q, LATERAL (VALUES ('value', v.id * 100 + q.id), ('query', q.id * 100 + v.id),
		('neither', hashint4(v.id * 100 + q.id))) AS orders (repeating, place)
	WHERE v.id <= 25 AND q.id <= 25 ORDER BY repeating, place) AS pairs (repeating, v, q, distance)
GROUP BY 1 ORDER BY 1;

-- What a statement reads, if it gives the same rows as without an index.  Those must not be none.
CREATE FUNCTION reads(statement text) RETURNS text
SET flash.recall = 1 SET enable_seqscan = off SET enable_indexscan = on AS $$
DECLARE
	scans text := scans_of(statement);
	given text;
	expected text;
BEGIN
	EXECUTE format('SELECT array_agg(s) FROM (%s) AS s', statement) INTO given;
	SET LOCAL enable_indexscan = off;
	SET LOCAL enable_seqscan = on;
	ASSERT scans_of(statement) = 'seq scan', statement;
	EXECUTE format('SELECT array_agg(s) FROM (%s) AS s', statement) INTO expected;
	RETURN CASE WHEN given = expected THEN scans ELSE 'wrong rows' END;
END $$ LANGUAGE plpgsql;

-- An index serves the column as the value, on either side of the operator, but never as the query.
CREATE VIEW forms (number, form) AS VALUES
	(1, 'ORDER BY col @-> query, id LIMIT 7'),
	(2, 'ORDER BY query <-@ col, id LIMIT 7'),
	(3, 'ORDER BY 1 - (query <-@ col) DESC, id LIMIT 7'),
	(4, 'WHERE col @-> query < 0.6 ORDER BY id'),
	(5, 'WHERE 100 * (1 - (query <-@ col)) >= 50 ORDER BY id'),
	(6, 'WHERE query <-@ col < 0.6 ORDER BY col @-> query, id'),
	(7, 'WHERE flash_within(col, query, 0.6, ''containment'') ORDER BY id'),
	(8, 'WHERE flash_within(col, query, 0.6, (SELECT ''containment'')) ORDER BY id'),
	(9, 'WHERE query @-> col < 0.6 ORDER BY col @-> query, id'),
	(10, 'WHERE flash_within(query, col, 0.6, ''containment'') ORDER BY col @-> query, id'),
	(11, 'WHERE flash_within(query, col, 0.8) ORDER BY col @-> query, id'),
	(12, 'ORDER BY query @-> col, id LIMIT 7'),
	(13, 'ORDER BY col <-@ query, id LIMIT 7'),
	(14, 'WHERE query @-> col < 0.6 ORDER BY id'),
	(15, 'WHERE flash_within(query, col, 0.6, ''containment'') ORDER BY id'),
	(16, 'WHERE flash_within(query, col, 0.6, (SELECT ''containment'')) ORDER BY id');
SELECT form, string_agg(DISTINCT replace(reads('SELECT id FROM items '
		|| replace(replace(form, 'col', name), 'query', query)), name, 'the index'), ', ') AS reads
FROM forms, items, LATERAL (VALUES ('integers', quote_literal(integers)), ('uuids', quote_literal(uuids)),
	('smallints', quote_literal(bigints || 5000000000) || '::bigint[]'), ('bigints', quote_literal(integers) || '::int[]'),
	('varchars', quote_literal(texts) || '::text[]')) AS queries (name, query)
WHERE id = 8 GROUP BY number, form ORDER BY number;

-- In a join, only the side that is the value can be searched.
SELECT reads('SELECT q.id, v.id FROM (SELECT * FROM items OFFSET 0) AS q JOIN items AS v ON ' || condition || ' ORDER BY q.id, v.id')
FROM (VALUES ('q.integers <-@ v.bigints < 0.3'), ('flash_within(v.texts, q.texts, 0.3, ''containment'')'),
	('v.integers <-@ q.bigints < 0.3'), ('flash_within(q.texts, v.texts, 0.3, ''containment'')')) AS conditions (condition);

-- The functions that take an index.  Rows 1 and 2 are of no topic, and the first is part of the second.
ALTER TABLE items ADD PRIMARY KEY (id);
UPDATE items SET integers = CASE id WHEN 1 THEN '{1001,1002}'::int[] ELSE '{1001,1002,1003,1004}' END WHERE id <= 2;
SELECT * FROM flash_search('integers', '{1002,1003}'::int[], 5, metric => 'Containment', max_distance => 0.5);
SELECT * FROM flash_search_batch('integers', $$SELECT 7, '{1002,1003}'::int[]$$, 2, 'containment') ORDER BY rank;
SELECT * FROM flash_knn_graph('integers', 1, 'containment', sources => 'id <= 2', exact => false) ORDER BY 1;
SELECT * FROM flash_pairs('integers', 0.5, 'containment', filter => 'id <= 2') ORDER BY 1;
SELECT * FROM flash_pairs('integers', 0.4, 'containment', sources => 'id <= 2');
SELECT * FROM flash_duplicates('integers', 0.5, 'containment');
SELECT count(*) > 0 AS explains FROM flash_explain('integers', '{1002,1003}'::int[], 1, 'containment');
SELECT recall FROM flash_recall('integers', metric => 'containment');
SELECT flash_within('{1}'::real[], '{1}', 0, 'containment');
