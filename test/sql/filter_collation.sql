-- Under a nondeterministic collation, texts that differ in their bytes may be equal.
-- Requires: icu
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

SET enable_sort = off;
SET client_min_messages = warning;
CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);
CREATE TABLE items AS
SELECT random_vector(id, 4) AS v, ('{en,EN,En,de}'::text[])[id % 4 + 1] COLLATE caseless AS lang
FROM generate_series(1, 2000) AS id;
CREATE INDEX items_v ON items USING flash (v, lang);

SELECT condition, filtered.* FROM (VALUES ('lang = ''eN'''), ('lang IN (''DE'', ''fr'')'))
	AS conditions (condition), filtered('items_v', '<->', '{0,0,0,1}', condition);

-- A condition in another collation is the executor's.
SELECT condition, is_exact('items_v', '<->', 'VALUES (''{0,0,0,1}'')', 600, condition),
	conditions_of(format('SELECT FROM items WHERE %s ORDER BY v <-> ''{0,0,0,1}'' LIMIT 1', condition))
FROM (VALUES ('lang = ''EN'' COLLATE "C"'), ('lang COLLATE "C" IN (''EN'', ''DE'')'))
	AS conditions (condition), set_config('flash.recall', '1', true);

-- A sketch tells keys apart by their bytes.
SELECT error_of('SELECT flash_sketch_agg(lang) FROM items'),
	flash_sketch_count(flash_sketch_agg(lang COLLATE "C"), 'EN') FROM items;
