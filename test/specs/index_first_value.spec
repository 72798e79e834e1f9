# An index of nothing but NULLs has no dimensions yet.  Its first value may come during a scan, as when
# a new column is filled in.

setup
{
	CREATE TABLE items (id int, v real[], s int[]);
	CREATE INDEX items_v ON items USING flash (v, id);
	CREATE INDEX items_s ON items USING flash (s);
	INSERT INTO items SELECT generate_series(1, 700);
}

teardown { DROP TABLE items; }

session reader
setup { SET enable_sort = off; SET jit = off; SET flash.device = cpu; }
step r_begin
{
	BEGIN;
	DECLARE vectors CURSOR FOR SELECT id FROM items ORDER BY v <-> ARRAY[1, 0]::real[];
	DECLARE sets CURSOR FOR SELECT id FROM items ORDER BY s <%> ARRAY[1];
	MOVE 1 IN vectors;
	MOVE 1 IN sets;
}
step r_vectors { MOVE 698 IN vectors; FETCH ALL FROM vectors; }
step r_sets { MOVE 698 IN sets; FETCH ALL FROM sets; }
step r_commit { SELECT pg_stat_get_xact_numscans(unnest(ARRAY['items_v', 'items_s']::regclass[])) AS scans; COMMIT; }

session writer
step w_fill { UPDATE items SET v = ARRAY[1, 2], s = ARRAY[1, 2] WHERE id = 700; }

permutation r_begin w_fill r_vectors r_sets r_commit
