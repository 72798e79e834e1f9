/*
 * search.h
 *	  Answers many requests at once: one write, a few launches for each segment, and one read.
 */
#ifndef FLASH_HANDLERS_SEARCH_H
#define FLASH_HANDLERS_SEARCH_H

#include "device/protocol/search_args.h"
#include "device/server/resident.h"

#define FLASH_MAX_JOBS 64

typedef struct FlashPendingSearch
{
	FlashConnection *connection; /* NULL once it has left or been refused */
	const FlashResident *resident;
	FlashJob job;
	size_t listed; /* the most rows that its list can come to hold */
	FlashOutcome outcome;
} FlashPendingSearch;

/* The bytes of each shared buffer that are spoken for. */
typedef struct FlashBufferSizes
{
	size_t input; /* after the jobs */
	size_t scratch;
	size_t output;
} FlashBufferSizes;

typedef struct FlashSubmission
{
	FlashBufferSizes sizes;
	int64_t time; /* when it started, and once it is collected, how long it took */
	size_t count;
	FlashPendingSearch searches[FLASH_MAX_JOBS];
} FlashSubmission;

extern void flash_submission_init(FlashSubmission *submission);

/*
 * Adds a FlashSearchMessage, or replies to it at once.  Returns false if it must wait for another
 * submission, which the first never does.  No segment may be loaded until the submission has
 * started.
 */
extern bool flash_submission_add(FlashSubmission *submission, FlashResidents *residents,
								 FlashConnection *connection);

/*
 * Sets the device to work on a submission that is not empty.  The shared buffers are its own until
 * it has been collected.  If the context has no error by then, the replies can be sent at any time.
 */
extern void flash_submission_start(FlashSubmission *submission, FlashContext *context);
extern void flash_submission_collect(FlashSubmission *submission, FlashContext *context);

/* Empties the submission. */
extern void flash_submission_reply(FlashSubmission *submission);

#endif /* FLASH_HANDLERS_SEARCH_H */
