/*
 * sketch.h
 *	  Reads and writes values of the type flash_sketch, and raises the core's failures as errors.
 */
#ifndef FLASH_SKETCH_SKETCH_H
#define FLASH_SKETCH_SKETCH_H

#include "core/sketch/summary_format.h"
#include "pg/sketch/sketch_key.h"

#define FLASH_DEFAULT_SKETCH_WIDTH 16384
#define FLASH_DEFAULT_SKETCH_DEPTH 5

/* These give a sketch of the caller's own, in the current memory context. */
extern FlashSummary flash_sketch_create(int64 width, int64 depth, int64 seed);
extern FlashSummary flash_sketch_read(Datum datum);

/* The same for what may be an aggregate's partial result, with counters below zero. */
extern FlashSummary flash_sketch_read_partial(Datum datum);

/* Flushes a sketch, and returns it as a value.  A counter below zero is an error. */
extern Datum flash_sketch_write(FlashSummary *summary);

extern void flash_sketch_put(FlashSummary *summary, const FlashSketchKey *key, int64 weight);
extern void flash_sketch_absorb(FlashSummary *summary, const FlashSummary *other);

#endif /* FLASH_SKETCH_SKETCH_H */
