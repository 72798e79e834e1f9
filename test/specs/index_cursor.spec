# A cursor gives each row of its snapshot once, while VACUUM frees slots and new rows take them.

setup
{
	CREATE TABLE items (id int, v real[]) WITH (autovacuum_enabled = off);
	CREATE PROCEDURE add_rows(first int, last int) AS $$
		INSERT INTO items
		SELECT i, CASE WHEN i % 101 > 0 THEN ARRAY[cos(i), sin(i), cos(3 * i)] END
		FROM generate_series(first, last) AS i
	$$ LANGUAGE sql;
	CALL add_rows(1, 3000);
	CREATE INDEX items_v ON items USING flash (v);
	CALL add_rows(3001, 3600);

	CREATE TABLE fetched (id int);
	CREATE PROCEDURE take(amount text) AS $$
	DECLARE
		id int;
	BEGIN
		FOR id IN EXECUTE format('FETCH %s FROM nearest', amount) LOOP
			INSERT INTO fetched VALUES (id);
		END LOOP;
	END $$ LANGUAGE plpgsql;
}

teardown
{
	DROP TABLE items, fetched;
	DROP PROCEDURE add_rows, take;
}

session reader
setup { SET enable_sort = off; SET jit = off; SET flash.device = cpu; }
step r_declare
{
	BEGIN;
	DECLARE nearest CURSOR FOR SELECT id FROM items ORDER BY v <-> ARRAY[1, 0, 0]::real[];
}
step r_some { CALL take('100'); }
step r_rest
{
	CALL take('ALL');
	SELECT count(*) AS rows, count(DISTINCT id) AS distinct_rows,
		every(id % 3 > 0 AND id <= 3600) AS all_in_snapshot,
		pg_stat_get_xact_numscans('items_v'::regclass) > 0 AS by_index
	FROM fetched;
}
teardown { COMMIT; }

session writer
setup { SET flash.device = cpu; }
step w_delete { DELETE FROM items WHERE id % 3 = 0; }
step w_vacuum { VACUUM (INDEX_CLEANUP ON) items; }
step w_insert
{
	SELECT set_config('test.size', pg_relation_size('items_v')::text, false) IS NOT NULL AS noted;
	CALL add_rows(4001, 4900);
	SELECT pg_relation_size('items_v')::text = current_setting('test.size') AS slots_reused;
}
step w_fold { SELECT flash_prewarm('items_v') > 0 AS has_image; }

permutation w_delete r_declare r_some w_vacuum r_some w_insert r_some w_fold r_rest

# The scan begins after all that, under the old snapshot.
permutation w_delete r_declare w_vacuum w_insert w_fold r_rest
