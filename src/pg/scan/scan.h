/*
 * scan.h
 *	  The callbacks of an index scan, and the calls that a plan node adds to them.
 */
#ifndef FLASH_SCAN_SCAN_H
#define FLASH_SCAN_SCAN_H

#include "access/genam.h"

#include "pg/scan/search.h"

/* The access method's callbacks. */
extern IndexScanDesc flash_begin_scan(Relation index, int nkeys, int norderbys);
extern void flash_rescan(IndexScanDesc scan, ScanKey keys, int nkeys, ScanKey orderbys,
						 int norderbys);
extern bool flash_get_tuple(IndexScanDesc scan, ScanDirection direction);
extern void flash_end_scan(IndexScanDesc scan);

/* Call this after index_rescan(), which resets a scan to be exact and have no threshold. */
extern void flash_scan_set_goal(IndexScanDesc scan, FlashScanGoal goal);

extern FlashScanUsage flash_scan_usage(IndexScanDesc scan);

/* The scan must have begun a search. */
extern const FlashScanShared *flash_scan_shared(IndexScanDesc scan);

/* The recall that an approximate scan of the index would have now. */
extern double flash_approximate_recall(Relation index);

#endif /* FLASH_SCAN_SCAN_H */
