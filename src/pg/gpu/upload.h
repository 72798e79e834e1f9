/*
 * upload.h
 *	  Has the service upload segments, and remembers which of them are on the device.
 *
 * The first three functions return whether the segment is on the device, and raise errors as link.h
 * says.  A segment that is too large for one buffer is divided into chunks.  They set 'chunk_rows'
 * to the rows in each chunk, or to 0 if the segment is whole.
 */
#ifndef FLASH_GPU_UPLOAD_H
#define FLASH_GPU_UPLOAD_H

#include "pg/gpu/link.h"

/*
 * Waits for the upload, which evicts only what the current user may.  If the device is required,
 * chunks need not fit together, so the caller must upload and use them one at a time.
 */
extern bool flash_upload_await(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows);

/* The same for flash_prewarm(), whose caller has been granted the right to evict any image. */
extern bool flash_upload_prewarm(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows);

/* Under "auto": starts the upload if that is due, and does not wait. */
extern bool flash_upload_try(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows);

/* Whether the segment is not known to be on the device, and has not been refused recently. */
extern bool flash_upload_is_due(const FlashSegment *segment);

/* Records that a call on a segment has failed with this status. */
extern void flash_upload_forget(const FlashSegment *segment, FlashStatus status);

#endif /* FLASH_GPU_UPLOAD_H */
