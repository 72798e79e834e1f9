/*
 * gather.h
 *	  The gather stage: copies the rows of the probed reservoirs into one list, in their order.
 */
#ifndef FLASH_LSH_GATHER_H
#define FLASH_LSH_GATHER_H

#include "core/lsh/probe.h"

extern void flash_gather(const FlashExtent *extents, size_t count, uint32_t *rows);

#endif /* FLASH_LSH_GATHER_H */
