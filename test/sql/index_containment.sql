-- Every search structure finds the long sets that contain a short one, alone and in joins.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

-- Rows of one topic have from 0 to 600 elements, so the shorter lie mostly within the longer.
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, topic_set(id, id % 100, ('{1,2,5,10,50,100,300,400,600}'::int[])[1 + id % 9] * sign(id % 500)::int) AS s
FROM generate_series(1, 1500) AS id;
ALTER TABLE items ADD PRIMARY KEY (id);
ANALYZE items (id);

-- Each of these has 12 elements of one of the longest rows, and up to three that no row has.
CREATE VIEW parts AS
SELECT s[501:512] || (ARRAY[-1, -2, -3])[:id % 4] AS s FROM items WHERE id % 9 = 8 AND id < 500;

-- Whether the index gives all rows that meet each form of a threshold, for queries of 0 to 600 elements.
CREATE FUNCTION finds_all() RETURNS boolean SET enable_seqscan = off AS $$
DECLARE
	search text;
	given int[];
	expected int[];
	query record;
BEGIN
	FOR query IN
		SELECT s, condition, radius FROM items, (VALUES ('s @-> %L <= %s', 0), ('%L <-@ s <= %s', 0.5),
			('flash_within(s, %L, %s, ''containment'')', 0.75)) AS forms (condition, radius)
		WHERE id IN (500, 9, 12, 17)
	LOOP
		search := format('SELECT ARRAY(SELECT id FROM items WHERE ' || query.condition || ' ORDER BY id + 0)', query.s, query.radius);
		CALL assert_scans('sets', search);
		EXECUTE search INTO given;
		expected := ARRAY(SELECT id FROM items WHERE (s @-> query.s) + 0 <= query.radius ORDER BY id);
		IF given <> expected OR given = '{}' THEN
			RETURN false;
		END IF;
	END LOOP;
	RETURN true;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION recalls(OUT single boolean, OUT parts boolean, OUT exact boolean, OUT thresholds boolean,
	OUT graph boolean, OUT batch boolean, OUT pairs boolean, OUT exact_pairs boolean) SET flash.recall = 0.95 AS $$
DECLARE
	queries text := 'SELECT s FROM items WHERE id % 50 = 0';
BEGIN
	single := recall('sets', '@->', queries, 3) >= 0.95;
	parts := recall('sets', '@->', 'SELECT s FROM parts', 1) >= 0.95;
	thresholds := finds_all();
	graph := graph_recall('sets', '@->', 3, sources => 'id % 25 = 0') >= 0.95;
	batch := batch_recall('sets', '@->', 'SELECT id, s[1:10] FROM items WHERE id % 25 = 0', 3) >= 0.95;
	pairs := pair_recall('sets', '@->', 0.4, filter => 'id % 100 < 10') >= 0.95;
	SET LOCAL flash.recall = 1;
	exact := is_exact('sets', '@->', queries, 3);
	exact_pairs := pair_recall('sets', '@->', 0.4, filter => 'id % 100 < 10', sources => 'id % 50 < 2') = 1;
END $$ LANGUAGE plpgsql;

CREATE VIEW structure AS SELECT format_version, buckets, segments FROM flash_info('sets'::text::regclass);

-- LSH tables with hashes alone, LSH tables with features, and inverted lists.
CREATE INDEX sets ON items USING flash (s) WITH (buckets = lsh, seed = 1);
SELECT * FROM structure, recalls();
DROP INDEX sets;
CREATE INDEX sets ON items USING flash (s) WITH (seed = 1);
SELECT * FROM structure, recalls();
DROP INDEX sets;
CREATE INDEX sets ON items USING flash (s) WITH (buckets = inverted, seed = 1);
SELECT * FROM structure, recalls();

-- Lists miss nothing at any recall, and read little more of the table than the row that they find.
SET flash.recall = 0.5;
SELECT is_exact('sets', '@->', 'SELECT s FROM parts LIMIT 10', 3), pages_read('sets', '@->', 'SELECT s FROM parts') < 5 AS is_selective;
RESET flash.recall;

-- One element tells rows apart, although it changes their Jaccard distances by about one in a million.
CREATE TABLE huge (id int, s int[]);
ALTER TABLE huge ALTER s SET STORAGE EXTERNAL;
INSERT INTO huge SELECT id, ARRAY(SELECT generate_series(id, 700000 / id)) FROM generate_series(1, 4) AS id;
CREATE INDEX huge_lists ON huge USING flash (s) WITH (buckets = inverted);
SET enable_seqscan = off;
\set search 'SELECT id, s @-> ''{1,2,3,4}'' AS distance FROM huge WHERE s @-> ''{1,2,3,4}'' <= 0.5 ORDER BY 2'
SELECT scans_of(:'search');
:search;
DROP INDEX huge_lists;
CREATE INDEX huge_tables ON huge USING flash (s) WITH (buckets = lsh);
SELECT scans_of(:'search');
:search;
