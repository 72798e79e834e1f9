-- The pairs and groups that LSH banding finds, compared with those from all distances.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

-- In a family of five, each row shares 39 of its 40 elements with the next, so the ends are no pair.
CREATE TABLE items (id int PRIMARY KEY, note int, numbers int[], words text[], terms flash_sparse)
PARTITION BY HASH (id);
CREATE TABLE items_0 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0) WITH (fillfactor = 70);
CREATE TABLE items_1 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (fillfactor = 70);
INSERT INTO items
SELECT id, 0, numbers, numbers::text[], ('{' || array_to_string(numbers, ':1,') || ':1}/1000000')::flash_sparse
FROM generate_series(0, 7999) AS id,
	LATERAL (SELECT ARRAY(SELECT id / 5 * 100 + id % 5 + n FROM generate_series(1, 40) AS n)) AS s (numbers);
CREATE INDEX items_numbers ON items USING flash (numbers) WITH (buckets = lsh);
CREATE INDEX items_words ON items USING flash (words) WITH (buckets = lsh);
CREATE INDEX items_terms ON items USING flash (terms) WITH (buckets = lsh);
DELETE FROM items WHERE id % 7 = 0;
UPDATE items SET note = 1 WHERE id % 11 = 0;

-- Rows of different families share nothing.
CREATE VIEW truth WITH (security_invoker) AS
SELECT x.id AS a, y.id AS b, x.numbers <%> y.numbers AS jaccard, x.terms <=> y.terms AS cosine
FROM items AS x JOIN items AS y ON x.id / 5 = y.id / 5 AND x.id < y.id;

CREATE FUNCTION verdict(index regclass, max_distance float8, OUT pairs boolean, OUT groups boolean)
SET client_min_messages = debug1 SET flash.recall = 0.9999 BEGIN ATOMIC
	WITH RECURSIVE near AS (
		SELECT * FROM (SELECT a, b, CASE WHEN index = 'items_terms'::regclass THEN cosine ELSE jaccard END FROM truth)
			AS t (a, b, distance) WHERE distance <= max_distance),
	edges AS (SELECT a, b FROM near UNION ALL SELECT b, a FROM near),
	reach (start, id) AS (SELECT a, a FROM edges UNION SELECT start, b FROM reach JOIN edges ON a = id)
	SELECT (SELECT array_agg((a, b, distance) ORDER BY a, b) FROM flash_pairs(index, max_distance)) =
			ARRAY(SELECT (a::bigint, b::bigint, distance) FROM near ORDER BY a, b),
		(SELECT array_agg((id, group_id) ORDER BY id) FROM flash_duplicates(index, max_distance)) =
			ARRAY(SELECT (id::bigint, min(start)::bigint) FROM reach GROUP BY id ORDER BY id);
END;

SELECT flash_prewarm(index) > 0 FROM unnest('{items_numbers, items_words, items_terms}'::regclass[]) AS index;
SELECT * FROM verdict('items_numbers', 0.1);
SELECT * FROM verdict('items_words', 0.1);
SELECT * FROM verdict('items_terms', 0.08);

-- By their estimates, which are far from the radius for rows of one family or of two.
SET client_min_messages = debug1;
SELECT count(*) = (SELECT count(*) FROM items) AS all_rows, every(group_id / 5 = id / 5) AS families
FROM flash_duplicates('items_numbers', 0.3, exact => false);
RESET client_min_messages;

-- A hidden row is in no pair, and links no others.
CREATE ROLE regress_flash_bands;
GRANT SELECT ON items, truth TO regress_flash_bands;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY no_middles ON items USING (id % 5 <> 2);
SET ROLE regress_flash_bands;
SELECT * FROM verdict('items_numbers', 0.06);
RESET ROLE;
DROP OWNED BY regress_flash_bands;
DROP ROLE regress_flash_bands;

-- Values that do not fit in memory together.
CREATE TABLE long AS
SELECT id, ARRAY(SELECT id / 2 * 10000 + id % 2 + n FROM generate_series(1, 400) AS n) AS s
FROM generate_series(0, 2399) AS id;
CREATE INDEX long_s ON long USING flash (s) WITH (buckets = lsh);
SET maintenance_work_mem = '1MB';
SET client_min_messages = debug1;
SELECT count(*) >= 0.95 * 1200 AS found, every(a / 2 = b / 2 AND distance = 2 / 401::float8) AS true_pairs
FROM flash_pairs('long_s', 0.1, key => 'id');
RESET client_min_messages;

-- With features, the same pairs get their distances from the index.
CREATE INDEX long_features ON long USING flash (s);
SET client_min_messages = debug1;
SELECT count(*) >= 0.95 * 1200 AS found, every(a / 2 = b / 2 AND distance = 2 / 401::float8) AS true_pairs
FROM flash_pairs('long_features', 0.1, key => 'id');
INSERT INTO long SELECT -id, s FROM long WHERE id = 2;
SELECT count(*) >= 0.95 * 2400 AS found, every(abs(id) / 2 = abs(group_id) / 2) AS true_groups,
	count(*) FILTER (WHERE group_id = -2) AS with_copy
FROM flash_duplicates('long_features', 0.1, key => 'id');
RESET client_min_messages;
RESET maintenance_work_mem;
