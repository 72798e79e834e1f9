-- With flash.recall = 1, and in a small index, searches are exact whatever the data.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int, v real[]);
ALTER TABLE items ALTER v SET STORAGE EXTERNAL;
CREATE INDEX items_v ON items USING flash (v);

-- Fills the table by an expression of id.  Searches for two rows, three like them, and "more".
CREATE FUNCTION exact_operators(rows int, expression text, more text = NULL) RETURNS text[] AS $$
BEGIN
	TRUNCATE items;
	EXECUTE format('INSERT INTO items SELECT id, %s FROM generate_series(1, %s) AS id', expression, rows);
	PERFORM flash_prewarm('items_v');
	RETURN array_agg(operator) FROM dense_operators
	WHERE is_exact('items_v', operator,
		format('SELECT (%s)::real[] FROM generate_series(-2, 2) AS id ', expression) ||
		coalesce('UNION ALL ' || more, ''), 30);
END $$ LANGUAGE plpgsql;

SET flash.recall = 0.1;
SELECT exact_operators(900, 'random_vector(id, 100)');
SELECT recall, segments FROM flash_info('items_v');

SET flash.recall = 1;
SELECT exact_operators(3000, 'random_vector(id, 100)', 'SELECT random_vector(0, 100, 0)');
SELECT recall, segments > 0 AS has_image FROM flash_info('items_v');

-- Norms at both ends of the range of real, apart and mixed.
\set extremes 'SELECT random_vector(0, 8, x, 2 * x) FROM unnest(ARRAY[1e38, 1, 1e-33, 1e-44, 0]) AS x'
SELECT expression, exact_operators(1500, expression, :'extremes')
FROM (VALUES
	('random_vector(id, 8, 3e38)'),
	('random_vector(id, 8, 1e-44, 2e-44)'),
	('random_vector(id, 8, 1e-33)'),
	('random_vector(id, 8, 10 ^ (41 * noise(0, id) - 3), 2e-44 + 10 ^ (41 * noise(0, id) - 3))')
) AS data (expression);

-- Differences that are far smaller than the codes' errors; ties; one direction.
SELECT expression, exact_operators(1500, expression)
FROM (VALUES
	('random_vector(id, 8, 1, 1e6)'),
	('topic_vector(id, id % 3, 8, 1e-6)'),
	('ARRAY[id % 3, id % 5, id % 7]'),
	('ARRAY[id, 2 * id]'),
	('ARRAY[id]')
) AS data (expression);

-- The longest code of 8 bits, the shortest of 4 bits, and the most dimensions.
SELECT dimensions, exact_operators(50, format('topic_vector(id, id %% 2, %s)', dimensions))
FROM unnest('{8000,8001,16000}'::int[]) AS dimensions;
