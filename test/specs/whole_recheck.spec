# A row that another transaction has just updated is rechecked, and the subqueries of its statement
# run again.  The plan node of a graph must then return what a Function Scan returns.

setup
{
	CREATE TABLE points (id int PRIMARY KEY, v real[]);
	INSERT INTO points SELECT i, ARRAY[i * i, 0] FROM generate_series(1, 9) AS i;
	CREATE INDEX points_v ON points USING flash (v);
	CREATE TABLE links (point int, nearest bigint);
	INSERT INTO links VALUES (3, NULL);
}

teardown { DROP TABLE points, links; }

session first
step f_move { BEGIN; UPDATE links SET point = 7; }
step f_commit { COMMIT; }

session second
setup { SET flash.device = cpu; }
step s_plan
{
	EXPLAIN (COSTS OFF) UPDATE links
	SET nearest = (SELECT target FROM flash_knn_graph('points_v', 1, 'l2') WHERE source = point);
}
step s_set
{
	UPDATE links
	SET nearest = (SELECT target FROM flash_knn_graph('points_v', 1, 'l2') WHERE source = point)
	RETURNING *;
}
step s_lock
{
	SELECT point FROM links
	WHERE point - 1 = (SELECT target FROM flash_knn_graph('points_v', 1, 'l2') WHERE source = point)
	FOR UPDATE;
}
step s_join
{
	UPDATE links SET nearest = target FROM flash_knn_graph('points_v', 1, 'l2')
	WHERE source = 5 AND point < source * 2 RETURNING point, nearest;
}

permutation s_plan f_move s_set f_commit
permutation f_move s_lock f_commit
permutation f_move s_join f_commit
