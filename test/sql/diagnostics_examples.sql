-- Runs the examples of docs/diagnostics.md.  They show times, so only their errors are kept.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\set page docs/diagnostics.md
\o /dev/null
\i :tests/support/examples.sql
\o

-- A row shares its cell with others of its topic, as the page shows.
SELECT mode() WITHIN GROUP (ORDER BY items.id % 50) AS usual_topic
FROM flash_hashes('items_embedding', (SELECT embedding FROM items WHERE id = 7)) AS h
	JOIN flash_buckets('items_embedding', h.table_number, h.bucket) AS b USING (segment)
	JOIN items ON items.ctid = b.heap_tid;
SELECT recall >= 0.95 AS recall FROM flash_recall('items_embedding', samples => 20);
