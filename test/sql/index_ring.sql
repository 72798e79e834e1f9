-- More pages are opened after the image was built than the metapage's ring buffer can list.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

-- A row takes a page.  No worker can compact a temporary index, and so few searches do not either.
CREATE TEMPORARY TABLE items (id int, v real[]);
CREATE INDEX items_v ON items USING flash (v) WITH (tables = 1);
CREATE FUNCTION wide(id int) RETURNS real[] IMMUTABLE
RETURN random_vector(id, 8) || array_fill(0::real, '{4100}');
CREATE TEMPORARY VIEW standing AS
SELECT rows, unfolded_rows, segments, page_bytes / 8192 AS pages FROM flash_info('items_v');
SET enable_sort = off;

INSERT INTO items SELECT id, wide(id) FROM generate_series(1, 8300) AS id;
SELECT flash_prewarm('items_v') > 0 AS has_image;

-- Some of them are old pages, so any page may have new rows.
DELETE FROM items WHERE id % 1000 = 0;
VACUUM items;
INSERT INTO items SELECT id, wide(id) FROM generate_series(10001, 11000) AS id;
INSERT INTO items SELECT -id, NULL FROM generate_series(1, 1000) AS id;
INSERT INTO items SELECT id, wide(id) FROM generate_series(11001, 12020) AS id;
TABLE standing;
SELECT is_complete('items_v', '<->', wide(0)::text);

-- They are too few to have all rows trained again.
SELECT flash_prewarm('items_v') > 0 AS has_image;
TABLE standing;

-- All of them are new pages, so a search reads no others.
INSERT INTO items SELECT id, wide(id) FROM generate_series(20001, 22020) AS id;
TABLE standing;
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('items_v'::regclass) AS before \gset
SELECT id FROM items ORDER BY v <-> wide(20001) LIMIT 1;
SELECT pg_stat_get_xact_blocks_fetched('items_v'::regclass) - :before BETWEEN 2020 AND 3000 AS reads_new_pages;
COMMIT;
SELECT id, (SELECT id FROM items ORDER BY v <-> wide(edge.id) LIMIT 1) AS found
FROM unnest('{12019,12020,22020}'::int[]) AS edge (id);
SELECT * FROM flash_check('items_v');

-- A merge takes the pages of the second segment from that segment, so it reads none of the first's.
DELETE FROM items WHERE id BETWEEN 10500 AND 11500 OR id > 20100;
VACUUM items;
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('items_v'::regclass) AS before \gset
SELECT flash_prewarm('items_v') > 0 AS has_image;
SELECT pg_stat_get_xact_blocks_fetched('items_v'::regclass) - :before BETWEEN 4040 AND 4500 AS reads_own_pages;
COMMIT;
TABLE standing;
SELECT is_complete('items_v', '<->', wide(0)::text);
SELECT * FROM flash_check('items_v');
