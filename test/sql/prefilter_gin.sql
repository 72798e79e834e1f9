-- Posting lists that are read straight from a GIN index have every row that GIN's own scan finds.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/prefilter.sql

-- Tag 0 is in nine rows of ten, which makes a posting tree of several leaves.  Tags from 100 are rare.
CREATE FUNCTION tags_of(id int) RETURNS int[] IMMUTABLE
RETURN CASE WHEN id % 997 = 0 THEN NULL WHEN id % 991 = 0 THEN '{}' WHEN id % 983 = 0 THEN '{NULL,1}'
	ELSE ARRAY[(id % 10 = 0)::int, 10 + id % 7, 100 + id % 299] END;
CREATE TABLE items (id int, v real[], tags int[], meta jsonb, words tsvector) WITH (autovacuum_enabled = off);
CREATE PROCEDURE add(first int, last int) BEGIN ATOMIC
	INSERT INTO items SELECT id, ARRAY[noise(id, 1), noise(id, 2), noise(id, 3)] || array_fill(0.1::float8, '{13}'),
		tags_of(id), jsonb_build_object('a', id % 7, 'b', id % 299),
		array_to_tsvector(ARRAY['a' || id % 7, 'b' || id % 299])
	FROM generate_series(first, last) AS id;
END;
CALL add(1, 12000);
CREATE INDEX items_v ON items USING flash (v);
CREATE INDEX items_tags ON items USING gin (tags, words);
CREATE INDEX items_meta ON items USING gin (meta);
ANALYZE items;

-- Under a policy, the bitmap is always taken, and must have no other rows either.
CREATE ROLE regress_flash_gin;
GRANT SELECT ON items TO regress_flash_gin;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON items USING (true);
SET seq_page_cost = 0;
SET random_page_cost = 0;
SET cpu_index_tuple_cost = 0;
SET cpu_tuple_cost = 1;

CREATE FUNCTION under(policy text, OUT prefilter text, OUT rows int, OUT same bool, OUT removed int)
SET role = none SET enable_sort = off AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE format('ALTER POLICY visible ON items USING (%s)', policy);
	SET LOCAL ROLE regress_flash_gin;
	SELECT * INTO prefilter, rows, same FROM whole('items', 'true');
	EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || search_sql('items', 'true', topic_vector(-1, 0, 16), 100000) INTO plan;
	removed := jsonb_path_query_first(plan, 'strict $.** ? (exists (@.Candidates))."Rows Removed by Filter"');
END $$ LANGUAGE plpgsql;

CREATE VIEW outcomes AS
SELECT policy, under.* FROM unnest(ARRAY[
	'tags @> ''{105}''', 'tags @> ''{0}''', 'tags @> ''{999}''', 'tags @> ''{0,12,105}''', 'tags && ''{105,106,999}''',
	'tags = ''{1,15,105}''', 'tags <@ ''{1,15,105}''', 'tags && ''{NULL,105}''', 'tags @> ''{105}'' AND words @@ ''a5''',
	'meta @> ''{"b": 5}''', 'meta ? ''c''',
	'words @@ ''b5 | b6''', 'words @@ ''b5 & !a5''', 'words @@ ''b29:*''', 'words @@ ''(b5 | b6) & a5''']) AS policy,
	under(policy);
TABLE outcomes;

-- The new rows are in the pending lists, and VACUUM has emptied some leaves.
DELETE FROM items WHERE id BETWEEN 2000 AND 11000;
VACUUM items;
CALL add(12001, 13000);
TABLE outcomes;

-- Without a policy, the list may have more rows than match.
SELECT condition, whole.* FROM unnest(ARRAY['tags @> ''{0,12,105}''', 'meta @> ''{"a": 5, "b": 5}''']) AS condition,
	whole('items', condition);
SELECT gin_clean_pending_list('items_tags') > 0 AS had_pending_list;

DROP TABLE items CASCADE;
DROP ROLE regress_flash_gin;
