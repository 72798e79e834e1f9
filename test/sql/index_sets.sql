-- Indexes on sets: integer[], bigint[], text[], and the shingles of a text.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int PRIMARY KEY, tenant int, integers int[],
	bigints bigint[] GENERATED ALWAYS AS (integers) STORED, texts text[]) WITH (autovacuum_enabled = off);
CREATE PROCEDURE add_items(first int, last int, tenant int, value int[] = NULL) BEGIN ATOMIC
	INSERT INTO items (id, tenant, integers, texts)
	SELECT id, tenant, v, v FROM generate_series(first, last) AS id,
		coalesce(value, topic_set(id, id % 100, 40)) AS v;
END;

-- One index is filled row by row, and two are built.  One has LSH tables, and two have inverted lists.
CREATE INDEX items_bigints ON items USING flash (bigints);
CALL add_items(1, 3000, 1);
CREATE INDEX items_integers ON items USING flash (integers) WITH (buckets = lsh);
CREATE INDEX items_texts ON items USING flash (texts);
ANALYZE items (id, tenant);
CREATE VIEW indexes (index) AS VALUES ('items_integers'::regclass), ('items_bigints'), ('items_texts');
SELECT index, flash_prewarm(index) > 0 AS has_image FROM indexes;
SELECT topic_set(0, 0, 40) AS query \gset
\set one 'SELECT topic_set(0, 0, 40)'
\set many 'SELECT topic_set(-i, i, 40) FROM generate_series(1, 20) AS i'

-- The planner takes the index unaided, with the query on either side.
SELECT scans_of(format('SELECT id FROM items ORDER BY integers <%%> %L LIMIT 10', :'query')),
	scans_of(format('SELECT id FROM items ORDER BY %L <%%> texts LIMIT 10', :'query')),
	scans_of(format('SELECT id FROM items ORDER BY integers <%%> %L', :'query')) AS no_limit;

CREATE VIEW recalls AS SELECT index, recall(index, '<%>', :'many') >= 0.95 AS ok FROM indexes;
TABLE recalls;
SET flash.selection = lossy;
TABLE recalls;
RESET flash.selection;
SET flash.recall = 1;
SELECT index, is_exact(index, '<%>', :'one', 100) FROM indexes;
RESET flash.recall;

SELECT index, ARRAY(SELECT distance FROM flash_search(index, :'query', 5)) = given AS as_select
FROM indexes, both_answers(index, '<%>', :'one', 5, 'true');
SELECT * FROM flash_search('items_texts', '{1}', 1, metric => 'cosine');

-- A new row is found by the very next query, whatever its order and repeats; a dead one is not.
CALL add_items(0, 0, 1, (:'query'::int[])[20:] || :'query');
SELECT index, id, distance FROM indexes, flash_search(index, :'query', 1, metric => 'jaccard');
DELETE FROM items WHERE id % 100 < 2;
SELECT index, recall(index, '<%>', :'one') >= 0.9 AS past_dead FROM indexes;

-- A filter that only far rows pass; copies; empty sets and NULLs.
CALL add_items(4001, 4030, 7, '{-1,-2}');
CALL add_items(5001, 5400, 1, :'query');
CALL add_items(6001, 6020, 1, '{}');
INSERT INTO items SELECT generate_series(7001, 7020);
SELECT index, flash_prewarm(index) > 0 AS has_image,
	is_exact(index, '<%>', :'one', 20, 'tenant = 7') AS filtered,
	is_exact(index, '<%>', :'one', 400) AS copies, is_exact(index, '<%>', $$SELECT '{}'$$, 30) AS empty,
	is_complete(index, '<%>', :'query') AS near, is_complete(index, '<%>', '{-5}') AS far,
	is_complete(index, '<%>', '{}') AS from_empty
FROM indexes;

-- One scan, begun again for each query, keeps one prepared query and not all of them.
CREATE VIEW joined AS
SELECT i, distance, (SELECT count(*) FROM pg_backend_memory_contexts
	WHERE name = 'flash repeated argument' AND i > 0) AS caches
FROM generate_series(1, 20) AS i,
	LATERAL (SELECT integers <%> topic_set(-i, i, 40) FROM items ORDER BY 1 LIMIT 3) AS s (distance);
SELECT scans_of('TABLE joined'), max(caches) <= 2 AS bounded, array_agg(distance ORDER BY distance) =
	ARRAY(SELECT unnest(given) FROM both_answers('items_integers', '<%>', :'many', 3, 'true') ORDER BY 1) AS ok
FROM joined;

INSERT INTO items (id, integers) VALUES (-1, '{1,NULL}');
INSERT INTO items (id, texts) VALUES (-1, '{{a},{b}}');

CREATE ROLE regress_flash_sets;
SET ROLE regress_flash_sets;
SELECT * FROM flash_search('items_texts', '{1}', 1);
RESET ROLE;
GRANT SELECT ON items TO regress_flash_sets;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON items USING (tenant = 7);
SET ROLE regress_flash_sets;
SELECT count(*), min(id), max(id) FROM flash_search('items_texts', :'query', 100);
RESET ROLE;
REVOKE SELECT ON items FROM regress_flash_sets;
DROP ROLE regress_flash_sets;

-- Sets of no tag to five tags.
CREATE TABLE tagged (tags text[]);
CREATE FUNCTION tags(seed int) RETURNS text[] SET plan_cache_mode = force_generic_plan
RETURN ARRAY(SELECT 'tag ' || (200 * noise(seed, i) ^ 2)::int FROM generate_series(1, abs(seed) % 6) AS i);
INSERT INTO tagged SELECT tags(id) FROM generate_series(1, 6000) AS id;
CREATE INDEX tagged_tags ON tagged USING flash (tags);
SELECT recall('tagged_tags', '<%>', 'SELECT tags(-i) FROM generate_series(1, 36) AS i') >= 0.95 AS ok;
SELECT pages_read('tagged_tags', '<%>', 'SELECT tags(i) FROM generate_series(1, 35) AS i WHERE i % 6 > 0') < 60
	AS few_read;

-- A query that shares no tag ties with every row, and does not read them all.
SELECT pages_read('tagged_tags', '<%>', $$VALUES ('{other}'), ('{some,other}')$$) < 10 AS few_read;

-- The same holds with LSH tables.
ALTER INDEX tagged_tags SET (buckets = lsh);
REINDEX INDEX tagged_tags;
SELECT recall('tagged_tags', '<%>', 'SELECT tags(-i) FROM generate_series(1, 36) AS i') >= 0.95 AS ok,
	pages_read('tagged_tags', '<%>', 'SELECT tags(i) FROM generate_series(1, 35) AS i WHERE i % 6 > 0') < 60 AS few_read,
	pages_read('tagged_tags', '<%>', $$VALUES ('{other}'), ('{some,other}')$$) < 10 AS few_ties_read;

-- Consecutive integers, and multiples of 2^32, are told apart as well as random ones.
CREATE TABLE spans (consecutive bigint[], shifted bigint[], random bigint[]);
CREATE FUNCTION span(start int, OUT consecutive bigint[], OUT shifted bigint[], OUT random bigint[])
BEGIN ATOMIC
	SELECT array_agg(i), array_agg(i << 32), array_agg(hashint8extended(i, 1))
	FROM generate_series(start, start + 99::bigint) AS i;
END;
INSERT INTO spans SELECT s.* FROM generate_series(1, 9000, 3) AS start, span(start) AS s;
CREATE INDEX spans_consecutive ON spans USING flash (consecutive) WITH (buckets = lsh);
CREATE INDEX spans_shifted ON spans USING flash (shifted) WITH (buckets = lsh);
CREATE INDEX spans_random ON spans USING flash (random) WITH (buckets = lsh);
SELECT name, recall(index, '<%>', queries) >= 0.95 AS recall, pages_read(index, '<%>', queries) < 10 AS few_read
FROM unnest('{consecutive,shifted,random}'::text[]) AS name, regclass('spans_' || name) AS index,
	format('SELECT (span(i * 399)).%I FROM generate_series(1, 20) AS i', name) AS queries;

-- A set of a million elements.
INSERT INTO spans (consecutive) SELECT array_agg(i) FROM generate_series(1, 1000000) AS i;
CREATE VIEW longest AS
SELECT cardinality(consecutive) FROM spans
ORDER BY consecutive <%> ARRAY(SELECT generate_series(1000::bigint, 1000000)) LIMIT 1;
SELECT scans_of('TABLE longest'), * FROM longest;

-- Every document starts with the same long text.  A query is a document with a tenth rewritten.
CREATE FUNCTION prose(seed int, words int) RETURNS text IMMUTABLE SET plan_cache_mode = force_generic_plan
RETURN (SELECT string_agg(left(md5(seed || ' ' || i), 6), ' ') FROM generate_series(1, words) AS i);
CREATE TABLE docs (id int PRIMARY KEY, body text);
SELECT prose(0, 150) || ' ' AS licence \gset
INSERT INTO docs SELECT id, :'licence' || prose(id, 40) FROM generate_series(1, 2000) AS id;
CREATE INDEX docs_body ON docs USING flash (flash_shingles(body));
CREATE INDEX docs_words ON docs USING flash (flash_shingles(body, 2, 'word'));
CREATE TABLE queries AS
SELECT id AS original, upper(:'licence' || prose(id, 36) || E'\n' || prose(-id, 4)) AS body
FROM generate_series(100, 2000, 100) AS id;

CREATE VIEW nearest AS
SELECT original, (SELECT id FROM docs ORDER BY flash_shingles(body) <%> flash_shingles(q.body) LIMIT 1)
FROM queries AS q;
SELECT scans_of('TABLE nearest'), count(*) FILTER (WHERE id = original) AS found FROM nearest;
SELECT count(*) FILTER (WHERE id = original) AS found
FROM queries, flash_search('docs_words', flash_shingles(body, 2, 'word'), 1);
SELECT pages_read('docs_body', '<%>', 'SELECT flash_shingles(body) FROM queries') < 10 AS few_read;

-- Space is reused.  The table is temporary, so that no other backend holds VACUUM back.
CREATE TEMP TABLE churn AS SELECT id, topic_set(id, id, 5) AS v FROM generate_series(1, 1500) AS id;
CREATE INDEX churn_v ON churn USING flash (v);
SELECT pg_relation_size('churn_v') AS fresh \gset
\set ECHO none
SELECT statement FROM generate_series(0, 19) AS round, LATERAL (VALUES
	(format('UPDATE churn SET v = v || %s WHERE id %% 4 = %s', round, round % 4)),
	('VACUUM (INDEX_CLEANUP on) churn')) AS s (statement) \gexec
\set ECHO all
SELECT pg_relation_size('churn_v') < 2 * :fresh AS reused, is_complete('churn_v', '<%>', '{1,2}');
