/*
 * depth.h
 *	  Decides how many rows to refine, in the order of their estimates.
 *
 * How good the estimates are depends on the query, so the depth is not fixed.  A row's place is its
 * position in that order.  A search goes on until both of these hold:
 *
 * - It is some factor deeper than the last place at which it has found one of its top k.  This
 *	 allows for a few rows that are far better than their estimates, as those with a rare word are.
 * - Few of the other rows are expected in the top k, if their keys scatter normally around a line
 *	 through their estimates.  The line is fitted to the refined rows.  This allows for a
 *	 query whose estimates tell little about any row.
 */
#ifndef FLASH_PLAID_DEPTH_H
#define FLASH_PLAID_DEPTH_H

#include "core/util/topk.h"

typedef struct FlashRanking
{
	/* The rows of the least estimates, in order.  Those are their bounds; refining sets their keys.
	 */
	FlashTopK listed;

	FlashTopK places; /* the top k whatever the limit, with their places as their rows */
	size_t depth;	  /* the number of rows that have been refined */
	size_t rows;	  /* the most that could be listed */
} FlashRanking;

/* The depth that the refined rows call for.  Rows beyond the limit are not wanted. */
extern size_t flash_needed_depth(const FlashRanking *ranking, float limit, double miss);

#endif /* FLASH_PLAID_DEPTH_H */
