/*
 * summary.c
 *	  Gathers a sketch's adds into batches, offers their keys to its list, and merges sketches.
 *
 * Where a batch ends depends only on the adds and the matrix's width, not on who applies it.  So a
 * device leaves the same list as the CPU.
 */
#include "core/sketch/summary.h"

#include <string.h>

#include "core/util/host.h"
#include "core/util/numeric.h"

/*
 * A batch has as many adds as the matrix has columns, within these limits.  It ends sooner if its
 * keys take more than BATCH_KEY_SIZE bytes for each of those adds.
 */
#define MIN_BATCH 4096
#define MAX_BATCH (1 << 18)
#define BATCH_KEY_SIZE 16

#define FIRST_CAPACITY 16

FlashSummary
flash_summary_create(uint32_t width, uint32_t depth, uint64_t seed)
{
	return (FlashSummary){
		.seed = seed, .adder = flash_matrix_add, .matrix = flash_matrix_create(width, depth)};
}

void
flash_summary_free(FlashSummary *summary)
{
	void *arrays[] = {summary->matrix.counters, summary->pending.adds, summary->pending.sizes,
					  summary->pending.bytes};

	for (size_t i = 0; i < sizeof(arrays) / sizeof(arrays[0]); i++)
		if (arrays[i] != NULL)
			flash_free(arrays[i]);
	flash_heavy_free(&summary->heavy);
}

/* Most keys are light, and testing two rows first rejects them with a well-predicted branch. */
static inline bool
is_worth_listing(const FlashSummary *summary, uint64_t hash, int64_t floor)
{
	const FlashMatrix *matrix = &summary->matrix;
	int64_t first = matrix->counters[flash_matrix_place(matrix, hash, 0)];
	int64_t last = matrix->counters[flash_matrix_place(matrix, hash, matrix->depth - 1)];

	return FLASH_MIN(first, last) > floor && !flash_heavy_has(&summary->heavy, hash) &&
		   flash_matrix_estimate(matrix, hash) > floor;
}

/* Returns the list's floor, which a pruning raises. */
static int64_t
list_key(FlashSummary *summary, FlashHeavyKey key, int64_t floor)
{
	flash_heavy_insert(&summary->heavy, key);
	if (!flash_heavy_is_overgrown(&summary->heavy))
		return floor;
	flash_heavy_prune(&summary->heavy, &summary->matrix);
	return flash_heavy_floor(&summary->heavy, &summary->matrix);
}

static void
apply_pending(FlashSummary *summary)
{
	FlashPending *pending = &summary->pending;
	const uint8_t *bytes = pending->bytes;
	int64_t floor;

	if (pending->count == 0)
		return;
	summary->adder(&summary->matrix, pending->adds, pending->count);

	floor = flash_heavy_floor(&summary->heavy, &summary->matrix);
	for (size_t i = 0; i < pending->count; bytes += pending->sizes[i++])
	{
		uint64_t hash = pending->adds[i].hash;
		uint32_t size = FLASH_MIN(pending->sizes[i], FLASH_HEAVY_KEY_SIZE);

		if (is_worth_listing(summary, hash, floor))
			floor = list_key(summary, (FlashHeavyKey){hash, bytes, size, size < pending->sizes[i]},
							 floor);
	}
	pending->count = 0;
	pending->used = 0;
}

static void *
enlarge(void *old, size_t used, size_t size)
{
	void *new = flash_alloc(size);

	if (old != NULL)
	{
		memcpy(new, old, used);
		flash_free(old);
	}
	return new;
}

/* The buffers start small, for a query may have many sketches with a few adds each. */
static void
make_room(FlashSummary *summary, size_t size)
{
	FlashPending *pending = &summary->pending;
	size_t batch = FLASH_MIN(FLASH_MAX(summary->matrix.width, MIN_BATCH), MAX_BATCH);

	if (pending->count == batch || pending->used + size > batch * BATCH_KEY_SIZE)
		apply_pending(summary);

	if (pending->count == pending->capacity)
	{
		size_t capacity = FLASH_MIN(FLASH_MAX(2 * pending->count, FIRST_CAPACITY), batch);

		pending->adds =
			enlarge(pending->adds, pending->count * sizeof(FlashAdd), capacity * sizeof(FlashAdd));
		pending->sizes =
			enlarge(pending->sizes, pending->count * sizeof(uint16_t), capacity * sizeof(uint16_t));
		pending->capacity = capacity;
	}
	if (pending->used + size > pending->room || pending->bytes == NULL)
	{
		size_t room =
			FLASH_MIN(2 * (pending->used + size + FIRST_CAPACITY), batch * BATCH_KEY_SIZE);

		pending->bytes = enlarge(pending->bytes, pending->used, room);
		pending->room = room;
	}
}

static inline bool
account(FlashSummary *summary, uint64_t added, uint64_t taken)
{
	if (added > (uint64_t) (INT64_MAX - summary->added) ||
		taken > (uint64_t) (INT64_MAX - summary->taken))
		return false;
	summary->added += (int64_t) added;
	summary->taken += (int64_t) taken;
	return true;
}

bool
flash_summary_add(FlashSummary *summary, const uint8_t *key, size_t size, int64_t weight)
{
	FlashPending *pending = &summary->pending;
	size_t kept = FLASH_MIN(size, FLASH_HEAVY_KEY_SIZE + 1);

	if (weight == 0)
		return true;
	if (!account(summary, FLASH_MAX(weight, 0), -(uint64_t) FLASH_MIN(weight, 0)))
		return false;
	if (pending->count == pending->capacity || pending->used + kept > pending->room)
		make_room(summary, kept);

	pending->adds[pending->count] = (FlashAdd){flash_hash_bytes(key, size, summary->seed), weight};
	pending->sizes[pending->count++] = kept;
	memcpy(pending->bytes + pending->used, key, kept);
	pending->used += kept;
	return true;
}

void
flash_summary_flush(FlashSummary *summary)
{
	apply_pending(summary);
	flash_heavy_prune(&summary->heavy, &summary->matrix);
}

bool
flash_summary_merge(FlashSummary *summary, const FlashSummary *other)
{
	size_t count = flash_matrix_count(&summary->matrix);
	int64_t floor;

	if (!account(summary, other->added, other->taken))
		return false;
	if (summary->key_type == FLASH_KEY_UNKNOWN || other->key_type == FLASH_KEY_TEXT)
		summary->key_type = other->key_type;
	for (size_t i = 0; i < count; i++)
		summary->matrix.counters[i] += other->matrix.counters[i];
	apply_pending(summary);

	floor = flash_heavy_floor(&summary->heavy, &summary->matrix);
	for (uint32_t i = 0; i < other->heavy.count; i++)
		if (is_worth_listing(summary, other->heavy.keys[i].hash, floor))
			floor = list_key(summary, other->heavy.keys[i], floor);
	return true;
}

bool
flash_summary_settle(FlashSummary *summary)
{
	if (summary->taken > 0 && flash_matrix_has_negative(&summary->matrix))
		return false;
	summary->added -= summary->taken;
	summary->taken = 0;
	return true;
}
