/*
 * value_cache.c
 *	  Gets rows' values into the form in which they are measured, and caches them.
 *
 * A whole-table search comes back to a row many times within a short while, because it takes
 * similar queries together.  So the cache is simply emptied when it is full.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/util/random.h"
#include "pg/common/compat.h"
#include "pg/join/value_cache.h"
#include "pg/types/column.h"

typedef struct Cached
{
	uint32 row;
	char status;
	FlashExact value;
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

struct FlashValueCache
{
	const FlashRowset *rowset;
	MemoryContext context;
	ExprContext *scratch;
	Access *accesses;
	TupleTableSlot *pinning;

	FlashMetric metric;
	const FlashColumnType *type;
	bool needs_backend; /* known from the first value on */
	FmgrInfo distance;

	uint32 aim_row;
	bool has_aim; /* whether that row has been fetched */
	FlashExact aim;
	MemoryContext aim_context;

	size_t memory;
	bool is_full;
	MemoryContext cache_context;
	cached_hash *cache;
};

FlashValueCache *
flash_value_cache_begin(const FlashRowset *rowset, FlashMetric metric, size_t memory)
{
	FlashValueCache *values = palloc(sizeof(FlashValueCache));
	Oid type = rowset->index->rd_opcintype[0];
	Oid opno = get_opfamily_member(rowset->index->rd_opfamily[0], type, type, metric);

	*values = (FlashValueCache){
		.rowset = rowset,
		.context = CurrentMemoryContext,
		.scratch = CreateStandaloneExprContext(),
		.accesses = palloc0(rowset->leaf_count * sizeof(Access)),
		.metric = metric,
		.type = flash_column_type(rowset->index),
		.aim_row = FLASH_NO_ROW,
		.aim_context =
			AllocSetContextCreate(CurrentMemoryContext, "flash aim", ALLOCSET_DEFAULT_SIZES),
		.memory = memory,
		.cache_context = GenerationContextCreate(CurrentMemoryContext, "flash values", 0,
												 ALLOCSET_DEFAULT_INITSIZE, (Size) 1 << 20),
	};
	values->cache = cached_create(CurrentMemoryContext, FIRST_CACHED, NULL);
	fmgr_info(get_opcode(opno), &values->distance);
	return values;
}

void
flash_value_cache_end(FlashValueCache *values)
{
	for (uint32 i = 0; i < values->rowset->leaf_count; i++)
		if (values->accesses[i].slot)
			ExecDropSingleTupleTableSlot(values->accesses[i].slot);
	FreeExprContext(values->scratch, true);
}

static Access *
access_to(FlashValueCache *values, uint32 row)
{
	uint32 number = values->rowset->members[row].leaf;
	const FlashLeaf *leaf = &values->rowset->leaves[number];
	Access *access = &values->accesses[number];
	MemoryContext caller;

	if (access->slot != NULL)
		return access;

	caller = MemoryContextSwitchTo(values->context);
	access->slot = table_slot_create(leaf->heap, NULL);
	access->column = leaf->index->rd_index->indkey.values[0];
	if (access->column == InvalidAttrNumber)
		access->expression = ExecInitExpr(linitial(RelationGetIndexExpressions(leaf->index)), NULL);
	MemoryContextSwitchTo(caller);
	return access;
}

static TupleTableSlot *
fetch_row(FlashValueCache *values, uint32 row)
{
	FlashMember *member = &values->rowset->members[row];
	Relation heap = values->rowset->leaves[member->leaf].heap;
	TupleTableSlot *slot = access_to(values, row)->slot;

	CHECK_FOR_INTERRUPTS();
	if (values->pinning != NULL && values->pinning != slot)
		ExecClearTuple(values->pinning);
	values->pinning = slot;

	if (!table_tuple_fetch_row_version(heap, &member->tid, values->rowset->snapshot, slot))
		elog(ERROR, "could not fetch row (%u,%u) of \"%s\" again",
			 ItemPointerGetBlockNumber(&member->tid), ItemPointerGetOffsetNumber(&member->tid),
			 RelationGetRelationName(heap));
	return slot;
}

/* The detoasted value, or 0 for NULL.  It is in the tuple unless the scratch memory was used. */
static Datum
read_value(FlashValueCache *values, uint32 row, TupleTableSlot *slot)
{
	const Access *access = access_to(values, row);
	MemoryContext caller;
	Datum value;
	bool isnull;

	ResetExprContext(values->scratch);
	caller = MemoryContextSwitchTo(values->scratch->ecxt_per_tuple_memory);
	values->scratch->ecxt_scantuple = slot;
	value = access->expression ? ExecEvalExpr(access->expression, values->scratch, &isnull)
							   : slot_getattr(slot, access->column, &isnull);
	value = isnull ? (Datum) 0 : PointerGetDatum(PG_DETOAST_DATUM(value));
	MemoryContextSwitchTo(caller);
	return value;
}

Datum
flash_row_value(FlashValueCache *values, uint32 row)
{
	return read_value(values, row, fetch_row(values, row));
}

FlashExact
flash_given_value(FlashValueCache *values, Datum datum)
{
	FlashExact exact;

	values->needs_backend = values->type->view == NULL || !values->type->view(datum, &exact);
	if (values->needs_backend)
		exact = (FlashExact){VARSIZE(DatumGetPointer(datum)), 1, DatumGetPointer(datum)};
	return exact;
}

/* It lasts as long as the tuple and the scratch memory. */
static FlashExact
view_value(FlashValueCache *values, uint32 row, TupleTableSlot *slot)
{
	Datum datum = read_value(values, row, slot);
	FlashMember *member = &values->rowset->members[row];
	MemoryContext caller;
	FlashExact exact;

	if (datum == (Datum) 0)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("index \"%s\" has a value for row (%u,%u), which is null",
					   RelationGetRelationName(values->rowset->leaves[member->leaf].index),
					   ItemPointerGetBlockNumber(&member->tid),
					   ItemPointerGetOffsetNumber(&member->tid)),
				errhint("Please REINDEX it."));

	caller = MemoryContextSwitchTo(values->scratch->ecxt_per_tuple_memory);
	exact = flash_given_value(values, datum);
	MemoryContextSwitchTo(caller);
	return exact;
}

static FlashExact
copy_to(MemoryContext context, FlashExact value)
{
	size_t keys_size = (size_t) value.count * value.key_size;
	char *copy = MemoryContextAlloc(context, flash_exact_size(&value));

	if (value.keys)
		value.keys = memcpy(copy, value.keys, keys_size);
	if (value.numbers)
		value.numbers = memcpy(copy + keys_size, value.numbers, value.count * sizeof(float));
	return value;
}

const FlashExact *
flash_cached_value(const FlashValueCache *values, uint32 row)
{
	const Cached *cached = values->cache->members > 0 ? cached_lookup(values->cache, row) : NULL;

	return cached ? &cached->value : NULL;
}

static FlashExact
cache_value(FlashValueCache *values, uint32 row, FlashExact value)
{
	bool found;

	value = copy_to(values->cache_context, value);
	cached_insert(values->cache, row, &found)->value = value;
	values->is_full = MemoryContextMemAllocated(values->cache_context, false) +
						  values->cache->members * sizeof(Cached) >
					  values->memory;
	return value;
}

FlashExact
flash_cache_row(FlashValueCache *values, uint32 row)
{
	const FlashExact *cached = flash_cached_value(values, row);

	return cached ? *cached
				  : cache_value(values, row, view_value(values, row, fetch_row(values, row)));
}

bool
flash_cache_is_full(const FlashValueCache *values)
{
	return values->is_full;
}

void
flash_trim_cache(FlashValueCache *values)
{
	if (!values->is_full)
		return;
	MemoryContextReset(values->cache_context);
	cached_reset(values->cache);
	values->is_full = false;
}

static bool
is_in_tuple(const FlashExact *value, TupleTableSlot *slot)
{
	HeapTuple tuple = ExecFetchSlotHeapTuple(slot, false, NULL);
	const void *data = value->keys ? value->keys : value->numbers;

	return (uintptr_t) data - (uintptr_t) tuple->t_data < tuple->t_len;
}

FlashExact
flash_pinned_value(FlashValueCache *values, uint32 row, TupleTableSlot *slot)
{
	FlashExact value = view_value(values, row, slot);

	return is_in_tuple(&value, slot) ? value : cache_value(values, row, value);
}

FlashExact
flash_copied_value(FlashValueCache *values, uint32 row)
{
	FlashExact value;

	flash_trim_cache(values);
	if (values->rowset->is_heap && flash_cached_value(values, row) == NULL)
		value = flash_pinned_value(values, row, fetch_row(values, row));
	else
		value = flash_cache_row(values, row);
	return copy_to(CurrentMemoryContext, value);
}

bool
flash_needs_backend(const FlashValueCache *values)
{
	return values->needs_backend;
}

double
flash_distance(FlashValueCache *values, const FlashExact *row, const FlashExact *aim)
{
	MemoryContext caller;
	Datum distance;

	if (!values->needs_backend)
		return flash_exact_distance(values->metric, row, aim);

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(values->scratch);
	caller = MemoryContextSwitchTo(values->scratch->ecxt_per_tuple_memory);
	distance = FunctionCall2Coll(&values->distance, values->rowset->index->rd_indcollation[0],
								 PointerGetDatum(row->keys), PointerGetDatum(aim->keys));
	MemoryContextSwitchTo(caller);
	return DatumGetFloat8(distance);
}

/* Most rows have no duplicate to be measured against, so the fetch is put off. */
void
flash_aim_at_row(FlashValueCache *values, uint32 row)
{
	values->has_aim &= row == values->aim_row;
	values->aim_row = row;
}

static bool
are_equal(const FlashExact *a, const FlashExact *b)
{
	return a->count == b->count &&
		   (a->keys == NULL || memcmp(a->keys, b->keys, (size_t) a->count * a->key_size) == 0) &&
		   (a->numbers == NULL || memcmp(a->numbers, b->numbers, a->count * sizeof(float)) == 0);
}

double
flash_compare_row(FlashValueCache *values, uint32 row, bool *alike)
{
	FlashExact value;
	double distance;

	CHECK_FOR_INTERRUPTS();
	if (!values->has_aim)
	{
		MemoryContextReset(values->aim_context);
		values->aim = copy_to(values->aim_context, flash_cache_row(values, values->aim_row));
		values->has_aim = true;
	}
	flash_trim_cache(values);
	value = flash_cache_row(values, row);

	distance = flash_distance(values, &value, &values->aim);

	/* In single precision, a cosine is 1 for directions that other values can tell apart. */
	if (alike)
		*alike = (distance == 0 && values->metric != FLASH_INNER_PRODUCT &&
				  values->type->float_terms == 0) ||
				 are_equal(&value, &values->aim);
	return distance;
}

double
flash_measure_row(FlashValueCache *values, uint32 row)
{
	return flash_compare_row(values, row, NULL);
}
