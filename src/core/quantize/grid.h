/*
 * grid.h
 *	  Grid codes, which have four bits of each coordinate, and are scanned first under L1.
 *
 * All rows of a segment share one grid.  It has 16 levels on each axis, one step apart, and a
 * coordinate beyond them gets the first or the last.  Each axis is shifted by a random part of a
 * step.  Two coordinates then differ by their distance over the step in expectation, or by less if
 * one is beyond the levels, and the axes are independent.  So by Hoeffding's inequality, the sum
 * over d axes has a deviation of at most sqrt(d) / 2 steps.
 *
 * All lengths are in FLASH_NORM_UNIT.  Byte j of a code has axis j in its low bits, and axis j +
 * width / 2 in its high bits.  The first part of this file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_QUANTIZE_GRID_H
#define FLASH_QUANTIZE_GRID_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/dense.h"
#endif

typedef struct FlashGridTerms
{
	float step;
	float slack; /* for the shifts at the query's recall, and for the query's own error */
	float padding[2];
} FlashGridTerms;

/* The least distance of a row whose levels differ from the query's by 'sum' in all. */
FLASH_INLINE float
flash_grid_bound(FlashGridTerms terms, int sum, float row_error)
{
	return FLASH_MAX((float) sum * terms.step - (terms.slack + row_error), 0.0F);
}

#ifndef __OPENCL_VERSION__

#define FLASH_GRID_LEVELS 16

typedef struct FlashGrid
{
	float step;
	float origins[]; /* where the first level of each axis begins */
} FlashGrid;

typedef struct FlashGridBlock
{
	float errors[FLASH_BLOCK_ROWS]; /* those of the rows' hashes */
	uint8_t codes[];				/* row after row */
} FlashGridBlock;

typedef struct FlashGridQuery
{
	FlashGridTerms terms;
	uint8_t levels[];
} FlashGridQuery;

static inline size_t
flash_grid_size(const FlashShape *shape)
{
	return sizeof(FlashGrid) + flash_dense_width(shape) * sizeof(float);
}

static inline size_t
flash_grid_block_size(const FlashShape *shape)
{
	return sizeof(FlashGridBlock) + (size_t) FLASH_BLOCK_ROWS * flash_dense_width(shape) / 2;
}

static inline size_t
flash_grid_query_size(const FlashShape *shape)
{
	return sizeof(FlashGridQuery) + flash_dense_width(shape);
}

/* Chooses a grid for rows like these, of which there is at least one. */
extern void flash_learn_grid(const FlashShape *shape, const FlashHash *const *hashes,
							 uint32_t count, FlashGrid *grid);

/* These may run on a thread. */
extern void flash_set_grid_code(FlashGridBlock *block, size_t lane, const FlashShape *shape,
								const FlashGrid *grid, const FlashHash *hash);
extern void flash_grid_query_prepare(FlashGridQuery *own, const FlashGrid *grid,
									 const FlashQuery *query);

/* Gives the keys of the rows that have a bit in 'rows', and returns the bits of those within a
 * limit. */
extern uint32_t flash_key_grid_block(const FlashGridQuery *query, uint32_t width,
									 const FlashGridBlock *block, uint32_t rows, float limit,
									 float *keys);

#endif

#endif /* FLASH_QUANTIZE_GRID_H */
