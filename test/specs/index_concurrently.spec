# CREATE INDEX CONCURRENTLY indexes each row once, whenever it arrives, and reports its progress.
#
# The indexed expression stops at one row for as long as "other" holds an advisory lock.

setup
{
	CREATE TABLE items (id int, v real[]);
	CREATE PROCEDURE add_rows(first int, last int) AS $$
		INSERT INTO items
		SELECT i, CASE WHEN i % 101 > 0 THEN ARRAY[cos(i), sin(i), cos(3 * i)] END
		FROM generate_series(first, last) AS i
	$$ LANGUAGE sql;
	CALL add_rows(1, 10000);

	CREATE FUNCTION gated(id int, v real[]) RETURNS real[] IMMUTABLE AS $$
	BEGIN
		IF id = 9000 THEN
			PERFORM pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN v;
	END $$ LANGUAGE plpgsql;
	CREATE VIEW nearest AS SELECT id FROM items ORDER BY gated(id, v) <-> ARRAY[1, 0, 0]::real[] LIMIT 20000;
}

teardown
{
	DROP VIEW nearest;
	DROP TABLE items;
	DROP ROUTINE add_rows, gated;
}

session builder
setup { SET enable_sort = off; SET jit = off; SET flash.device = cpu; }
step b_create { CREATE INDEX CONCURRENTLY items_v ON items USING flash (gated(id, v)); }
step b_plan { EXPLAIN (COSTS OFF) TABLE nearest; }
step b_check
{
	SELECT count(*) AS found, count(DISTINCT id) AS distinct_rows, (SELECT count(*) FROM items) AS in_table
	FROM nearest;
}

session other
step o_close { SELECT pg_advisory_lock(1); }
step o_open { SELECT pg_advisory_unlock(1); }
step o_progress
{
	SELECT phase, tuples_done BETWEEN 1 AND 9000 AS some_done
	FROM pg_stat_progress_create_index WHERE relid = 'items'::regclass;
}
step o_during_build
{
	CALL add_rows(10001, 10500);
	DELETE FROM items WHERE id <= 100;
	UPDATE items SET v = ARRAY[1, 2, 3]::real[] WHERE id BETWEEN 101 AND 200;
}
step o_before_validation { CALL add_rows(11001, 11500); }

session slow
step s_insert { BEGIN; CALL add_rows(12001, 12100); }
step s_commit { COMMIT; }

permutation o_close b_create o_progress o_during_build s_insert o_open o_before_validation s_commit
	b_plan b_check
