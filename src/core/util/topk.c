/*
 * topk.c
 *	  A bounded heap with the worst candidate on top.
 */
#include "core/util/topk.h"

#include "core/util/host.h"

void
flash_topk_init(FlashTopK *best, size_t wanted, float limit)
{
	*best = (FlashTopK){.wanted = wanted, .limit = limit};
	best->candidates = flash_alloc(wanted * sizeof(FlashCandidate));
}

void
flash_topk_offer(FlashTopK *best, FlashCandidate candidate)
{
	if (candidate.key > best->limit)
		return;

	best->count = flash_heap_offer(best->candidates, best->count, best->wanted, candidate);
	if (flash_topk_is_full(best))
		best->limit = best->candidates[0].key;
}

void
flash_topk_merge(FlashTopK *best, const FlashTopK *other, uint64_t first_row)
{
	for (size_t i = 0; i < other->count; i++)
	{
		FlashCandidate candidate = other->candidates[i];

		candidate.row += first_row;
		flash_topk_offer(best, candidate);
	}
}
