-- Searches with conditions on filter columns: recall, plans, rescans, rights and bad indexes.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- One row in a thousand is of tenant 7, and of a topic that no query has.
CREATE TABLE items (id int PRIMARY KEY, tenant int, lang text, live bool, other int,
	v real[], s int[], x flash_sparse) WITH (autovacuum_enabled = off);
CREATE FUNCTION add_items(first int, last int) RETURNS void BEGIN ATOMIC
	INSERT INTO items
	SELECT id, id % 1000, ('{en,de,fr}'::text[])[id % 3 + 1], id % 7 > 0, id % 1000,
		topic_vector(id, topic, 16), topic_set(id, topic, 30), topic_vector(id, topic, 16)
	FROM generate_series(first, last) AS id,
		LATERAL (SELECT CASE WHEN id % 1000 = 7 THEN 99 ELSE id % 23 END) AS topics (topic);
END;
SELECT add_items(1, 12000);
CREATE INDEX items_v ON items USING flash (v, tenant, lang, live);
CREATE INDEX items_s ON items USING flash (s, tenant, lang, live) WITH (buckets = lsh);
CREATE INDEX items_x ON items USING flash (x, tenant, lang, live);
SELECT add_items(12001, 12020);
VACUUM ANALYZE items;

CREATE VIEW searches (index, operator, queries) AS VALUES
	('items_v'::regclass, '<->', 'SELECT topic_vector(-i, i, 16) FROM generate_series(1, 8) AS i'),
	('items_v', '<#>', 'SELECT topic_vector(-i, i, 16) FROM generate_series(1, 8) AS i'),
	('items_s', '<%>', 'SELECT topic_set(-i, i, 30) FROM generate_series(1, 8) AS i'),
	('items_x', '<=>', 'SELECT topic_vector(-i, i, 16)::flash_sparse FROM generate_series(1, 8) AS i');
CREATE VIEW filters (filter) AS VALUES ('tenant = 7'), ('tenant IN (1, 3, 500) AND lang = ''de'''),
	('tenant < 100 AND NOT live'), ('tenant >= 500'), ('live AND lang IN (''en'', ''fr'')');
SELECT index, operator, every(recall IS NOT NULL) AS in_order, avg(recall) >= 0.95 AS recall_met
FROM searches, filters, recall(index, operator, queries, 10, filter) GROUP BY 1, 2 ORDER BY 1, 2;

-- All the rows that pass can be had, and no other reaches the executor.
SELECT filter, filtered.* FROM filters, filtered('items_v', '<=>', random_vector(0, 16)::text, filter);

-- A tenant with fewer rows than the LIMIT costs a few pages, not the index or the table.
CREATE FUNCTION pages_for(statement text) RETURNS bigint SET enable_sort = off AS $$
DECLARE
	plan jsonb;
BEGIN
	CALL assert_scans('items_v', statement);
	EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || statement INTO plan;
	RETURN (plan #> '{0,Plan,Shared Hit Blocks}')::bigint + (plan #> '{0,Plan,Shared Read Blocks}')::bigint;
END $$ LANGUAGE plpgsql;
\set few 'SELECT id FROM items WHERE tenant = 7 ORDER BY v <-> random_vector(0, 16) LIMIT 20'
SELECT count(*) FROM (:few) AS s;
SELECT pages_for(:'few') < relpages / 2 AS few_pages FROM pg_class WHERE oid = 'items_v'::regclass;

-- Plans.  Q stands for a query vector.
CREATE INDEX items_tenant ON items (tenant);
CREATE INDEX items_other ON items (other);
CREATE FUNCTION plan(statement text, OUT scans text, OUT conditions text) AS $$
	SELECT scans_of(s), conditions_of(s) FROM replace(statement, 'Q', 'random_vector(0, 16)') AS s
$$ LANGUAGE sql;
SELECT condition, plan.* FROM (VALUES
	('tenant < 10'),
	('tenant IN (1, 2, 3, 4, 5) AND live'),
	('NOT live AND lang = ''en'''),
	('tenant < 500 AND other > 100'),
	('tenant <> 7 AND lang > ''e'''),
	('tenant = 7 AND id = 7'),
	('other < 3'),
	('other < 500'),
	('id % 5000 = 1 AND id % 3 = 1')
) AS conditions (condition),
	plan(format('SELECT id FROM items WHERE %s ORDER BY v <=> Q LIMIT 10', condition));
SELECT * FROM plan('SELECT id FROM items WHERE tenant IN (1, 2, 3, 4, 5) ORDER BY v <=> Q, id LIMIT 3');

-- An index that has the column is preferred to one that lacks it.
CREATE INDEX items_plain ON items USING flash (v);
SELECT * FROM plan('SELECT id FROM items WHERE lang IN (''en'', ''xx'') ORDER BY v <=> Q LIMIT 10');
SELECT * FROM plan('SELECT id FROM items WHERE NOT live ORDER BY v <=> Q LIMIT 10');
DROP INDEX items_plain, items_tenant, items_other;

-- Filter conditions alone never use the index.
SET enable_seqscan = off;
SELECT statement, scans FROM (VALUES
	('SELECT id FROM items WHERE tenant = 7'),
	('SELECT count(*) FROM items WHERE tenant IN (7, 8) AND live'),
	('SELECT id FROM items WHERE v IS NULL'),
	('SELECT id FROM generate_series(1, 2) AS t JOIN items ON tenant = t')
) AS statements (statement), plan(statement);
RESET enable_seqscan;

-- Generic plans and rescans.
SET flash.recall = 1;
SET enable_sort = off;
SET plan_cache_mode = force_generic_plan;
PREPARE nearest (int[], text, bool) AS SELECT ARRAY(SELECT id FROM items
	WHERE tenant = ANY ($1) AND lang = $2 AND live = $3 ORDER BY v <-> topic_vector(1007, 99, 16) LIMIT 1);
SELECT * FROM plan('EXECUTE nearest(NULL, NULL, NULL)');
EXECUTE nearest('{7,8}', 'fr', true);
EXECUTE nearest('{}', 'fr', true);
EXECUTE nearest(NULL, 'fr', true);
EXECUTE nearest('{7}', NULL, true);
RESET plan_cache_mode;
RESET flash.recall;

\set each 'SELECT t, count(id), every(tenant = t) FROM unnest(''{7,NULL,1000,20,21}''::int[]) AS t'
\set each :each ' LEFT JOIN LATERAL (SELECT * FROM items WHERE tenant = t'
\set each :each ' ORDER BY v <-> random_vector(coalesce(t, 0), 16) LIMIT 20) AS s ON true GROUP BY t'
SELECT * FROM plan(:'each');
:each ORDER BY t;

-- A NULL query leaves every distance NULL, and the filter in force.
SELECT * FROM plan('SELECT FROM items WHERE tenant = 7 ORDER BY v <-> (SELECT NULL::real[]) LIMIT 20');
SELECT count(*), every(tenant = 7)
FROM (SELECT * FROM items WHERE tenant = 7 ORDER BY v <-> (SELECT NULL::real[]) LIMIT 20) AS s;
RESET enable_sort;

-- Rows change tenant, freed slots are filled again, and the first NULL arrives.
UPDATE items SET tenant = 7 WHERE tenant = 8;
DELETE FROM items WHERE id % 4 = 1;
VACUUM items;
SELECT add_items(13001, 15000);
INSERT INTO items (id, tenant) VALUES (0, 7);
SELECT filter, filtered.* FROM unnest('{tenant = 7,tenant = 8,lang IS NULL}'::text[]) AS filter,
	filtered('items_s', '<%>', topic_set(0, 1, 30)::text, filter);

-- An operator that may leak is not applied ahead of a policy.
CREATE FUNCTION leaky_equal(numeric, numeric) RETURNS bool IMMUTABLE STRICT LANGUAGE plpgsql
AS 'BEGIN ASSERT $1 <> 13, ''leak''; RETURN $1 = $2; END';
CREATE OPERATOR === (LEFTARG = numeric, RIGHTARG = numeric, FUNCTION = leaky_equal);
CREATE OPERATOR CLASS leaky_ops FOR TYPE numeric USING flash AS
	OPERATOR 3 ===, FUNCTION 2 hash_numeric_extended(numeric, bigint);
CREATE TABLE guarded AS SELECT v, tenant, id::numeric AS secret FROM items WHERE id < 2000;
CREATE INDEX guarded_v ON guarded USING flash (v, tenant, secret leaky_ops);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_tenants ON guarded USING (tenant IN (2, 3));
CREATE ROLE regress_flash_tenant;
GRANT SELECT ON guarded TO regress_flash_tenant;
SET ROLE regress_flash_tenant;
SET enable_sort = off;
\set guarded 'SELECT secret FROM guarded WHERE secret === ANY (''{2,13}'') ORDER BY v <-> random_vector(0, 16) LIMIT 5'
SELECT * FROM plan(:'guarded');
:guarded;
RESET enable_sort;
RESET ROLE;
DROP TABLE guarded;
DROP ROLE regress_flash_tenant;

-- The most columns, some of them expressions, beside the widest vector.
CREATE TABLE wide AS SELECT id, random_vector(id, 16000) AS v FROM generate_series(1, 4) AS id;
CREATE INDEX wide_v ON wide USING flash (v, id, (-id), (id + 2), (id + 3), (id + 4), (id + 5), (id + 6),
	(id::text));
INSERT INTO wide VALUES (5, random_vector(5, 16000));
SELECT * FROM filtered('wide_v', '<->', random_vector(0, 16000)::text, '-id < -2 AND id::text IN (''2'', ''3'', ''5'')');

SELECT error_of(format('CREATE INDEX ON items USING flash (%s)', columns)) FROM (VALUES
	('v, (int4range(id, id))'),
	('v, (point(id, id))'),
	('v, s'),
	('tenant, v'),
	('lang'),
	('v, id, id, id, id, id, id, id, id, id')
) AS indexes (columns);

CREATE OPERATOR CLASS unordered_ops FOR TYPE numeric USING flash AS
	OPERATOR 1 <, FUNCTION 2 hash_numeric_extended(numeric, bigint);
SELECT opcname, amvalidate(oid) FROM pg_opclass WHERE opcnamespace = 'test'::regnamespace ORDER BY oid;
DROP OPERATOR FAMILY unordered_ops USING flash;
