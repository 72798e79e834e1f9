/*
 * scan_batch.h
 *	  What a FlashScan does for a FlashBatch: it prepares the searches for later rows.
 */
#ifndef FLASH_PLANNER_SCAN_BATCH_H
#define FLASH_PLANNER_SCAN_BATCH_H

#include "pg/planner/scan_node.h"

/* Whether the scan's keys can be evaluated without the values of these parameters. */
extern bool flash_can_prepare_searches(const FlashScanState *state, const Bitmapset *unknown);

/* Begins a batch, in which these parameters vary.  Returns false if that would be of no use now. */
extern bool flash_begin_preparing(FlashScanState *state, const Bitmapset *varying);

/*
 * Evaluates the keys for the present values of the parameters, in the current memory context, which
 * must last as long as the search.  Returns NULL if a one-time filter rules the search out.
 */
extern FlashPreparedSearch *flash_prepare_search(FlashScanState *state);

/* Finds the first answers of the batch's searches. */
extern void flash_answer_prepared(FlashScanState *state);

#endif /* FLASH_PLANNER_SCAN_BATCH_H */
