/*
 * bit_scan.c
 *	  Scans blocks of bit vectors on the CPU.  A block that fails its checksum is skipped.
 */
#include "core/structure/bit_scan.h"

#include "core/segment/checksum.h"

/* A processor reads ahead only within a page, so the bytes this far ahead are prefetched. */
#define BYTES_AHEAD 4096

/* The rest of a longer block may not be needed. */
#define MAX_PREFETCH 4096

/* Prefetches as much as a block takes, from where the scan will be a little later. */
static inline void
prefetch_ahead(const char *block, size_t size, const char *end, const char *following)
{
	size_t lead = FLASH_MAX(BYTES_AHEAD, size);
	size_t left = end - block;

	for (size_t offset = lead; offset < lead + FLASH_MIN(size, MAX_PREFETCH);
		 offset += FLASH_CACHE_LINE)
		__builtin_prefetch((const void *) (offset < left ? (uintptr_t) block + offset
														 : (uintptr_t) following + offset - left));
}

void
flash_scan_bits(const FlashRequest *request, const FlashVisit *visit, const FlashVisit *next,
				FlashTopK *best)
{
	const FlashSegment *segment = request->segment;
	const FlashTerms *terms = &request->query->terms;
	double ones = terms->unit + segment->header->max_norm;
	int32_t most = flash_most_differing(terms->metric, best->limit, ones);
	size_t size = segment->layout.block_size;
	size_t end = flash_divide_up(visit->end_row, FLASH_BLOCK_ROWS);
	const void *following =
		flash_bit_block(segment, next ? next->first_row / FLASH_BLOCK_ROWS : end);

	for (size_t number = visit->first_row / FLASH_BLOCK_ROWS; number < end; number++)
	{
		const FlashBitBlock *block = flash_bit_block(segment, number);
		uint32_t rows = flash_visited_rows(request, visit, number);
		float keys[FLASH_BLOCK_ROWS];

		if (rows == 0 || !flash_verify(segment, block, size))
			continue;
		prefetch_ahead((const char *) block, size, (const char *) flash_bit_block(segment, end),
					   following);
		rows &= flash_key_bit_block(request->query, block, most, best->limit, keys);
		if (rows == 0)
			continue;

		for (; rows != 0; rows &= rows - 1)
		{
			uint32_t lane = __builtin_ctz(rows);

			flash_topk_offer(best, (FlashCandidate){number * FLASH_BLOCK_ROWS + lane,
													FLASH_MAX(keys[lane], visit->key), keys[lane]});
		}
		most = flash_most_differing(terms->metric, best->limit, ones);
	}
}
