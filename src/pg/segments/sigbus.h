/*
 * sigbus.h
 *	  Keeps a failed read of a mapped segment from ending the process.
 *
 * The system raises SIGBUS if a mapped file has been truncated, or if its storage fails.  In a
 * guarded mapping the read goes on instead, and the segment is marked as damaged.  From then on all
 * of it reads as zeros, but for its header and its cells.  So a caller must ask flash_is_damaged()
 * after it has read a segment, and before it lets a result out.
 */
#ifndef FLASH_SEGMENTS_SIGBUS_H
#define FLASH_SEGMENTS_SIGBUS_H

#include "core/segment/checksum.h"

typedef struct FlashGuard FlashGuard;

/* Call this before the first read of a mapping.  A fault makes all of it zeros, for now. */
extern FlashGuard *flash_guard_begin(void *memory, size_t size);

/* Tells the guard what the mapping holds.  The segment's verifier must outlast the guard. */
extern void flash_guard_segment(FlashGuard *guard, const FlashSegment *segment);

extern void flash_guard_end(FlashGuard *guard);

#endif /* FLASH_SEGMENTS_SIGBUS_H */
