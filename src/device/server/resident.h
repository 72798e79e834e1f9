/*
 * resident.h
 *	  The segments that are in the device's memory, which are kept within a budget.
 *
 * A segment is uploaded in slices, between other work.  Its file is mapped only until that is done.
 */
#ifndef FLASH_SERVER_RESIDENT_H
#define FLASH_SERVER_RESIDENT_H

#include "core/search/chunk.h"
#include "device/runtime/context.h"
#include "device/server/connection.h"

typedef struct FlashResident
{
	char name[FLASH_NAME_SIZE];
	char path[FLASH_NAME_SIZE]; /* of its file */
	FlashSegmentHeader header;
	FlashLayout layout;
	FlashBuffer buffer;

	char *contents; /* on the host, until all is uploaded; then NULL */
	void *message;	/* the allocation that holds them, or NULL if they are a mapped file */
	size_t contents_size;
	FlashSegment whole; /* in the contents */
	FlashChunk chunk;	/* the part of 'whole' to upload, if this is a chunk of a file */
	size_t uploaded;	/* in bytes */

	uint32_t owner;
	bool is_streamed; /* a chunk of a segment that does not fit; never protected */
	int64_t used_at;
	bool was_searched;
	TAILQ_ENTRY(FlashResident) link;
} FlashResident;

typedef struct FlashResidents
{
	FlashContext *context;
	TAILQ_HEAD(FlashResidentList, FlashResident) list; /* the most recently used first */
	size_t size;
	int uploading;
} FlashResidents;

extern void flash_residents_init(FlashResidents *residents, FlashContext *context);

/* Replies to a FlashLoadMessage, unless the context has an error. */
extern void flash_residents_load(FlashResidents *residents, FlashConnection *connection);

/* Uploads one slice, if any is left. */
extern void flash_residents_upload(FlashResidents *residents);

/* Drops the segments whose files are gone and that nobody searches any more. */
extern void flash_residents_sweep(FlashResidents *residents);

/*
 * Returns the segment whose name starts the body of a message, and marks it as used.  If it is not
 * completely on the device, refuses the message and returns NULL.
 */
extern const FlashResident *flash_residents_use(FlashResidents *residents,
												FlashConnection *connection);

#endif /* FLASH_SERVER_RESIDENT_H */
