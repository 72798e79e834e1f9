-- Runs the examples of docs/recipes.md, and checks their plans and their answers.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\set page docs/recipes.md
\i :tests/support/examples.sql

-- A row's topic is id % 100, and its tenant id % 3.
INSERT INTO docs
SELECT id, id % 3, date '2025-01-01' + id % 701, md5(id::text) || ' word' || id % 97,
	topic_vector(id, id % 100, 32, 0.3)
FROM generate_series(1, 5000) AS id;
INSERT INTO archive SELECT id, created, embedding FROM docs;
INSERT INTO chunks SELECT id % 1000, embedding FROM docs;
INSERT INTO likes VALUES (1, 7), (1, 107), (2, 8);
REFRESH MATERIALIZED VIEW docs_counts;
VACUUM ANALYZE docs, docs_counts, archive, chunks, likes;
SELECT embedding AS query, body AS old_text FROM docs WHERE id = 7 \gset

CREATE VIEW searches (name, arguments) AS VALUES
	('nearest', quote_literal(:'query')),
	('more_like', '7'),
	('recent', format('%L, 1, %L', :'query', '2025-03-01')),
	('page', format('%L, 20', :'query')),
	('page_after', format('%L, 0.06, 0', :'query')),
	('hybrid', format('%L, %L', :'query', 'word7')),
	('hybrid_recent', format('%L, %L, 1, %L', :'query', 'word7', '2025-03-01')),
	('diverse', format('%L, 0.5', :'query')),
	('best_chunks', quote_literal(:'query')),
	('within', format('%L, 0.3', :'query')),
	('nearest_within', format('%L, 0.001', :'query')),
	('recommend', '1'),
	('since', format('%L, %L', :'query', '2026-01-01')),
	('since', format('%L, %L', :'query', '2025-02-01'));

CREATE FUNCTION found_by(statement text) RETURNS SETOF bigint AS $$
DECLARE
	found record;
BEGIN
	FOR found IN EXECUTE statement LOOP
		RETURN NEXT found.id;
	END LOOP;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION found_exactly_by(statement text) RETURNS SETOF bigint
SET enable_indexscan = off SET enable_bitmapscan = off
BEGIN ATOMIC
	SELECT found_by(statement);
END;

SET plan_cache_mode = force_custom_plan;
SET flash.recall = 0.9999;
SELECT name, scans_of(statement), search_of(statement), cardinality(ids) AS rows,
	ids @> exact AND ids <@ exact AS right_rows
FROM searches, format('EXECUTE %s(%s)', name, arguments) AS statement,
	LATERAL (SELECT ARRAY(SELECT found_by(statement)) AS ids,
		ARRAY(SELECT found_exactly_by(statement)) AS exact OFFSET 0) AS answers;

-- Row 7 leads by meaning, and is the only one of its topic with the word.
SELECT found_by(format('EXECUTE hybrid(%L, %L)', :'query', 'word7')) LIMIT 1;
SELECT every(id % 100 = 7 AND id NOT IN (7, 107)) AS new_and_of_the_topic
FROM found_by('EXECUTE recommend(1)') AS id;

-- Both rankings keep to the filter, which the indexes apply.
SELECT format('EXECUTE hybrid_recent(%L, %L, 2, %L)', :'query', 'word7', '2026-01-01') AS filtered \gset
SELECT count(*), every(tenant = 2 AND created >= '2026-01-01') AS all_pass,
	bool_or(id % 100 = 7) AS some_by_meaning, bool_or(id % 97 = 7) AS some_by_words
FROM found_by(:'filtered') AS id JOIN docs USING (id);
SELECT scan->>'Index Name' AS index, scan->>'Index Cond' LIKE ALL ('{%tenant = 2%,%created >=%}') AS applies_both
FROM jsonb_path_query(plan_of(:'filtered'), 'strict $.** ? (exists (@."Index Name"))') AS scan ORDER BY 1;

-- At the default recall, twenty pages of either kind repeat no row, and miss few.
RESET flash.recall;
CREATE FUNCTION pages(query real[], by_distance boolean) RETURNS SETOF bigint AS $$
DECLARE
	statement text;
	last record;
BEGIN
	FOR page IN 0..19 LOOP
		statement := format('EXECUTE page(%L, %s)', query, 10 * page);
		IF by_distance AND page > 0 THEN
			statement := format('EXECUTE page_after(%L, %s, %s)', query, last.distance, last.id);
		END IF;
		CALL assert_scans('docs_embedding', statement);
		FOR last IN EXECUTE statement LOOP
			RETURN NEXT last.id;
		END LOOP;
	END LOOP;
END $$ LANGUAGE plpgsql;

SELECT by_distance, count(DISTINCT id) AS rows,
	avg((id IN (SELECT id FROM docs ORDER BY (embedding <=> :'query') + 0 LIMIT 200))::int) >= 0.95
		AS recall_is_met
FROM (VALUES (false), (true)) AS ways (by_distance), pages(:'query', by_distance) AS id
GROUP BY by_distance ORDER BY by_distance;
SET flash.recall = 0.9999;

-- Each pick after the first has the highest marginal relevance, as defined by similarities.
WITH candidates AS (
	SELECT id, embedding FROM docs ORDER BY (embedding <=> :'query') + 0 LIMIT 40
), picks AS (
	SELECT * FROM found_by(format('EXECUTE diverse(%L, 0.3)', :'query')) WITH ORDINALITY AS p (id, place)
		JOIN docs USING (id)
)
SELECT count(*), every(id = (
	SELECT c.id FROM candidates AS c WHERE c.id NOT IN (SELECT id FROM picks WHERE place < pick.place)
	ORDER BY 0.3 * (1 - (c.embedding <=> :'query')) - 0.7 *
		(SELECT max(1 - (c.embedding <=> embedding)) FROM picks WHERE place < pick.place) DESC
	LIMIT 1)) AS all_best
FROM picks AS pick WHERE place > 1;

SELECT weight, ARRAY(SELECT found_by(format('EXECUTE diverse(%L, %s)', :'query', weight)))
	= ARRAY(SELECT found_by(format('EXECUTE nearest(%L)', :'query'))) AS are_the_nearest
FROM (VALUES (1), (0.3)) AS weights (weight);

SELECT scans_of(format('EXECUTE add_if_new(0, %L, NULL)', :'old_text'));
EXECUTE add_if_new(5001, upper(:'old_text') || '!', :'query');
EXECUTE add_if_new(5002, 'A text unlike all others.', :'query');
EXECUTE add_if_new(5003, 'A text unlike all others', :'query');

EXECUTE add_if_likely_new(5004, upper(:'old_text') || '!', :'query');
EXECUTE add_if_likely_new(5005, 'Another that has no match.', :'query');

-- A quotation of 20 words is found in texts of 2,000, also with a word changed, but not once it is reversed.
INSERT INTO docs (id, body)
SELECT id, string_agg('w' || floor(1000 ^ abs(noise(id, i))), ' ' ORDER BY i)
FROM generate_series(6001, 6010) AS id, generate_series(1, 2000) AS i GROUP BY id;
SELECT array_to_string(words[901:920], ' ') AS quoted, array_to_string(words[901:909] || '{other}' || words[911:920], ' ') AS changed,
	(SELECT string_agg(words[i], ' ' ORDER BY i DESC) FROM generate_series(901, 920) AS i) AS reversed
FROM docs, string_to_array(body, ' ') AS words WHERE id = 6007 \gset
SELECT scans_of(format('EXECUTE quoted_from(%L)', :'quoted'));
EXECUTE quoted_from(:'quoted');
EXECUTE quoted_from(:'changed');
EXECUTE quoted_from(:'reversed');
EXECUTE quoted_from(' ');
DELETE FROM docs WHERE id > 6000;

REINDEX INDEX CONCURRENTLY docs_embedding;
REFRESH MATERIALIZED VIEW related;
SELECT count(*), avg((source % 100 = target % 100)::int) > 0.95 AS mostly_of_one_topic FROM related;

-- Each planted topic lies mostly in one cluster, and a row's nearest centroid is that of its cluster.
REFRESH MATERIALIZED VIEW doc_topics;
REFRESH MATERIALIZED VIEW centroids;
CREATE TABLE listed AS EXECUTE topics;
SELECT count(*), sum(size) = (SELECT count(embedding) FROM docs) AS all_rows, every(cardinality(words) = 4) AS described,
	every(topic = (SELECT topic FROM doc_topics WHERE id = typical)) AS typical_is_a_member
FROM listed;
SELECT sum(most) > 4500 AS topics_stay_together
FROM (SELECT max(count) AS most FROM (SELECT id % 100 AS planted, count(*) FROM doc_topics GROUP BY 1, topic) AS parts
	GROUP BY planted) AS largest;
CREATE TABLE guessed AS EXECUTE topic_of(:'query');
SELECT cluster = topic AS same_topic FROM guessed, doc_topics WHERE id = 7;
