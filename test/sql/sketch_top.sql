-- A sketch's list of top keys ends where an unlisted key might be heavier, and a warning says so.
\set VERBOSITY default
\set SHOW_CONTEXT never
\pset format unaligned

-- One key is too light for the list of any day, and yet the heaviest of the month.
CREATE TABLE top_events AS
SELECT day, 'steady' AS key, 2 AS weight FROM generate_series(1, 30) AS day
UNION ALL
SELECT day, day || '/' || n, 3 FROM generate_series(1, 30) AS day, generate_series(1, 1100) AS n;
CREATE TABLE top_month AS
SELECT flash_sketch_merge(s ORDER BY day) AS s
FROM (SELECT day, flash_sketch_agg(key, weight) AS s FROM top_events GROUP BY day) AS days;
SELECT top.* FROM top_month, flash_sketch_top(s, 1) AS top;
SELECT top.* FROM top_month, flash_sketch_top(s, 0) AS top;

-- Keys that are clearly heavier are given, and there is a warning only if more are asked for.
UPDATE top_month SET s = flash_sketch_add(flash_sketch_add(s, 'first', 900), 'second', 80);
SELECT top.* FROM top_month, flash_sketch_top(s, 2) AS top;
SELECT top.* FROM top_month, flash_sketch_top(s, 3) AS top;

-- The key comes back when it is added again.
SELECT top.* FROM top_month, flash_sketch_top(flash_sketch_add(s, 'steady'), 3) AS top;

-- Every listed key is taken back.  Collisions leave many of them an estimate.
CREATE TABLE top_taken AS
SELECT flash_sketch_add_all(flash_sketch_agg(n, CASE WHEN n <= 1000 THEN 1000 WHEN n = 5000 THEN 50 ELSE 1 END),
	ARRAY(SELECT generate_series(1, 1000)), -1000) AS s
FROM generate_series(1, 60000) AS n;
SELECT count(*) > 500 AS have_estimates FROM top_taken, generate_series(1, 1000) AS n WHERE flash_sketch_count(s, n) > 0;
SELECT top.* FROM top_taken, flash_sketch_top(s) AS top;

-- A key that is taken back has the estimate of a listed key that it collides with, and comes first.
SELECT min(n) AS shadow FROM generate_series(1, 900) AS n
WHERE flash_sketch_count(flash_sketch_add(flash_sketch_from_shape(64, 1), 'z'), n::text) > 0 \gset
SELECT top.*
FROM flash_sketch_add_all(flash_sketch_from_shape(64, 1), ARRAY['z', 'z', :'shadow']) AS s,
	flash_sketch_top(flash_sketch_add(s, :'shadow', -1), 1) AS top;

-- A sketch that has fewer keys than are asked for has nothing to warn of, unless it lists none.
SELECT * FROM flash_sketch_top(flash_sketch_add_all(flash_sketch_from_shape(), '{a,b,a,c}'));
SELECT * FROM flash_sketch_top(flash_sketch_from_shape());
SELECT * FROM flash_sketch_top(flash_sketch_from_matrix('{{0,0,7,0}}'));

DROP TABLE top_events, top_month, top_taken;
