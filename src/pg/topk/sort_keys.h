/*
 * sort_keys.h
 *	  The keys by which a plan node sorts or compares the rows of its input.
 *
 * They are kept in a Sort that has neither an input nor a target list, so that they can be copied
 * with the plan.
 */
#ifndef FLASH_TOPK_SORT_KEYS_H
#define FLASH_TOPK_SORT_KEYS_H

#include "nodes/extensible.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

/* The SortGroupClauses must refer to columns of the input. */
extern Sort *flash_make_sort_keys(List *clauses, Plan *input);

extern Tuplesortstate *flash_begin_sort(const Sort *keys, PlanState *input, int kilobytes);

/* Puts a sort's next row in the slot, or returns NULL.  The row lasts until the next call. */
static inline TupleTableSlot *
flash_next_sorted(Tuplesortstate *sort, TupleTableSlot *slot)
{
	return tuplesort_gettupleslot(sort, true, false, slot, NULL) ? slot : NULL;
}

/* Returns an array with a comparator for each key, in the current memory context. */
extern SortSupport flash_key_comparators(const Sort *keys);

/* Whether two rows are equal in the first 'count' keys.  It may leak into the current context. */
extern bool flash_rows_are_tied(SortSupport comparators, int count, TupleTableSlot *a,
								TupleTableSlot *b);

/* The text of an expression in a node's EXPLAIN. */
extern char *flash_deparse(Node *expression, CustomScanState *node, List *ancestors,
						   const ExplainState *explain);

/* For a node whose custom_scan_tlist is the target list of its input. */
extern void flash_explain_keys(const char *label, const Sort *keys, CustomScanState *node,
							   List *ancestors, ExplainState *explain);

#endif /* FLASH_TOPK_SORT_KEYS_H */
