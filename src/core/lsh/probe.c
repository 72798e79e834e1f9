/*
 * probe.c
 *	  The probe and gather stages on the CPU.
 */
#include "core/lsh/probe.h"

#include <string.h>

#include "core/lsh/fill.h"

/* Every reservoir is a cache miss, so this many are prefetched ahead. */
#define LOOKAHEAD 8

void
flash_probe_reservoirs(const FlashTables *tables, uint32_t salt, const uint32_t *keys,
					   uint32_t probes, uint32_t *reservoirs)
{
	for (uint32_t probe = 0; probe < probes; probe++)
	{
		uint32_t reservoir = flash_key_reservoir(tables, salt, keys[probe]);
		uint32_t repeats = 0;

		for (uint32_t earlier = 0; earlier < probe; earlier++)
			repeats += reservoirs[earlier] == reservoir;
		reservoirs[probe] = repeats > 0 ? FLASH_NO_RESERVOIR : reservoir;
	}
}

size_t
flash_probe(const FlashSegment *segment, const uint32_t *keys, uint32_t probes,
			FlashExtent *extents)
{
	const FlashSegmentHeader *header = segment->header;
	size_t total = 0;

	for (uint32_t table = 0; table < header->tables.count; table++)
	{
		uint32_t numbers[FLASH_MAX_PROBES];

		flash_probe_reservoirs(&header->tables, flash_table_salt(&header->shape, table),
							   keys + (size_t) table * probes, probes, numbers);
		for (uint32_t probe = 0; probe < probes; probe++, extents++)
		{
			FlashReservoir reservoir = {0};

			if (numbers[probe] != FLASH_NO_RESERVOIR)
				reservoir = flash_read_reservoir(segment, table, numbers[probe]);
			extents->rows = flash_table_entries(segment, table) + reservoir.start;
			extents->count = FLASH_MIN(reservoir.offered, header->tables.reservoir_size);
			if (extents->count > 0 &&
				!flash_verify(segment, extents->rows, extents->count * sizeof(uint32_t)))
				extents->count = 0;
			total += extents->count;
		}
	}
	return total;
}

void
flash_gather(const FlashExtent *extents, size_t count, uint32_t *rows)
{
	for (size_t i = 0; i < count; i++)
	{
		if (i + LOOKAHEAD < count)
			__builtin_prefetch(extents[i + LOOKAHEAD].rows);
		memcpy(rows, extents[i].rows, extents[i].count * sizeof(uint32_t));
		rows += extents[i].count;
	}
}
