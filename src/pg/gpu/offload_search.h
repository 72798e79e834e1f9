/*
 * offload_search.h
 *	  The functions of the FlashDevice that take searches.  structure/request.h describes them.
 */
#ifndef FLASH_GPU_OFFLOAD_SEARCH_H
#define FLASH_GPU_OFFLOAD_SEARCH_H

#include "core/structure/request.h"

extern bool flash_device_answer(const FlashRequest *request, FlashAnswer *answer);
extern void flash_device_note_cpu(void);
extern bool flash_device_would_scan(const FlashSegment *segment);

#endif /* FLASH_GPU_OFFLOAD_SEARCH_H */
