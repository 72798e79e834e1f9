/*
 * fill.c
 *	  Fills one table's reservoirs on the CPU, by a counting sort in the order of the queue.
 */
#include "core/lsh/fill.h"

#include <string.h>

/* The queue visits rows at random, so they are prefetched in batches of this many places. */
#define BATCH 64

/* Counts the offers, and gives each reservoir its place among the entries. */
static void
place_reservoirs(const FlashFill *fill)
{
	size_t offers = (size_t) fill->rows * fill->tables.insert_probes;
	uint32_t start = 0;

	memset(fill->reservoirs, 0, fill->tables.reservoirs * sizeof(FlashReservoir));
	for (size_t i = 0; i < offers; i++)
		if (fill->offers[i] != FLASH_NO_RESERVOIR)
			fill->reservoirs[fill->offers[i]].offered++;

	for (uint32_t i = 0; i < fill->tables.reservoirs; i++)
	{
		FlashReservoir *reservoir = &fill->reservoirs[i];

		reservoir->start = start;
		start += FLASH_MIN(reservoir->offered, fill->tables.reservoir_size);
		reservoir->offered = 0;
	}
}

static void
offer_rows(const FlashFill *fill, const uint32_t *rows, size_t count)
{
	size_t probes = fill->tables.insert_probes;

	for (size_t i = 0; i < count; i++)
	{
		for (size_t probe = 0; probe < probes; probe++)
		{
			uint32_t offer = fill->offers[rows[i] * probes + probe];
			FlashReservoir *reservoir;

			if (offer == FLASH_NO_RESERVOIR)
				continue;
			reservoir = &fill->reservoirs[offer];
			if (reservoir->offered < fill->tables.reservoir_size)
				fill->entries[reservoir->start + reservoir->offered] = rows[i];
			reservoir->offered++;
		}
	}
}

void
flash_fill(const FlashFill *fill)
{
	size_t probes = fill->tables.insert_probes;
	uint32_t bits = flash_queue_bits(fill->rows);

	place_reservoirs(fill);
	for (uint32_t place = 0; place < 1U << bits;)
	{
		uint32_t rows[BATCH];
		size_t count = 0;

		for (uint32_t end = FLASH_MIN(place + BATCH, 1U << bits); place < end; place++)
		{
			rows[count] = flash_queue_row(place, bits, fill->order);
			count += rows[count] < fill->rows;
		}
		for (size_t i = 0; i < count; i++)
			__builtin_prefetch(&fill->offers[rows[i] * probes]);
		for (size_t i = 0; i < count; i++)
			__builtin_prefetch(&fill->reservoirs[fill->offers[rows[i] * probes]]);
		offer_rows(fill, rows, count);
	}
}
