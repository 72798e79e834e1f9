-- A bad vector is refused by an insert, a build and a query alike, and leaves the index whole.
\getenv tests PG_ABS_SRCDIR
\i :tests/support/helpers.sql

CREATE TABLE items (id int, v real[]);
INSERT INTO items SELECT id, random_vector(id, 3) FROM generate_series(1, 2000) AS id;
CREATE INDEX items_v ON items USING flash (v);
CREATE TABLE unindexed (v real[]);
SET enable_sort = off;

CREATE TABLE bad (name text, v real[]);
INSERT INTO bad VALUES
	('short', '{1,2}'), ('long', '{1,2,3,4}'), ('NULL element', '{1,NULL,3}'), ('NaN', '{1,2,NaN}'),
	('infinity', '{Infinity,2,3}'), ('-infinity', '{1,-Infinity,3}'), ('empty', '{}'),
	('matrix', '{{1,2,3}}'), ('past the limit', array_fill(1, '{16001}'));

SELECT name, error_of(format('INSERT INTO items VALUES (0, %L)', v)) AS insert FROM bad;
SELECT name, error_of(format('SELECT FROM items ORDER BY v <=> %L LIMIT 1', v)) AS query FROM bad;
SELECT name, error_of(format($$INSERT INTO unindexed VALUES ('{1,2,3}'), (%L);
	CREATE INDEX unindexed_v ON unindexed USING flash (v)$$, v)) AS build
FROM bad;
UPDATE items SET v[2] = NULL WHERE id = 1;
UPDATE items SET v[4] = 1 WHERE id = 1;

SELECT dimensions, rows FROM flash_info('items_v');
SELECT operator, is_complete('items_v', operator, '{1,2,3}') FROM dense_operators;

-- Other bounds, a null bitmap with no NULL, and other numeric types make the same vector.
INSERT INTO items VALUES (-1, '[0:2]={7,8,9}'), (-2, ARRAY[7, 8, 9]), (-3, ARRAY[7.0, 8.0, 9.0]),
	(-4, ('{NULL,7,8,9}'::real[])[2:]);
SELECT id, v <-> '[5:7]={7,8,9}' AS distance FROM items ORDER BY distance, id LIMIT 4;

-- The option fixes the dimensions before there is a row.
CREATE INDEX unindexed_v ON unindexed USING flash (v) WITH (dimensions = 2);
INSERT INTO unindexed VALUES ('{1}');
SELECT FROM unindexed ORDER BY v <-> '{1,2,3}' LIMIT 1;
CREATE INDEX ON items USING flash (v) WITH (dimensions = 2);

-- Without it, the first good vector does.
TRUNCATE items;
INSERT INTO items VALUES (1, '{1,NaN}');
INSERT INTO items VALUES (1, NULL), (2, '{1,2,3,4}');
SELECT dimensions FROM flash_info('items_v');
DELETE FROM items;
REINDEX INDEX items_v;
INSERT INTO items VALUES (1, '{1,2,3,4,5}');
SELECT dimensions FROM flash_info('items_v');

-- What the access method does not do.
SELECT error_of(statement) FROM (VALUES
	('CREATE INDEX ON items USING flash (id)'),
	('CREATE INDEX ON items USING flash ((v::float8[]))'),
	('CREATE UNIQUE INDEX ON items USING flash (v)'),
	('CREATE INDEX ON items USING flash (v DESC)'),
	('CLUSTER items USING items_v')
) AS statements (statement);

SELECT count(*) > 0 AS found, every(amvalidate(c.oid)) AS valid
FROM pg_opclass AS c JOIN pg_am AS a ON a.oid = opcmethod WHERE amname = 'flash';
CREATE OPERATOR CLASS unsupported_ops FOR TYPE real[] USING flash AS
	OPERATOR 1 <-> FOR ORDER BY float_ops;
CREATE OPERATOR CLASS misnumbered_ops FOR TYPE real[] USING flash AS
	OPERATOR 99 <-> FOR ORDER BY float_ops, FUNCTION 1 flash_dense_support(internal);
\set VERBOSITY sqlstate
SELECT opcname, amvalidate(oid) FROM pg_opclass WHERE opcnamespace = 'test'::regnamespace ORDER BY oid;
DROP OPERATOR FAMILY unsupported_ops USING flash;
DROP OPERATOR FAMILY misnumbered_ops USING flash;
