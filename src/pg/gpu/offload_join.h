/*
 * offload_join.h
 *	  The functions of the FlashDevice that take joins.  structure/request.h describes them.
 */
#ifndef FLASH_GPU_OFFLOAD_JOIN_H
#define FLASH_GPU_OFFLOAD_JOIN_H

#include "core/structure/request.h"

extern void *flash_device_begin_join(const FlashTiling *tiling);
extern bool flash_device_finish_join(void *argument, FlashTiling *tiling);

#endif /* FLASH_GPU_OFFLOAD_JOIN_H */
