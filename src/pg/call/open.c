/*
 * open.c
 *	  Opens the index that a function's argument names, and checks the right to read it directly.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/call/open.h"
#include "pg/call/shards.h"
#include "pg/common/compat.h"
#include "pg/storage/options.h"

#define REPLACED_SUFFIX "_ccold"

void
flash_require_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", name));
}

int
flash_integer_argument(FunctionCallInfo fcinfo, int number, const char *name, int least)
{
	flash_require_argument(fcinfo, number, name);
	if (PG_GETARG_INT32(number) < least)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at least %d, not %d", name, least, PG_GETARG_INT32(number)));
	return PG_GETARG_INT32(number);
}

char *
flash_text_argument(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(number));
}

char *
flash_qualified_name(Oid relation)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
									  get_rel_name(relation));
}

/* The usual mistake is to pass the table, or another of its indexes.  Suggest the right one. */
static int
errhint_flash_index(Oid relation)
{
	Oid indexed = IndexGetRelation(relation, true);
	Relation table = relation_open(OidIsValid(indexed) ? indexed : relation, AccessShareLock);
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	relation_close(table, NoLock);
	foreach (cell, indexes)
		if (flash_oid_is_index(lfirst_oid(cell)))
			return errhint("Pass the index %s.", flash_qualified_name(lfirst_oid(cell)));
	return errhint("Pass the name of an index made by CREATE INDEX ... USING flash.");
}

/* Locks the table first, as every other command does.  Returns NULL if the relation is gone. */
static Relation
try_open(Oid oid)
{
	Oid table = IndexGetRelation(oid, true);

	if (OidIsValid(table))
		LockRelationOid(table, AccessShareLock);
	return try_relation_open(oid, AccessShareLock);
}

/*
 * REINDEX CONCURRENTLY gives an index's name to a new one, and then drops the old, while statements
 * that have looked the name up go on.  Their snapshots still show it, perhaps with the suffix that
 * marks the old index.  Returns the flash index that has that name now, if any.
 */
static Oid
find_successor(Oid oid)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	Oid successor = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, GetActiveSnapshot(), 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);
		char *name = pstrdup(NameStr(form->relname));
		char *suffix = strrchr(name, '_');

		if (suffix != NULL && strncmp(suffix, REPLACED_SUFFIX, strlen(REPLACED_SUFFIX)) == 0)
			*suffix = '\0';
		successor = get_relname_relid(name, form->relnamespace);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return flash_oid_is_index(successor) ? successor : InvalidOid;
}

Relation
flash_open_index(Oid oid)
{
	Relation index = try_open(oid);
	bool is_usable = index != NULL && (index->rd_index == NULL || index->rd_index->indisvalid);
	Oid successor = is_usable ? InvalidOid : find_successor(oid);

	if (OidIsValid(successor))
	{
		if (index != NULL)
			relation_close(index, NoLock);
		oid = successor;
		index = try_open(oid);
	}

	if (index == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("index with OID %u does not exist", oid),
			errhint("REINDEX CONCURRENTLY changes an index's OID. Pass the index by its name."));
	if (index->rd_index == NULL || !flash_oid_is_index(oid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a flash index", get_rel_name(oid)), errhint_flash_index(oid));
	if (!index->rd_index->indisvalid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" is not valid", RelationGetRelationName(index)),
				index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX
					? errhint("Attach an index of every partition to it.")
					: errhint("Wait until it is built, or rebuild it with REINDEX."));
	return index;
}

static void
check_right(Oid table, FlashRight right)
{
	ObjectType type = get_relkind_objtype(get_rel_relkind(table));
	Oid schema = get_rel_namespace(table);

	/* An index that is given by its OID has not been looked up in its schema. */
	if (flash_schema_usage(schema) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA, get_namespace_name(schema));
	if (right == FLASH_OWN)
	{
		if (!flash_owns_relation(table))
			aclcheck_error(ACLCHECK_NOT_OWNER, type, get_rel_name(table));
		return;
	}

	if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, type, get_rel_name(table));
	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security hides rows of table \"%s\"", get_rel_name(table)),
				errdetail("This function tells about all rows of the index."));
}

static void
check_readable(Relation index)
{
	if (RELATION_IS_OTHER_TEMP(index))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary indexes of other sessions"));
	if (!RelationIsPermanent(index) && RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary or unlogged relations during recovery"));
}

List *
flash_index_leaves(Oid oid, FlashRight right)
{
	Relation index = flash_open_index(oid);
	List *leaves = NIL;
	ListCell *cell;

	check_right(index->rd_index->indrelid, right);
	oid = RelationGetRelid(index);
	flash_refuse_distributed(oid);
	if (index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX)
		flash_refuse_foreign(oid,
							 find_all_inheritors(index->rd_index->indrelid, AccessShareLock, NULL));
	index_close(index, NoLock);

	foreach (cell, find_all_inheritors(oid, AccessShareLock, NULL))
	{
		index = index_open(lfirst_oid(cell), NoLock);
		if (index->rd_rel->relkind == RELKIND_INDEX)
		{
			check_readable(index);
			leaves = lappend_oid(leaves, lfirst_oid(cell));
		}
		index_close(index, NoLock);
	}
	return leaves;
}

void
flash_visit_leaves(List *leaves, void (*visit)(Relation index, void *argument), void *argument)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash leaf index", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ListCell *cell;

	foreach (cell, leaves)
	{
		Relation index = index_open(lfirst_oid(cell), NoLock);

		visit(index, argument);
		index_close(index, NoLock);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
