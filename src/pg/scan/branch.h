/*
 * branch.h
 *	  The search of one source, as a branch of the merge in candidates.c.
 */
#ifndef FLASH_SCAN_BRANCH_H
#define FLASH_SCAN_BRANCH_H

#include "core/search/segment_search.h"
#include "pg/scan/source.h"

typedef struct FlashBranch
{
	FlashSource *source;
	const FlashQuery *query;
	FlashSegmentSearch search; /* for pages, only its progress and its last step are used */
	bool excludes;			   /* the segment's search skips offered and deleted rows */
	bool has_answered;		   /* with a row, since the merge began */
} FlashBranch;

/*
 * Starts the search among the rows that the source allows now, or starts it again.  No answer will
 * have more than 'most_wanted' rows.
 */
extern void flash_branch_begin(FlashBranch *branch, FlashSource *source, const FlashQuery *query,
							   size_t most_wanted);

/*
 * Takes one step toward the goal.  The threads' copies of the answer take 'memory' bytes at most.
 * If 'found' has an array of candidates, the caller frees it.
 */
extern void flash_branch_step(FlashBranch *branch, FlashGoal goal, FlashResources resources,
							  size_t memory, FlashTopK *found);

/* The cost of the last step, in the unit of request.h. */
extern double flash_branch_step_cost(const FlashBranch *branch);

#endif /* FLASH_SCAN_BRANCH_H */
