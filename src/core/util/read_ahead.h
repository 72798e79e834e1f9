/*
 * read_ahead.h
 *	  Asks the kernel for the pages of a mapped file that are about to be used.
 *
 * A page fault waits for one read, and the kernel reads many neighbouring pages with it, which push
 * useful ones out of the cache.  Reads that are announced run at the same time, and fetch only what
 * was asked for.  But announcing takes system calls, so a process does it only while it finds that
 * pages are missing.  All of this may run on a thread, and none of it changes any result.
 */
#ifndef FLASH_UTIL_READ_AHEAD_H
#define FLASH_UTIL_READ_AHEAD_H

#include <stdbool.h>
#include <stddef.h>

/* Consecutive pages that have yet to be announced.  It starts as zeros. */
typedef struct FlashReadAhead
{
	const char *start;
	const char *end;
} FlashReadAhead;

/* Whether reading ahead pays at present.  This makes a system call once in a clock tick at most. */
extern bool flash_should_read_ahead(void);

/* Looks at a few pages of a new mapping, so that even its first reader can read ahead. */
extern void flash_sample_mapping(const void *start, size_t size);

/* Adds the pages of a range.  Ranges in ascending order are merged where their pages touch. */
extern void flash_read_ahead_add(FlashReadAhead *ahead, const void *start, size_t size);

/* Starts to read whatever has been added, and does not wait. */
extern void flash_read_ahead_flush(FlashReadAhead *ahead);

#endif /* FLASH_UTIL_READ_AHEAD_H */
