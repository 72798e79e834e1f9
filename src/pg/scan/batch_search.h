/*
 * batch_search.h
 *	  Finds the first answers of many searches of one scan, by joins.
 */
#ifndef FLASH_SCAN_BATCH_SEARCH_H
#define FLASH_SCAN_BATCH_SEARCH_H

#include "pg/scan/keys.h"
#include "pg/scan/search.h"

/* A search that the scan will be asked for later. */
typedef struct FlashPlannedSearch
{
	FlashKeys keys;
	bool has_nulls_first;
	uint32 kept; /* how many rows it will probably fetch and keep, or 0 for all in its radius */
	uint32 room; /* for candidates in its answer */

	bool is_answered;
	FlashFirstAnswer answer;
} FlashPlannedSearch;

/*
 * Describes the search that these keys and this goal ask for, in the current memory context.
 * 'expected' is the number of rows that the caller will take, or that are within the radius.
 * Returns NULL if a join cannot answer it.
 */
extern FlashPlannedSearch *flash_plan_search(IndexScanDesc scan, ScanKey keys,
											 const FlashScanGoal *goal, uint32 expected);

/*
 * Answers those of the searches for which that is worth while, within 'memory' bytes.  With
 * 'uses_list', only the rows of the scan's present list are found, if it has one.  The array is
 * reordered.
 */
extern void flash_answer_searches(IndexScanDesc scan, FlashPlannedSearch **searches, uint32 count,
								  bool uses_list, size_t memory);

#endif /* FLASH_SCAN_BATCH_SEARCH_H */
