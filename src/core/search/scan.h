/*
 * scan.h
 *	  The scan stage: bounds every row by its signature, and refines those that may be the best.
 */
#ifndef FLASH_SEARCH_SCAN_H
#define FLASH_SEARCH_SCAN_H

#include "core/search/request.h"

extern void flash_scan(const FlashRequest *request, int threads, FlashTopK *best);

#endif /* FLASH_SEARCH_SCAN_H */
