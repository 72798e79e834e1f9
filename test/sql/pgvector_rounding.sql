-- Indexes follow pgvector's own distances, where its sums in single precision differ from the true ones.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

-- Long sums of equal terms round the same way each time.  These rows are nearer to one another than
-- that error.  They point almost the same way, so that the bounds on their distances are tight.
CREATE TABLE source AS
SELECT id, array_fill(0.7 + 2e-5 * noise(1, id), '{2000}')::vector AS v FROM generate_series(1, 40) AS id
UNION ALL
SELECT id, (array_fill(0.7::real, '{1999}') || (0.7 + 0.01 * noise(1, id))::real)::vector
FROM generate_series(41, 80) AS id;
CALL for_each_type('CREATE TABLE %1$s_rows (id int PRIMARY KEY, v %1$s);
	INSERT INTO %1$s_rows TABLE source;
	CREATE INDEX %1$s_index ON %1$s_rows USING flash (v)');
SET flash.recall = 1;

SELECT count(*) > 10 AS products_stray FROM source AS a, source AS b
WHERE a.id = 1 AND abs((a.v::sparsevec <#> b.v::sparsevec) / (a.v::real[] <#> b.v::real[]) - 1) > 5e-6;
SELECT type, operator, is_exact(type || '_index', operator,
	format('SELECT array_fill(x, ''{2000}'')::vector::%s FROM unnest(''{0, 0.3, 0.7}''::real[]) AS x', type), 30)
FROM types, dense_operators;
SELECT type, operator, graph_recall(type || '_index', operator, 5, sources => 'id % 10 = 1')
FROM types, dense_operators;

-- A pair or a row is within the very distance that the operator gives it.
CREATE FUNCTION is_within_own_distance(type text, operator text) RETURNS boolean SET enable_seqscan = off AS $$
DECLARE
	search text := format('SELECT FROM %s_rows AS b WHERE flash_within(b.v, a.v, a.distance, %L) AND b.id + 0 = a.id',
		type, metric_of(operator));
	result boolean;
BEGIN
	search := format('SELECT every(EXISTS (%1$s OFFSET 0)) FROM (SELECT r.id, q.v, r.v %2$s q.v AS distance '
		'FROM %3$s_rows AS r, CAST(array_fill(0.3, ''{2000}'')::vector AS %3$s) AS q (v) '
		'WHERE r.id %% 4 = 0 OFFSET 0) AS a', search, operator, type);
	EXECUTE search INTO result;
	RETURN result AND strpos(scans_of(search), type || '_index') > 0;
END $$ LANGUAGE plpgsql;
SELECT type, every(is_within_own_distance(type, operator)) FROM types, dense_operators GROUP BY type ORDER BY type;
SELECT type, operator, batch_recall(type || '_index', operator, queries, 40, 'id <= 40', radius)
FROM types, dense_operators,
	format('SELECT i, array_fill(0.3, ''{2000}'')::vector::%s FROM generate_series(1, 20) AS i', type) AS queries,
	LATERAL (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY distance)
		FROM all_distances(type || '_index', operator, queries, 'id <= 40', NULL)) AS median (radius);
SELECT type, pair_recall(type || '_index', '<=>', 0), groups_are_exact(type || '_index', '<=>', 0) FROM types;

-- Every finite number of half precision is read as pgvector reads it, which a row's stored norm shows.
CREATE TABLE halves (id int PRIMARY KEY, v halfvec(1));
INSERT INTO halves SELECT id, ARRAY[sign * fraction * 2::float8 ^ exponent]
FROM (SELECT row_number() OVER (), * FROM unnest('{-1, 1}'::int[]) AS sign,
	unnest('{1, 3, 1023, 1024, 1365, 2047}'::int[]) AS fraction, generate_series(-24, 5) AS exponent) AS s (id);
CREATE INDEX halves_v ON halves USING flash (v);
SELECT count(*), every(abs(found.distance / (v <#> '[1]') - 1) < 0.01) AS estimated_well
FROM flash_search_batch('halves_v', 'SELECT i, ''[1]'' FROM generate_series(1, 20) AS i', 360,
		metric => 'ip', exact => false) AS found JOIN halves USING (id);

-- Where a square overflows or vanishes, pgvector's distance is no longer the vectors'.  No row is lost.
CREATE TABLE extremes AS
SELECT id, random_vector(id, 3, 10 ^ (id % 7 * 10 - 30))::vector AS v FROM generate_series(1, 70) AS id;
CREATE INDEX extremes_v ON extremes USING flash (v);
SELECT operator, every(is_complete('extremes_v', operator, v::text)) AS complete
FROM dense_operators, extremes WHERE id <= 7 GROUP BY operator ORDER BY operator COLLATE "C";

-- The Euclidean distance of sparse vectors depends on the order of its operands.
CREATE TABLE commuted AS
SELECT id, ARRAY(SELECT CASE WHEN noise(id, -i) > 0.5 THEN noise(id, i) ELSE 0 END FROM generate_series(1, 60) AS i)::real[]::sparsevec AS v
FROM generate_series(1, 300) AS id;
CREATE INDEX commuted_v ON commuted USING flash (v);
SELECT v AS query FROM commuted WHERE id = 1 \gset
SET enable_seqscan = off;
\set search 'SELECT id, :''query'' <-> v AS distance FROM commuted ORDER BY 2 LIMIT 100'
SELECT scans_of(format('SELECT FROM commuted ORDER BY %L <-> v LIMIT 100', :'query'));
SELECT every(distance = l2_distance(:'query', v)) AS is_as_written, every(distance = l2_distance(v, :'query')) AS is_commuted
FROM (:search) AS found JOIN commuted USING (id);
