/*
 * best.c
 *	  A bounded heap with the worst candidate on top.
 */
#include "core/best.h"

#include "core/host.h"

static bool
worse(const FlashCandidate *a, const FlashCandidate *b)
{
	return a->key != b->key ? a->key > b->key : a->row > b->row;
}

void
flash_best_init(FlashBest *best, size_t wanted, float limit)
{
	*best = (FlashBest){.wanted = wanted, .limit = limit};
	best->candidates = flash_alloc(wanted * sizeof(FlashCandidate));
}

static void
add(FlashBest *best, FlashCandidate candidate)
{
	FlashCandidate *heap = best->candidates;
	size_t hole = best->count++;

	for (; hole > 0 && worse(&candidate, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = candidate;
}

static void
replace_worst(FlashBest *best, FlashCandidate candidate)
{
	FlashCandidate *heap = best->candidates;
	size_t hole = 0;

	for (size_t child = 1; child < best->count; child = 2 * hole + 1)
	{
		if (child + 1 < best->count && worse(&heap[child + 1], &heap[child]))
			child++;
		if (!worse(&heap[child], &candidate))
			break;
		heap[hole] = heap[child];
		hole = child;
	}
	heap[hole] = candidate;
}

void
flash_best_offer(FlashBest *best, FlashCandidate candidate)
{
	if (candidate.key > best->limit)
		return;

	if (!flash_best_is_full(best))
		add(best, candidate);
	else if (worse(&best->candidates[0], &candidate))
		replace_worst(best, candidate);

	if (flash_best_is_full(best))
		best->limit = best->candidates[0].key;
}
