-- Scans and the functions about an index obey privileges and row-level security.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE ROLE regress_flash_owner;
CREATE ROLE regress_flash_reader;
CREATE TABLE items (id int PRIMARY KEY, v real[]);
INSERT INTO items SELECT id, random_vector(id, 8) FROM generate_series(1, 2000) AS id;
CREATE INDEX items_v ON items USING flash (v);
ALTER TABLE items OWNER TO regress_flash_owner;

CREATE FUNCTION attempts(role text, OUT statement text, OUT outcome text) RETURNS SETOF record AS $$
	SELECT statement, error_of(format('SET LOCAL ROLE %I; %s; RESET ROLE', role, statement))
	FROM (VALUES ('SELECT FROM items ORDER BY v <-> random_vector(0, 8) LIMIT 1'),
		('SELECT flash_info(''items_v'')'), ('SELECT flash_prewarm(''items_v'')'),
		('SELECT flash_load(''items_v'')'), ('SELECT flash_buckets(''items_v'')'),
		('SELECT flash_hashes(''items_v'', random_vector(0, 8))'),
		('SELECT flash_recall(''items_v'', samples => 1)'),
		('SELECT flash_recall(''items_v'', ''SELECT random_vector(0, 8)'')'),
		('SELECT flash_check(''items_v'')')) AS s (statement)
$$ LANGUAGE sql;

-- To load the device takes a grant as well.
SELECT error_of($$SET LOCAL ROLE regress_flash_owner; SELECT flash_prewarm('items_v')$$);
GRANT EXECUTE ON FUNCTION flash_prewarm TO regress_flash_owner, regress_flash_reader;

SELECT * FROM attempts('regress_flash_owner');
SELECT * FROM attempts('regress_flash_reader');
GRANT SELECT (v) ON items TO regress_flash_reader;
SELECT * FROM attempts('regress_flash_reader');
GRANT SELECT ON items TO regress_flash_reader;
SELECT * FROM attempts('regress_flash_reader');

ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY hundreds ON items USING (id % 100 = 0);
SELECT * FROM attempts('regress_flash_reader');
SELECT * FROM attempts('regress_flash_owner');
ALTER TABLE items FORCE ROW LEVEL SECURITY;
SELECT * FROM attempts('regress_flash_owner');

-- The index cannot apply this policy, so the visible rows are listed first.
SET ROLE regress_flash_reader;
SET enable_sort = off;
\set search 'SELECT id FROM items ORDER BY v <-> random_vector(0, 8) LIMIT 15'
SELECT scans_of(:'search'), count(*), every(id % 100 = 0) AS allowed FROM (:search) AS s;
SET flash.max_image_size = 0;
RESET ROLE;

-- Only a valid flash index will do.
CREATE TABLE broken AS SELECT '{NaN}'::real[] AS v;
CREATE INDEX CONCURRENTLY broken_v ON broken USING flash (v);
SELECT function, argument, error_of(format('SELECT %s(%L)', function, argument))
FROM unnest('{items,items_pkey,broken_v,0}'::text[]) AS argument,
	unnest('{flash_info,flash_prewarm,flash_load,flash_buckets,flash_recall,flash_check}'::text[]) AS function
ORDER BY function, argument COLLATE "C";

-- flash_check() runs an index's expressions as the table's owner, whoever calls it.
CREATE FUNCTION telling(v real[]) RETURNS real[] IMMUTABLE AS $$
BEGIN
	RAISE NOTICE 'run by %', current_user;
	RETURN v;
END $$ LANGUAGE plpgsql;
CREATE INDEX items_telling ON items USING flash (telling(v)) WHERE id = 1;
SELECT count(*) FROM flash_check('items_telling');

DROP TABLE items;
REVOKE ALL ON FUNCTION flash_prewarm FROM regress_flash_owner, regress_flash_reader;
DROP ROLE regress_flash_owner, regress_flash_reader;
