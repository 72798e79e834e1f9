/*
 * refine.c
 *	  The refine stage on the CPU.  Each kind of value does its own arithmetic.
 *
 * Deferred rows are refined in the order of their keys.  The limit then falls as early as it can,
 * and the codes of the rows beyond it are never read.  The top k is the same in any order.
 */
#include "core/structure/refine.h"

#include "core/segment/checksum.h"
#include "core/util/read_ahead.h"

/* The processor prefetches the rest of a longer code by itself. */
#define MAX_PREFETCH 1024

/* One batch of deferred rows is read while the one before it is refined. */
#define BATCH_ROWS 32

#define EARLY_CHECKS_PER_WANTED 2

typedef struct Batch
{
	size_t count;
	FlashWaitingRow rows[BATCH_ROWS];
} Batch;

#define FLASH_HEAP_ITEM FlashWaitingRow
#define FLASH_HEAP_IS_WORSE(a, b) ((a).row > (b).row)
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) by_row_##name
#include "core/util/heap_template.h"

void
flash_refine_begin(FlashRefiner *refiner, const FlashQuery *query, FlashTopK *best)
{
	refiner->query = query;
	refiner->best = best;
	refiner->reads_features = flash_hashes_are_features(&query->shape);
	refiner->hash_size =
		refiner->reads_features ? FLASH_PREFETCHED_FEATURES_SIZE : flash_hash_size(&query->shape);
	refiner->total = refiner->count = refiner->deferred_count = refiner->unchecked.count = 0;
	refiner->segment = NULL;
	refiner->reads_ahead = flash_should_read_ahead();
}

static void
check_rows(FlashRefiner *refiner, size_t most)
{
	if (refiner->unchecked.count > 0)
		flash_check_features(&refiner->unchecked, refiner->segment, refiner->query, most,
							 refiner->best);
}

static void
await_check(FlashRefiner *refiner, FlashWaitingRow item)
{
	FlashUnchecked *unchecked = &refiner->unchecked;

	unchecked->count =
		flash_waiting_offer(unchecked->rows, unchecked->count, FLASH_MAX_UNCHECKED, item);
	if (unchecked->count == FLASH_MAX_UNCHECKED)
		check_rows(refiner, FLASH_MAX_UNCHECKED / 8);
}

static void
flush_queue(FlashRefiner *refiner)
{
	const FlashQuery *query = refiner->query;
	const FlashTerms *terms = &query->terms;
	bool is_checked = refiner->segment != NULL && flash_is_checked(refiner->segment, query);
	float dissimilarities[FLASH_BLOCK_ROWS];

	flash_family(&query->shape)
		->bound_codes(query, refiner->hashes, refiner->count, dissimilarities);
	for (uint32_t i = 0; i < refiner->count; i++)
	{
		float bound = flash_key(terms, terms->metric, dissimilarities[i], refiner->hashes[i]->norm);
		float key = FLASH_MAX(refiner->keys[i], bound);

		if (key > refiner->best->limit)
			continue;
		if (is_checked)
			await_check(refiner, (FlashWaitingRow){(uint32_t) refiner->rows[i], key});
		else
			flash_topk_offer(refiner->best, (FlashCandidate){refiner->rows[i], key, bound});
	}
	refiner->total += refiner->count;
	refiner->count = 0;
}

FLASH_INLINE void
queue_hash(FlashRefiner *refiner, uint64_t row, const FlashHash *hash, float key)
{
	size_t size = FLASH_MIN(refiner->hash_size, MAX_PREFETCH);

	if (refiner->count == FLASH_BLOCK_ROWS)
		flush_queue(refiner);

	for (size_t offset = 0; offset < size; offset += FLASH_CACHE_LINE)
		__builtin_prefetch((const char *) hash + offset);
	__builtin_prefetch((const char *) hash + size - 1);

	refiner->hashes[refiner->count] = hash;
	refiner->rows[refiner->count] = row;
	refiner->keys[refiner->count++] = key;
}

void
flash_refine(FlashRefiner *refiner, uint64_t row, const FlashHash *hash, float key)
{
	queue_hash(refiner, row, hash, key);
}

FLASH_INLINE void
queue_row(FlashRefiner *refiner, const FlashSegment *segment, uint32_t row, float key)
{
	if (!flash_verify(segment, flash_segment_row(segment, row), segment->layout.row_size))
		return;
	if (!refiner->reads_features)
		queue_hash(refiner, row, flash_row_hash(flash_segment_row(segment, row)), key);
	else if (flash_verify_features(segment, row))
		queue_hash(refiner, row, flash_features_hash(flash_segment_features(segment, row)), key);
}

/* Takes the most promising deferred rows that are within the limit, and starts to read them. */
static void
begin_batch(FlashRefiner *refiner, Batch *batch)
{
	FlashWaitingRow *heap = refiner->deferred;
	FlashReadAhead ahead = {0};

	batch->count = 0;
	while (batch->count < BATCH_ROWS && refiner->deferred_count > 0 &&
		   heap->key <= refiner->best->limit)
	{
		FlashWaitingRow next = flash_take_waiting(heap, &refiner->deferred_count);

		batch->count = by_row_offer(batch->rows, batch->count, BATCH_ROWS, next);
	}
	if (batch->count < BATCH_ROWS)
		refiner->deferred_count = 0;

	by_row_sort(batch->rows, batch->count);
	for (size_t i = 0; i < batch->count; i++)
		flash_read_ahead_add(&ahead, flash_segment_row(refiner->segment, batch->rows[i].row),
							 refiner->segment->layout.row_size);
	flash_read_ahead_flush(&ahead);
}

static void
finish_batch(FlashRefiner *refiner, const Batch *batch)
{
	for (const FlashWaitingRow *item = batch->rows; item < batch->rows + batch->count; item++)
		if (item->key <= refiner->best->limit)
			queue_row(refiner, refiner->segment, item->row, item->key);
	flush_queue(refiner);
	if (refiner->best->limit == INFINITY)
		check_rows(refiner, SIZE_MAX);
}

/* Refines deferred rows until no more than 'most' are left. */
static void
refine_deferred(FlashRefiner *refiner, size_t most)
{
	Batch earlier = {0};

	/* A first limit rules out most rows, so it is worth waiting for. */
	if (refiner->best->limit == INFINITY && refiner->best->wanted <= BATCH_ROWS)
	{
		begin_batch(refiner, &earlier);
		finish_batch(refiner, &earlier);
		earlier.count = 0;
	}
	while (refiner->deferred_count > most)
	{
		Batch later;

		begin_batch(refiner, &later);
		finish_batch(refiner, &earlier);
		earlier = later;
	}
	finish_batch(refiner, &earlier);
}

static void
defer_row(FlashRefiner *refiner, FlashWaitingRow item)
{
	if (refiner->deferred_count == FLASH_MAX_DEFERRED)
		refine_deferred(refiner, FLASH_MAX_DEFERRED / 2);
	refiner->deferred_count =
		flash_waiting_offer(refiner->deferred, refiner->deferred_count, FLASH_MAX_DEFERRED, item);
}

void
flash_refine_row(FlashRefiner *refiner, const FlashSegment *segment, uint32_t row, float key)
{
	refiner->segment = segment;
	if (refiner->reads_ahead)
		defer_row(refiner, (FlashWaitingRow){row, key});
	else
		queue_row(refiner, segment, row, key);
}

static void
flush(FlashRefiner *refiner, size_t most_checks)
{
	if (refiner->deferred_count > 0)
		refine_deferred(refiner, 0);
	flush_queue(refiner);
	check_rows(refiner, most_checks);
}

void
flash_refine_flush(FlashRefiner *refiner)
{
	flush(refiner, SIZE_MAX);
}

void
flash_refine_lower_limit(FlashRefiner *refiner)
{
	flush(refiner, refiner->best->wanted * EARLY_CHECKS_PER_WANTED);
}
