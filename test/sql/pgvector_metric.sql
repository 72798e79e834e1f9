-- Without a metric, flash_within agrees with flash_search on the column's index, or is refused.
-- Requires: pgvector
\getenv tests PG_ABS_SRCDIR
\i :tests/support/pgvector.sql

-- All rows point the way of the query.  Three are within 1 of it by the Euclidean distance.
CALL for_each_type('CREATE TABLE %1$s_rows (id int PRIMARY KEY, v %1$s);
	INSERT INTO %1$s_rows SELECT i, ARRAY[i, 0]::vector FROM generate_series(1, 9) AS i');

CREATE FUNCTION count_of(rows text) RETURNS text AS $$
DECLARE
	count bigint;
BEGIN
	EXECUTE 'SELECT count(*) FROM ' || rows INTO count;
	RETURN count;
EXCEPTION WHEN ambiguous_parameter THEN
	RETURN 'refused';
END $$ LANGUAGE plpgsql;

CREATE FUNCTION counts(type text, class text, OUT search text, OUT within text, OUT swapped text,
	OUT cosine text, OUT l2 text) AS $$
DECLARE
	query text := format('ARRAY[5, 0]::vector::%s', type);
	start text := format('%s_rows WHERE flash_within(', type);
BEGIN
	EXECUTE format('CREATE INDEX rows_v ON %s_rows USING flash (v %s)', type, format(class, type));
	search := count_of(format('flash_search(''rows_v'', %s, 100, max_distance => 1)', query));
	within := count_of(format('%sv, %s, 1)', start, query));
	swapped := count_of(format('%s%s, v, 1)', start, query));
	cosine := count_of(format('%sv, %s, 1, ''cosine'')', start, query));
	l2 := count_of(format('%sv, %s, 1, ''l2'')', start, query));
	DROP INDEX rows_v;
END $$ LANGUAGE plpgsql;

SELECT format(class, type) COLLATE "C" AS class, counts.*
FROM types, unnest('{flash_%s_ops, %s_cosine_ops, %s_l2_ops, %s_ip_ops}'::text[]) AS class, counts(type, class)
ORDER BY 1;

-- With no index, or with one for the cosine among others, it is the cosine.
SELECT count(*) FROM vector_rows WHERE flash_within(v, '[5,0]', 1);
CREATE INDEX vector_l2 ON vector_rows USING flash (v vector_l2_ops);
SELECT count(*) FROM vector_rows WHERE flash_within(v, '[5,0]', 1);
CREATE INDEX vector_cosine ON vector_rows USING flash (v vector_cosine_ops);
SELECT count(*) FROM vector_rows WHERE flash_within(v, '[5,0]', 1);
