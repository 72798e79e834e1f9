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

static inline uint32_t
flash_assigned_row(const FlashAssignment *assignment, size_t n)
{
	return assignment->rows ? assignment->rows[n] : (uint32_t) n;
}

#endif /* FLASH_IVF_ASSIGN_H */
