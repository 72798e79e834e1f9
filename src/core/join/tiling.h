/*
 * tiling.h
 *	  A join in the terms of its segment, which is what tiles work on, here or on a device.
 */
#ifndef FLASH_JOIN_TILING_H
#define FLASH_JOIN_TILING_H

#include <sched.h>

#include "core/join/join.h"
#include "core/join/tile_query.h"

/* What threads write whenever a seeker keeps a row.  No two of these share a cache line. */
typedef struct FlashLatch
{
	uint32_t count;
	bool is_locked;
	char padding[FLASH_CACHE_LINE - sizeof(uint32_t) - sizeof(bool)];
} FlashLatch;

struct FlashTiling
{
	const FlashSegment *segment;
	const uint32_t *allowed; /* or NULL */
	uint32_t *passed;		 /* the allowed rows of each cell */
	FlashScope scope;
	uint32_t count;
	FlashTileQuery *seekers;
	const FlashHash **hashes;

	/*
	 * The result: how many finds each seeker has, and those in order, end to end.  Until then, each
	 * has a heap there with room for all that it wants, and on the CPU a latch.
	 */
	uint32_t *counts;
	FlashFind *finds;
	FlashLatch *latches;
};

/*
 * Each of these offers the seekers their rows in its own way.  The first two are for dense vectors
 * and for codes of symbols.  The last gives up and returns false unless it is quicker than those.
 */
extern void flash_tile_cells(FlashTiling *tiling, int threads);
extern void flash_tile_symbols(FlashTiling *tiling, int threads);
extern bool flash_match_bands(FlashTiling *tiling, double gap, double miss, int threads);

/* What flash_match_bands() allocates for each seeker, at most. */
#define FLASH_BAND_BYTES 1024

/* The rows from 'first' up to 'end' that a FlashJoin's bits allow. */
extern uint32_t flash_count_allowed(const uint32_t *allowed, uint32_t first, uint32_t end);

/* Moves sorted heaps end to end, in place if need be.  Returns the number of finds. */
extern size_t flash_close_up(const FlashFind *heaps, const uint32_t *counts, uint32_t count,
							 uint32_t wanted, FlashFind *finds);

/* The rest may run on any threads at once.  This is the score of two codes of symbols. */
extern int flash_agreement(const FlashScope *scope, const FlashHash *a, const FlashHash *b);

/* A seeker's.  The deviations are flash_deviations() at the join's recall. */
extern FlashTerms flash_join_terms(const FlashJoin *join, const FlashScope *scope,
								   double deviations, const FlashHash *hash);

static inline float
flash_tile_query_limit(const FlashTileQuery *seeker)
{
	float limit;

	__atomic_load(&seeker->limit, &limit, __ATOMIC_RELAXED);
	return limit;
}

/* Offers a seeker an allowed row, once.  Returns whether its limit may have fallen. */
FLASH_INLINE bool
flash_offer(const FlashTiling *tiling, uint32_t number, uint32_t row, int score)
{
	const FlashScope *scope = &tiling->scope;
	const FlashHash *hash = flash_segment_hash(tiling->segment, row);
	FlashTileQuery *seeker = &tiling->seekers[number];
	FlashLatch *latch = &tiling->latches[number];
	FlashFind *heap = tiling->finds + (size_t) number * scope->wanted;
	FlashTerms estimating = flash_estimating(scope, seeker->terms);
	FlashFind find = {row, flash_score_key(scope, &seeker->terms, score, hash)};
	bool is_full;

	if (find.key > flash_tile_query_limit(seeker) || row == seeker->self || row < seeker->first_row)
		return false;
	find.estimate = flash_score_key(scope, &estimating, score, hash);

	while (__atomic_test_and_set(&latch->is_locked, __ATOMIC_ACQUIRE))
		sched_yield();
	latch->count = flash_keep(heap, latch->count, scope->wanted, find);
	is_full = latch->count == scope->wanted;
	if (is_full)
		__atomic_store(&seeker->limit, &heap->key, __ATOMIC_RELAXED);
	__atomic_clear(&latch->is_locked, __ATOMIC_RELEASE);
	return is_full;
}

#endif /* FLASH_JOIN_TILING_H */
