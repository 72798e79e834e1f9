/*
 * upload.h
 *	  Has the service upload segments, and remembers which of them are on the device.
 *
 * The first three functions return whether the segment is on the device, and raise errors as link.h
 * says, but not for a damaged file.  A segment that does not fit the budget or one buffer is
 * divided into chunks, and 'chunking' says how.
 */
#ifndef FLASH_GPU_UPLOAD_H
#define FLASH_GPU_UPLOAD_H

#include "core/search/chunk.h"
#include "pg/gpu/link.h"

/* What a segment is wanted for, which decides what its chunks have. */
typedef enum FlashPurpose
{
	FLASH_FOR_SEARCHES,
	FLASH_FOR_JOINS,
	FLASH_PURPOSES
} FlashPurpose;

/*
 * Waits for the upload, which evicts only what the current user may.  If the device is required,
 * chunks need not fit together, so the caller must upload and use them one at a time.
 */
extern bool flash_upload_await(FlashLink *link, const FlashSegment *segment, FlashPurpose purpose,
							   FlashChunking *chunking);

/* The same for flash_prewarm(), whose caller has been granted the right to evict any image. */
extern bool flash_upload_prewarm(FlashLink *link, const FlashSegment *segment);

/* Under "auto": starts the upload if that is due, and does not wait. */
extern bool flash_upload_try(FlashLink *link, const FlashSegment *segment, FlashPurpose purpose,
							 FlashChunking *chunking);

/*
 * Starts an upload for searches into the room that is free, and does not wait or raise an error. Of
 * the segment it needs only the name, owner, header and layout.  It needs no database.
 */
extern FlashStatus flash_upload_unasked(FlashLink *link, const FlashSegment *segment);

/* Whether the segment is not known to be on the device, and has not been refused recently. */
extern bool flash_upload_is_due(const FlashSegment *segment, FlashPurpose purpose);

/* Whether all the segment's chunks for searches were on the device a moment ago. */
extern bool flash_upload_has_chunks(const FlashSegment *segment, FlashChunking *chunking);

/* Records that a call on a segment has failed with this status. */
extern void flash_upload_forget(const FlashSegment *segment, FlashStatus status);

#endif /* FLASH_GPU_UPLOAD_H */
