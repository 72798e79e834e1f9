-- flash_within(): the function, and the index as it answers it alone, with an ordering, and in a join.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE FUNCTION value_of(expression text, OUT value bool) LANGUAGE plpgsql
AS $$ BEGIN EXECUTE 'SELECT ' || expression INTO value; END $$;

-- The radius is included, and a NaN distance is within none.
SELECT call, value_of('flash_within(' || call || ')') AS within FROM (VALUES
	($$'{0,0}'::real[], '{3,4}', 5, 'l2'$$),
	($$'{0,0}'::real[], '{3,4}', 4.999, E' L2\n'$$),
	($$'{1,0}'::real[], ARRAY[0, 2], 1$$),
	($$'{0,0}'::real[], '{3,4}', 'Infinity'$$),
	($$'{1,2}'::real[], '{3,4}', -11, 'ip'$$),
	($$'{1,2}'::real[], '{3,4}', '-Infinity', metric => 'ip'$$),
	($$'{1:3}/9'::flash_sparse, '{9:4}/9', 5, 'l2'$$),
	($$ARRAY[1, 2, 3], '{2,3,4}', 0.5$$),
	($$'{1,2,3}'::bigint[], ARRAY[2, 3, 4], 0.499$$),
	($$ARRAY['a', 'b'], '{b,a,b}', 0$$),
	($$ARRAY['a', 'b'], NULL, 1$$)
) AS calls (call);

CREATE TABLE items (id int PRIMARY KEY, tenant int, live bool, v real[], x flash_sparse, i int[],
	b bigint[], t text[]) WITH (autovacuum_enabled = off);
CREATE FUNCTION add_items(first int, last int) RETURNS void BEGIN ATOMIC
	INSERT INTO items SELECT id, id % 10, id % 3 > 0, v, v, s, s, s
	FROM generate_series(first, last) AS id, topic_vector(id, id % 100, 16) AS v,
		topic_set(id, id % 100, 30) AS s;
END;
SELECT add_items(1, 4000);
INSERT INTO items (id, v, x, i, b, t) VALUES (0, NULL, NULL, NULL, NULL, NULL),
	(-1, array_fill(0, '{16}'), '{}/16', '{}', '{}', '{}');
CREATE INDEX items_v ON items USING flash (v, tenant, live);
CREATE INDEX items_x ON items USING flash (x);
CREATE INDEX items_i ON items USING flash (i);
CREATE INDEX items_b ON items USING flash (b);
CREATE INDEX items_t ON items USING flash (t);
SELECT add_items(4001, 4040);
VACUUM ANALYZE items;

-- Ten rows are queries, each with the very distance of its fifteenth neighbour as its radius.
CREATE FUNCTION trial(name text, metric text, operator text, ordered bool, filter text = 'true',
	OUT plan text, OUT recall_met bool, OUT complete bool, OUT all_inside bool, OUT in_order bool)
AS $$
DECLARE
	query text;
	radius float8;
	distance text;
	search text;
	given float8[];
	exact float8[];
	found int := 0;
	wanted int := 0;
BEGIN
	all_inside := true;
	in_order := CASE WHEN ordered THEN true END;
	FOR query IN EXECUTE format('SELECT %I FROM items WHERE id %% 401 = 30', name) LOOP
		distance := format('%I %s %L', name, operator, query);
		EXECUTE format('SELECT ARRAY(SELECT %s FROM items WHERE %s ORDER BY 1)', distance, filter) INTO exact;
		radius := exact[15];
		search := format('SELECT %s FROM items WHERE flash_within(%I, %L, %L, %L) AND %s %s', distance,
			name, query, radius, metric, filter, CASE WHEN ordered THEN 'ORDER BY 1 LIMIT 100' END);
		CALL assert_scans(('items_' || name)::regclass, search);
		plan := conditions_of(search);
		EXECUTE format('SELECT ARRAY(%s)', search) INTO given;

		found := found + cardinality(given);
		wanted := wanted + (SELECT count(*) FROM unnest(exact) AS d WHERE d <= radius);
		all_inside := all_inside AND radius >= ALL (given) AND sorted(given) <@ exact;
		in_order := in_order AND (NOT ordered OR given = sorted(given));
	END LOOP;
	recall_met := found BETWEEN 0.95 * wanted AND wanted;
	complete := found = wanted;
END $$ LANGUAGE plpgsql;

CREATE VIEW trials AS SELECT * FROM (VALUES
	('v', 'l2', '<->'), ('v', 'cosine', '<=>'), ('v', 'ip', '<#>'),
	('x', 'l2', '<->'), ('x', 'cosine', '<=>'), ('x', 'ip', '<#>'),
	('i', 'jaccard', '<%>'), ('b', 'jaccard', '<%>'), ('t', 'jaccard', '<%>')
) AS metrics (name, metric, operator), (VALUES (false), (true)) AS orders (ordered);

SELECT name, metric, ordered, plan, CASE WHEN ordered THEN recall_met ELSE complete END AS found,
	all_inside, in_order
FROM trials, trial(name, metric, operator, ordered) ORDER BY 1, 2, 3;
SELECT metric, ordered, plan, recall_met, all_inside, in_order
FROM trials, trial(name, metric, operator, ordered, 'tenant IN (0, 1, 2, 3) AND live')
WHERE name = 'v' ORDER BY 1, 2;
SET flash.recall = 1;
SELECT name, every(complete) AS complete, every(all_inside) AS all_inside
FROM trials, trial(name, metric, operator, ordered) WHERE name IN ('v', 'i') GROUP BY 1 ORDER BY 1;

-- Shapes of query, each compared with a sequential scan.  Q and Z are the vectors of two rows.
CREATE FUNCTION compare(statement text, OUT scans text, OUT rows int, OUT same bool) AS $$
DECLARE
	exact text[];
	given text[];
BEGIN
	statement := replace(replace(statement, 'Q', 'topic_vector(7, 7, 16)'), 'Z', 'topic_vector(107, 7, 16)');
	scans := scans_of(statement);
	statement := format('SELECT ARRAY(SELECT s::text FROM (%s) AS s ORDER BY 1)', statement);
	EXECUTE statement INTO given;
	SET LOCAL enable_indexscan = off;
	EXECUTE statement INTO exact;
	RESET enable_indexscan;
	rows := cardinality(given);
	same := given = exact;
END $$ LANGUAGE plpgsql;

SELECT rest, compare.* FROM (VALUES
	('flash_within(v, Q, 0.2)'),
	('flash_within(Q, v, 0.2)'),
	('flash_within(query => Q, max_distance => 0.2, value => v)'),
	('flash_within(v, Q, 0, ''l2'')'),
	('flash_within(v, array_fill(0, ''{16}''), 0, ''l2'')'),
	('flash_within(v, array_fill(0, ''{16}''), 0.2)'),
	('flash_within(i, ''{}'', 0.2)'),
	('flash_within(v, random_vector(0, 16), 0.01)'),
	('flash_within(v, Q, 0.2) AND flash_within(v, Q, 0.15)'),
	('flash_within(v, Q, 0.2) AND flash_within(v, Z, 1.5, ''l2'')'),
	('flash_within(v, Q, 0.2) AND tenant = 7 AND NOT live'),
	('flash_within(v, Q, 0.2) AND v IS NULL'),
	('flash_within(v, Q, 0.2) ORDER BY v <=> Q'),
	('flash_within(v, Q, 0.2) ORDER BY v <=> Q, id LIMIT 5'),
	('flash_within(v, Q, 0.2) ORDER BY v <-> Q LIMIT 5'),
	('flash_within(v, Q, 0.2) ORDER BY v <=> Z LIMIT 5'),
	('flash_within(v, Q, 0.2) ORDER BY v <=> Q DESC LIMIT 5'),
	('flash_within(v, Q, 0.2) ORDER BY v <=> (SELECT NULL::real[]) LIMIT 100'),
	('flash_within(v, Q, ''Infinity'') ORDER BY v <=> Q LIMIT 5'),
	('flash_within(v, Q, (SELECT ''Infinity''::float8))'),
	('flash_within(v, (SELECT NULL::real[]), 0.2)'),
	('flash_within(v, Q, (SELECT NULL::float8))'),
	('flash_within(v, Q, 0.2, (SELECT NULL))'),
	('v <@> ROW(Q, 0.2::float8, ''cosine''::text)'),
	('flash_within(v, Q, 2)'),
	('flash_within(v, Q, tenant / 30.0)'),
	('flash_within(v, v, 0.2)'),
	('NOT flash_within(v, Q, 0.2)')
) AS statements (rest), compare('SELECT id FROM items WHERE ' || rest);

-- An ordering by another distance leaves the radius to be rechecked.
SET enable_sort = off;
SELECT * FROM compare('SELECT id FROM items WHERE flash_within(v, Q, 0.15) ORDER BY v <-> Z LIMIT 50');
RESET enable_sort;

-- Joins, in which every argument may change from row to row.
CREATE TABLE asked AS SELECT id, v, t, ('{l2,cosine}'::text[])[id % 2 + 1] AS metric,
	('{1.3,0.1}'::float8[])[id % 2 + 1] AS radius FROM items WHERE id < 9;
ANALYZE asked;
SELECT joined, compare.* FROM (VALUES
	('JOIN items AS b ON flash_within(a.v, b.v, 0.1)'),
	('JOIN items AS b ON flash_within(b.t, a.t, 0.5) AND a.id < b.id'),
	('LEFT JOIN items AS b ON flash_within(b.v, a.v, a.radius, a.metric) AND b.tenant = a.id AND b.live'),
	('WHERE NOT EXISTS (SELECT FROM items AS b WHERE flash_within(b.v, a.v, 0.06) AND b.id > 9)'),
	('JOIN items AS b ON flash_within(a.v, b.v, 0.1) ORDER BY b.v <=> Q, a.id LIMIT 5')
) AS statements (joined), compare('SELECT * FROM asked AS a ' || joined);

-- Partitions, an expression, a domain, and locked rows.
CREATE DOMAIN embedding AS real[];
CREATE TABLE docs (id int, body text, e embedding) PARTITION BY HASH (id);
CREATE TABLE docs_even PARTITION OF docs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE docs_odd PARTITION OF docs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO docs SELECT id, md5((id % 100)::text) || id, v FROM items WHERE id < 500;
CREATE INDEX ON docs USING flash (flash_shingles(body));
CREATE INDEX ON docs USING flash (e, id);
ANALYZE docs;
SELECT rest, compare.* FROM (VALUES
	('flash_within(flash_shingles(body), flash_shingles(md5(''7'')), 0.2)'),
	('flash_within(e, Q::embedding, 0.3) AND id IN (7, 107, 207, 8) ORDER BY e <=> Q LIMIT 2'),
	('flash_within(e, Q, 0.3) ORDER BY e <=> Q FOR UPDATE')
) AS statements (rest), compare('SELECT id FROM docs WHERE ' || rest);
RESET flash.recall;

-- With a generic plan too, a radius with nothing inside ends the scan, and no heap page is read.
SET plan_cache_mode = force_generic_plan;
PREPARE near (real[], float8, text) AS
SELECT id FROM items WHERE flash_within(v, $1, $2, $3) ORDER BY v <-> $1 LIMIT 3;
SELECT scans_of('EXECUTE near(NULL, NULL, NULL)'), conditions_of('EXECUTE near(NULL, NULL, NULL)');
EXECUTE near(topic_vector(7, 7, 16), 0.001, 'l2');
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) AS before \gset
EXECUTE near(random_vector(0, 16), 0.5, 'l2');
SELECT pg_stat_get_xact_blocks_fetched('items'::regclass) - :before AS heap_pages;
COMMIT;
RESET plan_cache_mode;

-- Bad arguments get the same error with the index and without.
SELECT scans_of(statement), error_of(statement),
	error_of(statement) = error_of(statement || ' OR random() < 0') AS same
FROM (VALUES
	($$flash_within(v, topic_vector(7, 7, 16), 'NaN')$$),
	($$flash_within(v, topic_vector(7, 7, 16), 'NaN', 'ip')$$),
	($$flash_within(v, topic_vector(7, 7, 16), -0.1, 'l2')$$),
	($$flash_within(i, '{1}', -1)$$),
	($$flash_within(v, topic_vector(7, 7, 16), 0.1, 'manhattan')$$),
	($$flash_within(v, topic_vector(7, 7, 16), 0.1, 'jaccard')$$),
	($$flash_within(t, '{a}', 0.1, 'cosine')$$),
	($$flash_within(v, topic_vector(7, 7, 15) || 'NaN'::real, 0.1)$$),
	($$v <@> ROW(1, 2, 3)$$),
	($$v <@> ROW()$$)
) AS conditions (condition), format('SELECT FROM items WHERE %s', condition) AS statement;
SELECT error_of($$SELECT FROM items WHERE flash_within(v, '{1,2}', 0.1)$$);
