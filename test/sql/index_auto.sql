-- Under buckets = auto, the lengths of sets and of sparse vectors choose between inverted lists and
-- LSH tables, however the index was filled.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE source AS SELECT id, topic_set(id, id % 20, 240) AS elements FROM generate_series(1, 1200) AS id;
CREATE FUNCTION sparse_of(elements int[]) RETURNS flash_sparse IMMUTABLE STRICT PARALLEL SAFE
RETURN flash_sparse_from_arrays(elements, elements, 2147483647);

-- The expression gives the column's value, but its index stores no features once it has LSH tables.
CREATE TABLE items (id int, s int[], v flash_sparse) WITH (autovacuum_enabled = off, parallel_workers = 0);
ALTER TABLE items ALTER s SET STORAGE EXTERNAL, ALTER v SET STORAGE EXTERNAL;
CREATE INDEX sets ON items USING flash (s, id);
CREATE INDEX vectors ON items USING flash (v);
CREATE INDEX expression ON items USING flash ((s[1:]));

CREATE PROCEDURE add_rows(first int, last int, size int) BEGIN ATOMIC
	INSERT INTO items SELECT id, s, sparse_of(s)
	FROM (SELECT id, CASE WHEN id % 101 > 0 THEN elements[:size] END AS s FROM source) AS rows
	WHERE id BETWEEN first AND last;
END;
CREATE VIEW indexes (index, operator, query) AS
SELECT to_regclass(name), CASE name WHEN 'vectors' THEN '<=>' ELSE '<%>' END,
	format('SELECT %s(topic_set(0, 7, 99))', CASE name WHEN 'vectors' THEN 'sparse_of' END)
FROM unnest('{sets,vectors,expression}'::text[]) AS name;
CREATE VIEW structures AS SELECT index, buckets FROM indexes, flash_info(index);
CREATE VIEW state AS
SELECT index, buckets, format_version, flash_prewarm(index) > 0 AS has_image,
	is_exact(index, operator, query, 60), ARRAY(SELECT problem FROM flash_check(index)) AS problems
FROM indexes, flash_info(index);
SET flash.recall = 1;

-- An empty index has lists, and short values keep them.  So do a few huge ones, even if they come first.
TABLE structures;
CREATE PROCEDURE add_outliers() BEGIN ATOMIC
	INSERT INTO items SELECT -id, s, sparse_of(s)
	FROM generate_series(1, 8) AS id, LATERAL (SELECT ARRAY(SELECT generate_series(id, 3200000, 100))) AS s (s);
END;
CALL add_outliers();
CALL add_rows(1, 1200, 10);
SELECT avg(cardinality(s)) > 200 AS is_long_on_average FROM items;
TABLE state;
REINDEX TABLE items;
TABLE state;

-- The values drift to long ones.  An index turns once the mean is above its limit, and its old image
-- is removed.  The limit for vectors is the higher one.
CREATE TABLE old_files AS SELECT image_files(pg_relation_filenode(index)) FROM indexes;
CALL add_rows(1, 300, 240);
TABLE structures;
CALL add_rows(301, 1200, 240);
CALL add_rows(1, 400, 240);
TABLE state;
SELECT index, count(*) FILTER (WHERE file IN (TABLE old_files)) > 0 AS has_old_files
FROM structures, image_files(pg_relation_filenode(index)) AS file WHERE buckets = 'lsh' GROUP BY 1 ORDER BY 1;

-- They do not turn back until they are built again.
DELETE FROM items WHERE cardinality(s) > 10;
VACUUM (INDEX_CLEANUP ON) items;
CALL add_rows(1, 200, 10);
TABLE state;
REINDEX TABLE items;
TABLE structures;

-- Long values in indexes that were created empty.
TRUNCATE items;
CALL add_rows(1, 1200, 240);
TABLE state;

-- Builds: serial, parallel and concurrent.  That of an expression turns before it has seen all rows.
-- A hash takes 540 bytes.
CREATE VIEW sizes AS SELECT index, page_bytes > 800 * rows AS stores_features FROM indexes, flash_info(index);
REINDEX TABLE items;
TABLE state;
TABLE sizes;
ALTER TABLE items SET (parallel_workers = 2);
REINDEX TABLE items;
TABLE state;
TABLE sizes;
REINDEX TABLE CONCURRENTLY items;
TABLE state;

-- The limits are a mean of 128 elements and of 192 non-zeros, and a little more in a small table.
CREATE FUNCTION structures_at(size int) RETURNS text[] AS $$
BEGIN
	TRUNCATE items;
	CALL add_rows(1, 500, size);
	RETURN ARRAY(SELECT buckets FROM structures);
END $$ LANGUAGE plpgsql;
SELECT size, structures_at(size) FROM unnest('{128,192}'::int[]) AS size;

-- The other values of the option, and any option of the tables, decide whatever the lengths.
TRUNCATE items;
CALL add_rows(1, 300, 240);
CREATE FUNCTION structure_with(options text, size int, OUT buckets text, OUT format_version int) AS $$
BEGIN
	EXECUTE format('CREATE INDEX other ON items USING flash ((s[:%s])) WITH (%s)', size, options);
	SELECT i.buckets, i.format_version INTO buckets, format_version FROM flash_info(to_regclass('other')) AS i;
	DROP INDEX other;
END $$ LANGUAGE plpgsql;
SELECT options, size, structure_with.*
FROM (VALUES ('buckets = inverted', 240), ('buckets = auto', 240), ('buckets = auto', 10), ('buckets = lsh', 10),
	('tables = 4', 10), ('seed = 4', 10)) AS cases (options, size), structure_with(options, size);

CREATE TABLE dense (v real[]);
CREATE INDEX ON dense USING flash (v) WITH (buckets = inverted);
CREATE INDEX ON items USING flash (s) WITH (buckets = learned);
ALTER INDEX sets SET (buckets = inverted);
SELECT buckets FROM flash_info('sets');
REINDEX INDEX sets;
SELECT buckets FROM flash_info('sets');
