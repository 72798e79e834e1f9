/*
 * upload.h
 *	  Has segments put on the device, and remembers which of them are there.
 *
 * The functions that return whether a segment is there raise errors as link.h says.  They give the
 * rows of each of its chunks, or 0 if it is there whole.  They evict only what the current user
 *may.
 */
#ifndef FLASH_GPU_UPLOAD_H
#define FLASH_GPU_UPLOAD_H

#include "pg/gpu/link.h"

/*
 * Waits for the upload.  Unless the device is optional, chunks are left for the caller to have
 * uploaded one by one, for they need not fit together.
 */
extern bool flash_upload_await(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows);

/* The same for flash_prewarm(), whose caller has been granted the right to evict any image. */
extern bool flash_upload_prewarm(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows);

/* Under "auto": starts the upload if that is due, and does not wait. */
extern bool flash_upload_try(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows);

/* Whether the segment is believed not to be there, and has not been refused lately. */
extern bool flash_upload_is_due(const FlashSegment *segment);

/* Takes note that a call on a segment has failed, for this reason. */
extern void flash_upload_forget(const FlashSegment *segment, FlashStatus status);

#endif /* FLASH_GPU_UPLOAD_H */
