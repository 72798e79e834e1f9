/*
 * search.h
 *	  Serves many searches in one submission, which takes one upload, a few kernel launches for
 *	  each segment, and one download.
 */
#ifndef FLASH_HANDLERS_SEARCH_H
#define FLASH_HANDLERS_SEARCH_H

#include "device/handlers/search_job.h"

#define FLASH_MAX_JOBS 64

typedef struct FlashSubmission
{
	FlashBufferSizes sizes;
	int64_t time; /* when it started, and once it is collected, how long it took */
	size_t count;
	FlashPendingSearch searches[FLASH_MAX_JOBS];
} FlashSubmission;

extern void flash_submission_init(FlashSubmission *submission);

/*
 * Adds a FlashSearchMessage, or replies to it at once.  Returns false if the submission is full,
 * which an empty one never is.  No segment may be loaded until the submission has started, because
 * that might evict one that it uses.
 */
extern bool flash_submission_add(FlashSubmission *submission, FlashResidents *residents,
								 FlashConnection *connection);

/*
 * The first starts a submission that is not empty, and the second waits for its results.  It owns
 * the shared buffers in between.  If the context then has no error, the replies can be sent at any
 * time.
 */
extern void flash_submission_start(FlashSubmission *submission, FlashContext *context);
extern void flash_submission_collect(FlashSubmission *submission, FlashContext *context);

/* Sends the replies, and empties the submission. */
extern void flash_submission_reply(FlashSubmission *submission);

#endif /* FLASH_HANDLERS_SEARCH_H */
