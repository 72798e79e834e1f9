/*
 * token_scan.c
 *	  Takes the greatest entries of each row's tokens, for 32 of the query's vectors at a time.
 */
#include "core/structure/token_scan.h"

#include "core/segment/checksum.h"

/* The cost of one vector of a row for one group.  Many of a row's vectors share a token. */
#define VECTOR_COST 8

/* Two tokens are taken at a time, so that no maximum waits for the one before. */
FLASH_INLINE int
sum_greatest(const uint8_t (*entries)[FLASH_TOKEN_LANES], const uint16_t *token,
			 const uint16_t *end)
{
	uint8_t greatest[FLASH_TOKEN_LANES] = {0};
	int sum = 0;

	for (const uint16_t *last = end - 1; token <= last; token++, last--)
	{
		const uint8_t *a = entries[*token];
		const uint8_t *b = entries[*last];

#pragma GCC unroll 1
		for (size_t lane = 0; lane < FLASH_TOKEN_LANES; lane++)
		{
			uint8_t greater = FLASH_MAX(a[lane], b[lane]);

			greatest[lane] = FLASH_MAX(greatest[lane], greater);
		}
	}
#pragma GCC unroll 1
	for (size_t lane = 0; lane < FLASH_TOKEN_LANES; lane++)
		sum += greatest[lane];
	return sum - FLASH_TOKEN_ZERO * FLASH_TOKEN_LANES;
}

FLASH_INLINE float
key_row(const FlashSegment *segment, const FlashTokenTable *table, size_t row)
{
	const FlashTokenRow *own = &segment->token_rows[row];
	int sum = 0;

	for (size_t group = 0; group < table->groups; group++)
		sum += sum_greatest(table->entries + group * segment->header->token_centroids,
							segment->tokens + own[-1].end, segment->tokens + own->end);
	return (float) -sum * FLASH_TOKEN_KEY_UNIT * own->norm + 0.0F;
}

FLASH_INLINE void
scan_tokens(const FlashRequest *request, const FlashVisit *visit, FlashTopK *best)
{
	for (size_t block = visit->first_row / FLASH_BLOCK_ROWS;
		 block * FLASH_BLOCK_ROWS < visit->end_row; block++)
	{
		for (uint32_t rest = flash_visited_rows(request, visit, block); rest != 0; rest &= rest - 1)
		{
			size_t row = block * FLASH_BLOCK_ROWS + __builtin_ctz(rest);
			float key = key_row(request->segment, request->token_table, row);

			if (key <= best->limit)
				flash_topk_offer(best, (FlashCandidate){row, key, key});
		}
	}
}

FLASH_SIMD_VARIANTS(void, scan_tokens,
					(const FlashRequest *request, const FlashVisit *visit, FlashTopK *best),
					scan_tokens(request, visit, best))

/* A visit that fails its checksums is skipped. */
void
flash_scan_tokens(const FlashRequest *request, const FlashVisit *visit, FlashTopK *best)
{
	const FlashSegment *segment = request->segment;
	const FlashTokenRow *before = segment->token_rows + visit->first_row - 1;
	const FlashTokenRow *last = segment->token_rows + visit->end_row - 1;

	if (flash_verify(segment, before, (last + 1 - before) * sizeof(FlashTokenRow)) &&
		flash_verify(segment, segment->tokens + before->end,
					 (last->end - before->end) * sizeof(uint16_t)))
		FLASH_SIMD_PICK(scan_tokens)(request, visit, best);
}

size_t
flash_token_scan_size(const FlashRequest *request, size_t rows)
{
	const FlashSegmentHeader *header = request->segment->header;

	return rows * (header->features.count / header->rows) * request->token_table->groups *
		   VECTOR_COST;
}
