/*
 * topk.c
 *	  A bounded heap with the worst candidate on top.
 */
#include "core/util/topk.h"

#include <string.h>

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

FlashTopK
flash_topk_copy(const FlashTopK *best)
{
	FlashTopK copy;

	flash_topk_init(&copy, best->wanted, best->limit);
	flash_topk_assign(&copy, best);
	return copy;
}

void
flash_topk_assign(FlashTopK *best, const FlashTopK *other)
{
	memcpy(best->candidates, other->candidates, other->count * sizeof(FlashCandidate));
	best->count = other->count;
	best->limit = other->limit;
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
