-- An exact search of features gives what a sequential scan gives, through inverted lists and through
-- LSH tables.  The data is that of exact_image, where a few values are long.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/exact.sql

CREATE VIEW types (name, expression, metrics, rows, options) AS VALUES
	('terms', 'odd_sparse(id)', '{l2, cosine, ip}'::text[], 1400, 'seed = 1'),
	('signs', 'signed_sparse(id)', '{l2, cosine, ip}', 2400, 'seed = 1'),
	('sets', 'wide_set(id)', '{jaccard, containment}', 1400, 'seed = 1'),
	('turned_terms', 'odd_sparse(id)', '{l2, cosine, ip}', 1400, 'turned'),
	('turned_sets', 'wide_set(id)', '{jaccard, containment}', 1400, 'turned');
SELECT format('CALL make_rows(%L, %L, %s, %L)', name, expression, rows, options) FROM types \gexec
SELECT name, buckets, segments, ARRAY(SELECT problem FROM flash_check(index_name)) AS problems
FROM types, flash_info((name || '_v')::regclass);

SELECT name, tried = 5 * cardinality(metrics) * rounds AS tried, failed
FROM types, LATERAL (SELECT :rounds - 1) AS fewer (rounds), disagreements(name, expression, metrics, rounds);

-- Inverted lists miss no row at any recall, also for a query that is empty or shares nothing.
-- Only rows whose distances differ by their rounding count as tied.
SET flash.recall = 0.1;
SELECT name, operator, every(found IS NOT DISTINCT FROM nearest OR abs(found - nearest) < 1e-5 * abs(nearest)) AS is_exact
FROM (VALUES
	('signs', '{<->,<=>,<#>}'::text[], 'SELECT signed_sparse(-i) FROM generate_series(1, 6) AS i UNION ALL SELECT ''{}/60'''),
	('sets', '{<%>,@->}', 'SELECT wide_set(-i) FROM generate_series(1, 6) AS i UNION ALL VALUES (''{}''::bigint[]), (''{7}'')')
) AS cases (name, operators, queries), unnest(operators) AS operator,
	both_answers((name || '_v')::regclass, operator, queries, 25, 'true'), unnest(given, exact) AS pairs (found, nearest)
GROUP BY 1, 2 ORDER BY 1, operator COLLATE "C";

-- Rows whose products are too small for a key follow one that shares nothing, in another source.
CREATE TABLE tiny AS SELECT id, CASE WHEN id > 0 THEN '{1:-1e-33}/10' ELSE '{2:1}/10' END::flash_sparse AS v
FROM generate_series(0, 2000) AS id;
CREATE INDEX tiny_v ON tiny USING flash (v);
INSERT INTO tiny VALUES (-1, '{1:-1}/10');
SET statement_timeout = '1min';
SELECT is_exact('tiny_v', '<#>', $$VALUES ('{1:1}/10'), ('{1:1e-38}/10')$$, 1);
