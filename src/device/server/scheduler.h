/*
 * scheduler.h
 *	  Shares the device among the processes that have long requests of one type.
 *
 * Processes take turns, so a short request ends long before a huge one that came first.  The
 * messages of one process are served in order, because it is waiting for the first of them.
 */
#ifndef FLASH_SERVER_SCHEDULER_H
#define FLASH_SERVER_SCHEDULER_H

#include "device/handlers/handler.h"

typedef struct FlashScheduler
{
	const FlashHandler *handler;
	FlashQueue queue;
	FlashTask *spare; /* the last task to end, whose working space the next takes over */
	bool is_full;	  /* the device has no memory for another task until one ends */
	pid_t client;	  /* whose turn it is */
	int64_t turn_ends_at;
} FlashScheduler;

extern void flash_scheduler_init(FlashScheduler *scheduler, const FlashHandler *handler);

/* Runs a slice of one request.  The queue must not be empty.  May leave a fatal error. */
extern void flash_scheduler_advance(FlashScheduler *scheduler, FlashResidents *residents);

/* Takes a message out of the queue, and ends its task if it has one. */
extern void flash_scheduler_withdraw(FlashScheduler *scheduler, FlashContext *context,
									 FlashConnection *connection);

/* Releases the spare working space, if the scheduler has been idle for a while. */
extern void flash_scheduler_trim(FlashScheduler *scheduler, FlashContext *context);

#endif /* FLASH_SERVER_SCHEDULER_H */
