-- Each limit in docs/limits.md is the true one: input at it is taken, and input past it is refused.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\set page `cat :'tests'/../docs/limits.md`
\pset format unaligned

CREATE TABLE limits AS
SELECT place, replace(cells[1], '`', '') AS what, replace(cells[2], ',', '')::numeric AS most
FROM regexp_matches(:'page', '^\| ([^|]*) \| ([0-9,]+) \|', 'gn') WITH ORDINALITY AS m (cells, place);

CREATE TABLE items (id int PRIMARY KEY, v real[], tags int[]);
INSERT INTO items VALUES (1, '{1}', '{1}'), (2, '{2}', '{2}');
CREATE INDEX items_v ON items USING flash (v);
SET enable_sort = off;

-- Within their limit, a sparse vector's entries come to the next check.
CREATE TABLE trials (what, statement) AS VALUES
	('Dimensions of a dense vector', $$SELECT v <-> v FROM array_fill(1::real, '{#}') AS v$$),
	('Bits of a bit vector', $$DO 'BEGIN
		CREATE TABLE bits_# AS SELECT repeat(''1'', #)::varbit AS v; CREATE INDEX ON bits_# USING flash (v); END'$$),
	('Vectors of a multi-vector row', $$SELECT flash_maxsim(v, '{{1}}') FROM array_fill(1::real, '{#, 1}') AS v$$),
	('Dimensions of a multi-vector row', $$SELECT flash_maxsim(v, v) FROM array_fill(1::real, '{1, #}') AS v$$),
	('Dimensions of a sparse vector', $$SELECT '{}/#'::flash_sparse$$),
	('Dimensions in a type modifier', $$SELECT '{}'::flash_sparse(#)$$),
	('Non-zeros of a sparse vector', $$SELECT array_fill(1::real, '{#}')::flash_sparse IS NULL$$),
	('Entries given for a sparse vector', $$SELECT flash_sparse_from_arrays(array_fill(1::bigint, '{#}'), '{}', 1)$$),
	('Dimensions in a cast of a sparse vector', $$SELECT '{}/#'::flash_sparse::real[] IS NULL$$),
	('Elements of a set', $$SELECT '{1}' <%> array_fill(1, '{#}')$$),
	('Units of a shingle', $$SELECT flash_shingles('a', #)$$),
	('Shingles of a text', $$SELECT flash_shingles(repeat('a', #), 1)$$),
	('Filter columns of an index', $$DO 'BEGIN
		EXECUTE format(''CREATE INDEX ON items USING flash (v%s)'', repeat('', id'', #)); END'$$),
	('hashes_per_table of sets', $$CREATE INDEX ON items USING flash (tags) WITH (hashes_per_table = #)$$),
	('k', $$SELECT FROM flash_search('items_v', '{1}', #), flash_knn_graph('items_v', #),
		flash_search_batch('items_v', 'SELECT id, v FROM items', #), flash_explain('items_v', '{1}', #),
		flash_recall('items_v', #)$$),
	('clusters', $$SELECT FROM flash_cluster('items_v', #), flash_centroids('items_v', #)$$),
	('Expected visits of PageRank', $$SELECT flash_pagerank('SELECT 1, 1 WHERE false', reset => 1, walks => #)$$),
	('Width of a sketch', $$SELECT flash_sketch_from_shape(#, 1)$$),
	('Depth of a sketch', $$SELECT flash_sketch_from_shape(1, #)$$),
	('Counters of a sketch', $$SELECT flash_sketch_from_shape(ceil(# / 8.0)::int, 8)$$),
	('Total weight of a sketch', $$SELECT flash_sketch_agg(1, weight::bigint) FROM unnest(ARRAY[# - 1, 1]) AS weight$$),
	('Keys from flash_sketch_top', $$SELECT flash_sketch_top(flash_sketch_from_shape(1, 1), #)$$);
INSERT INTO trials
SELECT name, format('CREATE INDEX ON items USING flash (v) WITH (%s = #)', name)
FROM unnest('{tables, hashes_per_table, bucket_bits, reservoir_size, insert_probes, seed}'::text[]) AS name
UNION ALL
SELECT name, format('SET LOCAL %s = #; RESET %1$s', name) FROM unnest('{flash.probes, flash.threads}'::text[]) AS name;

-- The next double precision number above 10^18 is 128 further.  Messages differ between versions.
SELECT what, error_of(replace(statement, '#', most::text)) AS "at the limit",
	left(error_of(replace(statement, '#', (most + CASE WHEN most = 1e18 THEN 128 ELSE 1 END)::text)), 5) AS "past it"
FROM limits RIGHT JOIN trials USING (what) ORDER BY place;

SELECT what AS "too large to try" FROM limits WHERE what NOT IN (SELECT what FROM trials) ORDER BY place;
