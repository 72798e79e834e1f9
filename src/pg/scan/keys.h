/*
 * keys.h
 *	  What a scan's keys ask for, reduced to one query, one radius and one filter.
 */
#ifndef FLASH_SCAN_KEYS_H
#define FLASH_SCAN_KEYS_H

#include "access/genam.h"
#include "access/relscan.h"

#include "core/segment/filter.h"
#include "pg/scan/goal.h"
#include "pg/scan/search_request.h"
#include "pg/types/metric.h"

typedef struct FlashKeys
{
	/* Whether rows with a value may match, and whether rows with NULL may. */
	bool values;
	bool nulls;

	FlashFilter filter;
	bool recheck; /* the executor must test the conditions again */

	Oid distance;				/* the distance function; invalid if there is no query */
	Datum query;				/* detoasted */
	FlashSearchRequest request; /* with a recall of 1 */
	bool has_ordering_query;	/* the query is the ORDER BY's, whose distances are wanted */
} FlashKeys;

/*
 * The goal's threshold acts as a radius on the ordering distance.  The result points into
 * the keys' arguments, and into palloc'd memory.
 */
extern FlashKeys flash_read_keys(IndexScanDesc scan, const FlashScanGoal *goal);

#endif /* FLASH_SCAN_KEYS_H */
