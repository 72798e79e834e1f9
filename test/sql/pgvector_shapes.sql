-- Thresholds, similarity order and queries from a join, on pgvector's types.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql
\i :tests/support/shapes.sql

CREATE TABLE documents (id int PRIMARY KEY, whole vector(8), half halfvec(8), sparse sparsevec(8));
INSERT INTO documents SELECT id, v, v, v::vector FROM items;
CREATE INDEX ON documents USING flash (whole vector_cosine_ops);
CREATE INDEX ON documents USING flash (half halfvec_ip_ops);
CREATE INDEX ON documents USING flash (sparse sparsevec_cosine_ops);
CREATE INDEX ON documents USING flash ((whole::halfvec(8)) halfvec_l2_ops);
ANALYZE documents;

-- Each has its similarity in the place of S.
SELECT type, statement, regexp_replace(custom || '; ' || generic, ', long', '', 'g') AS plans, rows
FROM (VALUES ('1 - (b.whole <=> Q)', 'vector', 'whole'), ('(b.half <#> Q) * -1 / 2', 'halfvec', 'half'),
		('1 - (b.sparse <=> Q)', 'sparsevec', 'sparse'),
		('2 / (1 + (b.whole::halfvec(8) <-> Q))', 'halfvec', 'half')) AS kinds (similarity, type, name),
	(VALUES ('WHERE S > $2 ORDER BY b.id', '$1'), ('ORDER BY S DESC, b.id LIMIT 20', '$1'),
		('JOIN documents a ON a.id < 5 AND S > $2 ORDER BY 1', 'a.%s'),
		('JOIN documents a ON a.id = 7 ORDER BY S DESC, 1 LIMIT 20', 'a.%s')) AS statements (statement, query),
	tried('SELECT b.id FROM documents b ' || regexp_replace(statement, '\mS\M', replace(similarity, 'Q', format(query, name))),
		format('random_vector(7, 8)::vector::%s, 0.9::float8', type));
