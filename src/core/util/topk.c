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

static void
add(FlashTopK *best, FlashCandidate candidate)
{
	FlashCandidate *heap = best->candidates;
	size_t hole = best->count++;

	for (; hole > 0 && flash_is_worse(&candidate, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = candidate;
}

static void
replace_worst(FlashTopK *best, FlashCandidate candidate)
{
	FlashCandidate *heap = best->candidates;
	size_t hole = 0;

	for (size_t child = 1; child < best->count; child = 2 * hole + 1)
	{
		if (child + 1 < best->count && flash_is_worse(&heap[child + 1], &heap[child]))
			child++;
		if (!flash_is_worse(&heap[child], &candidate))
			break;
		heap[hole] = heap[child];
		hole = child;
	}
	heap[hole] = candidate;
}

void
flash_topk_offer(FlashTopK *best, FlashCandidate candidate)
{
	if (candidate.key > best->limit)
		return;

	if (!flash_topk_is_full(best))
		add(best, candidate);
	else if (flash_is_worse(&best->candidates[0], &candidate))
		replace_worst(best, candidate);

	if (flash_topk_is_full(best))
		best->limit = best->candidates[0].key;
}
