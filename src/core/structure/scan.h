/*
 * scan.h
 *	  The scan stage: bounds each row by its signature, and refines those that may be in the top k.
 */
#ifndef FLASH_STRUCTURE_SCAN_H
#define FLASH_STRUCTURE_SCAN_H

#include "core/structure/request.h"

/* Scans on the CPU. */
extern void flash_scan(const FlashRequest *request, int threads, FlashTopK *best);

/* The same without threads of its own, so it may run on one. */
extern void flash_scan_on_thread(const FlashRequest *request, FlashTopK *best);

/* Scans on the device if that takes the request, and otherwise on the CPU. */
extern void flash_answer_scan(const FlashRequest *request, const FlashResources *resources,
							  FlashAnswer *answer);

/* The bytes that a scan reads, which leaves out what a stored bitmap skips. */
extern size_t flash_scan_cost(const FlashRequest *request);

#endif /* FLASH_STRUCTURE_SCAN_H */
