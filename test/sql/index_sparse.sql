-- Indexes on flash_sparse.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Vectors of one topic share most of their indices, and have like values there.
CREATE FUNCTION topic_sparse(seed bigint, topic bigint, size int, scale float8 = 1)
RETURNS flash_sparse IMMUTABLE
RETURN (SELECT flash_sparse_from_arrays(array_agg(i), array_agg(scale * (noise(1, i) + 0.3 * noise(seed, i))),
		2147483647)
	FROM (SELECT DISTINCT unnest(topic_set(seed, topic, size))) AS indices (i));

CREATE TABLE items (id int PRIMARY KEY, tenant int, v flash_sparse) WITH (autovacuum_enabled = off);
CREATE INDEX items_v ON items USING flash (v) WITH (buckets = lsh);
INSERT INTO items
SELECT id, 1, topic_sparse(id, id % 100, 40, 2 ^ noise(2, id)) FROM generate_series(1, 3000) AS id;
ANALYZE items;
SELECT flash_prewarm('items_v') > 0 AS has_image, dimensions FROM flash_info('items_v');
SELECT topic_sparse(0, 0, 40) AS query, '{}/2147483647' AS zero \gset
\set one 'SELECT topic_sparse(0, 0, 40)'
\set many 'SELECT topic_sparse(-i, i, 40) FROM generate_series(1, 20) AS i'

SELECT operator, scans_of(format('SELECT id FROM items ORDER BY v %s %L LIMIT 10', operator, :'query'))
FROM dense_operators;

CREATE VIEW recalls AS SELECT operator, recall('items_v', operator, :'many') >= 0.95 AS ok FROM dense_operators;
TABLE recalls;
SET flash.selection = lossy;
TABLE recalls;
RESET flash.selection;
SET flash.recall = 1;
SELECT operator, is_exact('items_v', operator, :'one', 100) FROM dense_operators;
RESET flash.recall;

SELECT metric, ARRAY(SELECT distance FROM flash_search('items_v', :'query', 5, metric => metric)) = given AS as_select
FROM (VALUES ('l2', '<->'), ('cosine', '<=>'), ('ip', '<#>')) AS metrics (metric, operator),
	both_answers('items_v', operator, :'one', 5, 'true');

-- A new row is found by the very next query, and a dead one is not.
INSERT INTO items VALUES (0, 1, :'query');
SELECT * FROM flash_search('items_v', :'query', 1);
DELETE FROM items WHERE id % 100 = 0;
SELECT operator, recall('items_v', operator, :'one') >= 0.9 AS past_dead FROM dense_operators;

-- A filter that only far rows pass; copies; zero vectors and NULLs.
INSERT INTO items SELECT id, 7, topic_sparse(id, 0, 40, -3) FROM generate_series(4001, 4030) AS id;
INSERT INTO items SELECT id, 1, :'query' FROM generate_series(5001, 5400) AS id;
INSERT INTO items SELECT id, 1, CASE WHEN id % 2 = 0 THEN :'zero'::flash_sparse END
FROM generate_series(6001, 6040) AS id;
REINDEX INDEX items_v;
SELECT operator, recall('items_v', operator, :'one', 20, 'tenant = 7') >= 0.9 AS filtered,
	is_exact('items_v', operator, :'one', 400) AS copies, is_complete('items_v', operator, :'query') AS near,
	is_complete('items_v', operator, :'zero') AS zero
FROM dense_operators;

INSERT INTO items VALUES (-1, 1, '{1:1}/5');
SELECT id FROM items ORDER BY v <=> '{1:1}/5' LIMIT 1;

-- Rows with one non-zero, with 5,000, and with the most that there can be.
INSERT INTO items
SELECT -size, 1, flash_sparse_from_arrays(ARRAY(SELECT generate_series(1, size)), array_fill(1, ARRAY[size]),
	2147483647)
FROM unnest('{1,5000,1000000}'::int[]) AS size;
INSERT INTO items SELECT id, 1, topic_sparse(id, id % 2, 5000) FROM generate_series(7001, 7030) AS id;
SELECT flash_prewarm('items_v') > 0 AS has_image;
SELECT found.* FROM items, flash_search('items_v', v, 1) AS found WHERE items.id < 0 ORDER BY 1;
SELECT recall('items_v', '<=>', 'SELECT topic_sparse(-i, i % 2, 5000) FROM generate_series(1, 4) AS i') >= 0.95 AS long;

-- The same rows in inverted lists.
ALTER INDEX items_v RESET (buckets);
REINDEX INDEX items_v;
SELECT buckets FROM flash_info('items_v');
TABLE recalls;
SELECT found.* FROM items, flash_search('items_v', v, 1) AS found WHERE items.id < 0 ORDER BY 1;

-- The option "dimensions" goes as far as the type does.
CREATE TABLE empty (v flash_sparse);
CREATE INDEX empty_v ON empty USING flash (v) WITH (dimensions = 1000000);
INSERT INTO empty VALUES ('{1:1}/5');
INSERT INTO empty VALUES ('{1:1}/1000000');
