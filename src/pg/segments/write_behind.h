/*
 * write_behind.h
 *	  Computes the checksums of a segment's finished parts, and starts writing them to disk.
 *
 * Doing so while the parts are still in memory saves reading them again, and keeps the final fsync
 * short, which cannot be interrupted.
 */
#ifndef FLASH_SEGMENTS_WRITE_BEHIND_H
#define FLASH_SEGMENTS_WRITE_BEHIND_H

#include "core/segment/segment.h"

/* The caller sets the first four fields, and zeroes the last. */
typedef struct FlashWriteBehind
{
	const FlashSegment *segment; /* maps the file */
	int descriptor;
	bool will_sync; /* if not, writing is left to the kernel */
	int threads;
	uint32 rows; /* the number that have been passed on */
} FlashWriteBehind;

/* So many rows, and their blocks, will not change any more. */
extern void flash_write_finished_rows(FlashWriteBehind *writer, uint32 rows);

/* Nothing will change any more. */
extern void flash_write_remainder(FlashWriteBehind *writer);

/* Has the kernel write these bytes of a file if they are dirty, and does not wait for the end. */
extern void flash_start_writing(int descriptor, size_t start, size_t end);

#endif /* FLASH_SEGMENTS_WRITE_BEHIND_H */
