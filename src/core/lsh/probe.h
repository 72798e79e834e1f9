/*
 * probe.h
 *	  The probe stage: finds the reservoirs of a query's keys.
 */
#ifndef FLASH_LSH_PROBE_H
#define FLASH_LSH_PROBE_H

#include "core/segment/segment.h"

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

#endif /* FLASH_LSH_PROBE_H */
