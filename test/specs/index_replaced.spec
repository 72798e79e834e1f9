# REINDEX CONCURRENTLY gives an index's name to a new one.  A statement that has already looked the
# name up goes on with that.
#
# REINDEX waits for the snapshot of "old", and for none that is taken meanwhile.

setup
{
	CREATE TABLE items (id int PRIMARY KEY, v real[]);
	INSERT INTO items SELECT i, ARRAY[i, 0] FROM generate_series(1, 900) AS i;
	CREATE INDEX items_v ON items USING flash (v);
	CREATE TABLE names AS SELECT 'items_v'::regclass AS index;
	CREATE VIEW nearest AS SELECT id FROM flash_search('items_v', ARRAY[5, 0], 1, metric => 'l2');
	CREATE FUNCTION gate() RETURNS boolean IMMUTABLE AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock(1);
		RETURN EXISTS (TABLE names);
	END $$ LANGUAGE plpgsql;
}

teardown { DROP VIEW nearest; DROP TABLE items, names; DROP FUNCTION gate; }

session old
step o_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step o_commit { COMMIT; }
step o_close { SELECT pg_advisory_lock(1); }
step o_open { SELECT pg_advisory_unlock(1); }

session builder
step b_reindex { REINDEX INDEX CONCURRENTLY items_v; }

session reader
setup { SET enable_sort = off; SET jit = off; SET flash.device = cpu; }
step r_declare
{
	BEGIN;
	DECLARE calls CURSOR FOR SELECT
		(SELECT id FROM flash_search('items_v', ARRAY[i, 0], 1, metric => 'l2')) AS search,
		(SELECT id FROM flash_search_batch('items_v', format('SELECT 1, ARRAY[%s, 0]::real[]', i), 1, metric => 'l2')) AS batch,
		(SELECT rows FROM flash_info(CASE WHEN i > 0 THEN 'items_v'::regclass END)) AS info
	FROM generate_series(1, 2) AS i;
}
step r_fetch { FETCH 1 FROM calls; }
step r_state { SELECT c.relname FROM names LEFT JOIN pg_class AS c ON c.oid = index; }
step r_late { SELECT id FROM names, flash_search(index, ARRAY[3, 0], 1, metric => 'l2'); }
step r_plan
{
	BEGIN;
	SELECT id FROM flash_search('items_v', ARRAY[4, 0], 1, metric => 'l2', filter => 'gate()');
}
step r_view { TABLE nearest; }
step r_scans { SELECT pg_stat_get_xact_numscans('items_v'::regclass) > 0 AS by_new_index; }
step r_commit { COMMIT; }

# The reader's lock keeps the old index, under another name.  The last statement gets its number from
# before the change and its snapshot from after it, as any statement may.
permutation o_begin b_reindex r_declare r_fetch o_commit r_state r_fetch r_late r_commit

# The old index is gone before the first call.  A view has the new one.
permutation o_begin b_reindex r_declare o_commit r_state r_fetch r_commit r_view

# The change comes while the search is being planned.
permutation o_close o_begin b_reindex r_plan o_commit o_open r_scans r_commit
