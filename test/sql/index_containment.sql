-- Every search structure finds the long sets that contain a short one, alone and in joins.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

-- Rows of one topic have from 0 to 400 elements, so the shorter lie mostly within the longer.
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, topic_set(id, id % 100, ('{1,2,3,5,10,20,50,100,400}'::int[])[1 + id % 9] * sign(id % 500)::int) AS s
FROM generate_series(1, 1500) AS id;
ALTER TABLE items ADD PRIMARY KEY (id);
ANALYZE items (id);

CREATE FUNCTION recalls(buckets text, OUT single boolean, OUT exact boolean, OUT graph boolean,
	OUT batch boolean, OUT pairs boolean, OUT exact_pairs boolean) SET flash.recall = 0.95 AS $$
DECLARE
	queries text := 'SELECT s FROM items WHERE id % 50 = 0';
BEGIN
	EXECUTE format('CREATE INDEX sets ON items USING flash (s) WITH (buckets = %s, seed = 1)', buckets);
	single := recall('sets', '@->', queries, 3) >= 0.95;
	graph := graph_recall('sets', '@->', 3, sources => 'id % 25 = 0') >= 0.95;
	batch := batch_recall('sets', '@->', 'SELECT id, s[1:10] FROM items WHERE id % 25 = 0', 3) >= 0.95;
	pairs := pair_recall('sets', '@->', 0.4, filter => 'id % 100 < 10') >= 0.95;
	SET LOCAL flash.recall = 1;
	exact := is_exact('sets', '@->', queries, 3);
	exact_pairs := pair_recall('sets', '@->', 0.4, filter => 'id % 100 < 10', sources => 'id % 50 < 2') = 1;
	DROP INDEX sets;
END $$ LANGUAGE plpgsql;

SELECT * FROM unnest('{lsh, auto}'::text[]) AS buckets, recalls(buckets);
