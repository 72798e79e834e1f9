-- A table with an index of every kind, some sketches, and searches that are checked against the table.
-- It follows helpers.sql.  FlashWorkload.pm has the clients.

-- Data.  A row's values follow from its seed, and a few are NULL.

CREATE FUNCTION vector_of(seed bigint) RETURNS real[] IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN seed % 101 <> 0 THEN topic_vector(seed, abs(seed) % 20, 16) END;

CREATE FUNCTION set_of(seed bigint) RETURNS int[] IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN seed % 101 <> 0 THEN topic_set(seed, abs(seed) % 20, 16) END;

-- Some of these are so long that their features are stored in parts.
CREATE FUNCTION uneven_set_of(seed bigint) RETURNS int[] IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN seed % 47 = 1 THEN topic_set(seed, abs(seed) % 20, 400) ELSE set_of(seed) END;

-- These are long enough for buckets = auto to choose LSH tables.
CREATE FUNCTION long_set_of(seed bigint) RETURNS int[] IMMUTABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan
RETURN CASE WHEN seed % 101 <> 0
	THEN set_of(seed) || ARRAY(SELECT generate_series(abs(seed) % 20 * 200, abs(seed) % 20 * 200 + 129))::int[] END;

-- Of sets and sparse vectors, these have inverted lists, LSH tables with features, and tables without.
CREATE TABLE kinds (number serial, name text, type text, value text, metric text, operator text,
	definition text);
INSERT INTO kinds (name, type, value, metric, operator, definition) VALUES
	('cells', 'real[]', 'vector_of(seed)', 'l2', '<->', '(cells, tenant) WITH (buckets = learned)'),
	('signs', 'real[]', 'vector_of(seed)', 'cosine', '<=>', '(signs) WITH (buckets = lsh)'),
	('sparse', 'flash_sparse', 'vector_of(seed)', 'cosine', '<=>', '(sparse, tag)'),
	('integers', 'int[]', 'long_set_of(seed)', 'jaccard', '<%>', '(integers, tenant, tag)'),
	('bigints', 'bigint[]', 'uneven_set_of(seed)', 'jaccard', '<%>', '(bigints, parity)'),
	('words', 'text[]', 'set_of(seed)', 'jaccard', '<%>', '(words, tenant) WITH (buckets = lsh)');

SELECT count(*) > 0 AS has_pgvector FROM pg_available_extensions WHERE name = 'vector' \gset
\if :has_pgvector
CREATE EXTENSION vector;
CREATE EXTENSION flash_pgvector;
INSERT INTO kinds (name, type, value, metric, operator, definition) VALUES
	('vector', 'vector', 'vector_of(seed)', 'cosine', '<=>', '(vector vector_cosine_ops)'),
	('halfvec', 'halfvec', 'vector_of(seed)', 'l2', '<->', '(halfvec, tag)'),
	('sparsevec', 'sparsevec', 'vector_of(seed)::vector', 'l2', '<->', '(sparsevec, tenant) WITH (buckets = lsh)');
\endif

CREATE TYPE parity AS ENUM ('even', 'odd');
CREATE TABLE items (id int PRIMARY KEY, seed bigint, note int,
	tenant int GENERATED ALWAYS AS (nullif(abs(seed) % 3, 0)) STORED,
	tag text GENERATED ALWAYS AS ('t' || (abs(seed) % 7)::text) STORED,
	parity parity GENERATED ALWAYS AS (CASE seed % 2 WHEN 0 THEN 'even'::parity ELSE 'odd' END) STORED);
SELECT format('ALTER TABLE items ADD %I %s GENERATED ALWAYS AS (%s::%2$s) STORED', name, type, value)
FROM kinds ORDER BY number \gexec

-- Inserts or updates.  Another version gives the rows other values.
CREATE PROCEDURE put_items(first int, last int, version bigint = 0) AS $$
	INSERT INTO items (id, seed) SELECT id, id + version * 1000003 FROM generate_series(first, last) AS id
	ON CONFLICT (id) DO UPDATE SET seed = excluded.seed
$$ LANGUAGE sql;

INSERT INTO items (id, seed) SELECT id, -id FROM generate_series(1, 100) AS id;
CREATE TABLE query_rows AS TABLE items;
TRUNCATE items;

CREATE VIEW new_sketches AS
SELECT flash_sketch_agg(seed, id) AS seeds, flash_sketch_agg(tag) AS tags, flash_sketch_agg(parity) AS parities
FROM query_rows;
CREATE TABLE sketches AS TABLE new_sketches;

INSERT INTO items (id, seed) SELECT id, id FROM generate_series(1, :rows) AS id;
SELECT format('CREATE INDEX items_%s ON items USING flash %s', name, definition) FROM kinds \gexec
ANALYZE items;

CREATE VIEW indexes AS SELECT name, ('items_' || name)::regclass AS index FROM kinds;

-- Is true, but waits at a multiple of 100 for as long as another session has that advisory lock.
CREATE FUNCTION gate(number int) RETURNS boolean IMMUTABLE AS $$
BEGIN
	IF number % 100 = 0 THEN
		PERFORM pg_advisory_xact_lock_shared(number);
	END IF;
	RETURN true;
END $$ LANGUAGE plpgsql;

-- Searches.  The arguments of a statement are the column, the operator, the query, the filter, the
-- index, the metric and the tenth distance.

CREATE TABLE forms (number serial, name text, most int, fills boolean, recall float8, probes int,
	statement text);
\set ordered 'SELECT id, %1$I %2$s %3$s FROM items WHERE %4$s ORDER BY 2'
INSERT INTO forms (name, most, fills, recall, probes, statement) VALUES
	('limit', 10, true, 0.95, 0, :'ordered' || ' LIMIT 10'),
	('exact', 10, true, 1, 0, :'ordered' || ' LIMIT 10'),
	('probed', 10, true, 0.95, 2, :'ordered' || ' LIMIT 10'),
	('cursor', NULL, true, 0.95, 0, :'ordered'),
	('radius', 10, false, 0.95, 0, 'SELECT * FROM (SELECT id, %1$I %2$s %3$s FROM items
		WHERE %4$s AND flash_within(%1$I, %3$s, %7$s, %6$L) OFFSET 0) AS near ORDER BY 2'),
	('search', 10, true, 0.95, 0,
		'SELECT * FROM flash_search(%5$L, %3$s, 10, metric => %6$L, filter => %4$L)'),
	-- A batch's distance may differ from that of pgvector's operator by rounding.
	('batch', 10, true, 0.95, 0, $$SELECT id, coalesce((SELECT %1$I %2$s %3$s FROM items
			WHERE id = b.id AND abs((%1$I %2$s %3$s) - distance) <= 1e-5 * (1 + abs(distance))), distance)
		FROM flash_search_batch(%5$L, $q$SELECT 1, %3$s$q$, 10, metric => %6$L,
			filter => nullif(%4$L, 'true')) AS b ORDER BY 2$$);

CREATE TYPE hit AS (id int, distance float8);

-- A search's verdict counts the rows that were wrong or out of order, and those that were lost.  It also
-- counts how many rows were wanted at the default recall, and how many of them were found.
CREATE TYPE verdict AS (wrong bigint, lost bigint, found bigint, wanted bigint, by_index boolean);

CREATE FUNCTION query_of(kind kinds, query_id int) RETURNS text STABLE AS $$
DECLARE
	value text;
BEGIN
	EXECUTE format('SELECT %I::text FROM query_rows WHERE id = $1', kind.name) INTO STRICT value USING query_id;
	RETURN format('%L::%s', value, kind.type);
END $$ LANGUAGE plpgsql;

CREATE FUNCTION scans_so_far() RETURNS numeric STABLE
RETURN (SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index
	WHERE indrelid = 'items'::regclass AND NOT indisprimary);

-- Reads through a cursor, which stays open for a while, and at gate 0, after its fifth row.
CREATE FUNCTION hits_of(statement text, pause float8 = 0) RETURNS hit[] STABLE AS $$
DECLARE
	rows refcursor;
	next hit;
	hits hit[] := '{}';
BEGIN
	OPEN rows NO SCROLL FOR EXECUTE statement;
	LOOP
		FETCH rows INTO next;
		EXIT WHEN NOT found;
		hits := hits || next;
		IF cardinality(hits) = 5 THEN
			PERFORM pg_sleep(pause), gate(0);
		END IF;
	END LOOP;
	CLOSE rows;
	RETURN hits;
END $$ LANGUAGE plpgsql;

-- The truth is sorted.  The order may break once, and only in a scan that returns every row.
CREATE FUNCTION judge(form forms, given hit[], truth hit[]) RETURNS verdict IMMUTABLE
BEGIN ATOMIC
	SELECT extra + greatest(0, descents - (cardinality(given) = cardinality(truth))::int),
		CASE WHEN form.recall = 1 THEN due - near
			WHEN form.fills THEN greatest(0, due - (cardinality(given) - extra)) ELSE 0 END,
		CASE WHEN counts THEN near ELSE 0 END, CASE WHEN counts THEN due ELSE 0 END, true
	FROM least(form.most, cardinality(truth)) AS due,
		(SELECT form.most IS NOT NULL AND form.recall < 1 AND form.probes = 0) AS a (counts),
		(SELECT count(*) FROM (SELECT * FROM unnest(given) EXCEPT ALL SELECT * FROM unnest(truth)) AS s) AS b (extra),
		LATERAL (SELECT least(due, count(*) FILTER (WHERE distance <= coalesce(truth[due].distance, 'NaN'))),
				count(*) FILTER (WHERE distance < previous)
			FROM (SELECT coalesce(distance, 'NaN') AS distance, lag(coalesce(distance, 'NaN')) OVER () AS previous
				FROM unnest(given)) AS s) AS c (near, descents);
END;

-- Verdicts go to the log, because that works on a standby and survives a rollback or a crash.
CREATE FUNCTION tally(event text, verdict verdict = (0, 0, 0, 0, true)) RETURNS verdict AS $$
BEGIN
	RAISE LOG 'tally: % %', event, verdict;
	RETURN verdict;
END $$ LANGUAGE plpgsql;

-- Runs a search and a sequential scan.  As it is STABLE, both have the caller's snapshot.
CREATE FUNCTION audit(kind kinds, form forms, query_id int, pause float8 = 0) RETURNS verdict STABLE
SET enable_sort = off SET enable_seqscan = off SET flash.recall = 0.95 SET flash.probes = 0 AS $$
DECLARE
	filter text := (ARRAY['true', 'tenant = 1', $q$tag = 't2'$q$, $q$parity = 'odd'$q$, 'tenant IS NULL'])[query_id % 5 + 1];
	query text := query_of(kind, query_id);
	scans numeric;
	truth hit[];
	verdict verdict;
BEGIN
	EXECUTE format('SELECT ARRAY(SELECT (id, distance)::hit FROM (SELECT id, %I %s %s AS distance
		FROM items WHERE %s OFFSET 0) AS rows ORDER BY distance)', kind.name, kind.operator, query, filter)
	INTO truth;

	PERFORM set_config('flash.recall', form.recall::text, true), set_config('flash.probes', form.probes::text, true);
	scans := scans_so_far();
	verdict := judge(form, hits_of(format(form.statement, kind.name, kind.operator, query, filter,
		'items_' || kind.name, kind.metric, coalesce(truth[10].distance, 0)), pause), truth);
	verdict.by_index := scans_so_far() > scans;
	RETURN tally(kind.name || ' ' || form.name, verdict);
END $$ LANGUAGE plpgsql;

-- Adds a copy of the first query if the index finds none, and else removes it.  There can be two
-- only if transactions were not serializable.
CREATE SEQUENCE claims INCREMENT -1;
CREATE FUNCTION claim(kind kinds, pause float8) RETURNS verdict
SET enable_sort = off SET enable_seqscan = off SET flash.recall = 1 AS $$
DECLARE
	copies int[];
BEGIN
	EXECUTE format('SELECT ARRAY(SELECT id FROM (SELECT id FROM items ORDER BY %I %s %s LIMIT 2) AS near WHERE id < 0)',
		kind.name, kind.operator, query_of(kind, 1))
	INTO copies;
	PERFORM pg_sleep(pause);
	IF copies = '{}' THEN
		INSERT INTO items (id, seed) VALUES (nextval('claims'), -1);
	ELSE
		DELETE FROM items WHERE id = ANY (copies);
	END IF;
	RETURN tally('claim', (cardinality(copies) / 2, 0, 0, 0, true));
END $$ LANGUAGE plpgsql;

-- Is empty if every index gives every row and passes its own check, and the sketches still count.
CREATE VIEW faults AS
SELECT name, format('%s: %s', form, verdict) AS fault
FROM (SELECT kind.name, form.name AS form, audit(kind, form, CASE form.name WHEN 'cursor' THEN 5 ELSE 6 END) AS verdict
	FROM kinds AS kind, forms AS form WHERE form.name IN ('cursor', 'exact') OFFSET 0) AS audits
WHERE (verdict).wrong > 0 OR (verdict).lost > 0 OR NOT (verdict).by_index
UNION ALL
SELECT name, problem::text FROM indexes, flash_check(index) AS problem
UNION ALL
SELECT 'sketches', counts::text
FROM sketches AS kept, new_sketches AS new, LATERAL (SELECT flash_sketch_count(flash_sketch_merge(kept.seeds, new.seeds), -7),
	flash_sketch_count(flash_sketch_add(kept.tags, 't2'), 't2'), flash_sketch_count(kept.parities, 'odd'::parity)) AS counts
WHERE counts::text <> '(14,16,50)';

-- What every copy of the database has in common.
CREATE FUNCTION answers() RETURNS SETOF text SET enable_sort = off SET flash.recall = 1 AS $$
	SELECT format('%s rows, %s', count(*), sum(seed * id)) FROM items
	UNION ALL
	SELECT md5(sketches::text) || ARRAY(SELECT flash_sketch_top(seeds, 3))::text FROM sketches
	UNION ALL
	SELECT name || ARRAY(SELECT round(distance::numeric, 5) FROM unnest(hits_of(format(
		'SELECT id, %I %s %s FROM items ORDER BY 2 LIMIT 10', name, operator, query_of(kind, 2)))))::text
	FROM kinds AS kind
$$ LANGUAGE sql;
