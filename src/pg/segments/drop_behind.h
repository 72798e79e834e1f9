/*
 * drop_behind.h
 *	  Makes room in the page cache behind a pass over a mapped file that does not fit there.
 *
 * Left to itself, the kernel keeps the pages that the pass has finished with, because they are
 * dirty or were used several times, and evicts those that it is working on.  That doubles the reads
 * and the writes.  But if the file fits, the next pass wants those pages, so nothing is done until
 * the kernel is seen to have evicted one.
 */
#ifndef FLASH_SEGMENTS_DROP_BEHIND_H
#define FLASH_SEGMENTS_DROP_BEHIND_H

typedef struct FlashDropBehind
{
	int descriptor;
	char *memory;  /* maps the file */
	size_t filled; /* so many bytes from its start have been written */
	bool is_short; /* of memory; starts as false */
} FlashDropBehind;

/* A stream has moved on from 'start' to 'end', which are offsets in the file. */
extern void flash_drop_behind(FlashDropBehind *file, size_t start, size_t end);

#endif /* FLASH_SEGMENTS_DROP_BEHIND_H */
