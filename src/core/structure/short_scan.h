/*
 * short_scan.h
 *	  The scan stage for segments with short codes.
 */
#ifndef FLASH_STRUCTURE_SHORT_SCAN_H
#define FLASH_STRUCTURE_SHORT_SCAN_H

#include "core/structure/refine.h"
#include "core/structure/request.h"

#define FLASH_SHORT_SCAN_VISITS 8

/*
 * Bounds the rows of up to FLASH_SHORT_SCAN_VISITS visits by their short codes, and refines those
 * that may be in the top k.  May run on a thread.
 */
extern void flash_scan_short_codes(const FlashRequest *request, const FlashVisit *visits,
								   size_t count, FlashRefiner *refiner);

#endif /* FLASH_STRUCTURE_SHORT_SCAN_H */
