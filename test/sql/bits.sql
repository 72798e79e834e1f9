-- Bit vectors, without pgvector.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

SELECT a, b, a <~> b AS hamming, a <%> b AS jaccard
FROM (VALUES (B'1100', B'1010'), ('1111', '1111'), ('0000', '0000'), ('0000', '0001'), ('', '')) AS pairs (a, b);
SELECT x'00000000000000ff01' <~> x'f0000000000000ff00' AS hamming, 5::bit(64) <~> (-1)::bigint::bit(64) AS integers;
SELECT error_of($$SELECT B'10' <~> B'101'$$);

CREATE TABLE items (id int PRIMARY KEY, tenant int, v bit(128));
INSERT INTO items SELECT i, i % 10, topic_bits(i, i % 60, 128, 1) FROM generate_series(1, 6000) AS i;
CREATE INDEX items_v ON items USING flash (v, tenant) WITH (buckets = learned);
ANALYZE items;
CREATE VIEW queries AS SELECT topic_bits(-i, i, 128, 1)::text FROM generate_series(1, 30) AS i;
CREATE VIEW operators (operator) AS VALUES ('<~>'), ('<%>');
SELECT dimensions, buckets, cells, rows FROM flash_info('items_v');
SELECT count(*) AS problems FROM flash_check('items_v');

-- Queries like the rows, queries like none of them, a filter, and a large k.
SELECT operator, recall('items_v', operator, 'TABLE queries') >= 0.95 AS usual,
	recall('items_v', operator, 'SELECT topic_bits(i, 100 + i, 128)::text FROM generate_series(1, 20) AS i') >= 0.95 AS foreign,
	recall('items_v', operator, 'TABLE queries LIMIT 10', 10, 'tenant = 3') >= 0.95 AS filtered,
	recall('items_v', operator, 'TABLE queries LIMIT 5', 300) >= 0.95 AS deep,
	is_complete('items_v', operator, (TABLE queries LIMIT 1)) AS complete
FROM operators;
SELECT sum(rows) < 1000 AS skips_cells FROM flash_explain('items_v', (TABLE queries LIMIT 1)) WHERE stage = 'scan';
SELECT recall >= 0.95 AS measured FROM flash_recall('items_v', samples => 20);
SELECT count(*) AS rows, count(DISTINCT bucket) <= 128 AS in_cells FROM flash_buckets('items_v', 1);
SELECT signature, (SELECT bucket FROM flash_buckets('items_v', 1) WHERE heap_tid = items.ctid) = bucket AS own_cell
FROM items, flash_hashes('items_v', v) WHERE id = 1;

-- Pages do not overlap, though many rows tie.
SELECT count(DISTINCT id) FROM generate_series(0, 190, 10) AS start,
	LATERAL (SELECT id FROM items ORDER BY v <~> topic_bits(-1, 1, 128) LIMIT 10 OFFSET start) AS page;

-- Thresholds, in the forms that people write.  The default metric is the Hamming distance.
SELECT v AS query FROM items WHERE id = 7 \gset
SELECT condition, scans_of(statement), search_of(statement)
FROM unnest(ARRAY['v <~> %L <= 30', '%L <~> v < 31', '1 - (v <%%> %L) > 0.6', 'flash_within(v, %L, 30)',
		'flash_within(v, %L, 0.4, ''Jaccard'')']) AS condition,
	format('SELECT id FROM items WHERE ' || condition, :'query') AS statement;
SELECT count(*) FILTER (WHERE (v <~> :'query') + 0 <= 30) = (SELECT count(*) FROM items WHERE flash_within(v, :'query', 30)) AS same
FROM items;
SELECT * FROM flash_search('items_v', :'query', 1);

-- The whole-table functions.
SELECT operator, graph_recall('items_v', operator, sample => 'id <= 40') >= 0.95 AS graph,
	batch_recall('items_v', operator, 'SELECT i, topic_bits(-i, i, 128, 1) FROM generate_series(1, 40) AS i') >= 0.95 AS batch,
	whole_recall('items_v', operator, CASE operator WHEN '<~>' THEN 30 ELSE 0.38 END, 'id <= 200', 'id <= 900') >= 0.95 AS filtered
FROM operators;
SELECT error_of($$SELECT * FROM flash_cluster('items_v', 2)$$);

-- Fingerprints, and queries with more ones than any row has.
CREATE FUNCTION fingerprint(seed int, ones int) RETURNS bit(512) IMMUTABLE
RETURN (SELECT bit_or(B'1'::bit(512) >> least(noise(seed, i) ^ 2 * 80, 511)::int) FROM generate_series(1, ones) AS i);
CREATE TABLE molecules AS SELECT i AS id, fingerprint(i, 5 + i % 30) AS v FROM generate_series(1, 8000) AS i;
CREATE INDEX molecules_v ON molecules USING flash (v) WITH (buckets = learned);
SELECT ones, metric, recall >= 0.95 AS recall
FROM unnest('{20, 45, 150}'::int[]) AS ones, unnest('{hamming, jaccard}'::text[]) AS metric,
	flash_recall('molecules_v', format('SELECT fingerprint(-i, %s) FROM generate_series(1, 40) AS i', ones), metric => metric)
ORDER BY ones, metric;

-- Hashes with planted near-copies are paired by bands, which miss none.  Their first bits are constant.
CREATE TABLE hashes (id int PRIMARY KEY, v bit(64));
INSERT INTO hashes SELECT i, ((hashint8extended(i / 3, 1) # (1::bigint << i % 5) # (3::bigint << i % 7 * 4)) & (1::bigint << 56) - 1)::bit(64)
FROM generate_series(1, 60000) AS i;
CREATE INDEX hashes_v ON hashes USING flash (v bit_hamming_ops);
CREATE VIEW planted AS
SELECT a.id::bigint, b.id::bigint AS other, a.v <~> b.v FROM hashes AS a JOIN hashes AS b ON a.id / 3 = b.id / 3 AND a.id < b.id
WHERE (a.v <~> b.v) + 0 <= 4;
SET client_min_messages = debug1;
CREATE TABLE found AS SELECT * FROM flash_pairs('hashes_v', 4);
RESET client_min_messages;
SELECT (SELECT count(*) FROM planted) AS planted, count(*) AS different
FROM ((TABLE found EXCEPT ALL TABLE planted) UNION ALL (TABLE planted EXCEPT TABLE found)) AS d;
SELECT count(*) = (SELECT count(DISTINCT x) FROM planted, unnest(ARRAY[id, other]) AS x) AS all_grouped,
	every(id / 3 = group_id / 3) AS apart
FROM flash_duplicates('hashes_v', 4);

-- A batch of searches has room for one, however little memory there is.
SET maintenance_work_mem = '1MB';
SELECT count(*) FROM (SELECT v FROM hashes WHERE id <= 40) AS a,
	LATERAL (SELECT id FROM hashes AS b ORDER BY b.v <~> a.v LIMIT 22000) AS s;
RESET maintenance_work_mem;

-- Two vectors of zeros are at a Jaccard distance of 1, so they are no pair.
CREATE TABLE zeros (id int PRIMARY KEY, v bit(3));
INSERT INTO zeros VALUES (1, '000'), (2, '000'), (3, '011'), (4, '011'), (5, '111'), (6, NULL);
CREATE INDEX zeros_v ON zeros USING flash (v bit_jaccard_ops);
SELECT * FROM flash_duplicates('zeros_v', 0.1) ORDER BY id;
SELECT * FROM flash_pairs('zeros_v', 0.5) ORDER BY a, b;
SELECT error_of($$SELECT * FROM zeros WHERE flash_within(v, '011', 0.1)$$);
SELECT error_of($$SELECT * FROM flash_search('zeros_v', '011', 1, metric => 'hamming')$$);

-- Bad input
CREATE TABLE loose (v varbit);
CREATE INDEX ON loose USING flash (v);
INSERT INTO loose VALUES ('101');
SELECT error_of(statement) FROM unnest(ARRAY[
	$$INSERT INTO loose VALUES ('1010')$$,
	$$INSERT INTO loose VALUES ('')$$,
	$$SELECT * FROM items ORDER BY v <~> '101' LIMIT 1$$,
	$$CREATE INDEX ON items USING flash (v) WITH (buckets = lsh)$$,
	$$CREATE INDEX ON items USING flash (v) WITH (buckets = inverted)$$,
	$$ALTER INDEX items_v SET (tables = 4)$$]) AS statement;
