/*
 * gather.h
 *	  The gather stage: copies the rows of the probed reservoirs into one list, in their order.
 */
#ifndef FLASH_GATHER_H
#define FLASH_GATHER_H

#include "core/probe.h"

extern void flash_gather(const FlashExtent *extents, size_t count, uint32_t *rows);

#endif /* FLASH_GATHER_H */
