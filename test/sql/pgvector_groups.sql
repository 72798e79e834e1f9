-- The nearest groups for pgvector's types, which can be sorted but not hashed.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql
\i :tests/support/groups.sql

CREATE TABLE chunks (id int PRIMARY KEY, doc int, metadata jsonb, embedding vector(8));
INSERT INTO chunks SELECT id, id / 4, jsonb_build_object('doc', id / 4), topic_vector(id, id / 4, 8)
FROM generate_series(1, 3000) AS id;
CREATE INDEX ON chunks USING flash (embedding vector_cosine_ops);
CREATE TABLE tags AS SELECT id AS chunk, tag FROM chunks, generate_series(1, 2) AS tag;
CREATE INDEX ON tags (chunk);
ANALYZE chunks, tags;
SET flash.recall = 1;
\pset format unaligned

-- Django's distinct() lists every column of the model.
SELECT compared.*, statement FROM (VALUES
	('SELECT DISTINCT chunks.*, embedding <=> $1 AS d FROM chunks JOIN tags ON chunk = id WHERE tag IN (1, 2) ORDER BY d LIMIT $2'),
	('SELECT doc, min(embedding <=> $1) FROM chunks GROUP BY doc ORDER BY 2 LIMIT $2'),
	('SELECT metadata->>''doc'', max(1 - (embedding <=> $1)) FROM chunks GROUP BY 1 ORDER BY 2 DESC LIMIT $2'),
	('SELECT id, rank() OVER (ORDER BY embedding <=> $1) FROM chunks ORDER BY embedding <=> $1 LIMIT $2')
) AS statements (statement), compared(statement, random_vector(0, 8)::vector);
