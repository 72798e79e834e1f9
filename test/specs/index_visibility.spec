# A scan returns the rows that its snapshot sees, whether they are in the image or newer.
#
# The rows that are changed have negative ids, so a search for those reads the whole index.

setup
{
	CREATE TABLE items (id int, v real[]);
	INSERT INTO items SELECT i, ARRAY[cos(i), sin(i), cos(3 * i)] FROM generate_series(-3, 2000) AS i;
	CREATE INDEX items_v ON items USING flash (v);
	CREATE VIEW marked AS SELECT id FROM items WHERE id < 0 ORDER BY v <-> ARRAY[1, 1, 1]::real[] LIMIT 10;
}

teardown
{
	DROP VIEW marked;
	DROP TABLE items;
}

session reader
setup { SET enable_sort = off; SET jit = off; SET flash.device = cpu; }
step r_plan { EXPLAIN (COSTS OFF) TABLE marked; }
step r_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step r_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_search { SELECT array_agg(id ORDER BY id) AS ids FROM marked; }
step r_nearest { SELECT id < 0 AS is_new FROM items ORDER BY v <-> ARRAY[5, 5, 5]::real[] LIMIT 1; }
step r_lock { SELECT id, v <#> ARRAY[1, 1, 1]::real[] AS distance FROM items WHERE id < -1 AND id > -3 ORDER BY 2 LIMIT 1 FOR UPDATE; }
step r_insert { INSERT INTO items VALUES (-9, ARRAY[1, 1, 1]::real[]); }
step r_commit { COMMIT; }

session writer
setup { SET enable_sort = off; SET jit = off; SET flash.device = cpu; }
step w_begin { BEGIN; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step w_change
{
	DELETE FROM items WHERE id = -1;
	UPDATE items SET v = ARRAY[2, 2, 2]::real[] WHERE id = -2;
	UPDATE items SET id = -30 WHERE id = -3;
	INSERT INTO items VALUES (-4, ARRAY[5, 5, 5]::real[]);
}
step w_fold
{
	INSERT INTO items SELECT i, ARRAY[cos(i), sin(i), 0] FROM generate_series(2001, 3000) AS i;
	SELECT flash_prewarm('items_v') > 0 AS has_image;
}
step w_search { SELECT array_agg(id ORDER BY id) AS ids FROM marked; }
step w_commit { COMMIT; }
step w_rollback { ROLLBACK; }
step w_vacuum { VACUUM (INDEX_CLEANUP ON) items; }

# Changes show at their commit, and not before.
permutation r_plan w_begin w_change w_search r_search r_nearest w_commit r_search r_nearest

# An image may hold rows that are never committed.
permutation w_begin w_change w_fold r_search r_nearest w_rollback r_search r_nearest

# An old snapshot outlasts VACUUM and a newer image.
permutation r_repeatable r_search w_change w_vacuum w_fold r_search r_nearest r_commit r_search

# A row that is updated while it is being locked is followed, and its distance is computed again.
permutation w_begin w_change r_lock w_commit

# Each would have found the other's new row.
permutation r_serializable w_serializable r_search w_search r_insert w_change w_commit r_commit
