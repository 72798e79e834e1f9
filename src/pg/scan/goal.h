/*
 * goal.h
 *	  What a plan node tells a scan, and what it learns from it.
 */
#ifndef FLASH_SCAN_GOAL_H
#define FLASH_SCAN_GOAL_H

/* How a scan with an ordering key returns its rows.  With no flag, NaN and then NULL come last. */
#define FLASH_ORDER_ANY 1		  /* in any order, as fast as a radius, but with distances */
#define FLASH_ORDER_NULLS_FIRST 2 /* rows whose distance is NULL precede all others */
#define FLASH_ORDER_NAN_FIRST 4	  /* rows whose distance is NaN precede those with a number */

/* The query is the operator's left operand.  Some of pgvector's sums round differently then. */
#define FLASH_ORDER_QUERY_FIRST 8

/* What the plan knows about an ordered scan.  Other scans ignore all but the answer. */
typedef struct FlashScanGoal
{
	bool approximate; /* near rows may be missed or late, at the index's recall */
	int order;		  /* FLASH_ORDER_* */
	double threshold; /* no farther row is wanted; NaN if there is no such limit */
	bool keeps_nan;	  /* rows at NaN are wanted despite the threshold, as by 1 - distance > s */

	/* Which earlier searches an approximate one may continue; see FlashContinuation. */
	uint64 continues_after;

	/* What a join has found for these keys, or NULL.  It must outlast the search. */
	const struct FlashFirstAnswer *answer;
} FlashScanGoal;

/* What a scan has done since it began, for EXPLAIN. */
typedef struct FlashScanUsage
{
	uint64 candidates; /* the rows that were fetched for reranking */
	uint64 batched;	   /* the searches that began with a first answer */
	bool used_device;
} FlashScanUsage;

#endif /* FLASH_SCAN_GOAL_H */
