/*
 * gin_postings.h
 *	  Reads the TIDs for a simple condition straight from a GIN index's posting lists.
 */
#ifndef FLASH_FILTER_GIN_POSTINGS_H
#define FLASH_FILTER_GIN_POSTINGS_H

#include "access/genam.h"

/* A condition with more entries than this is left to GIN. */
#define FLASH_MAX_GIN_ENTRIES 16

/* Entries of a scan, of which every row that matches has at least one. */
typedef struct FlashGinCover
{
	int count;
	struct GinScanEntryData *entries[FLASH_MAX_GIN_ENTRIES];
	double tids;	 /* an estimate of their postings */
	bool is_exact;	 /* every row that has one of them matches */
	bool is_minimal; /* the scan has no other entries, so GIN would find no fewer rows */
} FlashGinCover;

/* Finds the cover with the fewest postings.  Returns false if the scan has none. */
extern bool flash_find_gin_cover(IndexScanDesc scan, FlashGinCover *cover);

/* No page is locked while this runs.  A TID may come more than once. */
typedef void (*FlashPostingReceiver)(void *argument, const ItemPointerData *tids, int count);

extern void flash_read_gin_cover(IndexScanDesc scan, const FlashGinCover *cover,
								 FlashPostingReceiver receiver, void *argument);

#endif /* FLASH_FILTER_GIN_POSTINGS_H */
