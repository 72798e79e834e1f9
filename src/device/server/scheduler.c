/*
 * scheduler.c
 *	  Picks the message whose slice is next, and keeps a task for each that is under way.
 */
#include "device/server/scheduler.h"

#include <stdlib.h>

#include "device/protocol/clock.h"

#define TURN (50 * FLASH_MILLISECOND)
#define IDLE FLASH_SECOND

/* No further task starts while those of a lane have one part in so many of the device's memory. */
#define MEMORY_PARTS 8

void
flash_scheduler_init(FlashScheduler *lane, const FlashMessageKind *kind)
{
	*lane = (FlashScheduler){.kind = kind};
	TAILQ_INIT(&lane->queue);
}

static void
drop_spare(FlashScheduler *lane, FlashContext *context)
{
	if (lane->spare != NULL)
		flash_buffer_release(context, &lane->spare->work);
	free(lane->spare);
	lane->spare = NULL;
}

static void
end_task(FlashScheduler *lane, FlashContext *context, FlashConnection *connection)
{
	if (connection->task == NULL)
		return;
	drop_spare(lane, context);
	lane->spare = connection->task;
	lane->spare->connection = NULL;
	lane->is_full = false;
	connection->task = NULL;
}

void
flash_scheduler_withdraw(FlashScheduler *lane, FlashContext *context, FlashConnection *connection)
{
	TAILQ_REMOVE(&lane->queue, connection, link);
	end_task(lane, context, connection);
}

/* Sends the messages of the process that has had its turn to the back. */
static void
pass_turn(FlashScheduler *lane)
{
	FlashQueue served = TAILQ_HEAD_INITIALIZER(served);
	FlashConnection *next;

	for (FlashConnection *connection = TAILQ_FIRST(&lane->queue); connection; connection = next)
	{
		next = TAILQ_NEXT(connection, link);
		if (connection->client == lane->client)
		{
			TAILQ_REMOVE(&lane->queue, connection, link);
			TAILQ_INSERT_TAIL(&served, connection, link);
		}
	}
	TAILQ_CONCAT(&lane->queue, &served, link);
}

static size_t
working_space(const FlashScheduler *lane)
{
	const FlashConnection *connection;
	size_t size = 0;

	TAILQ_FOREACH (connection, &lane->queue, link)
		size += connection->task != NULL ? connection->task->work.size : 0;
	return size;
}

/* The first message that is under way, or that there is room to start. */
static FlashConnection *
choose(const FlashScheduler *lane, const FlashContext *context)
{
	bool has_room = !lane->is_full && working_space(lane) < context->device->memory / MEMORY_PARTS;
	FlashConnection *connection = TAILQ_FIRST(&lane->queue);

	while (connection != NULL && connection->task == NULL && !has_room)
		connection = TAILQ_NEXT(connection, link);
	return connection;
}

static bool
start_task(FlashScheduler *lane, FlashConnection *connection)
{
	connection->task = lane->spare != NULL ? lane->spare : calloc(1, lane->kind->task_size);
	lane->spare = NULL;
	return connection->task != NULL;
}

/* A message that found no memory beside other tasks starts again when one of those has ended. */
static void
fail_task(FlashScheduler *lane, FlashContext *context, FlashConnection *connection)
{
	end_task(lane, context, connection);
	drop_spare(lane, context);
	flash_context_recover(context);
	if (context->error != CL_SUCCESS)
		return;

	lane->is_full = working_space(lane) > 0;
	if (connection->phase == FLASH_WAITING && !lane->is_full)
		flash_refuse(connection, FLASH_NO_MEMORY, "%s", context->cause);
}

void
flash_scheduler_advance(FlashScheduler *lane, FlashResidents *residents)
{
	FlashContext *context = residents->context;
	FlashConnection *connection;

	if (flash_clock() >= lane->turn_ends_at)
	{
		pass_turn(lane);
		lane->turn_ends_at = flash_clock() + TURN;
	}
	connection = choose(lane, context);
	lane->client = connection->client;

	if (connection->task == NULL && !start_task(lane, connection))
		flash_refuse(connection, FLASH_NO_MEMORY, "the service is out of memory");
	else
	{
		lane->kind->advance(connection->task, residents, connection);
		connection->task->connection = connection;
		if (context->error != CL_SUCCESS)
			fail_task(lane, context, connection);
	}
	if (connection->phase != FLASH_WAITING)
		flash_scheduler_withdraw(lane, context, connection);
}

void
flash_scheduler_trim(FlashScheduler *lane, FlashContext *context)
{
	if (lane->spare != NULL && flash_clock() > lane->turn_ends_at + IDLE)
		flash_buffer_release(context, &lane->spare->work);
}
