/*
 * bitslice.h
 *	  Counts the symbols in which the codes of rows agree with those of hundreds of queries.
 */
#ifndef FLASH_JOIN_BITSLICE_H
#define FLASH_JOIN_BITSLICE_H

#include "core/quantize/hash.h"

#define FLASH_SLICED_CODE_SIZE (FLASH_PROJECTIONS / 8)
#define FLASH_MAX_SLICE_LANES 512
#define FLASH_SLICE_BATCH_ROWS 128

/* One thread's working space.  It keeps its last queries, and knows them by their address. */
typedef struct FlashSlices FlashSlices;

/* A score is a hit unless it is below both its query's floor and its row's. */
typedef struct FlashSliceBatch FlashSliceBatch;
struct FlashSliceBatch
{
	const FlashHash *const *queries;
	uint32_t query_count;
	uint16_t query_floors[FLASH_MAX_SLICE_LANES];

	uint32_t row_count;
	const uint8_t *codes[FLASH_SLICE_BATCH_ROWS];
	uint16_t row_floors[FLASH_SLICE_BATCH_ROWS];

	void (*hit)(const FlashSliceBatch *batch, uint32_t row, uint32_t query, uint32_t score);
};

/* The most queries that a batch should have, out of so many in all. */
extern uint32_t flash_slice_lanes(uint32_t queries);

/* For codes of 'width' symbols, and a result of flash_slice_lanes().  Comes from flash_alloc(). */
extern FlashSlices *flash_make_slices(uint32_t width, uint32_t lanes);

/* May run on a thread. */
extern void flash_score_slices(FlashSlices *slices, const FlashSliceBatch *batch);

#endif /* FLASH_JOIN_BITSLICE_H */
