/*
 * fill.h
 *	  The fill stage: gives each of a table's reservoirs a uniform sample of the rows offered to it.
 *
 * The rows are put in a queue, in a random order that differs for each table, and a reservoir takes
 * the first of its rows in that order.  The sample has the distribution of reservoir sampling, but
 * it does not depend on the order in which the work is done, so every device draws the same one.
 */
#ifndef FLASH_LSH_FILL_H
#define FLASH_LSH_FILL_H

#include "core/lsh/tables.h"
#include "core/structure/request.h"

/* Marks a probe that leads to the same reservoir as an earlier probe of the same row. */
#define FLASH_NO_RESERVOIR UINT32_MAX

struct FlashFill
{
	FlashTables tables;
	uint32_t rows;
	uint64_t order;			/* picks the order of the queue */
	const uint32_t *offers; /* for each row, the reservoir of each insert probe */

	/* The result.  Reservoirs lie end to end, each in the order of the queue. */
	FlashReservoir *reservoirs;
	uint32_t *entries; /* room for every offer; what is not used is left alone */
};

/* The queue has 2 to the power of this many places. */
static inline uint32_t
flash_queue_bits(uint32_t rows)
{
	return flash_log2(rows | 1) + 1;
}

/*
 * The row at a place in the queue.  This is a permutation, and numbers past the last row are empty
 * places.
 */
static inline uint32_t
flash_queue_row(uint32_t place, uint32_t bits, uint64_t order)
{
	uint32_t mask = (1U << bits) - 1;
	uint32_t shift = (bits + 1) / 2;
	uint32_t x = (place + (uint32_t) order) * 0x9e3779b1U & mask;

	x = ((x ^ x >> shift) + (uint32_t) (order >> 32)) * 0x85ebca6bU & mask;
	x = ((x ^ x >> shift) + (uint32_t) (order >> 16)) * 0xc2b2ae35U & mask;
	return x ^ x >> shift;
}

/* May run on a thread. */
extern void flash_fill(const FlashFill *fill);

#endif /* FLASH_LSH_FILL_H */
