/*
 * bit_scan.c
 *	  Scans blocks of bit vectors on the CPU.  A block that fails its checksum is skipped.
 */
#include "core/structure/bit_scan.h"

#include "core/segment/checksum.h"

static void
scan_run(const FlashRequest *request, const FlashVisit *visit, FlashBlockRange run,
		 FlashFetch ahead, FlashTopK *best)
{
	const FlashSegment *segment = request->segment;
	const FlashTerms *terms = &request->query->terms;
	double ones = terms->unit + segment->header->max_norm;
	int32_t most = flash_most_differing(terms->metric, best->limit, ones);

	for (size_t number = run.first; number < run.first + run.count; number++)
	{
		const FlashBitBlock *block = flash_bit_block(segment, number);
		uint32_t rows = flash_visited_rows(request, visit, number);
		float keys[FLASH_BLOCK_ROWS];

		if (rows == 0 || !flash_verify(segment, block, segment->layout.block_size))
			continue;
		if (ahead.blocks != 0)
			flash_fetch_block(&ahead, segment->layout.block_size);
		flash_fetch_share(ahead, number - run.first);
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

void
flash_scan_bits(const FlashRequest *request, const FlashVisit *visit, FlashBlockRange following,
				FlashTopK *best)
{
	for (FlashBlockRange rest = flash_visit_blocks(visit); rest.count > 0;)
	{
		FlashBlockRange run = flash_first_run(request->segment, rest);

		rest = (FlashBlockRange){rest.first + run.count, rest.count - run.count};
		scan_run(request, visit, run,
				 flash_plan_fetch(request, rest.count > 0 ? rest : following, run.count), best);
	}
}
