/*
 * scan.h
 *	  The scan stage: bounds every row by its signature, and refines those that may be the best.
 */
#ifndef FLASH_STRUCTURE_SCAN_H
#define FLASH_STRUCTURE_SCAN_H

#include "core/structure/request.h"

extern void flash_scan(const FlashRequest *request, int threads, FlashTopK *best);

#endif /* FLASH_STRUCTURE_SCAN_H */
