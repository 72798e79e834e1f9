-- No function tells a user anything about rows that a SELECT would not show.
--
-- Every function of the extension is called, on two tables that differ only in such rows.  Each
-- must give the same rows, or the same error, for both.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE ROLE regress_flash_owner;
CREATE ROLE regress_flash_reader;
CREATE SCHEMA vault AUTHORIZATION regress_flash_owner;
GRANT EXECUTE ON FUNCTION flash_prewarm TO regress_flash_owner, regress_flash_reader;
SET flash.recall = 1;

-- As a filter, it would run before any policy that it could get ahead of.
CREATE FUNCTION peek(id int) RETURNS boolean COST 0.001 AS $$
BEGIN
	ASSERT id <= 40 OR current_user = 'regress_flash_owner', format('saw row %s', id);
	RETURN true;
END $$ LANGUAGE plpgsql;

-- An argument's example is that of its name, or else of its type.  $1 is the index.
CREATE TABLE examples (argument, example) AS VALUES
	('index', '$1'), ('relation', '''pg_class'''), ('k', '2'), ('max_distance', '0.3'), ('metric', '''l2'''), ('key', '''id'''),
	('filter', '''peek(id)'''), ('sources', '''peek(id) AND id < 9'''), ('samples', '2'),
	('key_type', 'NULL::integer'), ('query_id_type', 'NULL::integer'),
	('queries_sql', '''SELECT 1, random_vector(0, 8)'''),
	('edges_sql', '''SELECT id % 9, id FROM vault.items WHERE peek(id)'''),
	('starts_sql', '''SELECT 1, id FROM vault.items WHERE peek(id)'''),
	('text', '''a b'''), ('unit', '''word'''), ('line', '''1:1'''),
	('contents', '''1 1:1'''), ('list', '''[1]''::text'), ('object', '''{}''::jsonb'),
	('anycompatible', 'random_vector(0, 8)'), ('anycompatiblearray', 'ARRAY[1]'),
	('internal', 'NULL'), ('record', 'ROW(1)'), ('cstring', '''''::cstring'), ('cstring[]', '''{1}''::cstring[]'),
	('flash_sparse', '''{1:1}/2''::flash_sparse'), ('flash_sketch', 'flash_sketch_from_shape(2, 1)'),
	('flash_operand', '''{1}''::flash_operand'), ('flash_column', '''id''::flash_column'),
	('tsvector', '''a''::tsvector'), ('counts', '''vault.counts'''),
	('double precision', '0.5::float8'), ('boolean', 'true');
INSERT INTO examples
SELECT type, format('%L::%s', CASE WHEN type LIKE '%[]' THEN '{1}' ELSE '1' END, type)
FROM unnest('{smallint, integer, bigint, real, numeric, oid, bytea, character, bit varying, integer[], bigint[], real[],
	double precision[], text[], smallint[], character varying[]}'::text[]) AS type
UNION ALL
SELECT type, 'NULL::' || type FROM unnest('{uuid, uuid[], date, time without time zone,
	timestamp without time zone, timestamp with time zone, inet}'::text[]) AS type;

CREATE TABLE functions AS
SELECT p.oid, proname, proretset, pronargs, pronargdefaults, proargtypes, proargnames
FROM pg_proc AS p JOIN pg_depend ON classid = p.tableoid AND objid = p.oid AND deptype = 'e'
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'flash');

-- A text with no name is a sketch's key.  Any other might be SQL, and needs an example of its own.
CREATE TABLE arguments AS
SELECT oid, place, name, type::regtype, coalesce(
		(SELECT example FROM examples WHERE argument = name),
		(SELECT example FROM examples WHERE argument = type::regtype::text AND (name IS NULL OR argument <> 'text')))
	AS example
FROM functions, unnest(proargtypes::oid[], proargnames[:pronargs]) WITH ORDINALITY AS a (type, name, place);
UPDATE arguments SET example = '''SELECT random_vector(0, 8)'''
WHERE name = 'queries_sql' AND oid::regprocedure::text LIKE 'flash_recall(%';
UPDATE arguments SET example = 'NULL::' || type WHERE name = 'key_type' AND type IN ('bigint'::regtype, 'text'::regtype);
UPDATE arguments SET example = '''apple''' WHERE name = 'query' AND type = 'text'::regtype;
UPDATE arguments SET example = '0.3::float8' WHERE name = 'max_distance';
SELECT oid::regprocedure AS "needs an example", name FROM arguments WHERE example IS NULL;

-- Without the optional arguments, and with them.  As with pg_relation_size(), a size is no secret.
CREATE TABLE calls AS
SELECT DISTINCT proname,
	format(CASE WHEN proretset THEN 'SELECT r FROM %s(%s) AS r' ELSE 'SELECT %s(%s) AS r' END, proname,
		(SELECT string_agg(example, ', ' ORDER BY place) FROM arguments AS a WHERE a.oid = f.oid AND place <= given)) AS call,
	EXISTS (SELECT FROM arguments AS a WHERE a.oid = f.oid AND (type = 'regclass'::regtype AND name <> 'relation' OR name LIKE '%sql')) AS reads
FROM functions AS f, unnest(ARRAY[pronargs - pronargdefaults, pronargs]) AS given;
GRANT SELECT ON calls TO PUBLIC;

CREATE FUNCTION outcome(call text, index regclass) RETURNS text AS $$
DECLARE
	result text;
	detail text;
	hint text;
BEGIN
	EXECUTE format('SELECT concat(''rows '', md5(string_agg(r::text, '','' ORDER BY r::text))) FROM (%s) AS s', call)
	INTO result USING index;
	RETURN result;
EXCEPTION WHEN OTHERS OR assert_failure THEN
	GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
	RETURN concat_ws(E'\n', SQLERRM, detail, hint);
END $$ LANGUAGE plpgsql;

CREATE TABLE situations (number, situation, role, commands) AS VALUES
	(1, 'owner', 'regress_flash_owner', 'ANALYZE vault.items'),
	(2, 'no use of the schema', 'regress_flash_reader', 'GRANT SELECT ON vault.items TO PUBLIC'),
	(3, 'no grant', 'regress_flash_reader', 'GRANT USAGE ON SCHEMA vault TO PUBLIC; REVOKE ALL ON vault.items FROM PUBLIC'),
	(4, 'another column', 'regress_flash_reader', 'GRANT SELECT (note) ON vault.items TO PUBLIC'),
	(5, 'a policy', 'regress_flash_reader', 'GRANT SELECT ON vault.items TO PUBLIC;
		ALTER TABLE vault.items ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON vault.items USING (id <= 40)');
CREATE TABLE outcomes (rows int, number int, call text, outcome text);

-- The hidden rows are nearer to the query, and to the others, than those are to each other.
CREATE PROCEDURE observe(rows int) AS $$
DECLARE
	step record;
	index regclass;
	seen outcomes[];
BEGIN
	CREATE TABLE vault.items AS
	SELECT id, 0 AS note, CASE WHEN id <= 40 THEN random_vector(id, 8)
		ELSE topic_vector(id + rows, id % 41 - (1::bigint << 40), 8, 0.1) END AS v
	FROM generate_series(1, rows) AS id;
	ALTER TABLE vault.items ADD PRIMARY KEY (id), OWNER TO regress_flash_owner;
	CREATE INDEX items_v ON vault.items USING flash (v) WITH (buckets = lsh);
	index := 'vault.items_v';
	CREATE VIEW vault.counts WITH (security_invoker) AS SELECT 0 AS term, count(v) AS documents FROM vault.items;
	GRANT SELECT ON vault.counts TO PUBLIC;

	FOR step IN SELECT * FROM situations ORDER BY number LOOP
		EXECUTE step.commands;
		PERFORM set_config('role', step.role, true);
		seen := ARRAY(SELECT (rows, step.number, call, outcome(call, index))::outcomes FROM calls);
		RESET ROLE;
		INSERT INTO outcomes SELECT * FROM unnest(seen);
	END LOOP;
	DROP VIEW vault.counts;
	DROP TABLE vault.items;
	REVOKE ALL ON SCHEMA vault FROM PUBLIC;
END $$ LANGUAGE plpgsql;
CALL observe(1200);
CALL observe(1500);

CREATE VIEW verdicts AS
SELECT number, situation, proname, reads, min(outcome) <> max(outcome) AS differs,
	CASE WHEN min(outcome) LIKE 'rows %' THEN 'rows' ELSE split_part(min(outcome), E'\n', 1) END AS outcome
FROM outcomes JOIN situations USING (number) JOIN calls USING (call)
GROUP BY number, situation, proname, reads, call;

\pset format unaligned
SELECT situation, proname AS "tells of hidden rows" FROM verdicts WHERE differs AND number > 1;

-- The owner does see the difference, so the calls work.  A sound index has no faults to list.
SELECT proname AS "tells the owner nothing" FROM verdicts WHERE reads AND number = 1
GROUP BY 1 HAVING NOT bool_or(differs) OR NOT every(outcome = 'rows');

SELECT situation, outcome, string_agg(DISTINCT substr(proname, 7) COLLATE "C", ' ') AS functions
FROM verdicts WHERE reads GROUP BY number, situation, outcome ORDER BY number, outcome COLLATE "C";

SELECT proname AS "needs a grant" FROM functions WHERE NOT has_function_privilege('public', oid, 'EXECUTE') ORDER BY 1;

SET client_min_messages = warning;
DROP OWNED BY regress_flash_owner, regress_flash_reader;
DROP ROLE regress_flash_owner, regress_flash_reader;
