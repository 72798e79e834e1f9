-- Runs the examples of docs/whole-table.md, and checks what they make.
-- Requires: fortunes fashion-mnist
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql
\i :tests/support/whole.sql

\set page docs/whole-table.md
\i :tests/support/examples.sql

SELECT count(*) - (SELECT count(*) FROM cleaned) BETWEEN 200 AND 1000 AS some_removed FROM documents;

-- Texts that differ only in case and white space are certain to be duplicates.
SELECT count(*) = count(DISTINCT lower(regexp_replace(btrim(body, E' \t\n'), '\s+', ' ', 'g'))) AS all_differ
FROM cleaned;
SELECT count(*) > 200 AS many, every(near) AS each_has_a_near_one
FROM (SELECT bool_or(flash_shingles(a.body) <%> flash_shingles(b.body) <= 0.3) AS near
	FROM duplicates AS x JOIN duplicates AS y ON x.group_id = y.group_id AND x.id <> y.id
		JOIN documents AS a ON a.id = x.id JOIN documents AS b ON b.id = y.id
	GROUP BY x.id) AS checked;
SELECT a, b FROM repeats;

SELECT count(*), avg((a.kind = b.kind)::int) > 0.7 AS mostly_of_a_kind
FROM related JOIN items AS a ON a.id = source JOIN items AS b ON b.id = target;
SELECT neighbour_recall('(TABLE related)', 'items_pixels', '<->', values_sql('items_pixels', 'id <= 12'),
	5, NULL, NULL, true, true) >= 0.95 AS recall;
SELECT a.kind, b.kind, count(*) = 3 * (SELECT count(*) FROM items WHERE kind = 5) AS three_each
FROM alternatives JOIN items AS a ON a.id = source JOIN items AS b ON b.id = target GROUP BY 1, 2;
SELECT count(*), count(*) FILTER (WHERE kind = query_id) >= 7 AS mostly_of_the_kind
FROM typical JOIN items USING (id);
