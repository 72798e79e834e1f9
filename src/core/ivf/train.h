/*
 * train.h
 *	  Plans and builds a dense segment's cells.
 */
#ifndef FLASH_IVF_TRAIN_H
#define FLASH_IVF_TRAIN_H

#include "core/structure/builder.h"

/* The number of cells for so many rows: 1, or a multiple of FLASH_TILE_LANES. */
extern uint32_t flash_plan_cells(const FlashSegmentOptions *options, uint32_t rows);

/* Sets the centroids and their pack, by spherical k-means on the segment's sample. */
extern void flash_train(FlashSegment *segment, const FlashResources *resources);

extern const FlashBuilder flash_ivf_builder;

#endif /* FLASH_IVF_TRAIN_H */
