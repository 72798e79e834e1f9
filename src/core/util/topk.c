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
