/*
 * grid_scan.h
 *	  The scan stage under the L1 distance: it refines the rows that their grid codes leave.
 */
#ifndef FLASH_STRUCTURE_GRID_SCAN_H
#define FLASH_STRUCTURE_GRID_SCAN_H

#include "core/structure/refine.h"
#include "core/structure/request.h"

/* Has a request use its segment's grid, if there is one.  'room' has flash_grid_room(). */
extern void flash_use_grid(FlashRequest *request, void *room);

static inline size_t
flash_grid_room(const FlashSegmentHeader *header)
{
	return flash_has_grid(header) ? flash_grid_query_size(&header->shape) : 0;
}

/* 'next' is the visit that is likely to follow, or NULL.  May run on a thread. */
extern void flash_scan_grid(const FlashRequest *request, const FlashVisit *visit,
							const FlashVisit *next, FlashRefiner *refiner);

#endif /* FLASH_STRUCTURE_GRID_SCAN_H */
