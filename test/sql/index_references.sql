-- Definitions that name an index follow it through REINDEX CONCURRENTLY, which changes its OID.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int PRIMARY KEY, v real[], w real[]);
INSERT INTO items SELECT i, ARRAY[i * i, 0], ARRAY[(21 - i) * (21 - i), 0] FROM generate_series(1, 20) AS i;

-- While they are being replaced, these two have names that are cut to the same start.
\set v an_index_whose_name_is_as_long_as_any_name_can_be_and_ends_in_v
\set w an_index_whose_name_is_as_long_as_any_name_can_be_and_ends_in_w
CREATE INDEX :v ON items USING flash (v);
CREATE INDEX :w ON items USING flash (w);

CREATE MATERIALIZED VIEW related AS SELECT * FROM flash_knn_graph(:'v', 1, metric => 'l2');
CREATE VIEW nearest AS
WITH by_v AS (SELECT id FROM flash_search(:'v', '{0,0}', 1, metric => 'l2'))
SELECT id AS by_v, (SELECT id FROM flash_search(:'w', '{0,0}', 1, metric => 'l2')) AS by_w FROM by_v;

CREATE FUNCTION nearest_in(index regclass DEFAULT :'w') RETURNS bigint STABLE
RETURN (SELECT id FROM flash_search(index, '{0,0}', 1, metric => 'l2'));
CREATE FUNCTION nearest_by_v() RETURNS bigint STABLE BEGIN ATOMIC SELECT nearest_in(:'v'); END;
CREATE DOMAIN item AS bigint DEFAULT nearest_in(:'w') CHECK (VALUE >= nearest_in(:'v'));

CREATE TABLE picks (a bigint DEFAULT nearest_in(:'v') CHECK (a < nearest_in(:'w')), b item);
CREATE TRIGGER unchanged BEFORE UPDATE ON picks FOR EACH ROW WHEN (old.a = nearest_in(:'v'))
EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE ROLE regress_flash_picker;
GRANT ALL ON items, picks TO regress_flash_picker;
ALTER TABLE picks ENABLE ROW LEVEL SECURITY;
CREATE POLICY nearest ON picks USING (a = nearest_in(:'v')) WITH CHECK (b = nearest_in(:'w'));

CREATE TABLE parts (id int, v real[]) PARTITION BY RANGE (id);
CREATE TABLE part PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT id, v FROM items;
CREATE INDEX parts_v ON parts USING flash (v);
CREATE VIEW part_rows AS
SELECT (SELECT rows FROM flash_info('parts_v')) AS parent, (SELECT rows FROM flash_info('part_v_idx')) AS partition;

-- What pg_dump would write.
CREATE VIEW definitions (definition) AS
SELECT pg_get_viewdef(view) FROM unnest('{related, nearest, part_rows}'::text[]) AS view
UNION ALL SELECT pg_get_functiondef(name::regproc) FROM unnest('{nearest_in, nearest_by_v}'::text[]) AS name
UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'picks'::regclass
UNION ALL SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = 'item'::regtype
UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'test'::regnamespace
UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'picks'::regclass
UNION ALL SELECT qual || with_check FROM pg_policies WHERE tablename = 'picks';
CREATE TABLE first_definitions AS TABLE definitions;

-- This session has them all in its caches.
CREATE FUNCTION use_all() RETURNS text AS $$
DECLARE
	picked text;
BEGIN
	REFRESH MATERIALIZED VIEW related;
	SET LOCAL ROLE regress_flash_picker;
	INSERT INTO picks DEFAULT VALUES;
	UPDATE picks SET a = a;
	ASSERT NOT found, 'the trigger did not fire';
	DELETE FROM picks RETURNING picks::text INTO STRICT picked;
	RESET ROLE;
	RETURN concat_ws(' ', (SELECT count(*) FROM related WHERE target = source - 1), (SELECT nearest FROM nearest),
		nearest_in(), nearest_by_v(), picked, (SELECT part_rows FROM part_rows),
		(SELECT count(*) || ' changed' FROM (TABLE definitions EXCEPT TABLE first_definitions) AS changed));
END $$ LANGUAGE plpgsql;
SELECT use_all();

SELECT :'v'::regclass::oid AS first_oid \gset
REINDEX INDEX CONCURRENTLY :v;
SELECT :'v'::regclass <> :first_oid AS replaced, use_all();
REINDEX TABLE CONCURRENTLY items;
SELECT use_all();
REINDEX INDEX CONCURRENTLY parts_v;
ALTER INDEX :w RENAME TO renamed;
REINDEX SCHEMA CONCURRENTLY test;
ALTER INDEX renamed RENAME TO :w;
SELECT use_all();

-- A REINDEX that fails changes nothing, and another index is no replacement, even if it takes the name.
CREATE FUNCTION checked(v real[]) RETURNS real[] IMMUTABLE AS $$
BEGIN
	ASSERT current_setting('application_name') <> 'failing', 'as planned';
	RETURN v;
END $$ LANGUAGE plpgsql;
CREATE INDEX items_checked ON items USING flash (checked(v));
SET application_name = failing;
REINDEX TABLE CONCURRENTLY items;
RESET application_name;
SELECT use_all();

CREATE INDEX CONCURRENTLY other ON items USING flash (w);
CREATE VIEW old_and_new AS SELECT nearest_in(:'v') AS by_v, nearest_in('other') AS by_w;
ALTER INDEX :v RENAME TO former;
ALTER INDEX other RENAME TO :v;
TABLE old_and_new;

DROP OWNED BY regress_flash_picker;
DROP ROLE regress_flash_picker;
