/*
 * adds.h
 *	  Adds a sketch's batches where flash.device says.
 */
#ifndef FLASH_SKETCH_ADDS_H
#define FLASH_SKETCH_ADDS_H

#include "core/sketch/count_min.h"

/* A FlashAdder.  After an error the matrix is of no more use. */
extern void flash_run_adds(const FlashMatrix *matrix, const FlashAdd *adds, size_t count);

#endif /* FLASH_SKETCH_ADDS_H */
