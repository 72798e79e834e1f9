/*
 * join.h
 *	  Finds the nearest rows of one segment for each of many queries.
 *
 * A join scores its queries against the rows in tiles, so that each row is read once for many
 * queries.  It keeps no state from one block of queries to the next.  Its results are distances, so
 * those of several segments can be merged.
 *
 * Each query also gets a frontier: a distance that no row left out is within.  If a frontier is too
 * near, the caller joins that query again with a greater 'wanted', and gets the earlier rows again
 * too.  To find all rows within a radius, set the limit to the radius and repeat until the frontier
 * is infinite.
 *
 * A join is checked if the segment and all queries have features, and estimates are not trusted.
 * It then ranks the rows by their exact distances, so 'wanted' need be no more than will be kept.
 *
 * The cosine distance is NaN if either vector is zero.  Such rows are never found.
 */
#ifndef FLASH_JOIN_JOIN_H
#define FLASH_JOIN_JOIN_H

#include "core/segment/allowed.h"
#include "core/structure/request.h"

typedef struct FlashJoinQuery
{
	const FlashHash *hash; /* of the segment's shape: flash_segment_hash(), or from flash_hash() */
	uint32_t self;		   /* the row that it must not find, or FLASH_NO_ROW */
	double limit;		   /* rows that are farther are not wanted; may be infinite */

	/* The same value as features.  It may be NULL, unless the shape has inverted lists. */
	const FlashFeatures *features;
} FlashJoinQuery;

typedef struct FlashJoin
{
	const FlashSegment *segment;
	FlashAllowedRows allowed; /* the rows that may be found */
	FlashMetric metric;
	double recall;

	/* If set, rows are ranked and limited by their estimated distances instead of their bounds. */
	bool trusts_estimates;

	/* If set, a query finds only the rows after its 'self', so that each pair is found once. */
	bool looks_ahead;

	/* The number of rows to return for each query, at most.  It is at least 1. */
	uint32_t wanted;

	/*
	 * How many of those the caller will keep in the end, or 0 for all.  The recall applies to
	 * these.
	 */
	uint32_t kept;

	/*
	 * Queries that are rows of the segment are joined fastest in ascending order, many at a time.
	 */
	uint32_t count;
	const FlashJoinQuery *queries;

	double rounding; /* as in FlashQuery */
} FlashJoin;

typedef struct FlashMatch
{
	double distance; /* estimated, unless the matches are exact */
	double bound;	 /* a lower bound at the recall, or the estimate if that is trusted */
	uint32_t row;
} FlashMatch;

/* The arrays come from flash_alloc(). */
typedef struct FlashMatches
{
	size_t *starts;		 /* query q has the matches from starts[q] up to starts[q + 1] */
	FlashMatch *matches; /* each query's by ascending bound, and then by row */

	/*
	 * For each query, no other row has a smaller bound.  Infinite if no other is within the limit.
	 */
	double *frontiers;

	/*
	 * Whether the distances are those of flash_exact_distance().  If the join's 'rounding' is 0, no
	 * bound is then less than its distance.  One is greater only if a code's bound has failed.
	 */
	bool is_exact;

	bool on_device;
} FlashMatches;

/* A join that has been begun. */
typedef struct FlashPendingJoin FlashPendingJoin;

/* The number of queries for which a join allocates no more than 'memory' bytes. */
extern uint32_t flash_join_block_size(const FlashSegment *segment, uint32_t wanted, size_t memory);

/*
 * A device works between these two calls, so the caller can meanwhile consume the last block's
 * matches, or do anything else, including other joins.  The FlashJoin is copied, but whatever it
 * and the resources point to must stay unchanged.  A join need not be finished.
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
 * For each row, returns the first allowed row that has an identical hash, which may be the row
 * itself.  A row that is not allowed gets FLASH_NO_ROW.  Equal values have identical hashes, but so
 * may values that differ slightly.  Joining only the first of several equal values avoids their
 * quadratic number of pairs.  The array comes from flash_alloc().
 */
extern uint32_t *flash_find_equal_hashes(const FlashSegment *segment, const uint32_t *allowed,
										 int threads);

#endif /* FLASH_JOIN_JOIN_H */
