# flash_stat_indexes waits for no lock, and does not read another session's temporary index.

setup
{
	CREATE TABLE watched (v real[]);
	CREATE INDEX watched_v ON watched USING flash (v);
}
teardown { DROP TABLE watched; }

session owner
step temporary	{ CREATE TEMP TABLE own (v real[]); CREATE INDEX own_v ON own USING flash (v); }
step rebuild	{ BEGIN; LOCK watched; REINDEX INDEX watched_v; }
step commit		{ COMMIT; DROP TABLE own; }

session monitor
setup			{ SET ROLE pg_monitor; }
step look
{
	SELECT indexrelname, state, page_bytes > 0 AS has_pages FROM flash_stat_indexes
	WHERE relname IN ('watched', 'own') ORDER BY 1;
}

permutation temporary rebuild look commit look
