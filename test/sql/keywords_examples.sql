-- Runs the examples of docs/keywords.md, and checks their plans and their answers.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\set page docs/keywords.md
\i :tests/support/examples.sql

-- Word n is in about one row in n.  Some rows are empty, and some are NULL.
INSERT INTO docs
SELECT id, CASE WHEN id % 100 > 0 THEN concat_ws(' ', 'the',
	(SELECT string_agg('word' || 1000 / (1 + abs(hashint4(id * 20 + n)) % 1000), ' ') FROM generate_series(1, id % 13) AS n)) END
FROM generate_series(4, 3000) AS id;
REFRESH MATERIALIZED VIEW CONCURRENTLY docs_counts;
CREATE INDEX docs_expression ON docs USING flash (flash_bm25(to_tsvector('english', body), 6));
VACUUM ANALYZE docs, docs_counts;

-- This row's word has no count.
INSERT INTO docs VALUES (3001, 'Zebras');

CREATE FUNCTION scores_of(statement text) RETURNS SETOF float8 AS $$
DECLARE
	found record;
BEGIN
	FOR found IN EXECUTE statement LOOP
		RETURN NEXT found.score;
	END LOOP;
END $$ LANGUAGE plpgsql;

-- The formula of the page, computed from the words alone.
CREATE TABLE occurrences AS
SELECT id, lexeme, cardinality(positions) AS f, sum(cardinality(positions)) OVER (PARTITION BY id) AS length,
	count(*) FILTER (WHERE id <= 3000) OVER (PARTITION BY lexeme) AS n
FROM docs, unnest(to_tsvector('english', body));
CREATE FUNCTION formula(words text, average_length float8) RETURNS float8[]
RETURN ARRAY(
	SELECT sum(cardinality(positions) * ln(1 + (total - n + 0.5) / (n + 0.5))
		* f / (f + 1.2 * (0.25 + 0.75 * length / average_length))) AS score
	FROM occurrences JOIN unnest(to_tsvector('english', words)) USING (lexeme),
		(SELECT count(body) AS total FROM docs WHERE id <= 3000) AS counted
	GROUP BY id ORDER BY score DESC LIMIT 10);

PREPARE by_expression (text) AS
SELECT -(flash_bm25(to_tsvector('english', body), 6) <#> query) AS score
FROM docs, flash_bm25_query(to_tsvector('english', $1), 'docs_counts') AS query
WHERE flash_bm25(to_tsvector('english', body), 6) <#> query < 0 ORDER BY score DESC LIMIT 10;

CREATE VIEW checks AS
SELECT words, scans_of(statement), cardinality(scores) AS rows,
	(SELECT coalesce(every(abs(given / wanted - 1) < 1e-6 IS TRUE), true)
	FROM unnest(scores, formula(words, average_length)) AS pairs (given, wanted)) AS are_right
FROM (VALUES ('search', 40), ('by_expression', 6)) AS statements (name, average_length),
	unnest(ARRAY['word9', 'Word1, word7 and word30?', 'word5 word5 word6', 'apples', 'zebra', 'unknown', 'the']) AS words,
	format('EXECUTE %s(%L)', name, words) AS statement,
	LATERAL (SELECT ARRAY(SELECT scores_of(statement)) AS scores OFFSET 0) AS answers
WHERE name = 'search' OR words = 'word9';

SET flash.recall = 1;
SET plan_cache_mode = force_custom_plan;
TABLE checks;
SET plan_cache_mode = force_generic_plan;
TABLE checks;
EXECUTE search(NULL);
RESET flash.recall;

-- A search that fewer than ten rows match fetches no others.
SELECT words, jsonb_path_query_first(plan_of(format('EXECUTE search(%L)', words), 'ANALYZE'), 'strict $.**.Candidates')
	AS fetched
FROM unnest('{apples,unknown,the}'::text[]) AS words;

-- The query's vector is made once, with the index and without it.
SET track_functions = 'all';
BEGIN;
SELECT scans_of('EXECUTE search(''word9'')'), count(*) FROM scores_of('EXECUTE search(''word9'')');
SELECT pg_stat_get_xact_function_calls('flash_bm25_query(tsvector, regclass)'::regprocedure);
SET LOCAL enable_indexscan = off;
DISCARD PLANS;
SELECT scans_of('EXECUTE search(''word9'')'), count(*) FROM scores_of('EXECUTE search(''word9'')');
SELECT pg_stat_get_xact_function_calls('flash_bm25_query(tsvector, regclass)'::regprocedure);
COMMIT;

-- A tenant's query weights come from its own rows alone: ln(1 + 1.5 / 0.5) and ln(1 + 0.5 / 1.5).
CREATE ROLE regress_flash_tenant;
GRANT USAGE ON SCHEMA test TO regress_flash_tenant;
INSERT INTO notes VALUES ('regress_flash_tenant', flash_bm25('mine', 1)), ('other', flash_bm25('secret', 1));
INSERT INTO notes_counts SELECT tenant, flash_bm25_terms(terms) AS term, count(*) FROM notes GROUP BY tenant, term;
CREATE VIEW weights AS
SELECT word, flash_sparse_values(flash_bm25_query(word, 'notes_counts')) FROM unnest('{secret,absent,mine}'::tsvector[]) AS word;
GRANT SELECT ON weights TO regress_flash_tenant;
TABLE weights;
SET ROLE regress_flash_tenant;
SELECT error_of('TABLE weights');
RESET ROLE;
GRANT SELECT ON notes_counts TO regress_flash_tenant;
SET ROLE regress_flash_tenant;
TABLE weights;
RESET ROLE;
DROP OWNED BY regress_flash_tenant;
DROP ROLE regress_flash_tenant;
