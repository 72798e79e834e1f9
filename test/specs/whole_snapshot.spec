# The whole-table functions see what their snapshot sees, and show how far they have come.

setup
{
	CREATE TABLE items (id int PRIMARY KEY, v real[]) WITH (fillfactor = 50, autovacuum_enabled = off);
	INSERT INTO items SELECT i, ARRAY[i, 0] FROM generate_series(1, 3000) AS i;
	INSERT INTO items VALUES (-1, ARRAY[1,0.25]), (-2, ARRAY[2,0.25]), (-3, ARRAY[3,0.25]);
	CREATE ROLE regress_flash_watcher;
}

teardown
{
	DROP TABLE items;
	DROP ROLE regress_flash_watcher;
}

session reader
setup { SET flash.device = cpu; }
step r_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS begun; }
step r_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_pairs { SELECT array_agg(pair ORDER BY pair) AS pairs FROM flash_pairs('items_v', 0.5, 'l2') AS pair; }
step r_nearest
{
	SELECT array_agg(id ORDER BY query_id) AS nearest FROM flash_search_batch('items_v',
		'SELECT n, ARRAY[n, 0.2] FROM generate_series(1, 9) AS n', 1, 'l2');
}
step r_insert { INSERT INTO items VALUES (-9, ARRAY[9,0]); }
step r_commit { COMMIT; }
step r_batch
{
	SELECT count(*) FROM flash_search_batch('items_v', 'SELECT id, v FROM items
		WHERE id < 100 OR pg_advisory_xact_lock_shared(1) IS NULL', 1, 'l2');
}

session writer
setup { SET flash.device = cpu; }
step w_index { CREATE INDEX items_v ON items USING flash (v); }
step w_begin { BEGIN; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step w_change
{
	DELETE FROM items WHERE id = -1;
	UPDATE items SET v = ARRAY[20,0.25] WHERE id = -2;
	INSERT INTO items VALUES (-4, ARRAY[4,0.25]);
}
step w_clear { DELETE FROM items; }
step w_pairs { SELECT array_agg(pair ORDER BY pair) AS pairs FROM flash_pairs('items_v', 0.5, 'l2') AS pair; }
step w_commit { COMMIT; }
step w_vacuum { VACUUM (INDEX_CLEANUP ON) items; }
step w_lock { SELECT pg_advisory_xact_lock(1); }
step w_watch
{
	SELECT datname = current_database() AS here, function, index_relid::regclass, phase, rows_done, rows_total
	FROM flash_stat_progress;
}
step w_stranger { SET LOCAL ROLE regress_flash_watcher; }

# Changes show at their commit, and not before.
permutation w_index w_begin w_change w_pairs r_pairs w_commit r_pairs

# An old snapshot outlasts VACUUM.
permutation w_index r_repeatable w_change w_vacuum r_pairs r_commit r_pairs

# An index that is newer than the snapshot has only the new value of a row updated in place.
permutation r_repeatable w_change w_index r_pairs r_commit r_pairs
permutation r_repeatable w_clear w_index r_pairs r_commit r_pairs

# Each would have found the other's new row.
permutation w_index r_serializable w_serializable r_pairs w_pairs r_insert w_change w_commit r_commit

# A batch fetches only what it finds, under the same rules.
permutation w_index w_begin w_change r_nearest w_commit r_nearest
permutation w_index r_repeatable w_change w_vacuum r_nearest r_commit w_vacuum r_nearest
permutation w_index r_serializable w_serializable r_nearest w_pairs r_insert w_change w_commit r_commit

permutation w_index w_begin w_lock r_batch w_watch w_stranger w_watch w_commit w_watch
