/*
 * values.c
 *	  Fetches rows by the TIDs that the executor gave, and applies the metric's operator to them.
 *
 * A whole-table search comes back to a row many times within a short while, because it takes
 * similar queries together.  So the cache is simply emptied when it is full.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/random.h"
#include "index/compat.h"
#include "index/values.h"

typedef struct Cached
{
	uint32 row;
	char status;
	Datum value;
} Cached;

#define SH_PREFIX cached
#define SH_ELEMENT_TYPE Cached
#define SH_KEY_TYPE uint32
#define SH_KEY row
#define SH_HASH_KEY(table, key) flash_mix32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define FIRST_CACHED 256

/* How to read one leaf's rows.  Partitions may have their columns in any order. */
typedef struct Access
{
	TupleTableSlot *slot; /* NULL until first used */
	AttrNumber column;
	ExprState *expression; /* instead of the column, in an expression index */
} Access;

struct FlashValues
{
	const FlashRoster *roster;
	MemoryContext context;
	ExprContext *scratch;
	Access *accesses;
	TupleTableSlot *pinning;

	FlashMetric metric;
	FmgrInfo distance; /* the operators of sets and sparse vectors keep the query in here */
	Datum query;	   /* 0 until the row that is aimed at has been fetched */
	uint32 query_row;
	MemoryContext query_context;

	bool recur;
	size_t memory;
	MemoryContext cache_context;
	cached_hash *cache;
};

FlashValues *
flash_values_begin(const FlashRoster *roster, FlashMetric metric, size_t memory, bool recur)
{
	FlashValues *values = palloc(sizeof(FlashValues));
	Oid type = roster->index->rd_opcintype[0];
	Oid opno = get_opfamily_member(roster->index->rd_opfamily[0], type, type, metric);

	*values = (FlashValues){
		.roster = roster,
		.context = CurrentMemoryContext,
		.scratch = CreateStandaloneExprContext(),
		.accesses = palloc0(roster->leaf_count * sizeof(Access)),
		.metric = metric,
		.query_row = FLASH_NO_ROW,
		.query_context =
			AllocSetContextCreate(CurrentMemoryContext, "flash query", ALLOCSET_DEFAULT_SIZES),
		.recur = recur,
		.memory = memory,
		.cache_context = GenerationContextCreate(CurrentMemoryContext, "flash values", 0,
												 ALLOCSET_DEFAULT_INITSIZE, (Size) 1 << 20),
	};
	values->cache = cached_create(CurrentMemoryContext, FIRST_CACHED, NULL);
	fmgr_info(get_opcode(opno), &values->distance);
	return values;
}

void
flash_values_end(FlashValues *values)
{
	for (uint32 i = 0; i < values->roster->leaf_count; i++)
		if (values->accesses[i].slot)
			ExecDropSingleTupleTableSlot(values->accesses[i].slot);
	FreeExprContext(values->scratch, true);
}

static void
prepare_access(FlashValues *values, const FlashLeaf *leaf, Access *access)
{
	MemoryContext caller = MemoryContextSwitchTo(values->context);

	access->slot = table_slot_create(leaf->heap, NULL);
	access->column = leaf->index->rd_index->indkey.values[0];
	if (access->column == InvalidAttrNumber)
		access->expression = ExecInitExpr(linitial(RelationGetIndexExpressions(leaf->index)), NULL);
	MemoryContextSwitchTo(caller);
}

static Access *
fetch_row(FlashValues *values, uint32 row)
{
	FlashMember *member = &values->roster->members[row];
	const FlashLeaf *leaf = &values->roster->leaves[member->leaf];
	Access *access = &values->accesses[member->leaf];

	if (access->slot == NULL)
		prepare_access(values, leaf, access);
	if (values->pinning != NULL && values->pinning != access->slot)
		ExecClearTuple(values->pinning);
	values->pinning = access->slot;

	if (!table_tuple_fetch_row_version(leaf->heap, &member->tid, values->roster->snapshot,
									   access->slot))
		elog(ERROR, "could not fetch row (%u,%u) of \"%s\" again",
			 ItemPointerGetBlockNumber(&member->tid), ItemPointerGetOffsetNumber(&member->tid),
			 RelationGetRelationName(leaf->heap));
	return access;
}

static Datum
copy_to(MemoryContext context, Datum value)
{
	size_t size = VARSIZE_ANY(DatumGetPointer(value));

	return PointerGetDatum(memcpy(MemoryContextAlloc(context, size), DatumGetPointer(value), size));
}

static void
cache_value(FlashValues *values, uint32 row, Datum value)
{
	bool found;

	if (MemoryContextMemAllocated(values->cache_context, false) > values->memory)
	{
		MemoryContextReset(values->cache_context);
		cached_reset(values->cache);
	}
	cached_insert(values->cache, row, &found)->value = copy_to(values->cache_context, value);
}

Datum
flash_row_value(FlashValues *values, uint32 row)
{
	Cached *cached = cached_lookup(values->cache, row);
	MemoryContext caller;
	Access *access;
	Datum value;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(values->scratch);
	if (cached)
		return cached->value;

	access = fetch_row(values, row);
	caller = MemoryContextSwitchTo(values->scratch->ecxt_per_tuple_memory);
	values->scratch->ecxt_scantuple = access->slot;
	value = access->expression ? ExecEvalExpr(access->expression, values->scratch, &isnull)
							   : slot_getattr(access->slot, access->column, &isnull);
	if (!isnull)
	{
		bool costly = access->expression || VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
					  VARATT_IS_COMPRESSED(DatumGetPointer(value));

		value = PointerGetDatum(PG_DETOAST_DATUM(value));
		if (costly || values->recur)
			cache_value(values, row, value);
	}
	MemoryContextSwitchTo(caller);
	return isnull ? (Datum) 0 : value;
}

static Datum
indexed_value(FlashValues *values, uint32 row)
{
	Datum value = flash_row_value(values, row);
	FlashMember *member = &values->roster->members[row];

	if (value == (Datum) 0)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("index \"%s\" has a value for row (%u,%u), which is null",
					   RelationGetRelationName(values->roster->leaves[member->leaf].index),
					   ItemPointerGetBlockNumber(&member->tid),
					   ItemPointerGetOffsetNumber(&member->tid)),
				errhint("Please REINDEX it."));
	return value;
}

void
flash_aim_at_value(FlashValues *values, Datum query)
{
	values->query = query;
	values->query_row = FLASH_NO_ROW;
}

/* Most rows have no duplicate to be measured against, so the fetch is put off. */
void
flash_aim_at_row(FlashValues *values, uint32 row)
{
	if (row != values->query_row)
		values->query = (Datum) 0;
	values->query_row = row;
}

double
flash_compare_row(FlashValues *values, uint32 row, bool *alike)
{
	MemoryContext caller;
	Datum value;
	double distance;

	if (values->query == (Datum) 0)
	{
		MemoryContextReset(values->query_context);
		values->query = copy_to(values->query_context, indexed_value(values, values->query_row));
	}
	value = indexed_value(values, row);

	caller = MemoryContextSwitchTo(values->scratch->ecxt_per_tuple_memory);
	distance = DatumGetFloat8(FunctionCall2Coll(
		&values->distance, values->roster->index->rd_indcollation[0], value, values->query));
	MemoryContextSwitchTo(caller);

	if (alike)
		*alike = (distance == 0 && values->metric != FLASH_INNER_PRODUCT) ||
				 datumIsEqual(value, values->query, false, -1);
	return distance;
}

double
flash_measure_row(FlashValues *values, uint32 row)
{
	return flash_compare_row(values, row, NULL);
}
