-- Runs the examples of docs/sketches.md, and checks what they make.
\getenv tests PG_ABS_SRCDIR
CREATE SCHEMA sketch_examples;
SET search_path = sketch_examples, public;
SET DateStyle = ISO;
\set page docs/sketches.md
\i :tests/support/examples.sql

SELECT page, count(*), flash_sketch_count((SELECT flash_sketch_merge(pages) FROM daily), page)
FROM (SELECT page FROM visits UNION ALL VALUES ('/new'), ('/page/2')) AS added
WHERE page IN ('/new', '/page/1', '/page/2') GROUP BY page ORDER BY page COLLATE "C";

-- The arguments have the names that the page gives them.
SELECT flash_sketch_count(sketch => flash_sketch_merge(a => s, b => s), value => 'hi')
FROM flash_sketch_add(sketch => flash_sketch_from_shape(width => 4, depth => 2), value => 'hi', weight => 2) AS s;

SET client_min_messages = warning;
DROP SCHEMA sketch_examples CASCADE;
