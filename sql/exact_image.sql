-- An exact search of the image gives what a sequential scan gives, whatever the data and the query.
\getenv top PG_ABS_SRCDIR
\i :top/test/support/exact.sql

SELECT format('CALL make_rows(%L, %L, %s, %L)', name, expression, rows, options) FROM kinds \gexec
SELECT name, segments FROM kinds, flash_info((name || '_v')::regclass);

-- Settings that make approximate searches trust less work change nothing.
SET flash.probes = 1;
SELECT name, tried = 5 * cardinality(metrics) * :rounds AS tried, failed
FROM kinds, disagreements(name, expression, metrics, :rounds);
RESET flash.probes;

-- It reads the image, and fetches few rows.
SET flash.recall = 1;
SELECT name, pages_read((name || '_v')::regclass, operator,
	format('SELECT v FROM %I WHERE id %% 100 = 1 AND v %s v = 0', name, operator)) < rows / 25 AS is_selective
FROM kinds, LATERAL (SELECT CASE name WHEN 'sets' THEN '<%>' ELSE '<->' END) AS s (operator);
SELECT name, string_agg(DISTINCT stage, ', ') AS stages
FROM kinds, flash_explain((name || '_v')::regclass, CASE name WHEN 'sets' THEN odd_set(5)::text ELSE odd_vector(5, 130)::text END)
WHERE name IN ('cells', 'sets') GROUP BY name ORDER BY name;
