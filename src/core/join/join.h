/*
 * join.h
 *	  Finds the nearest rows of one segment for each of many queries, in tiles.
 *
 * A join keeps nothing from one block of queries to the next.  Its answers are distances, so those
 * of several segments can be merged.  A caller that needs more rows for some queries, because their
 * frontiers are too near, asks again for those with a greater 'wanted', and gets the earlier rows
 * again too.  "All rows within a radius" is a limit, and asking until the frontier is infinite.
 *
 * The distance of two vectors is NaN under the cosine if either is zero.  Such rows are not found.
 */
#ifndef FLASH_JOIN_JOIN_H
#define FLASH_JOIN_JOIN_H

#include "core/structure/request.h"
#include "core/join/tiling.h"

typedef struct FlashJoinQuery
{
	const FlashHash *hash; /* of the segment's shape: flash_segment_hash(), or from flash_hash() */
	uint32_t self;		   /* the row that it must not find, or FLASH_NO_ROW */
	double limit;		   /* rows that are farther are not wanted; may be infinite */
} FlashJoinQuery;

typedef struct FlashJoin
{
	const FlashSegment *segment;

	/* Bit r % 32 of word r / 32 is set if row r may be found.  NULL allows every row. */
	const uint32_t *allowed;

	FlashMetric metric;
	double recall;

	/* Ranks and limits rows by their estimates, and not by their bounds. */
	bool trusts_estimates;

	/* Finds only the rows after a query's self, if it has one, and so each pair once. */
	bool looks_ahead;

	/* The most rows for a query: at least 1. */
	uint32_t wanted;

	/* How many of those the caller will keep in the end, or 0 for all.  The recall is of these. */
	uint32_t kept;

	/* Rows of the segment are quickest in ascending order, and many at a time. */
	uint32_t count;
	const FlashJoinQuery *queries;

	double rounding; /* as in FlashQuery */
} FlashJoin;

typedef struct FlashMatch
{
	double distance; /* estimated */
	double bound; /* no more than the true distance, at the recall; or the estimate, if trusted */
	uint32_t row;
} FlashMatch;

/* The arrays come from flash_alloc(). */
typedef struct FlashMatches
{
	size_t *starts;		 /* query q has the matches from starts[q] up to starts[q + 1] */
	FlashMatch *matches; /* each query's by ascending bound, and then by row */

	/* No other row has a smaller bound.  Infinite if there is no other row within the limit. */
	double *frontiers;
} FlashMatches;

/* A join that has been begun. */
typedef struct FlashPendingJoin FlashPendingJoin;

/* The most queries that a join should have, if all it allocates is to fit in so many bytes. */
extern uint32_t flash_join_block_size(const FlashSegment *segment, uint32_t wanted, size_t memory);

/*
 * A device works from the first call to the second, so the caller can meanwhile consume the last
 * block's matches, or run anything else, other joins included.  The join is copied, but all that it
 * and the resources point to must stay as it is.  A join need not be finished.
 */
extern FlashPendingJoin *flash_join_begin(const FlashJoin *join, const FlashResources *resources);
extern FlashMatches flash_join_finish(FlashPendingJoin *pending);

static inline FlashMatches
flash_join(const FlashJoin *join, const FlashResources *resources)
{
	return flash_join_finish(flash_join_begin(join, resources));
}

extern void flash_matches_free(FlashMatches *matches);

/*
 * Gives for each row the first allowed row that has the very same hash, which may be itself; or
 * FLASH_NO_ROW if it is not allowed.  Equal values are twins, but twins may differ slightly.
 * Leaving all but the first of equal values out of a join spares it their quadratic number of
 * pairs.  The array comes from flash_alloc().
 */
extern uint32_t *flash_find_equal_hashes(const FlashSegment *segment, const uint32_t *allowed,
										 int threads);

#endif /* FLASH_JOIN_JOIN_H */
