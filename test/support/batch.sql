\set ECHO none
-- Checks of statements whose searches are batched.  It is included after helpers.sql.

-- The share of a statement's searches that began with the answer of a batch, to one decimal place.
-- It is NULL if no batch was read.
CREATE FUNCTION batched_share(statement text) RETURNS numeric
RETURN (SELECT round(sum((node->'Batched Searches')::numeric) / sum((node->'Actual Loops')::numeric), 1)
	FROM jsonb_path_query(plan_of(statement, 'ANALYZE'), 'strict $.** ? (exists (@."Batched Searches"))') AS node);

CREATE FUNCTION has_batch(statement text) RETURNS boolean
RETURN plan_of(statement) @? 'strict $.** ? (@."Custom Plan Provider" == "FlashBatch")';

CREATE FUNCTION rows_of(statement text, OUT rows text[]) AS $$ BEGIN
	EXECUTE format('SELECT ARRAY(SELECT s::text FROM (%s) AS s)', statement) INTO rows;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION scanned_rows_of(statement text) RETURNS text[] SET enable_indexscan = off AS $$ BEGIN
	IF search_of(statement) <> 'none' THEN
		RAISE 'the reference uses the index: %', statement;
	END IF;
	RETURN rows_of(statement);
END $$ LANGUAGE plpgsql;

-- Runs a statement with and without the index.  "same" is the share of the second's rows that the
-- first has too.  It is an error if they have different numbers of rows, or none.
CREATE FUNCTION batch_check(statement text, OUT batched numeric, OUT same float8) AS $$
DECLARE
	given text[] := rows_of(statement);
	exact text[] := scanned_rows_of(statement);
BEGIN
	IF cardinality(given) <> cardinality(exact) OR cardinality(exact) = 0 THEN
		RAISE '% rows, where a scan gives %: %', cardinality(given), cardinality(exact), statement;
	END IF;
	batched := batched_share(statement);
	same := (SELECT count(*) FROM (SELECT unnest(given) INTERSECT ALL SELECT unnest(exact)) AS both_have)::float8
		/ cardinality(exact);
END $$ LANGUAGE plpgsql;
\set ECHO all
