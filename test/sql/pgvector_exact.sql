-- An exact search follows pgvector's distances, also where its sums overflow or vanish.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql
\i :tests/support/exact.sql
CREATE EXTENSION vector;
CREATE EXTENSION flash_pgvector;

-- A third of the norms are anywhere from 1e-36 to 1e36.
CREATE FUNCTION wild_vector(seed bigint) RETURNS vector IMMUTABLE
RETURN topic_vector(seed, seed % 5, 6, 0.5, CASE seed % 3 WHEN 0 THEN 10 ^ (36 * noise(seed, -1)) ELSE odd_scale(seed) END);

CREATE VIEW types (name, expression, rows, options) AS VALUES
	('cells', 'wild_vector(id)', 1600, 'buckets = learned'),
	('tables', 'wild_vector(id)', 1600, 'buckets = lsh'),
	('small', 'wild_vector(id)', 200, 'seed = 1'),
	('terms', 'wild_vector(id)::sparsevec', 1200, 'buckets = lsh'),
	('lists', 'wild_vector(id)::sparsevec', 1200, 'seed = 1'),
	('halves', 'topic_vector(id, id % 5, 6, 0.5, 10 ^ (6 * noise(id, -1) - 2))::halfvec', 1200, 'seed = 1');
SELECT format('CALL make_rows(%L, %L, %s, %L)', name, expression, rows, options) FROM types \gexec
SELECT name, tried = 15 * :rounds AS tried, failed
FROM types, disagreements(name, expression, '{l2, cosine, ip}', :rounds);
