/*
 * filter.h
 *	  Applies to a search the conditions that its index cannot, by the methods that its plan has.
 */
#ifndef FLASH_FILTER_FILTER_H
#define FLASH_FILTER_FILTER_H

#include "commands/explain.h"

#include "pg/common/compat.h"
#include "pg/scan/row_filter.h"

typedef struct FlashFilterState FlashFilterState;

/*
 * 'plan' and 'expressions' are as methods.h describes them.  The node's children belong to the
 * filter, which starts, rescans and ends them.
 */
extern FlashFilterState *flash_filter_begin(CustomScanState *node, List *plan, List *expressions,
											int flags);
extern void flash_filter_rescan(FlashFilterState *filter);
extern void flash_filter_end(FlashFilterState *filter);

/* Call this before each search.  A list of rows is kept as long as its parameters are unchanged. */
extern void flash_filter_attach(FlashFilterState *filter, IndexScanDesc scan);

/*
 * For a batch of searches in which these parameters vary: how many candidates a search has tested
 * for each that passed.  It is infinite if the searches need a list that cannot be shared.  Sets
 * whether the scan's present list, if it has one, holds for all of them.
 */
extern double flash_filter_candidates_per_row(const FlashFilterState *filter,
											  const Bitmapset *varying, bool *shares_list);

extern void flash_explain_filter(const FlashFilterState *filter, ExplainState *explain);

#endif /* FLASH_FILTER_FILTER_H */
