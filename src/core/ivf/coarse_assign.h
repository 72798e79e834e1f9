/*
 * coarse_assign.h
 *	  Assigns a segment's rows to its cells, at a cost per row that has an upper limit.
 *
 * If there are many cells, a row is first assigned to one of a few coarse cells, and is then
 * compared only with the cells that are nearest to that one.  A few rows miss their best cell in
 * this way.  That costs no recall, which is calibrated on the cells that the rows really are in.
 */
#ifndef FLASH_IVF_COARSE_ASSIGN_H
#define FLASH_IVF_COARSE_ASSIGN_H

#include "core/ivf/sample.h"

typedef struct FlashAssigner FlashAssigner;

/* The segment must have its pack of centroids, and its sample. */
extern FlashAssigner *flash_assigner_create(const FlashSegment *segment,
											const FlashResources *resources);
extern void flash_assigner_free(FlashAssigner *assigner);

/* Gives the cell of each of a window's rows, which is the same whatever the window. */
extern void flash_assign_window(FlashAssigner *assigner, FlashWindow window, uint32_t *cells);

#endif /* FLASH_IVF_COARSE_ASSIGN_H */
