/*
 * kinds.h
 *	  What the service does with each type of message.
 */
#ifndef FLASH_SERVER_KINDS_H
#define FLASH_SERVER_KINDS_H

#include "device/server/resident.h"

/* Long work that is under way.  A kind's own state starts with this. */
typedef struct FlashTask
{
	FlashConnection *connection; /* whose message that is, or NULL before its first slice */
	FlashBuffer work;			 /* kept from slice to slice, and for a while after the last */
} FlashTask;

/* The functions reply or refuse, unless they leave the context with an error. */
typedef struct FlashMessageKind
{
	/* Says what is wrong with a body that has at least 'size' bytes, or returns NULL. */
	size_t size;
	const char *(*check)(const void *body, size_t size);

	/* For work that takes a moment. */
	void (*serve)(FlashResidents *residents, FlashConnection *connection);

	/* Or else: does a slice of a few milliseconds, and is called again until it has replied. */
	void (*advance)(FlashTask *task, FlashResidents *residents, FlashConnection *connection);
	size_t task_size;
} FlashMessageKind;

extern const FlashMessageKind flash_message_kinds[FLASH_MESSAGE_TYPES];

/* All that can be checked without a segment.  Returns what is wrong, or NULL. */
extern const char *flash_validate_message(const FlashMessage *message, const void *body);

#endif /* FLASH_SERVER_KINDS_H */
