/*
 * scan.h
 *	  The callbacks of an index scan, and what a plan node can tell a scan and learn from it.
 */
#ifndef FLASH_SCAN_SCAN_H
#define FLASH_SCAN_SCAN_H

#include "access/genam.h"

/* How a scan with an ordering key returns its rows.  With no flag, NaN and then NULL come last. */
#define FLASH_ORDER_ANY 1		  /* in any order, as fast as a radius; they still have distances */
#define FLASH_ORDER_NULLS_FIRST 2 /* rows whose distance is NULL precede all others */
#define FLASH_ORDER_NAN_FIRST 4	  /* rows whose distance is NaN precede those with a number */

/* What the plan knows about an ordered scan.  Other scans ignore it. */
typedef struct FlashScanGoal
{
	bool approximate; /* near rows may be missed or late, at the index's recall */
	int order;		  /* FLASH_ORDER_* */
	double threshold; /* no farther row is wanted; NaN if there is no such limit */
	bool keeps_nan;	  /* rows at NaN are wanted despite the threshold, as by 1 - distance > s */

	/* Which earlier searches an approximate one may continue; see FlashContinuation. */
	uint64 continues_after;
} FlashScanGoal;

/* What a scan has done since it began, for EXPLAIN. */
typedef struct FlashScanUsage
{
	uint64 candidates; /* the rows that were fetched for reranking */
	bool used_device;
} FlashScanUsage;

/* The access method's callbacks. */
extern IndexScanDesc flash_begin_scan(Relation index, int nkeys, int norderbys);
extern void flash_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys,
						 int norderbys);
extern bool flash_get_tuple(IndexScanDesc scan, ScanDirection direction);
extern void flash_end_scan(IndexScanDesc scan);

/* Call this after index_rescan(), which resets a scan to be exact and have no threshold. */
extern void flash_scan_set_goal(IndexScanDesc scan, FlashScanGoal goal);

extern FlashScanUsage flash_scan_usage(IndexScanDesc scan);

/* The recall that an approximate scan of the index would have now. */
extern double flash_approximate_recall(Relation index);

#endif /* FLASH_SCAN_SCAN_H */
