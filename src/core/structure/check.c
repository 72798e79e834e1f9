/*
 * check.c
 *	  The check stage on the CPU.
 */
#include "core/structure/check.h"

#include "core/quantize/overlap.h"
#include "core/segment/checksum.h"
#include "core/util/read_ahead.h"

/* The processor prefetches the rest of longer features by itself. */
#define MAX_PREFETCH 1024

/* While pages come from storage, the features of so many rows are requested at once. */
#define READ_AHEAD_ROWS 16

/* A row's own size is in the features that have yet to be read. */
static size_t
usual_size(const FlashSegment *segment)
{
	return segment->header->features.size / segment->header->rows;
}

/* The first rows of the heap are not quite the next to be taken, but most of them are. */
static void
read_features_ahead(const FlashUnchecked *unchecked, const FlashSegment *segment, float limit)
{
	const char *end = segment->features + segment->header->features.size;
	FlashReadAhead ahead = {0};

	for (size_t i = 0; i < FLASH_MIN(unchecked->count, READ_AHEAD_ROWS); i++)
	{
		const char *start = (const char *) flash_segment_features(segment, unchecked->rows[i].row);

		if (unchecked->rows[i].key <= limit)
			flash_read_ahead_add(&ahead, start,
								 FLASH_MIN(2 * usual_size(segment), (size_t) (end - start)));
	}
	flash_read_ahead_flush(&ahead);
}

static void
prefetch_features(const FlashSegment *segment, uint32_t row, size_t size)
{
	uintptr_t start = (uintptr_t) flash_segment_features(segment, row);

	for (size_t offset = 0; offset < size; offset += FLASH_CACHE_LINE)
		__builtin_prefetch((const void *) (start + offset));
}

void
flash_check_features(FlashUnchecked *unchecked, const FlashSegment *segment,
					 const FlashQuery *query, size_t most, FlashTopK *best)
{
	size_t prefetched = FLASH_MIN(usual_size(segment), MAX_PREFETCH);
	bool reads_ahead = flash_should_read_ahead();

	for (size_t done = 0; unchecked->count > 0 && unchecked->rows[0].key <= best->limit; done++)
	{
		FlashWaitingRow next;
		float bound;

		if (done == most)
			return;
		if (reads_ahead && done % (READ_AHEAD_ROWS / 2) == 0)
			read_features_ahead(unchecked, segment, best->limit);
		next = flash_take_waiting(unchecked->rows, &unchecked->count);
		if (unchecked->count > 0)
			prefetch_features(segment, unchecked->rows[0].row, prefetched);

		if (!flash_verify_features(segment, next.row))
			continue;
		bound = flash_features_key(query->features, flash_segment_features(segment, next.row));
		flash_topk_offer(best, (FlashCandidate){next.row, FLASH_MAX(next.key, bound), bound});
	}
	unchecked->count = 0;
}
