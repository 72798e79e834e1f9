/*
 * assign.h
 *	  The assign stage: finds the cell whose direction is nearest to each row's.
 */
#ifndef FLASH_ASSIGN_H
#define FLASH_ASSIGN_H

#include "core/segment.h"

typedef struct FlashAssignment
{
	const FlashSegment *segment; /* with its directions packed */
	uint32_t count;
	const uint32_t *rows; /* NULL for all, in their order */
	uint32_t *cells; /* receives the cell of each: the first of those with the greatest score */
} FlashAssignment;

extern void flash_assign(const FlashAssignment *assignment, int threads);

#endif /* FLASH_ASSIGN_H */
