/*
 * shards.c
 *	  Recognises the tables that Citus has distributed, and foreign partitions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/call/shards.h"

/*
 * Citus lists such tables in pg_dist_partition, as it does reference tables and managed local
 * tables.  The local relation is either empty, or has the stale rows from when it was distributed.
 */
bool
flash_is_distributed(Oid index)
{
	Oid listing = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	bool is_listed;

	if (!OidIsValid(listing))
		return false;

	catalog = table_open(listing, AccessShareLock);
	ScanKeyInit(&key, get_attnum(listing, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(IndexGetRelation(index, false)));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	is_listed = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_listed;
}

void
flash_refuse_distributed(Oid index)
{
	if (flash_is_distributed(index))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("index \"%s\" does not cover the shards of Citus table \"%s\"",
				   get_rel_name(index), get_rel_name(IndexGetRelation(index, false))),
			errdetail("Each shard has an index of its own, and this function reads an index "
					  "directly."),
			errhint("Call it on each shard's index, with run_command_on_shards(). To search all "
					"shards, use flash_search() or flash_search_batch()."));
}

void
flash_refuse_foreign(Oid index, List *partitions)
{
	ListCell *cell;

	foreach (cell, partitions)
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("index \"%s\" does not cover partition \"%s\"", get_rel_name(index),
						   get_rel_name(lfirst_oid(cell))),
					errdetail("The partition is a foreign table, and this function reads an index "
							  "directly."),
					errhint("Call it on each partition's index, on the server that has it."));
}
