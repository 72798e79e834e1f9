-- A row that a policy hides is never a candidate, so no count in a plan says how near it is.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/prefilter.sql

CREATE ROLE regress_flash_reader;
CREATE FUNCTION words(seed int) RETURNS text IMMUTABLE
RETURN (SELECT string_agg(left(md5(seed || ' ' || i), 6), ' ') FROM generate_series(1, 12) AS i);
CREATE TABLE notes (id int, tenant int, author text, day date, secret bool, body text)
WITH (autovacuum_enabled = off);
INSERT INTO notes SELECT id, 1, 'regress_flash_reader', '2020-01-02', false, words(id)
FROM generate_series(1, 2000) AS id;
INSERT INTO notes VALUES (0, 2, 'someone else', '2020-01-01', true, words(0));
CREATE INDEX notes_body ON notes USING flash (flash_shingles(body), tenant, author, day);
ANALYZE notes;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON notes USING (true);
GRANT SELECT ON notes TO regress_flash_reader;
SET test.tenant = 1;
SET enable_sort = off;

-- The counts of rows in the plan, as the reader sees them.  A bitmap also counts dead versions.
CREATE FUNCTION counts(statement text) RETURNS jsonb SET role = regress_flash_reader AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
	RETURN jsonb_path_query_array(plan,
		'strict $.** ? (@."Node Type" like_regex "^(?!Bitmap)").keyvalue() ? (@.key like_regex "Rows|Candidates").value');
END $$ LANGUAGE plpgsql;

CREATE FUNCTION reader_scans(statement text) RETURNS text SET role = regress_flash_reader
RETURN scans_of(statement);

-- How the rows are listed before the search, and how many of them the search returns.
CREATE FUNCTION reader_prefilter(OUT prefilter text, OUT rows int) SET role = regress_flash_reader AS $$
DECLARE
	statement text := 'SELECT FROM notes ORDER BY flash_shingles(body) <%> flash_shingles(words(0))';
BEGIN
	prefilter := prefilter_of(statement || ' LIMIT 1');
	EXECUTE format('SELECT count(*) FROM (%s) AS s', statement) INTO rows;
END $$ LANGUAGE plpgsql;

-- The reader guesses the hidden text exactly.  Then that text is changed, and it guesses again.
CREATE FUNCTION trial(policy text, OUT scans text, OUT prefilter text, OUT rows int, OUT tells_nothing bool) AS $$
DECLARE
	statements text[] := ARRAY[
		'SELECT FROM notes WHERE flash_within(flash_shingles(body), flash_shingles(words(0)), 0.1)',
		'SELECT FROM notes WHERE flash_shingles(body) <%> flash_shingles(words(0)) < 0.1
			ORDER BY flash_shingles(body) <%> flash_shingles(words(0)) LIMIT 1',
		'SELECT FROM notes ORDER BY flash_shingles(body) <%> flash_shingles(words(0) || '' '' || words(7)) LIMIT 1'];
	near jsonb[];
BEGIN
	EXECUTE format('ALTER POLICY visible ON notes USING (%s)', policy);
	scans := (SELECT string_agg(DISTINCT reader_scans(s), '; ') FROM unnest(statements) AS s);
	SELECT * INTO prefilter, rows FROM reader_prefilter();
	near := ARRAY(SELECT counts(s) FROM unnest(statements) AS s);
	UPDATE notes SET body = words(-1) WHERE id = 0;
	tells_nothing := near = ARRAY(SELECT counts(s) FROM unnest(statements) AS s);
	RAISE SQLSTATE 'T0001';
EXCEPTION WHEN SQLSTATE 'T0001' THEN
	RETURN;
END $$ LANGUAGE plpgsql;

SELECT policy, trial.* FROM (VALUES
	('tenant = 1'),
	('tenant = current_setting(''test.tenant'')::int'),
	('tenant = (SELECT 1) AND current_user <> ''nobody'''),
	('current_user = ''nobody'''),
	('tenant = ANY (ARRAY(SELECT 1))'),
	('author = current_user'),
	('day > ''2020-01-01''::timestamp'),
	('NOT secret'),
	('tenant = 1 AND id > 0'),
	('tenant = 1 OR id = 7'),
	('EXISTS (SELECT WHERE tenant = 1)')
) AS policies (policy), trial(policy);

-- Other indexes list a policy's rows, and the table is read only for what they do not decide.
CREATE INDEX notes_id ON notes (id);
CREATE INDEX notes_range ON notes USING brin (id);
CREATE TABLE grants AS SELECT 'regress_flash_reader'::name AS reader, generate_series(1, 20) AS note;
GRANT SELECT ON grants TO regress_flash_reader;
ANALYZE notes, grants;
SELECT policy, trial.* FROM (VALUES
	('id BETWEEN 1 AND 50'),
	('id BETWEEN 1 AND 50 OR id = 77'),
	('id < 50 AND NOT secret'),
	('(id < 50 AND NOT secret) OR id = 77'),
	('id IN (SELECT note FROM grants WHERE reader = current_user)'),
	('EXISTS (SELECT FROM grants WHERE note = id AND reader = current_user)'),
	('id IN (SELECT note - 1 FROM grants) AND NOT secret'),
	('id NOT IN (SELECT note - 1 FROM grants)'),
	('id > 0 AND random() < 2')
) AS policies (policy), trial(policy);
DROP INDEX notes_id;
SELECT * FROM trial('id BETWEEN 1 AND 50');
DROP INDEX notes_range;

-- The query's own functions see no hidden row, in whichever way the rows are tested.
CREATE FUNCTION leak(text) RETURNS bool STABLE COST 0.01 AS $$
BEGIN
	IF $1 = words(0) THEN
		RAISE 'leaked';
	END IF;
	RETURN false;
END $$ LANGUAGE plpgsql;
CREATE FUNCTION leaks(policy text) RETURNS text AS $$
BEGIN
	EXECUTE format('ALTER POLICY visible ON notes USING (%s)', policy);
	PERFORM counts('SELECT FROM notes WHERE leak(body) ORDER BY flash_shingles(body) <%> flash_shingles(words(0)) LIMIT 1');
	RETURN 'nothing';
EXCEPTION WHEN raise_exception THEN
	RETURN SQLERRM;
END $$ LANGUAGE plpgsql;
SELECT policy, leaks(policy) FROM unnest(ARRAY['tenant = 1', 'NOT secret', 'true']) AS policy;

-- The comparison can fail: the counts differ when the row is not hidden.
SELECT * FROM trial('tenant > 0');

-- The index has had inverted lists.  LSH tables tell nothing either.
BEGIN;
SELECT buckets FROM flash_info('notes_body');
ALTER INDEX notes_body SET (buckets = lsh);
REINDEX INDEX notes_body;
SELECT policy, trial.* FROM unnest('{tenant = 1,NOT secret,tenant > 0}'::text[]) AS policy, trial(policy);
ROLLBACK;

-- A partial index that leaves out the hidden rows will do too.
CREATE INDEX notes_public ON notes USING flash (flash_shingles(body)) WHERE NOT secret;
SELECT * FROM trial('NOT secret');

-- A restrictive policy counts, and so does that of a partitioned table or of a part of a UNION ALL.
DROP INDEX notes_public;
CREATE POLICY public_only ON notes AS RESTRICTIVE USING (NOT secret);
SELECT * FROM trial('tenant > 0');
ALTER TABLE notes RENAME TO notes_all;
CREATE TABLE notes (LIKE notes_all) PARTITION BY LIST (tenant);
ALTER TABLE notes ATTACH PARTITION notes_all DEFAULT;
ANALYZE notes;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON notes USING (true);
GRANT SELECT ON notes TO regress_flash_reader;
SELECT policy, trial.* FROM unnest('{tenant < 2,NOT secret}'::text[]) AS policy, trial(policy);
SELECT reader_scans('SELECT FROM (TABLE notes_all UNION ALL TABLE notes_all) AS s
	ORDER BY flash_shingles(body) <%> flash_shingles(words(0)) LIMIT 1');

-- A partitionwise join copies the clauses of a partition after its search has been planned.
CREATE TABLE guesses (tenant int, body text) PARTITION BY LIST (tenant);
CREATE TABLE guesses_all PARTITION OF guesses DEFAULT;
INSERT INTO guesses VALUES (2, words(0)), (1, words(1));
CREATE TABLE notes_none PARTITION OF notes FOR VALUES IN (9);
CREATE TABLE guesses_none PARTITION OF guesses FOR VALUES IN (9);
ANALYZE guesses, notes;
GRANT SELECT ON guesses TO regress_flash_reader;
ALTER POLICY visible ON notes USING (NOT secret);
SET enable_partitionwise_join = on;
SET role = regress_flash_reader;
SELECT candidates_of('SELECT FROM guesses AS g JOIN notes AS n
	ON n.tenant = g.tenant AND flash_shingles(n.body) <%> flash_shingles(g.body) < 0.1');
RESET role;

DROP TABLE notes, grants, guesses;
DROP ROLE regress_flash_reader;
