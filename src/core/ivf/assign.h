/*
 * assign.h
 *	  The assign stage of k-means: finds the nearest centroid for each row.
 */
#ifndef FLASH_IVF_ASSIGN_H
#define FLASH_IVF_ASSIGN_H

#include "core/structure/request.h"

struct FlashAssignment
{
	const FlashSegment *segment; /* only its rows need be there */
	FlashPack pack;
	uint32_t count;
	const uint32_t *rows; /* NULL for all, in their order */
	uint32_t *cells;	  /* receives each row's nearest centroid, or the first of those that tie */
};

extern void flash_assign(const FlashAssignment *assignment, const FlashResources *resources);

/* The same for several, which need not each be large enough to keep the threads busy. */
#define FLASH_MAX_ASSIGNMENTS 64
extern void flash_assign_several(const FlashAssignment *assignments, size_t count,
								 const FlashResources *resources);

/*
 * Lists the rows of a finished assignment cell by cell, and otherwise in the order that they had.
 * 'starts' receives where each cell begins in the list, and where the last one ends.
 */
extern void flash_list_by_cell(const FlashAssignment *assignment, uint32_t *starts, uint32_t *list);

static inline uint32_t
flash_assigned_row(const FlashAssignment *assignment, size_t n)
{
	return assignment->rows ? assignment->rows[n] : (uint32_t) n;
}

#endif /* FLASH_IVF_ASSIGN_H */
