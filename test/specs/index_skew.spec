# Under SERIALIZABLE, a scan that begins while a row is being hashed conflicts with that insert.
# Each transaction adds a row if it finds none, so they must not both commit.

setup
{
	CREATE FUNCTION gated_hash(value text, seed bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF value = 'gated' THEN
			PERFORM pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN hashtextextended(value, seed);
	END $$;
	CREATE OPERATOR CLASS gated_ops FOR TYPE text USING flash AS
		OPERATOR 3 =, FUNCTION 2 gated_hash(text, bigint);
	CREATE TABLE claims (v real[], name text);
	CREATE INDEX ON claims USING flash (v, name gated_ops);
}

teardown
{
	DROP TABLE claims;
	DROP OPERATOR FAMILY gated_ops USING flash;
	DROP FUNCTION gated_hash;
}

session keeper
step close { SELECT pg_advisory_lock(1); }
step open { SELECT pg_advisory_unlock(1); }

session one
setup { SET enable_seqscan = off; SET enable_sort = off; BEGIN ISOLATION LEVEL SERIALIZABLE; }
step plan { EXPLAIN (COSTS OFF) SELECT name FROM claims ORDER BY v <-> ARRAY[1]::real[] LIMIT 1; }
step search_one { SELECT name FROM claims ORDER BY v <-> ARRAY[1]::real[] LIMIT 1; }
step insert_one { INSERT INTO claims VALUES (ARRAY[1]::real[], 'gated'); }
step commit_one { COMMIT; }

session two
setup { SET enable_seqscan = off; SET enable_sort = off; BEGIN ISOLATION LEVEL SERIALIZABLE; }
step search_two { SELECT name FROM claims ORDER BY v <-> ARRAY[1]::real[] LIMIT 1; }
step insert_two { INSERT INTO claims VALUES (ARRAY[1]::real[], 'second'); }
step commit_two { COMMIT; }

permutation plan close search_one insert_one search_two open commit_one insert_two commit_two
