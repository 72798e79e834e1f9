-- The functions, filter columns, expressions and partitions, with pgvector's types.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

CREATE TABLE source AS
SELECT id, id % 5 AS tenant, CASE WHEN id % 300 = 1 THEN NULL WHEN id % 300 = 2 THEN random_vector(id, 16, 0)
	ELSE topic_vector(id % 1100, id % 100, 16, 0.3) END::vector AS v
FROM generate_series(1, 1300) AS id;
CALL for_each_type('CREATE TABLE %1$s_rows (id int PRIMARY KEY, tenant int, v %1$s(16));
	INSERT INTO %1$s_rows TABLE source;
	CREATE INDEX %1$s_index ON %1$s_rows USING flash (v, tenant);
	ANALYZE %1$s_rows');
CREATE VIEW radii (operator, radius) AS VALUES ('<->', 1), ('<=>', 0.08), ('<#>', -4);
SELECT topic_vector(0, 3, 16, 0.3)::vector AS query \gset
CREATE VIEW queries AS SELECT type, literal(type, :'query'::vector) AS query FROM types;

-- Threads would take the backend down if they called an operator.
SET flash.max_threads = 4;
SET flash.threads = 4;
SET flash.recall = 1;
SELECT type, operator, whole_recall(type || '_index', operator, radius, sources => 'id % 100 = 3')
FROM types, radii;
RESET flash.recall;
SELECT type, graph_recall(type || '_index', '<=>', 5, sample => 'id % 50 = 3') >= 0.95 AS graph,
	batch_recall(type || '_index', '<->', values_sql(type || '_index', 'id % 50 = 3'), 5) >= 0.95 AS batch,
	pair_recall(type || '_index', '<=>', 0.04, filter => 'tenant = 2') >= 0.95 AS pairs
FROM types;

-- Filter columns and radii are index conditions.
SELECT type, filtered.* FROM queries, filtered(type || '_index', '<->', query, 'tenant = 3');
SET flash.recall = 1;
SELECT type, operator, rows > 0 AS some, same, dropped FROM queries, radii, filtered(type || '_index', operator, query,
	format('flash_within(v, %L, %s, %L)', query, radius, metric_of(operator)));
SELECT type, scans_of(format('SELECT id FROM %s_rows WHERE flash_within(v, %L, 0.04)', type, query)) FROM queries;

-- A query may be text, or anything that can be cast.  pgvector 0.7 casts no array to sparsevec.
SELECT type, every(found = ARRAY(SELECT s FROM flash_search(type || '_index', query, 5, max_distance => 0.2,
	filter => 'tenant = 3') AS s) AND cardinality(found) = 5) AS same
FROM queries, LATERAL (
	SELECT ARRAY(SELECT s FROM flash_search(type || '_index', :'query'::vector, 5, max_distance => 0.2, filter => 'tenant = 3') AS s)
	UNION ALL
	SELECT ARRAY(SELECT s FROM flash_search(type || '_index', :'query'::vector::real[], 5, filter => 'tenant = 3') AS s)
	WHERE type <> 'sparsevec'
) AS forms (found) GROUP BY type ORDER BY type;

-- An expression, a domain, and partitions, with a class for one metric.
CREATE DOMAIN embedding AS vector(16);
CREATE TABLE parts (id int PRIMARY KEY, tenant int, v embedding) PARTITION BY HASH (id);
CREATE TABLE part_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX parts_half ON parts USING flash ((v::halfvec(16)) halfvec_l2_ops);
CREATE INDEX parts_cosine ON parts USING flash (v vector_cosine_ops, tenant);
INSERT INTO parts TABLE source;
ANALYZE parts;
SELECT index, is_exact(index, operator, format('SELECT %L', :'query'), 20),
	whole_recall(index, operator, radius, sources => 'id % 100 = 3')
FROM radii JOIN (VALUES ('parts_half', '<->'), ('parts_cosine', '<=>')) AS i (index, operator) USING (operator);
SELECT ARRAY(SELECT distance FROM flash_search('parts_half', :'query'::vector, 5)) =
	ARRAY(SELECT (v::halfvec <-> :'query') + 0 FROM parts ORDER BY 1 LIMIT 5) AS in_half_precision;
SELECT count(*), every(distance = precise(a.v::halfvec) <-> precise(b.v::halfvec)) AS by_the_class
FROM flash_knn_graph('parts_half', 2, sources => 'id BETWEEN 10 AND 19')
	JOIN parts AS a ON a.id = source JOIN parts AS b ON b.id = target;
