/*
 * probe.h
 *	  The probe and gather stages: find the reservoirs of a query's keys, and list their rows.
 */
#ifndef FLASH_LSH_PROBE_H
#define FLASH_LSH_PROBE_H

#include "core/lsh/tables.h"

/* The rows that a reservoir holds. */
typedef struct FlashExtent
{
	const uint32_t *rows;
	uint32_t count;
} FlashExtent;

/*
 * Takes 'probes' keys for each table, and gives an extent for each key.  A key that leads to the
 * same reservoir as an earlier one gets an empty extent.  Returns the number of rows in them all.
 */
extern size_t flash_probe(const FlashSegment *segment, const uint32_t *keys, uint32_t probes,
						  FlashExtent *extents);

/*
 * Gives the reservoir of each of a table's keys, or FLASH_NO_RESERVOIR for a repeat.  May run on a
 * thread.
 */
extern void flash_probe_reservoirs(const FlashTables *tables, uint32_t salt, const uint32_t *keys,
								   uint32_t probes, uint32_t *reservoirs);

/* Copies the rows of the extents into one list, in their order. */
extern void flash_gather(const FlashExtent *extents, size_t count, uint32_t *rows);

#endif /* FLASH_LSH_PROBE_H */
