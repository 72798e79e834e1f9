/*
 * remote.h
 *	  The client's side of the protocol: a function for each request to the service.
 *
 * This folder and device/protocol are linked into the server.  They need no OpenCL.
 *
 * A faulty device may return any bytes.  So each function checks every part of a reply that its
 * caller would use as an index, and returns FLASH_GARBLED if one is out of range.
 */
#ifndef FLASH_CLIENT_REMOTE_H
#define FLASH_CLIENT_REMOTE_H

#include <sys/uio.h>

#include "device/protocol/wire.h"
#include "device/protocol/wire_sketch.h"
#include "device/protocol/wire_walk.h"

/* The most separate arrays that a message's body is sent from. */
#define FLASH_BODY_PARTS (1 + FLASH_SEARCH_PARTS)

typedef struct FlashLink
{
	int socket;
	int64_t spin; /* the microseconds for which a reply is polled for, before 'wait' is called */

	/* Waits for the socket, or returns false to give up.  After a longjmp, close the socket. */
	bool (*wait)(int socket, bool for_writing);

	/* If not NULL, is called before and after each transfer, with its polling and waiting. */
	void (*announce)(bool is_waiting);

	FlashReply reply; /* the latest, which has the cause of a failure */
} FlashLink;

/* Returns a non-blocking socket, or -1 with errno set. */
extern int flash_remote_connect(const char *path);

/* Sends a message from several arrays, and receives the reply's data into one or two. */
extern FlashStatus flash_remote_call(FlashLink *link, FlashMessageType type,
									 const struct iovec body[FLASH_BODY_PARTS],
									 const struct iovec result[2]);

/* The two halves of flash_remote_call(). */
extern FlashStatus flash_remote_send(FlashLink *link, FlashMessageType type,
									 const struct iovec body[FLASH_BODY_PARTS]);
extern FlashStatus flash_remote_receive(FlashLink *link, const struct iovec result[2]);

/* As flash_remote_call(), for a reply whose data must have exactly this size. */
extern FlashStatus flash_remote_fetch(FlashLink *link, FlashMessageType type,
									  const struct iovec body[FLASH_BODY_PARTS], void *result,
									  size_t size);

/* Helpers for checking replies.  The first sets the cause, and returns FLASH_GARBLED. */
extern FlashStatus flash_remote_garbled(FlashLink *link);
extern bool flash_are_below(const uint32_t *numbers, size_t count, uint32_t end);

/* Copies a segment's name into a message. */
extern void flash_remote_name(char *name, const FlashSegment *segment);

/* Asks for an upload.  Fills in the fields of 'terms' that describe the segment or chunk. */
extern FlashStatus flash_remote_load(FlashLink *link, const FlashSegment *segment,
									 FlashLoadMessage terms, bool with_contents);

/*
 * Leaves the answer untouched unless it returns FLASH_DONE.  If the device's keys are only lower
 * bounds, this refines rows and may make several calls.  The reply's submission_time then includes
 * all that.
 */
extern FlashStatus flash_remote_answer(FlashLink *link, const FlashRequest *request,
									   FlashAnswer *answer);

/* Has the device read the whole segment 'passes' times, and gives the XOR of all words read. */
extern FlashStatus flash_remote_read(FlashLink *link, const FlashSegment *segment, uint32_t passes,
									 uint32_t *bits);

/*
 * These may have written a part of their result when they fail.  An assignment that has terms must
 * list its rows, and its segment must be on the device.
 */
extern FlashStatus flash_remote_hash(FlashLink *link, const FlashBatch *batch);
extern FlashStatus flash_remote_fill(FlashLink *link, const FlashFill *fill);
extern FlashStatus flash_remote_assign(FlashLink *link, const FlashAssignment *assignment,
									   int threads);
extern FlashStatus flash_remote_walk(FlashLink *link, FlashWalks *walks);

/* Does what flash_matrix_add() does, for up to FLASH_MAX_SKETCH_ADDS adds.  May fail halfway. */
extern FlashStatus flash_remote_sketch(FlashLink *link, const FlashMatrix *matrix,
									   const FlashAdd *adds, size_t count);

/* The link is busy between these two calls.  The second gives no candidates if it fails. */
extern FlashStatus flash_remote_begin_join(FlashLink *link, const FlashTiling *tiling);
extern FlashStatus flash_remote_finish_join(FlashLink *link, FlashTiling *tiling);

#endif /* FLASH_CLIENT_REMOTE_H */
