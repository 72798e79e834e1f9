/*
 * scan.h
 *	  What a plan node can tell a scan and learn from it, beyond the access method's interface.
 */
#ifndef FLASH_SCAN_SCAN_H
#define FLASH_SCAN_SCAN_H

#include "access/genam.h"

/* It applies only to an ordered scan. */
typedef struct FlashScanGoal
{
	bool approximate; /* near rows may come late, at the index's recall */
	double threshold; /* no farther row is wanted; NaN if there is no such limit */

	/* The searches that an approximate one may continue, as in FlashContinuation. */
	uint64 continues_after;
} FlashScanGoal;

/* Since the scan began. */
typedef struct FlashScanUsage
{
	uint64 candidates; /* the rows whose distance was looked for in the heap */
	bool used_device;
} FlashScanUsage;

/* The access method's callbacks. */
extern IndexScanDesc flash_begin_scan(Relation index, int nkeys, int norderbys);
extern void flash_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys,
						 int norderbys);
extern bool flash_get_tuple(IndexScanDesc scan, ScanDirection direction);
extern void flash_end_scan(IndexScanDesc scan);

/* To be called after index_rescan(), which leaves a scan exact and without a threshold. */
extern void flash_scan_set_goal(IndexScanDesc scan, FlashScanGoal goal);

extern FlashScanUsage flash_scan_usage(IndexScanDesc scan);

/* The recall that an approximate scan of the index would aim for now. */
extern double flash_approximate_recall(Relation index);

#endif /* FLASH_SCAN_SCAN_H */
