-- Long sparse vectors get inverted lists beside their LSH tables, which short queries take.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- Half of a vector's indices are in every row.
CREATE FUNCTION document(id int) RETURNS flash_sparse IMMUTABLE PARALLEL SAFE
RETURN (SELECT flash_sparse_from_arrays(array_agg(index), array_agg(1.1 + noise(id, index)), 20000)
	FROM (SELECT generate_series(1, 120) UNION SELECT 1 + element % 20000 FROM unnest(topic_set(id, id % 20, 120)) AS element)
		AS indices (index));
CREATE TABLE items WITH (autovacuum_enabled = off) AS SELECT id, document(id) AS v FROM generate_series(1, 1000) AS id;
ALTER TABLE items ALTER v SET STORAGE PLAIN;
CREATE INDEX by_column ON items USING flash (v, id);
CREATE INDEX by_expression ON items USING flash ((CASE WHEN id > 0 THEN v END));

CREATE VIEW indexes (index) AS VALUES (to_regclass('by_column')), (to_regclass('by_expression'));
CREATE TABLE queries (name, query) AS VALUES
	('keywords', (SELECT flash_sparse_from_arrays(array_agg(index), array_agg(n), 20000)
		FROM unnest((flash_sparse_indices(document(7)))[119:124]) WITH ORDINALITY AS indices (index, n))),
	('unknown', '{19999:-1}/20000'),
	('document', document(7));

SELECT index, buckets, name,
	ARRAY(SELECT DISTINCT stage = 'lists' FROM flash_explain(index, query) WHERE segment > 0 AND rows IS NOT NULL) AS takes_lists
FROM indexes, flash_info(index), queries ORDER BY index::text, name;

-- A search of the lists misses nothing at the default recall, also after the table has changed.
CREATE VIEW checks AS
SELECT index, every(is_exact(index, operator, $$SELECT query FROM queries WHERE name <> 'document'$$, 40, filter)) AS is_exact,
	EXISTS (SELECT FROM flash_check(index)) AS has_problems
FROM indexes, dense_operators, unnest('{true, id > 300}'::text[]) AS filter GROUP BY index ORDER BY index::text;
TABLE checks;

DELETE FROM items WHERE id % 20 = 7 AND id < 500;
VACUUM (INDEX_CLEANUP ON) items;
INSERT INTO items SELECT id, document(id) FROM generate_series(1001, 1060) AS id;
TABLE checks;
SELECT is_complete('by_column', '<#>', query::text) FROM queries WHERE name = 'keywords';

-- If the lists take long, the tables come first.  The lists follow only if no row is near.
CREATE FUNCTION article(id int) RETURNS flash_sparse IMMUTABLE PARALLEL SAFE
RETURN flash_sparse_from_arrays(ARRAY(SELECT generate_series(1, 20)) || ARRAY(SELECT generate_series(100 * id, 100 * id + 179)),
	array_fill(1 + id % 7, '{20}') || array_fill(7, '{180}'), 2000000);
CREATE TABLE articles WITH (autovacuum_enabled = off) AS SELECT id, article(id) AS v FROM generate_series(1, 10000) AS id;
CREATE INDEX articles_v ON articles USING flash (v);
SELECT id, ARRAY(SELECT DISTINCT stage FROM flash_explain('articles_v', article(id), 1) WHERE segment > 0 AND rows IS NOT NULL ORDER BY 1) AS stages,
	is_exact('articles_v', '<=>', format('SELECT article(%s)', id), 20)
FROM unnest('{77,15000}'::int[]) AS id;
