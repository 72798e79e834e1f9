/*
 * train.h
 *	  Builds the Voronoi cells of a segment.
 */
#ifndef FLASH_VORONOI_TRAIN_H
#define FLASH_VORONOI_TRAIN_H

#include "core/structure/builder.h"

extern const FlashBuilder flash_voronoi_builder;

#endif /* FLASH_VORONOI_TRAIN_H */
