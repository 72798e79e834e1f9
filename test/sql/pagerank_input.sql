-- What the PageRank functions refuse, whose rights they have, and that they can be cancelled.
SET flash.device = cpu;
CREATE TABLE follows (follower integer, followed integer);
INSERT INTO follows VALUES (1, 2), (2, 1), (3, 4);

SELECT flash_pagerank(NULL);
SELECT flash_pagerank('');
SELECT flash_pagerank('TABLE follows; TABLE follows');
SELECT flash_pagerank('SELECT follower, folowed FROM follows');
SELECT flash_pagerank('SELECT follower FROM follows');
SELECT flash_pagerank('SELECT 1, 2, 3, 4');
SELECT flash_pagerank('SELECT 1, now()');

SELECT flash_pagerank('SELECT NULL, 2');
SELECT flash_pagerank('VALUES (1, 2), (2, NULL)');
SELECT flash_pagerank('SELECT 1.5, 2');
SELECT flash_pagerank('SELECT 1, 2.5::real');
SELECT flash_pagerank('SELECT 9223372036854775808, 2');
SELECT flash_pagerank('SELECT 1, 2 ^ 63');
SELECT flash_pagerank($$SELECT 'NaN'::numeric, 2$$);
SELECT flash_pagerank($$SELECT 'one', 2$$);

SELECT flash_pagerank('SELECT 1, 2, NULL::real');
SELECT flash_pagerank('SELECT 1, 2, -0.5');
SELECT flash_pagerank($$SELECT 1, 2, 'NaN'::float8$$);
SELECT flash_pagerank($$SELECT 1, 2, 'Infinity'::numeric$$);

SELECT flash_pagerank('TABLE follows', reset => 0);
SELECT flash_pagerank('TABLE follows', reset => 1.01);
SELECT flash_pagerank('TABLE follows', reset => 'NaN');
SELECT flash_pagerank('TABLE follows', reset => NULL);
SELECT flash_pagerank('TABLE follows', walks => 0);
SELECT flash_pagerank('TABLE follows', seed => NULL);
SELECT flash_pagerank('SELECT 1 / 0, 1', reset => 1e-300);
SELECT flash_pagerank('TABLE follows', reset => 1, walks => 500000000000000000);

SELECT flash_pagerank_from('TABLE follows', NULL);
SELECT flash_pagerank_from('TABLE follows', 'SELECT 1');
SELECT flash_pagerank_from('TABLE follows', 'SELECT NULL::int, 1');
SELECT flash_pagerank_from('TABLE follows', 'SELECT 7, 1, -1');
SELECT flash_pagerank_from('TABLE follows', 'VALUES (7, 1), (8, 5)');
SELECT flash_pagerank_from('TABLE follows', 'SELECT 7, -9223372036854775808');
SELECT flash_pagerank_from('TABLE follows', 'VALUES (7, 1, 1), (8, 1, 0), (8, 2, 0)');
SELECT flash_pagerank_from('TABLE follows', 'SELECT 7, 1', top => 0);

-- Nothing is written.
CREATE FUNCTION unfollow() RETURNS integer AS 'DELETE FROM follows RETURNING 1' LANGUAGE sql;
SELECT flash_pagerank('DELETE FROM follows RETURNING *');
SELECT flash_pagerank('WITH gone AS (DELETE FROM follows RETURNING *) TABLE gone');
SELECT flash_pagerank('SELECT * INTO copied FROM follows');
SELECT flash_pagerank('SELECT * FROM follows FOR UPDATE');
SELECT flash_pagerank_from('TABLE follows', 'SELECT 1, unfollow()');
SELECT count(*) FROM follows;

CREATE ROLE regress_ranker;
SET ROLE regress_ranker;
SELECT flash_pagerank('TABLE follows');
RESET ROLE;
GRANT SELECT ON follows TO regress_ranker;
ALTER TABLE follows ENABLE ROW LEVEL SECURITY;
CREATE POLICY early ON follows USING (follower < 3);
SET ROLE regress_ranker;
SELECT node FROM flash_pagerank('TABLE follows', walks => 1) ORDER BY 1;
RESET ROLE;
DROP TABLE follows;
DROP ROLE regress_ranker;

-- One walk that would take months.
SET statement_timeout = '200ms';
SELECT flash_pagerank_from('VALUES (1, 2)', 'VALUES (1, 1)', reset => 1e-15, walks => 1);
