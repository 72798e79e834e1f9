/*
 * arrange.h
 *	  Sorts rows by the cells that they were assigned to: first their numbers, then the rows.
 */
#ifndef FLASH_IVF_ARRANGE_H
#define FLASH_IVF_ARRANGE_H

#include "core/ivf/assign.h"

/* flash_move_rows() needs spare room for one row in this many. */
#define FLASH_SPARE_ROW_RATIO 64

/*
 * Lists the rows of a finished assignment cell by cell, and otherwise in the order that they had.
 * 'starts' receives where each cell begins in the list, and where the last one ends.
 */
extern void flash_list_by_cell(const FlashAssignment *assignment, uint32_t *starts, uint32_t *list);

/* Moves the row sources[i] to place i, for every i.  It overwrites 'sources'. */
extern void flash_move_rows(const FlashSegment *segment, uint32_t *sources, char *spare,
							int threads);

#endif /* FLASH_IVF_ARRANGE_H */
