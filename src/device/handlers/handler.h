/*
 * handler.h
 *	  The interface between the service's loop and the code that serves each type of message.
 *
 * To add a type of message, give it a FlashMessageType and a struct in device/protocol, a handler
 * in this folder, an entry in the table in server/serve.c, and a call in device/client.
 */
#ifndef FLASH_HANDLERS_HANDLER_H
#define FLASH_HANDLERS_HANDLER_H

#include "device/server/resident.h"

/* The state of a long request that is in progress.  A handler's own state starts with this. */
typedef struct FlashTask
{
	FlashConnection *connection; /* the request's connection, or NULL before its first slice */
	FlashBuffer work;			 /* device memory that is kept from one slice to the next */
} FlashTask;

/*
 * A handler ends a request with flash_reply() or flash_refuse().  If the context gets an error, it
 * may just return, and the loop deals with the request.
 */
typedef struct FlashHandler
{
	size_t size; /* of the struct that starts the message's body */

	/* Returns what is wrong with a body, or NULL.  The body is at least as large as that struct. */
	const char *(*check)(const void *body, size_t size);

	/* Serves a short request in one call. */
	void (*serve)(FlashResidents *residents, FlashConnection *connection);

	/* Does a few milliseconds of a long request, and is called again until it has replied. */
	void (*advance)(FlashTask *task, FlashResidents *residents, FlashConnection *connection);
	size_t task_size;
} FlashHandler;

extern const FlashHandler flash_assign_handler;
extern const FlashHandler flash_assign_resident_handler;
extern const FlashHandler flash_fill_handler;
extern const FlashHandler flash_hash_handler;
extern const FlashHandler flash_join_handler;
extern const FlashHandler flash_read_handler;
extern const FlashHandler flash_sketch_handler;
extern const FlashHandler flash_status_handler;
extern const FlashHandler flash_trial_handler;
extern const FlashHandler flash_walk_handler;

/*
 * A short request is served by queueing its kernels between these two calls.
 *
 * The first makes room in the context's input and output buffers, and uploads what follows the
 * first 'header_size' bytes of the body.  It returns NULL if it has refused the request, and
 * otherwise the place of the reply's data.  The second downloads 'size' bytes of output to that
 * place, waits for the device, and replies.
 */
extern void *flash_upload_input(FlashContext *context, FlashConnection *connection,
								size_t header_size, size_t input_size, size_t output_size);
extern void flash_reply_with_output(FlashContext *context, FlashConnection *connection, void *data,
									size_t size);

#endif /* FLASH_HANDLERS_HANDLER_H */
