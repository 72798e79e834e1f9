# An index whose only values were rolled back takes other dimensions, while others use it.

setup
{
	CREATE TABLE items (id int, v real[]) WITH (autovacuum_enabled = off);
	CREATE INDEX items_v ON items USING flash (v);
	INSERT INTO items SELECT generate_series(1, 700);
	CREATE FUNCTION gate(v real[]) RETURNS real[]
	RETURN (SELECT v FROM pg_advisory_xact_lock_shared(1));
}

teardown
{
	DROP TABLE items;
	DROP FUNCTION gate;
}

session short
step s_begin { BEGIN; }
step s_insert { INSERT INTO items VALUES (701, ARRAY[1, 2, 3]::real[]); }
step s_insert_slowly { INSERT INTO items VALUES (702, NULL), (703, gate(ARRAY[1, 2, 3]::real[])); }
step s_commit { COMMIT; }
step s_rollback { ROLLBACK; }

session long
step l_close { SELECT FROM pg_advisory_lock(1); }
step l_insert { INSERT INTO items VALUES (704, array_fill(1, ARRAY[100])); }
step l_open { SELECT FROM pg_advisory_unlock(1); }
step l_check { SELECT dimensions, (SELECT count(*) FROM flash_check('items_v')) AS problems FROM flash_info('items_v'); }

session reader
setup { SET enable_sort = off; SET enable_seqscan = off; SET jit = off; SET flash.device = cpu; }
step r_begin
{
	BEGIN;
	DECLARE c CURSOR FOR SELECT id FROM items ORDER BY v <-> ARRAY[1, 2, 3]::real[];
	MOVE 1 IN c;
}
step r_end
{
	MOVE 698 IN c;
	SELECT pg_stat_get_xact_numscans('items_v'::regclass) AS scans;
	FETCH ALL FROM c;
	COMMIT;
}

# This session's first command chooses its lock before the library is loaded.
session owner
step o_begin { BEGIN; }
step o_alter { ALTER INDEX items_v SET (dimensions = 100); }
step o_commit { COMMIT; }

# ALTER INDEX holds inserts off until the option is committed, and counts a row that is not.
permutation o_begin o_alter s_insert o_commit l_insert l_check
permutation s_begin s_insert o_alter s_commit l_check

# A row counts while its transaction is in progress.
permutation s_begin s_insert l_insert s_rollback l_insert l_check

# A statement that has read the old dimensions adds no record with them.
permutation s_begin s_insert s_rollback l_close s_insert_slowly l_insert l_open l_check

# A scan that has read them meets no record of the new size.
permutation s_begin s_insert s_rollback r_begin l_insert r_end l_check
