/*
 * fault_in.h
 *	  Brings rows of a mapped file into memory before they are used out of order.
 */
#ifndef FLASH_BUILD_FAULT_IN_H
#define FLASH_BUILD_FAULT_IN_H

#include "core/structure/builder.h"

/* The most that the kernel reads and writes as one page.  A stream needs so much memory. */
#define FLASH_HUGE_PAGE_SIZE ((size_t) 2 << 20)
#define FLASH_LEAST_PAGE_SIZE 4096

static inline size_t
flash_huge_page_start(size_t offset)
{
	return offset / FLASH_HUGE_PAGE_SIZE * FLASH_HUGE_PAGE_SIZE;
}

/* Reads a byte of each page in ascending order, so the kernel reads ahead.  May run on a thread. */
static inline void
flash_fault_in(const FlashSegment *segment, FlashWindow window)
{
	const volatile char *bytes = (const char *) flash_segment_row(segment, window.first);

	for (size_t i = 0; i < window.count * segment->layout.row_size; i += FLASH_LEAST_PAGE_SIZE)
		(void) bytes[i];
}

#endif /* FLASH_BUILD_FAULT_IN_H */
