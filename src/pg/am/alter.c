/*
 * alter.c
 *	  Checks the options of ALTER INDEX ... SET against the index's column and rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/objectaccess.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/am/am.h"
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"

static object_access_hook_type previous_object_access_hook;

/* Later inserts check their values against the option.  This checks the existing rows. */
static void
check_new_dimensions(Relation index, uint32 dimensions)
{
	FlashMeta meta;

	/* ALTER INDEX chooses its lock before it loads this library, so it may have a weaker one. */
	LockRelation(index, AccessExclusiveLock);

	if (!index->rd_index->indisvalid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot set the dimensions of invalid index \"%s\"",
					   RelationGetRelationName(index)),
				errhint("Reset the option \"dimensions\" if it is set, and REINDEX first."));

	meta = flash_read_meta(index);
	if (meta.shape.dimensions != dimensions && flash_has_live_values(index, &meta))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot set the dimensions of index \"%s\" to %u, because its rows have %u",
					   RelationGetRelationName(index), dimensions, meta.shape.dimensions),
				errdetail("Deleted rows count until VACUUM removes them."));
}

/* The options in the version of the index's pg_class row that the current command has written. */
static FlashOptions
read_new_options(Oid index)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bytea *options;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(index));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "could not find tuple for index %u", index);
	options = extractRelOptions(tuple, RelationGetDescr(catalog), flash_parse_options);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return options ? *(FlashOptions *) options : (FlashOptions){0};
}

/*
 * The relation cache still has the options from before the command.  Only those that it changes
 * are checked, so that whatever an index has can be reset.
 */
static void
check_altered_index(Oid oid)
{
	Relation index = index_open(oid, AccessShareLock);
	FlashOptions before = *flash_options(index);
	FlashOptions changed = read_new_options(oid);

	if (changed.buckets == before.buckets)
		changed.buckets = FLASH_BUCKETS_AUTO;
	if (changed.hashes_per_table == before.hashes_per_table)
		changed.hashes_per_table = 0;
	if (changed.dimensions == before.dimensions)
		changed.dimensions = 0;

	flash_check_options(&changed, flash_column_type(index)->kind);
	if (changed.dimensions != 0)
		check_new_dimensions(index, changed.dimensions);
	index_close(index, NoLock);
}

/*
 * Refuses an ALTER INDEX ... SET after which the index could not be built again.  An access method
 * is not told whose options it parses, but this hook is called once they are stored.  It is in
 * place by then even in a session's first command, because opening the index loads the library.
 */
static void
check_altered_object(ObjectAccessType access, Oid class, Oid object, int subobject, void *argument)
{
	if (previous_object_access_hook)
		previous_object_access_hook(access, class, object, subobject, argument);

	if (access == OAT_POST_ALTER && class == RelationRelationId && subobject == 0 &&
		get_rel_relkind(object) == RELKIND_INDEX && flash_oid_is_index(object))
		check_altered_index(object);
}

void
flash_install_alter_hook(void)
{
	previous_object_access_hook = object_access_hook;
	object_access_hook = check_altered_object;
}
