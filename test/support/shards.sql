-- What the tests of shards share.  It is loaded after helpers.sql, on a server that has a table
-- items (id, v) whose rows are elsewhere, with the index items_v.

-- Points with no structure, among which a low recall misses neighbours.
CREATE TABLE local_copy AS SELECT id, random_vector(id, 24) AS v FROM generate_series(1, 9000) AS id;
CREATE TABLE queries AS SELECT id, random_vector(-id, 24) AS v FROM generate_series(1, 30) AS id;

CREATE TABLE truth AS
SELECT q.id AS query_id, n.* FROM queries AS q,
	LATERAL (SELECT id, v <-> q.v AS distance FROM local_copy ORDER BY 2 LIMIT 10) AS n;

-- The true neighbours that a search of items lacks.  It is an error unless it gives 10 in order.
CREATE FUNCTION missed() RETURNS SETOF bigint AS $$
DECLARE
	query record;
	ids bigint[];
	distances float8[];
BEGIN
	FOR query IN TABLE queries LOOP
		EXECUTE 'SELECT array_agg(id), array_agg(distance) FROM '
			'(SELECT id, v <-> $1 AS distance FROM items ORDER BY 2 LIMIT 10) AS s'
		INTO ids, distances USING query.v;
		IF cardinality(ids) IS DISTINCT FROM 10 OR distances <> sorted(distances) THEN
			RAISE 'query % gave %', query.id, distances;
		END IF;
		RETURN QUERY SELECT id::bigint FROM truth WHERE query_id = query.id AND id <> ALL (ids);
	END LOOP;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION is_truth(statement text) RETURNS boolean AS $$
DECLARE
	same boolean;
BEGIN
	EXECUTE format('SELECT count(*) = 300 AND every(f.id IS NOT NULL AND t.id IS NOT NULL) '
		'FROM (%s) AS f FULL JOIN truth AS t USING (query_id, id, distance)', statement) INTO same;
	RETURN same;
END $$ LANGUAGE plpgsql;

-- What comes of giving the index to each function that takes one, in each of its forms.
CREATE VIEW outcomes (function, outcome) AS
SELECT proname::text COLLATE "C", error_of(format('SELECT * FROM %I(%s)', proname,
	(SELECT string_agg(format('%I => %s', name, value), ', ' ORDER BY place)
	FROM unnest(proargnames[1:pronargs]) WITH ORDINALITY AS arguments (name, place)
		JOIN (VALUES ('index', '''items_v'''), ('k', '3'), ('clusters', '3'), ('max_distance', '0.1'),
			('query', 'random_vector(0, 24)'), ('value', 'random_vector(0, 24)'),
			('queries_sql', '''TABLE queries''::text'), ('key', '''id'''),
			('key_type', 'NULL::int'), ('query_id_type', 'NULL::int')) AS known (name, value)
		USING (name))))
FROM pg_proc WHERE proname LIKE 'flash\_%' AND proargnames[1] = 'index' AND proargtypes[0] = 'regclass'::regtype;
