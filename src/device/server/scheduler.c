/*
 * scheduler.c
 *	  Chooses the long request whose slice runs next, and keeps a task for each that has started.
 */
#include "device/server/scheduler.h"

#include <stdlib.h>

#include "device/protocol/clock.h"

#define TURN (50 * FLASH_MILLISECOND)
#define IDLE FLASH_SECOND

/* No new task starts while a scheduler's tasks hold 1 / MEMORY_PARTS of the device's memory. */
#define MEMORY_PARTS 8

void
flash_scheduler_init(FlashScheduler *scheduler, const FlashHandler *handler)
{
	*scheduler = (FlashScheduler){.handler = handler};
	TAILQ_INIT(&scheduler->queue);
}

static void
drop_spare(FlashScheduler *scheduler, FlashContext *context)
{
	if (scheduler->spare != NULL)
		flash_buffer_release(context, &scheduler->spare->work);
	free(scheduler->spare);
	scheduler->spare = NULL;
}

static void
end_task(FlashScheduler *scheduler, FlashContext *context, FlashConnection *connection)
{
	if (connection->task == NULL)
		return;
	drop_spare(scheduler, context);
	scheduler->spare = connection->task;
	scheduler->spare->connection = NULL;
	scheduler->is_full = false;
	connection->task = NULL;
}

void
flash_scheduler_withdraw(FlashScheduler *scheduler, FlashContext *context,
						 FlashConnection *connection)
{
	TAILQ_REMOVE(&scheduler->queue, connection, link);
	end_task(scheduler, context, connection);
}

/* Sends the messages of the process that has had its turn to the back. */
static void
pass_turn(FlashScheduler *scheduler)
{
	FlashQueue served = TAILQ_HEAD_INITIALIZER(served);
	FlashConnection *next;

	for (FlashConnection *connection = TAILQ_FIRST(&scheduler->queue); connection;
		 connection = next)
	{
		next = TAILQ_NEXT(connection, link);
		if (connection->client == scheduler->client)
		{
			TAILQ_REMOVE(&scheduler->queue, connection, link);
			TAILQ_INSERT_TAIL(&served, connection, link);
		}
	}
	TAILQ_CONCAT(&scheduler->queue, &served, link);
}

static size_t
working_space(const FlashScheduler *scheduler)
{
	const FlashConnection *connection;
	size_t size = 0;

	TAILQ_FOREACH (connection, &scheduler->queue, link)
		size += connection->task != NULL ? connection->task->work.size : 0;
	return size;
}

/* Returns the first request that has started, or that there is memory to start. */
static FlashConnection *
choose(const FlashScheduler *scheduler, const FlashContext *context)
{
	bool has_room =
		!scheduler->is_full && working_space(scheduler) < context->device->memory / MEMORY_PARTS;
	FlashConnection *connection = TAILQ_FIRST(&scheduler->queue);

	while (connection != NULL && connection->task == NULL && !has_room)
		connection = TAILQ_NEXT(connection, link);
	return connection;
}

static bool
start_task(FlashScheduler *scheduler, FlashConnection *connection)
{
	connection->task =
		scheduler->spare != NULL ? scheduler->spare : calloc(1, scheduler->handler->task_size);
	scheduler->spare = NULL;
	return connection->task != NULL;
}

/* A request that ran out of memory beside other tasks starts again when one of those ends. */
static void
fail_task(FlashScheduler *scheduler, FlashContext *context, FlashConnection *connection)
{
	end_task(scheduler, context, connection);
	drop_spare(scheduler, context);
	flash_context_recover(context);
	if (context->error != CL_SUCCESS)
		return;

	scheduler->is_full = working_space(scheduler) > 0;
	if (connection->phase == FLASH_WAITING && !scheduler->is_full)
		flash_refuse(connection, FLASH_NO_MEMORY, "%s", context->cause);
}

void
flash_scheduler_advance(FlashScheduler *scheduler, FlashResidents *residents)
{
	FlashContext *context = residents->context;
	FlashConnection *connection;

	if (flash_clock() >= scheduler->turn_ends_at)
	{
		pass_turn(scheduler);
		scheduler->turn_ends_at = flash_clock() + TURN;
	}
	connection = choose(scheduler, context);
	scheduler->client = connection->client;

	if (connection->task == NULL && !start_task(scheduler, connection))
		flash_refuse(connection, FLASH_NO_MEMORY, "the service is out of memory");
	else
	{
		scheduler->handler->advance(connection->task, residents, connection);
		connection->task->connection = connection;
		if (context->error != CL_SUCCESS)
			fail_task(scheduler, context, connection);
	}
	if (connection->phase != FLASH_WAITING)
		flash_scheduler_withdraw(scheduler, context, connection);
}

void
flash_scheduler_trim(FlashScheduler *scheduler, FlashContext *context)
{
	if (scheduler->spare != NULL && flash_clock() > scheduler->turn_ends_at + IDLE)
		flash_buffer_release(context, &scheduler->spare->work);
}
