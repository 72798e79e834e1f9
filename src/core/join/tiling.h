/*
 * tiling.h
 *	  A join as the inner loops and the devices see it: queries, their limits, and their heaps.
 */
#ifndef FLASH_JOIN_TILING_H
#define FLASH_JOIN_TILING_H

#include <sched.h>
#include <string.h>

#include "core/join/tile_query.h"
#include "core/quantize/family.h"
#include "core/segment/allowed.h"

/* Protects one query's heap, and counts its candidates.  Each has a cache line to itself. */
typedef struct FlashHeapLock
{
	uint32_t count;
	bool is_locked;
	char padding[FLASH_CACHE_LINE - sizeof(uint32_t) - sizeof(bool)];
} FlashHeapLock;

/*
 * Lets a device raise the keys of any candidates, up to the keys of their exact distances, before
 * it chooses among them.  That only saves work for checked_join.c, which checks the rest again.
 */
typedef struct FlashTilingChecks
{
	const FlashFeatures **features; /* of each query; NULL if keys may not be raised */
	float rounding;					/* as in FlashQuery */

	/* If this is not 0, the device first checks so many rows for each query, to lower its limit. */
	uint32_t trial_rows;
} FlashTilingChecks;

typedef struct FlashTiling
{
	const FlashSegment *segment;
	const uint32_t *allowed; /* or NULL */
	uint32_t *passed;		 /* the number of allowed rows in each cell */
	FlashJoinParams params;
	uint32_t count;
	FlashTileQuery *queries;
	const FlashHash **hashes;

	/*
	 * The result: the number of each query's candidates, and the sorted candidates of one query
	 * after another.  While the join runs, each query has a heap with room for params.wanted in
	 * 'candidates', and on the CPU it also has a lock.
	 */
	uint32_t *counts;
	FlashJoinCandidate *candidates;
	FlashHeapLock *locks;

	FlashTilingChecks checks;
} FlashTiling;

/* What a query's terms depend on, apart from its hash. */
typedef struct FlashJoinAccuracy
{
	const FlashFamily *family;
	FlashMetric metric;
	double miss; /* 1 - recall */
	double deviations;
	bool trusts_estimates;
} FlashJoinAccuracy;

/*
 * The three methods by which the CPU offers rows to the queries.  The first is for dense vectors,
 * and the second for codes of symbols.  The third is for codes of symbols within a small
 * dissimilarity.  It does nothing and returns false unless it expects to be faster than the second.
 */
extern void flash_tile_cells(FlashTiling *tiling, int threads);
extern void flash_tile_symbols(FlashTiling *tiling, int threads);
extern bool flash_band_join(FlashTiling *tiling, double dissimilarity, double miss, int threads);

/* The most bytes that flash_band_join() allocates for each query. */
#define FLASH_BAND_BYTES 1024

/*
 * The cost of a symbol in a tile, which the joins by bands must beat.  It is half the nanoseconds
 * that bitslice.c takes, because tiles miss nothing and may run on a device.
 */
#define FLASH_TILE_SYMBOL_COST 0.001

/* Copies the heaps' candidates into one array without gaps, which may be that of the heaps. */
static inline void
flash_concatenate_heaps(const FlashJoinCandidate *heaps, const uint32_t *counts, uint32_t count,
						uint32_t wanted, FlashJoinCandidate *candidates)
{
	for (size_t i = 0; i < count; candidates += counts[i++])
		memmove(candidates, heaps + i * wanted, counts[i] * sizeof(FlashJoinCandidate));
}

/*
 * The remaining functions may run on several threads at once.  This one counts the symbols in which
 * two codes agree.
 */
extern int flash_agreement(const FlashJoinParams *params, const FlashHash *a, const FlashHash *b);

static inline FlashJoinAccuracy
flash_join_accuracy(const FlashShape *shape, FlashMetric metric, double recall,
					bool trusts_estimates)
{
	return (FlashJoinAccuracy){flash_family(shape), metric, 1 - recall,
							   flash_deviations(shape, recall), trusts_estimates};
}

/* The terms of the query that has this hash. */
static inline FlashTerms
flash_join_terms(const FlashJoinAccuracy *accuracy, const FlashJoinParams *params,
				 const FlashHash *hash)
{
	FlashTerms terms = {.metric = accuracy->metric, .scale = hash->scale, .error = hash->error};

	flash_set_norm_terms(&terms, hash->norm);
	terms = flash_estimate_terms(params, terms);
	if (!accuracy->trusts_estimates)
		accuracy->family->widen_join_bounds(&terms, params->width, hash->norm, accuracy->miss,
											accuracy->deviations);
	return terms;
}

static inline float
flash_tile_query_limit(const FlashTileQuery *query)
{
	float limit;

	__atomic_load(&query->limit, &limit, __ATOMIC_RELAXED);
	return limit;
}

/* Offers a query an allowed row, which must be new to it.  Returns whether its heap is full. */
FLASH_INLINE bool
flash_tiling_offer(const FlashTiling *tiling, uint32_t number, uint32_t row, int score)
{
	const FlashJoinParams *params = &tiling->params;
	const FlashHash *hash = flash_segment_hash(tiling->segment, row);
	FlashTileQuery *query = &tiling->queries[number];
	FlashHeapLock *lock = &tiling->locks[number];
	FlashJoinCandidate *heap = tiling->candidates + (size_t) number * params->wanted;
	FlashTerms estimating = flash_estimate_terms(params, query->terms);
	FlashJoinCandidate candidate = {row, flash_tiled_key(params, &query->terms, score, hash)};
	bool is_full;

	if (candidate.key > flash_tile_query_limit(query) || row == query->self ||
		row < query->first_row)
		return false;
	candidate.estimate = flash_tiled_key(params, &estimating, score, hash);

	while (__atomic_test_and_set(&lock->is_locked, __ATOMIC_ACQUIRE))
		sched_yield();
	lock->count = flash_join_heap_offer(heap, lock->count, params->wanted, candidate);
	is_full = lock->count == params->wanted;
	if (is_full)
		__atomic_store(&query->limit, &heap->key, __ATOMIC_RELAXED);
	__atomic_clear(&lock->is_locked, __ATOMIC_RELEASE);
	return is_full;
}

#endif /* FLASH_JOIN_TILING_H */
