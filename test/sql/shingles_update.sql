-- Shingles keep the values of release 1.0 until the update, which sees to what holds them.
\set home :DBNAME
CREATE DATABASE flash_update ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0;
\c flash_update
\set SHOW_CONTEXT never
CREATE EXTENSION flash VERSION '1.0';
SET flash.device = cpu;

-- The checksums are those of release 1.0.
SELECT fold, md5(flash_shingles(body, 2, fold => fold)::text)
FROM (SELECT string_agg(chr(c), '') FROM generate_series(1, 131071) AS c WHERE c NOT BETWEEN 55296 AND 57343) AS s (body),
	unnest('{t,f}'::bool[]) AS fold;

CREATE FUNCTION in_string(text) RETURNS bigint[] IMMUTABLE LANGUAGE sql AS 'SELECT public.FLASH_SHINGLES($1, 3)';
CREATE FUNCTION in_tree(text) RETURNS bigint[] IMMUTABLE RETURN in_string($1);
CREATE TABLE docs (id int PRIMARY KEY, body text, plain text, v real[],
	shingles bigint[] GENERATED ALWAYS AS (flash_shingles(body)) STORED) PARTITION BY RANGE (id);
CREATE TABLE changed PARTITION OF docs FOR VALUES FROM (0) TO (100);
CREATE TABLE same PARTITION OF docs FOR VALUES FROM (100) TO (200);
INSERT INTO docs SELECT id, md5(id::text) || U&' Caf\00E9', id, ARRAY[id] FROM generate_series(1, 199) AS id;
INSERT INTO docs VALUES (0, U&'\FB01ne Stra\00DFe', '', '{0}');

CREATE INDEX by_expression ON docs USING flash (flash_shingles(body));
CREATE INDEX by_function ON changed USING flash (in_tree(body));
CREATE INDEX by_predicate ON changed USING flash (v) WHERE cardinality(flash_shingles(body)) = 8;
CREATE INDEX by_gin ON changed USING gin (flash_shingles(body));
CREATE INDEX by_column ON changed USING flash (shingles);
CREATE INDEX by_ascii ON changed USING flash (flash_shingles(plain));
CREATE INDEX unrelated ON changed USING flash (v);
CREATE MATERIALIZED VIEW copy AS SELECT flash_shingles(body) AS shingles FROM same;
CREATE INDEX by_view ON copy USING flash (shingles);
CREATE TABLE files AS SELECT oid, relfilenode FROM pg_class WHERE relkind = 'i';

SET enable_seqscan = off;
SELECT * FROM flash_search('by_expression', flash_shingles(U&'\FB01ne Stra\00DFe'), 1, max_distance => 0);

ALTER EXTENSION flash UPDATE;

SELECT relname COLLATE "C" AS rebuilt FROM pg_class JOIN files USING (oid)
WHERE pg_class.relfilenode <> files.relfilenode ORDER BY 1;
SELECT * FROM flash_search('by_expression', flash_shingles('FINE STRASSE'), 1, max_distance => 0);
SELECT * FROM flash_search('by_function', in_tree('FINE STRASSE'), 1, max_distance => 0);
SELECT * FROM flash_search('by_predicate', '{0}', 1, 'l2');
SELECT id FROM changed WHERE flash_shingles(body) @> flash_shingles('FINE STRASSE');

UPDATE ONLY public.changed SET body = body WHERE shingles IS DISTINCT FROM public.flash_shingles(body) RETURNING id;
SELECT * FROM flash_search('by_column', flash_shingles('FINE STRASSE'), 1, max_distance => 0);

\c :home
DROP DATABASE flash_update WITH (FORCE);
