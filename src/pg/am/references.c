/*
 * references.c
 *	  Keeps views and other definitions that name an index working after REINDEX CONCURRENTLY.
 *
 * flash's functions take an index as a regclass, which a stored definition keeps as an OID.
 * REINDEX CONCURRENTLY builds a new index, gives it the old one's name and moves the dependencies
 * to it, but leaves those constants.  The definition could then be neither run nor dumped.
 *
 * No hook reports the exchange.  So a concurrent build notes the names of the table's other
 * indexes, and looks before each commit whether the new index has taken one.  If so, the constants
 * are changed in that same transaction.  A definition means the same before and after, and the old
 * index stays until its users have finished, so nothing waits for a lock on the definition.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/am/am.h"

/* An index that a new one may be about to replace. */
typedef struct Replacement
{
	Oid old_index;
	Oid new_index;
	NameData name; /* the old one's */
} Replacement;

/* A catalog whose rows have expressions that may call a function that is not immutable. */
typedef struct Catalog
{
	Oid relation;
	Oid oid_index;
	AttrNumber oid;
	AttrNumber table; /* the relation whose cache entry has the expressions, if any */
} Catalog;

static const Catalog catalogs[] = {
	{AttrDefaultRelationId, AttrDefaultOidIndexId, Anum_pg_attrdef_oid, Anum_pg_attrdef_adrelid},
	{ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_oid,
	 Anum_pg_constraint_conrelid},
	{PolicyRelationId, PolicyOidIndexId, Anum_pg_policy_oid, Anum_pg_policy_polrelid},
	{ProcedureRelationId, ProcedureOidIndexId, Anum_pg_proc_oid, InvalidAttrNumber},
	{RewriteRelationId, RewriteOidIndexId, Anum_pg_rewrite_oid, Anum_pg_rewrite_ev_class},
	{TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, Anum_pg_trigger_tgrelid},
	{TypeRelationId, TypeOidIndexId, Anum_pg_type_oid, InvalidAttrNumber},
};

/* Replacements, in TopMemoryContext.  Each lasts until its new index is valid or has failed. */
static List *watched;

static bool
replace_constants(Node *node, void *context)
{
	const Replacement *replacement = context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, replace_constants, context, 0);
	if (IsA(node, Const))
	{
		Const *constant = (Const *) node;

		if (constant->consttype == REGCLASSOID && !constant->constisnull &&
			DatumGetObjectId(constant->constvalue) == replacement->old_index)
			constant->constvalue = ObjectIdGetDatum(replacement->new_index);
	}
	return expression_tree_walker(node, replace_constants, context);
}

/* Returns a copy of a catalog's row, with the new index in all of its expressions. */
static HeapTuple
replace_in_row(HeapTuple row, TupleDesc columns, Replacement *replacement)
{
	Datum *values = palloc(columns->natts * sizeof(Datum));
	bool *nulls = palloc(columns->natts * sizeof(bool));

	heap_deform_tuple(row, columns, values, nulls);
	for (int i = 0; i < columns->natts; i++)
	{
		if (TupleDescAttr(columns, i)->atttypid == PG_NODE_TREEOID && !nulls[i])
		{
			Node *tree = stringToNode(TextDatumGetCString(values[i]));

			(void) replace_constants(tree, replacement);
			values[i] = CStringGetTextDatum(nodeToString(tree));
		}
	}
	return heap_form_tuple(columns, values, nulls);
}

static void
update_definition(const Catalog *catalog, Oid object, Replacement *replacement)
{
	Relation relation = table_open(catalog->relation, RowExclusiveLock);
	TupleDesc columns = RelationGetDescr(relation);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, catalog->oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	scan = systable_beginscan(relation, catalog->oid_index, true, NULL, 1, &key);
	if (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Oid table = InvalidOid;
		bool is_null;

		CatalogTupleUpdate(relation, &row->t_self, replace_in_row(row, columns, replacement));
		if (catalog->table != InvalidAttrNumber)
			table = DatumGetObjectId(heap_getattr(row, catalog->table, columns, &is_null));
		if (OidIsValid(table))
			CacheInvalidateRelcacheByRelid(table);
	}
	systable_endscan(scan);
	table_close(relation, RowExclusiveLock);

	/* The same definition may be updated again, for another index. */
	CommandCounterIncrement();
}

/* The dependencies are already on the new index. */
static void
update_dependents(Replacement *replacement)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(replacement->new_index));
	scan =
		systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(row);

		for (size_t i = 0; i < lengthof(catalogs); i++)
			if (catalogs[i].relation == dependency->classid)
				update_definition(&catalogs[i], dependency->objid, replacement);
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
}

/* A new index becomes valid in the transaction that gives it its final name. */
static void
finish_replacements(void)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach (cell, watched)
	{
		Replacement *replacement = lfirst(cell);

		if (!get_index_isvalid(replacement->new_index))
			continue;
		if (namestrcmp(&replacement->name, get_rel_name(replacement->new_index)) == 0)
		{
			/* Long definitions are in TOAST tables, which cannot be used without a snapshot. */
			PushActiveSnapshot(GetTransactionSnapshot());
			update_dependents(replacement);
			PopActiveSnapshot();
		}
		watched = foreach_delete_current(watched, cell);
		pfree(replacement);
	}
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT && watched != NIL)
		finish_replacements();
	else if (event == XACT_EVENT_ABORT)
	{
		list_free_deep(watched);
		watched = NIL;
	}
}

void
flash_references_watch(Relation heap, Relation index)
{
	static bool is_registered;
	ListCell *cell;

	if (!is_registered)
	{
		RegisterXactCallback(end_transaction, NULL);
		is_registered = true;
	}

	foreach (cell, RelationGetIndexList(heap))
	{
		Replacement replacement = {lfirst_oid(cell), RelationGetRelid(index)};
		MemoryContext caller;

		if (replacement.old_index == replacement.new_index)
			continue;
		namestrcpy(&replacement.name, get_rel_name(replacement.old_index));

		caller = MemoryContextSwitchTo(TopMemoryContext);
		watched = lappend(watched,
						  memcpy(palloc(sizeof(Replacement)), &replacement, sizeof(Replacement)));
		MemoryContextSwitchTo(caller);
	}
}
