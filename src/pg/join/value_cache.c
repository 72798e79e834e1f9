/*
 * value_cache.c
 *	  Fetches rows' values, converts them for reranking, and caches them by row number.
 *
 * A whole-table search handles similar queries together, so it needs a row many times within a
 * short while, and seldom after that.  The cache is therefore simply emptied when it is full.
 * If all values are needed and fit, they can instead be loaded into one array.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/build/fault_in.h"
#include "core/util/random.h"
#include "pg/common/compat.h"
#include "pg/join/value_cache.h"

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

#define INITIAL_ENTRIES 256

struct FlashValueCache
{
	const FlashRowset *rowset;
	FlashReranker *reranker;
	FlashFetcher **fetchers; /* one for each leaf; NULL until first used */
	FlashFetcher *current;	 /* the only one that may hold a pin or a value */

	/* The last query of flash_row_distance(), which is copied so that it survives trimming. */
	uint32 query_row;
	FlashExact query;
	MemoryContext query_context;

	size_t memory;
	bool is_full;
	MemoryContext value_context;
	cached_hash *table;

	const float *all; /* the dense vector of each row, or NULL */
	uint32 dimensions;
};

FlashValueCache *
flash_value_cache_begin(const FlashRowset *rowset, FlashReranker *reranker, size_t memory)
{
	FlashValueCache *cache = palloc(sizeof(FlashValueCache));

	*cache = (FlashValueCache){
		.rowset = rowset,
		.reranker = reranker,
		.fetchers = palloc0(rowset->leaf_count * sizeof(FlashFetcher *)),
		.query_row = FLASH_NO_ROW,
		.query_context = AllocSetContextCreate(CurrentMemoryContext, "flash query value",
											   ALLOCSET_DEFAULT_SIZES),
		.memory = memory,
		.value_context = GenerationContextCreate(CurrentMemoryContext, "flash values", 0,
												 ALLOCSET_DEFAULT_INITSIZE, (Size) 1 << 20),
		.table = cached_create(CurrentMemoryContext, INITIAL_ENTRIES, NULL),
	};
	return cache;
}

void
flash_value_cache_end(FlashValueCache *cache)
{
	for (uint32 i = 0; i < cache->rowset->leaf_count; i++)
		if (cache->fetchers[i] != NULL)
			flash_fetcher_end(cache->fetchers[i]);
}

FlashFetcher *
flash_row_fetcher(FlashValueCache *cache, uint32 row)
{
	const FlashRowset *rowset = cache->rowset;
	uint32 leaf = rowset->members[row].leaf;

	if (cache->fetchers[leaf] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(cache));

		cache->fetchers[leaf] = flash_fetcher_begin(rowset->leaves[leaf].heap,
													rowset->leaves[leaf].index, rowset->snapshot);
		MemoryContextSwitchTo(caller);
	}
	if (cache->current != NULL && cache->current != cache->fetchers[leaf])
		flash_fetcher_release(cache->current);
	cache->current = cache->fetchers[leaf];
	return cache->current;
}

static TupleTableSlot *
fetch_row(FlashValueCache *cache, uint32 row)
{
	CHECK_FOR_INTERRUPTS();
	return flash_fetch_again(flash_row_fetcher(cache, row), &cache->rowset->members[row].tid);
}

Datum
flash_row_value(FlashValueCache *cache, uint32 row)
{
	FlashFetcher *fetcher = flash_row_fetcher(cache, row);
	NullableDatum datum = flash_indexed_value(fetcher, fetch_row(cache, row));

	return datum.isnull ? (Datum) 0 : flash_detoast_indexed(fetcher, datum.value);
}

/* Huge pages save most of the page faults, and of the misses in the TLB. */
float *
flash_reserve_all_values(FlashValueCache *cache, uint32 dimensions)
{
	size_t size = (size_t) cache->rowset->count * dimensions * sizeof(float);
	char *memory;

	if (size > cache->memory)
		return NULL;
	memory = MemoryContextAllocHuge(GetMemoryChunkContext(cache), size);
	if (size >= 2 * FLASH_HUGE_PAGE_SIZE)
		(void) madvise((void *) TYPEALIGN(FLASH_HUGE_PAGE_SIZE, memory),
					   flash_huge_page_start(size - FLASH_HUGE_PAGE_SIZE), MADV_HUGEPAGE);
	return (float *) memory;
}

void
flash_set_all_values(FlashValueCache *cache, const float *numbers, uint32 dimensions)
{
	cache->all = numbers;
	cache->dimensions = dimensions;
}

bool
flash_has_loaded_values(const FlashValueCache *cache)
{
	return cache->all != NULL;
}

FlashExact
flash_loaded_value(const FlashValueCache *cache, uint32 row)
{
	return (FlashExact){.count = cache->dimensions,
						.numbers = cache->all + (size_t) row * cache->dimensions};
}

/* The result points into the tuple, or into memory that the next value will reuse. */
static FlashExact
read_value(FlashValueCache *cache, uint32 row, TupleTableSlot *slot)
{
	FlashFetcher *fetcher = flash_row_fetcher(cache, row);
	Datum datum = flash_detoast_indexed(fetcher, flash_indexed_value_not_null(fetcher, slot));
	MemoryContext caller = MemoryContextSwitchTo(fetcher->scratch->ecxt_per_tuple_memory);
	FlashExact value = flash_rerank_operand(cache->reranker, datum);

	MemoryContextSwitchTo(caller);
	return value;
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

bool
flash_cached_value(const FlashValueCache *cache, uint32 row, FlashExact *value)
{
	const Cached *cached = cache->table->members > 0 ? cached_lookup(cache->table, row) : NULL;

	if (flash_has_loaded_values(cache))
		*value = flash_loaded_value(cache, row);
	else if (cached != NULL)
		*value = cached->value;
	return flash_has_loaded_values(cache) || cached != NULL;
}

static FlashExact
add_value(FlashValueCache *cache, uint32 row, FlashExact value)
{
	bool found;

	value = copy_to(cache->value_context, value);
	cached_insert(cache->table, row, &found)->value = value;
	cache->is_full = MemoryContextMemAllocated(cache->value_context, false) +
						 cache->table->members * sizeof(Cached) >
					 cache->memory;
	return value;
}

FlashExact
flash_cache_row(FlashValueCache *cache, uint32 row)
{
	FlashExact value;

	if (flash_cached_value(cache, row, &value))
		return value;
	return add_value(cache, row, read_value(cache, row, fetch_row(cache, row)));
}

bool
flash_cache_is_full(const FlashValueCache *cache)
{
	return cache->is_full;
}

void
flash_trim_cache(FlashValueCache *cache)
{
	if (!cache->is_full)
		return;
	MemoryContextReset(cache->value_context);
	cached_reset(cache->table);
	cache->is_full = false;
}

static bool
is_in_tuple(const FlashExact *value, TupleTableSlot *slot)
{
	HeapTuple tuple = ExecFetchSlotHeapTuple(slot, false, NULL);
	const void *data = value->keys ? value->keys : value->numbers;

	return (uintptr_t) data - (uintptr_t) tuple->t_data < tuple->t_len;
}

FlashExact
flash_pinned_value(FlashValueCache *cache, uint32 row, TupleTableSlot *slot)
{
	FlashExact value = read_value(cache, row, slot);

	return is_in_tuple(&value, slot) ? value : add_value(cache, row, value);
}

FlashExact
flash_copied_value(FlashValueCache *cache, uint32 row)
{
	FlashExact value;

	flash_trim_cache(cache);
	if (cache->rowset->is_heap && !flash_cached_value(cache, row, &value))
		value = flash_pinned_value(cache, row, fetch_row(cache, row));
	else
		value = flash_cache_row(cache, row);
	return copy_to(CurrentMemoryContext, value);
}

static bool
are_equal(const FlashExact *a, const FlashExact *b)
{
	return a->count == b->count &&
		   (a->keys == NULL || memcmp(a->keys, b->keys, (size_t) a->count * a->key_size) == 0) &&
		   (a->numbers == NULL || memcmp(a->numbers, b->numbers, a->count * sizeof(float)) == 0);
}

double
flash_row_distance(FlashValueCache *cache, uint32 query_row, uint32 row, bool *equivalent)
{
	FlashReranker *reranker = cache->reranker;
	FlashExact value;
	double distance;

	CHECK_FOR_INTERRUPTS();
	if (query_row != cache->query_row)
	{
		MemoryContextReset(cache->query_context);
		cache->query = copy_to(cache->query_context, flash_cache_row(cache, query_row));
		cache->query_row = query_row;
	}
	flash_trim_cache(cache);
	value = flash_cache_row(cache, row);
	distance = flash_rerank(reranker, &value, &cache->query);

	/* Only under a true metric does a distance of 0 prove it. */
	if (equivalent)
		*equivalent =
			(distance == 0 && (reranker->metric == FLASH_L2 || reranker->metric == FLASH_L1 ||
							   reranker->metric == FLASH_JACCARD)) ||
			are_equal(&value, &cache->query);
	return distance;
}
