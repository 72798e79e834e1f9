/*
 * alter.c
 *	  Checks the options that CREATE INDEX and ALTER INDEX ... SET have just stored.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/objectaccess.h"
#include "commands/defrem.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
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

/*
 * Returns the options in the version of a relation's pg_class row that the current command has
 * written, and copies that row's fixed part to 'row'.  Only a flash index has such options.
 */
static FlashOptions
read_new_options(Oid relation, FormData_pg_class *row)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bytea *options = NULL;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "could not find tuple for relation %u", relation);
	memcpy(row, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	if (OidIsValid(row->relam) && row->relam == get_index_am_oid("flash", true))
		options = extractRelOptions(tuple, RelationGetDescr(catalog), flash_parse_options);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return options ? *(FlashOptions *) options : (FlashOptions){0};
}

/*
 * A partition's index has the options of its parent, and REINDEX CONCURRENTLY copies those of the
 * index that it replaces.  In neither case did the user just write them.
 */
static void
check_created_relation(Oid oid)
{
	FormData_pg_class row;
	FlashOptions options;

	if (ActivePortal != NULL && ActivePortal->commandTag == CMDTAG_REINDEX)
		return;
	options = read_new_options(oid, &row);
	if (!row.relispartition)
		flash_report_ignored_options(&(FlashOptions){0}, &options);
}

/*
 * Refuses an ALTER INDEX ... SET after which the index could not be built again.
 *
 * The relation cache still has the options from before the command.  Only those that it changes
 * are checked, so that whatever an index has can be reset.
 */
static void
check_altered_index(Oid oid)
{
	Relation index = index_open(oid, AccessShareLock);
	FlashOptions before = *flash_options(index);
	FormData_pg_class row;
	FlashOptions changed = read_new_options(oid, &row);

	if (changed.buckets == before.buckets)
		changed.buckets = FLASH_BUCKETS_AUTO;
	if (changed.hashes_per_table == before.hashes_per_table)
		changed.hashes_per_table = 0;
	if (changed.dimensions == before.dimensions)
		changed.dimensions = 0;

	flash_check_options(&changed, flash_column_type(index));
	if (changed.dimensions != 0)
		check_new_dimensions(index, changed.dimensions);
	flash_report_ignored_options(&before, &changed);
	index_close(index, NoLock);
}

/*
 * An access method is not told whose options it parses, nor for which command, but this hook is
 * called once they are stored.  It is in place by then even in a session's first command, because
 * defining or opening the index loads the library.
 */
static void
check_stored_options(ObjectAccessType access, Oid class, Oid object, int subobject, void *argument)
{
	if (previous_object_access_hook)
		previous_object_access_hook(access, class, object, subobject, argument);

	if (class != RelationRelationId || subobject != 0)
		return;
	if (access == OAT_POST_CREATE && !((ObjectAccessPostCreate *) argument)->is_internal)
		check_created_relation(object);
	else if (access == OAT_POST_ALTER && get_rel_relkind(object) == RELKIND_INDEX &&
			 flash_oid_is_index(object))
		check_altered_index(object);
}

void
flash_install_alter_hook(void)
{
	previous_object_access_hook = object_access_hook;
	object_access_hook = check_stored_options;
}
