-- The tables of the differential test, in the first schema of the search path.

-- Some values are NULL, some are zero or empty, some are long, and some occur several times.
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT id, id % 10 AS tenant, CASE WHEN id % 23 > 0 THEN id % 3 = 0 END AS flag, 'l' || id % 4 AS lang,
	abs(hashint4(id)) % 100 AS price, nullif(id % 150, 77) AS doc, ARRAY[id % 30, 100 + id % 97] AS tags,
	CASE WHEN id % 211 > 0 THEN random_vector(id % 2700, 16, sign(id % 307)) END AS v,
	CASE WHEN id % 223 > 0 THEN
		topic_set(id % 2700, id % 30, CASE id % 311 WHEN 0 THEN 0 WHEN 1 THEN 400 ELSE 12 END) END AS s
FROM generate_series(1, 4500) AS id;
ALTER TABLE items ADD PRIMARY KEY (id);

CREATE TABLE parts (LIKE items) PARTITION BY RANGE (id);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (2000);
CREATE TABLE parts_high AS SELECT s, doc, v, tags, lang, price, flag, tenant, id FROM items LIMIT 0;
ALTER TABLE parts_high ALTER id SET NOT NULL;
ALTER TABLE parts ATTACH PARTITION parts_high FOR VALUES FROM (2000) TO (4200);
CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE items;

-- A search can take its rows from these.  The rows of a document or a tag have similar sets.
CREATE INDEX ON items (doc);
CREATE INDEX ON items USING gin (tags);
CREATE INDEX ON parts_high (doc);
CREATE INDEX ON parts_low USING gin (tags);
CREATE TABLE docs AS SELECT id::bigint, id % 40 AS owner FROM generate_series(0, 159) AS id;

CREATE VIEW halves AS SELECT * FROM items WHERE id % 2 = 0 UNION ALL SELECT * FROM parts WHERE id % 2 = 1;

-- The first has a row for most tenants, and two for some.
CREATE TABLE groups AS SELECT g AS number, g % 8 AS tenant FROM generate_series(1, 10) AS g;
CREATE INDEX ON groups (tenant);
CREATE TABLE probes AS
SELECT id, CASE WHEN id > 1 THEN random_vector(-id, 16) END AS v, topic_set(-id, id, 12) AS s
FROM generate_series(1, 6) AS id;

-- The policies are on a filter column, on a column without an index, on two with one, and on a subquery.
DO $$
DECLARE
	name text;
BEGIN
	FOREACH name IN ARRAY '{items,parts}'::text[] LOOP
		EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
		EXECUTE format('CREATE POLICY by_tenant ON %I TO by_tenant USING (tenant IN (1, 2, 3, 4))', name);
		EXECUTE format('CREATE POLICY by_price ON %I TO by_price USING (price < 60)', name);
		EXECUTE format('CREATE POLICY by_tag ON %I TO by_tag USING (tags @> ARRAY[3] OR doc < 9)', name);
		EXECUTE format('CREATE POLICY by_owner ON %I TO by_owner USING (doc IN (SELECT id FROM docs WHERE owner < 5))',
			name);
	END LOOP;
	EXECUTE format('GRANT USAGE ON SCHEMA %I TO PUBLIC', current_schema);
	EXECUTE format('GRANT ALL ON ALL TABLES IN SCHEMA %I TO PUBLIC', current_schema);
END $$;
ANALYZE items, parts, docs, groups, probes;
