-- Sets of every element type, and of two types together.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/operands.sql

CREATE FUNCTION uuids(set int[]) RETURNS uuid[] IMMUTABLE RETURN ARRAY(SELECT md5(unnest(set)::text)::uuid);
CREATE TABLE items AS
SELECT id, set::smallint[] AS smallints, set AS integers, set::bigint[] AS bigints,
	set::text[] AS texts, set::varchar(6)[] AS varchars, uuids(set)
FROM generate_series(1, 200) AS id,
	LATERAL (SELECT ARRAY(SELECT unnest(topic_set(id, id % 20, 12)) % 65536 - 32768)) AS made (set);
ALTER TABLE items ADD PRIMARY KEY (id);
CREATE VIEW columns (name) AS VALUES ('smallints'), ('integers'), ('bigints'), ('texts'), ('varchars'), ('uuids');
SELECT format('CREATE INDEX %s ON items USING flash (%1$s)', name) FROM columns \gexec
ANALYZE items;
SELECT every(amvalidate(oid)), count(*) FROM pg_opclass WHERE opcname LIKE 'flash%set_ops';

SELECT every(distance = ALL (ARRAY[a.smallints <%> b.smallints, a.smallints <%> b.integers, a.bigints <%> b.smallints,
		a.integers <%> b.bigints, a.varchars <%> b.varchars, a.varchars <%> b.texts, a.uuids <%> b.uuids])),
	count(DISTINCT distance) > 5
FROM items AS a, items AS b, LATERAL (SELECT a.integers <%> b.integers) AS s (distance) WHERE a.id <= 5;
SELECT '{1,-1}'::smallint[] <%> '{1,65535,4294967295}'::bigint[], '{}'::uuid[] <%> '{}', '{a,a}'::varchar[] <%> '{a,"a "}';
SELECT error_of($$SELECT '{NULL}'::uuid[] <%> '{}'$$);

-- The index is used for a query of any comparable type, even with elements that the column cannot hold.
CREATE VIEW set_statements (statement) AS VALUES
	('SELECT id FROM items ORDER BY %1$s <%%> %2$s, id LIMIT 5'),
	('SELECT id FROM items WHERE %1$s <%%> %2$s < 0.9 ORDER BY id + 0'),
	('SELECT id FROM items WHERE flash_within(%1$s, %2$s, 0.9) ORDER BY id + 0');
CREATE VIEW queries (type, value) AS
SELECT type, value FROM items, LATERAL (VALUES
	('smallint[]', integers::text), ('integer[]', (integers || 70000)::text), ('bigint[]', (bigints || 5000000000)::text),
	('text[]', (texts || 'a long text'::text)::text), ('varchar[]', texts::text), ('unknown', integers::text)) AS q (type, value)
WHERE id = 1;
SELECT name, string_agg(DISTINCT compare(statement, name, type, value, format('%L::%s', value, widest)), ', '), count(DISTINCT type)
FROM (VALUES ('smallints', 'bigint[]'), ('integers', 'bigint[]'), ('bigints', 'bigint[]'),
		('texts', 'text[]'), ('varchars', 'text[]')) AS c (name, widest), queries, set_statements
WHERE type = 'unknown' OR (type ~ 'int') = (widest ~ 'int') GROUP BY 1 ORDER BY 1;
SELECT DISTINCT compare(statement, 'uuids', 'unknown', uuids::text, quote_literal(uuids)) FROM items, set_statements WHERE id = 1;

-- A cast that can fail or cut an element is still made, and an index on a cast is still used.
SELECT error_of($$SELECT flash_within((integers || 70000)::smallint[], '{1}', 1) FROM items$$);
SELECT flash_within(v::varchar(1)[], '{a}', 0) FROM (VALUES ('{ab}'::text[]), ('{ac}')) AS s (v);
CREATE INDEX widened ON items USING flash ((smallints::integer[]));
SELECT DISTINCT compare(statement, 'smallints::integer[]', type, value, quote_literal(value))
FROM queries, set_statements WHERE type = 'integer[]';

-- The functions that take an index give the same rows for every type.  Integers have the same codes too.
CREATE FUNCTION results(name text, OUT results text) SET flash.recall = 1 AS $$
BEGIN
	EXECUTE format($sql$SELECT concat_ws(' ',
		ARRAY(SELECT s FROM items, flash_search(%1$L, %1$s, 50, max_distance => 0.9) AS s WHERE items.id = 1 ORDER BY 1),
		ARRAY(SELECT s FROM flash_search_batch(%1$L, 'SELECT id, %1$s FROM items WHERE id < 3', 50, max_distance => 0.9) AS b,
			LATERAL (SELECT query_id, id, distance) AS s ORDER BY 1),
		ARRAY(SELECT distance FROM flash_knn_graph(%1$L, 2) ORDER BY source, rank),
		ARRAY(SELECT s FROM flash_pairs(%1$L, 0.5) AS s ORDER BY 1),
		ARRAY(SELECT s FROM flash_duplicates(%1$L, 0.5) AS s ORDER BY 1))$sql$, name)
	INTO results;
END $$ LANGUAGE plpgsql;
SELECT count(DISTINCT results), every(results NOT LIKE '%{}%') FROM columns, results(name);
SELECT count(DISTINCT signature) FROM columns, flash_hashes(name, '{-7,300}'::int[]) WHERE name ~ 'int';
