-- An exact search of the image gives what a sequential scan gives, whatever the data and the query.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/exact.sql

SELECT format('CALL make_rows(%L, %L, %s, %L)', name, expression, rows, options) FROM kinds \gexec
SELECT name, segments FROM kinds, flash_info((name || '_v')::regclass);

-- Settings that make approximate searches do less work do not affect it.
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

-- Of many rows within a radius, all but the first thousand or so are fetched page by page.
RESET flash.recall;
SET enable_seqscan = off;
CREATE TABLE many WITH (autovacuum_enabled = off, parallel_workers = 0) AS
SELECT id, random_vector(id, 4) AS v FROM generate_series(1, 20000) AS id;
CREATE INDEX many_v ON many USING flash (v);
\set wide 'SELECT id, ctid, 0::float8 AS distance FROM many WHERE flash_within(v, ''{1, 0, 0, 0}'', 1, ''cosine'')'
SELECT agrees('many_v', :'wide'), scans_of(:'wide');
SELECT count(*) > 9000 AS are_many, count(*) FILTER (WHERE page < previous) < 1100 AS go_by_page
FROM (SELECT (ctid::text::point)[0] AS page, lag((ctid::text::point)[0]) OVER () AS previous FROM (:wide) AS s) AS s;
