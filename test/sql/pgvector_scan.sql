-- Ordered scans of pgvector's types, by each operator class.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

CREATE VIEW classes AS
SELECT type, opcname::text AS class, amvalidate(c.oid) AS valid, format('%s_%s', type, opcname) AS index
FROM types JOIN pg_opclass AS c ON opcintype = type::regtype JOIN pg_am AS a ON a.oid = opcmethod
WHERE amname = 'flash';
CREATE TABLE source AS
SELECT id, CASE WHEN id % 700 = 1 THEN NULL WHEN id % 700 = 2 THEN random_vector(id, 24, 0)
	ELSE topic_vector(id, id % 40, 24, 0.5, 2 ^ noise(2, id)) END::vector AS v
FROM generate_series(1, 2000) AS id;
CREATE TABLE queries AS SELECT topic_vector(-i, i, 24)::vector AS v FROM generate_series(1, 8) AS i;
SELECT format('CREATE TABLE %s_rows (id int PRIMARY KEY, v %s(24))', index, type),
	format('INSERT INTO %s_rows TABLE source', index),
	format('CREATE INDEX %1$s ON %1$s_rows USING flash (v %2$s)', index, class),
	format('ANALYZE %s_rows', index)
FROM classes \set ECHO none \gexec
\set ECHO all

-- As with pgvector's indexes, an operator of another class is left to a sequential scan.
CREATE VIEW plans AS
SELECT *, scans_of(format('SELECT id FROM %s_rows ORDER BY v %s %L LIMIT 10', index, operator,
	literal(type, random_vector(1, 24)))) = index AS indexed
FROM classes, dense_operators;
CREATE TABLE served AS SELECT *, format('SELECT v::%s FROM queries', type) AS queries FROM plans WHERE indexed;
SELECT class, valid, string_agg(operator, ' ' ORDER BY operator COLLATE "C") AS operators
FROM served GROUP BY 1, 2 ORDER BY class COLLATE "C";

SELECT count(*), every(flash_prewarm(index) > 0) AS has_image,
	every((recall(index, operator, queries) >= 0.95) IS TRUE) AS recall
FROM served;
SET flash.recall = 1;
SELECT every(is_exact(index, operator, queries || ' LIMIT 2', 50)) AS exact FROM served;
RESET flash.recall;

-- Zero vectors and NULLs come last, and a zero vector can be searched for.
SELECT type, every(is_complete(index, operator, literal(type, random_vector(1, 24, scale)))) AS complete
FROM served, generate_series(0, 1) AS scale
WHERE class LIKE 'flash%' AND operator = '<=>' GROUP BY type ORDER BY type;

-- A new row is found at once.
CALL for_each_type('INSERT INTO %1$s_%1$s_l2_ops_rows VALUES (0, random_vector(0, 24)::vector)');
SELECT type, found.* FROM types, flash_search(format('%1$s_%1$s_l2_ops', type), random_vector(0, 24)::vector, 1) AS found;

-- The diagnostics take these types.
SELECT type, every(r.recall >= 0.9) AS recall, count(problem) AS problems, every(h.bucket >= 0) AS hashed
FROM served LEFT JOIN flash_check(index) ON true, flash_recall(index, samples => 5) AS r,
	flash_hashes(index, (TABLE queries LIMIT 1)) AS h
WHERE operator = '<=>' GROUP BY type ORDER BY type;

-- The functions take the metric of the class, and no other.
SELECT metric_of(operator) AS metric,
	every(ARRAY(SELECT distance FROM flash_search(index, (TABLE queries LIMIT 1), 10)) = given) AS as_select,
	every(EXISTS (SELECT FROM flash_explain(index, (TABLE queries LIMIT 1)) WHERE stage = 'check')) AS explained
FROM served, both_answers(index, operator, queries || ' LIMIT 1', 10, 'true')
WHERE class NOT LIKE 'flash%' OR operator = '<=>' GROUP BY 1 ORDER BY 1;
SELECT * FROM flash_search('vector_vector_l2_ops', random_vector(0, 24), 1, metric => 'cosine');
