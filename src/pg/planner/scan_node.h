/*
 * scan_node.h
 *	  The state of a FlashScan, which its execution and its EXPLAIN share.
 */
#ifndef FLASH_PLANNER_SCAN_NODE_H
#define FLASH_PLANNER_SCAN_NODE_H

#include "commands/explain.h"

#include "pg/filter/filter.h"
#include "pg/planner/nodes.h"
#include "pg/scan/batch_search.h"
#include "pg/scan/scan.h"

typedef struct FlashScanState FlashScanState;

/* The values of a scan's expressions, for one search. */
typedef struct FlashPreparedSearch
{
	FlashScanGoal goal;
	int64 limit;				/* if the goal is approximate */
	FlashPlannedSearch *search; /* NULL unless it is part of a batch */
	NullableDatum operands[FLEXIBLE_ARRAY_MEMBER];
} FlashPreparedSearch;

/* What a FlashBatch has prepared for the outer row that it returned last. */
typedef struct FlashBatchOffer FlashBatchOffer;
struct FlashBatchOffer
{
	/* Whether the scan's parameters have the values of that row. */
	bool (*is_current)(const FlashBatchOffer *offer, const FlashScanState *scan);
	void *owner;
	const FlashPreparedSearch *search; /* NULL if there is none, or the scan has taken it */
};

/* See scan_batch.h. */
typedef struct FlashScanBatching
{
	FlashBatchOffer *offer; /* may be NULL */
	uint64 runs;			/* how many searches the scan has started */
	ExprState *gates;

	/* These describe the batch that is being prepared. */
	List *searches;
	bool uses_list;
	double candidates_per_row;
	uint32 radius_room;
} FlashScanBatching;

struct FlashScanState
{
	CustomScanState node;

	/*
	 * Reads rows of the table and projects them into the node's scan slot.  It is a scan of its own
	 * because EvalPlanQual hands a scan rows of the table, which the node's scan slot is not.
	 */
	ScanState *table;

	Relation index;
	IndexScanDesc scan; /* NULL until the first search */
	bool is_searching;	/* the keys are those of the present parameters */
	bool is_approximate;

	/* The conditions' keys and then the ordering's, and each one's operand, or NULL. */
	ScanKey keys;
	List *operands;
	int condition_count;
	bool is_ordered;
	ExprContext *key_context; /* holds the arguments until the next search */

	ExprState *one_time_filters;
	ExprState *conditions;
	FlashFilterState *filter; /* NULL if there is none, and under EvalPlanQual */
	ExprState *qual;		  /* what the filter has left to test */
	List *thresholds;
	ExprState *limit;
	ExprState *offset;
	uint64 earlier_searches; /* flash_last_search_number when the statement began */
	FlashScanBatching batching;
};

static inline void *
flash_scan_expression(const FlashScanState *state, FlashScanExpression which)
{
	return list_nth(castNode(CustomScan, state->node.ss.ps.plan)->custom_exprs, which);
}

static inline void *
flash_scan_private(const FlashScanState *state, FlashScanPrivate which)
{
	return list_nth(castNode(CustomScan, state->node.ss.ps.plan)->custom_private, which);
}

/* Evaluates the scan's expressions in the current memory context, and sets its keys. */
extern FlashPreparedSearch *flash_evaluate_keys(FlashScanState *state);

/* scan_explain.c */
extern void flash_explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain);

#endif /* FLASH_PLANNER_SCAN_NODE_H */
