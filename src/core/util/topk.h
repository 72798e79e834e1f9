/*
 * topk.h
 *	  Keeps the few candidates with the least keys, out of a stream of any length.
 *
 * Equal keys are ranked by row, so the result does not depend on the order of the stream.  Only
 * flash_topk_init() and flash_topk_copy() call the host.
 */
#ifndef FLASH_UTIL_TOPK_H
#define FLASH_UTIL_TOPK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/util/simd.h"

typedef struct FlashCandidate
{
	uint64_t row; /* a row's number in a segment, or a slot */
	float key;	  /* the greatest of the keys that its cell, its signature and its code give */
	float bound;  /* the key that its code gives, which is the most reliable */
} FlashCandidate;

#define FLASH_HEAP_ITEM FlashCandidate
#define FLASH_HEAP_SIZE size_t
#define FLASH_HEAP_NAME(name) flash_heap_##name
#include "core/util/heap_template.h"

typedef struct FlashTopK
{
	size_t wanted;
	size_t count;
	float limit; /* greater keys are not kept; once 'wanted' are, this is the greatest of them */
	FlashCandidate *candidates; /* in no order that callers may rely on */
} FlashTopK;

/* 'wanted' is at least 1.  The candidates come from flash_alloc(). */
extern void flash_topk_init(FlashTopK *best, size_t wanted, float limit);
extern void flash_topk_offer(FlashTopK *best, FlashCandidate candidate);

/* The first allocates a copy.  The second overwrites a top k that has the same 'wanted'. */
extern FlashTopK flash_topk_copy(const FlashTopK *best);
extern void flash_topk_assign(FlashTopK *best, const FlashTopK *other);

/* Offers all candidates of 'other', with 'first_row' added to their rows. */
extern void flash_topk_merge(FlashTopK *best, const FlashTopK *other, uint64_t first_row);

static inline bool
flash_is_worse(const FlashCandidate *a, const FlashCandidate *b)
{
	return flash_heap_is_worse(*a, *b);
}

static inline bool
flash_topk_is_full(const FlashTopK *best)
{
	return best->count == best->wanted;
}

#endif /* FLASH_UTIL_TOPK_H */
