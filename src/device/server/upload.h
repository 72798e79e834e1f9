/*
 * upload.h
 *	  Verifies a segment or a chunk, and copies it to the device, one slice at a time.
 */
#ifndef FLASH_SERVER_UPLOAD_H
#define FLASH_SERVER_UPLOAD_H

#include "core/search/chunk.h"
#include "core/segment/checksum.h"
#include "device/runtime/context.h"
#include "device/server/connection.h"

typedef struct FlashUpload
{
	/* Of what goes to the device. */
	FlashSegmentHeader header;
	FlashLayout layout;

	char *contents;
	size_t contents_size;
	void *message; /* the allocation that holds the contents, or NULL if they are a mapped file */
	FlashSegment source; /* in the contents */
	FlashVerifier verifier;
	FlashChunk chunk; /* the part of the source to upload, unless its 'whole' is NULL */

	size_t done;	   /* in bytes */
	size_t slice_size; /* which follows the speed of the upload */
	size_t damaged_at; /* as in FlashReply, once the verifier has found damage */
} FlashUpload;

/*
 * Takes the contents from the connection's message if that has any, and otherwise from the file,
 * whose path must outlast the upload.  Returns NULL if it has refused the message.
 */
extern FlashUpload *flash_upload_begin(const FlashLoadMessage *request, const char *path,
									   FlashConnection *connection);

/* Uploads a slice, and waits for it.  Returns false if that is damaged, or the context has an
 * error. */
extern bool flash_upload_advance(FlashUpload *upload, FlashContext *context,
								 const FlashBuffer *buffer);

/* Frees the upload, finished or not. */
extern void flash_upload_end(FlashUpload *upload);

#endif /* FLASH_SERVER_UPLOAD_H */
