/*
 * resident.h
 *	  The segments that are in the device's memory, which are kept within a budget.
 *
 * A segment is uploaded in slices, between other work.  Its file is mapped only until that is done.
 * No kernel reads it before then, so none reads a byte that has not been verified.
 */
#ifndef FLASH_SERVER_RESIDENT_H
#define FLASH_SERVER_RESIDENT_H

#include "device/server/upload.h"

typedef struct FlashResident
{
	char name[FLASH_NAME_SIZE];
	char path[FLASH_NAME_SIZE]; /* of its file */
	FlashSegmentHeader header;
	FlashLayout layout;
	bool is_chunk;
	bool is_signatures_only;
	FlashBuffer buffer;
	FlashUpload *upload; /* NULL once that is complete */
	size_t damaged_at;	 /* if the upload has failed for that */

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
	struct FlashResidentList damaged; /* kept to tell their clients; they have no buffers */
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
