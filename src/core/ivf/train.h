/*
 * train.h
 *	  Learns a dense segment's cells, by spherical k-means on a sample of its rows.
 */
#ifndef FLASH_IVF_TRAIN_H
#define FLASH_IVF_TRAIN_H

#include "core/structure/request.h"

/* The number of cells for so many rows: 1, or a multiple of FLASH_TILE_LANES. */
extern uint32_t flash_plan_cells(const FlashSegmentOptions *options, uint32_t rows);

/* Sets the centroids, their pack and each cell's first row, and sorts the rows by cell. */
extern void flash_train(FlashSegment *segment, const FlashResources *resources);

#endif /* FLASH_IVF_TRAIN_H */
