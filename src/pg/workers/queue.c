/*
 * queue.c
 *	  Keeps the launcher's tasks in the order in which they are to be served.
 *
 * Databases take turns, and so do the indexes of each.  A task is found by its exact target, so no
 * index can stand in for another or keep it from being queued.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/workers/queue.h"

/* The pause after a failure doubles so many times, to about a minute. */
#define FIRST_PAUSE_MS 1000
#define MAX_DOUBLINGS 6

#define EXPECTED_TASKS 64

dlist_head flash_task_queues = DLIST_STATIC_INIT(flash_task_queues);

static HTAB *tasks;

static FlashTaskQueue *
queue_of(Oid database)
{
	FlashTaskQueue *queue;
	dlist_iter iterator;

	dlist_foreach (iterator, &flash_task_queues)
	{
		queue = dlist_container(FlashTaskQueue, node, iterator.cur);
		if (queue->database == database)
			return queue;
	}
	queue = MemoryContextAlloc(TopMemoryContext, sizeof(FlashTaskQueue));
	queue->database = database;
	dlist_init(&queue->tasks);
	dlist_push_tail(&flash_task_queues, &queue->node);
	return queue;
}

void
flash_queue_task(FlashCompactionTarget target)
{
	FlashWorkerTask *task;
	bool found;

	if (tasks == NULL)
	{
		HASHCTL options = {.keysize = sizeof(FlashCompactionTarget),
						   .entrysize = sizeof(FlashWorkerTask)};

		tasks = hash_create("flash tasks", EXPECTED_TASKS, &options, HASH_ELEM | HASH_BLOBS);
	}
	task = hash_search(tasks, &target, HASH_ENTER, &found);
	if (!found)
		*task = (FlashWorkerTask){target};
	if (task->failures == 0)
		task->not_before = 0;
	if (task->is_queued)
		return;

	task->is_queued = true;
	task->queued_at = GetCurrentTimestamp();
	dlist_push_tail(&queue_of(target.database)->tasks, &task->node);
}

bool
flash_task_is_ready(const FlashWorkerTask *task, TimestampTz now)
{
	if (now < task->not_before)
		return false;

	/* While one worker rebuilds a large segment, another can make small ones for new rows. */
	return task->workers == 0 ||
		   (task->workers == 1 && OidIsValid(task->target.index) &&
			TimestampDifferenceExceeds(task->started_at, now, FLASH_LONG_TASK_MS));
}

void
flash_postpone_task(FlashWorkerTask *task)
{
	TimestampTz retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), FLASH_TASK_RETRY_MS);

	task->not_before = Max(task->not_before, retry_at);
}

void
flash_begin_task(FlashWorkerTask *task)
{
	FlashTaskQueue *queue = queue_of(task->target.database);

	dlist_delete(&task->node);
	task->is_queued = false;
	if (task->workers++ == 0)
		task->started_at = GetCurrentTimestamp();
	else
		task->was_shared = true;

	if (dlist_is_empty(&queue->tasks))
		flash_discard_queue(queue);
	else
		dlist_move_tail(&flash_task_queues, &queue->node);
}

static void
free_if_unused(FlashWorkerTask *task)
{
	if (!task->is_queued && task->workers == 0)
		hash_search(tasks, &task->target, HASH_REMOVE, NULL);
}

/* A task that fails only after long work pauses for as long again. */
static void
pause_after_failure(FlashWorkerTask *task)
{
	TimestampTz now = GetCurrentTimestamp();
	long pause = (long) FIRST_PAUSE_MS << Min(task->failures, MAX_DOUBLINGS);

	task->failures++;
	task->not_before = TimestampTzPlusMilliseconds(
		now, Max(pause, TimestampDifferenceMilliseconds(task->started_at, now)));
}

void
flash_end_task(FlashWorkerTask *task, FlashTaskOutcome outcome)
{
	bool was_queued = task->is_queued;

	/* Each of two workers may have left some of the work to the other. */
	task->workers--;
	if (outcome != FLASH_TASK_DONE || (task->was_shared && task->workers == 0))
		flash_queue_task(task->target);

	if (outcome == FLASH_TASK_FAILED)
		pause_after_failure(task);
	else if (outcome == FLASH_TASK_UNFINISHED && !was_queued)
		flash_postpone_task(task);
	else if (outcome == FLASH_TASK_DONE && !task->was_shared)
		task->failures = 0;

	task->was_shared &= task->workers > 0;
	free_if_unused(task);
}

void
flash_discard_queue(FlashTaskQueue *queue)
{
	while (!dlist_is_empty(&queue->tasks))
	{
		FlashWorkerTask *task =
			dlist_container(FlashWorkerTask, node, dlist_pop_head_node(&queue->tasks));

		task->is_queued = false;
		free_if_unused(task);
	}
	dlist_delete(&queue->node);
	pfree(queue);
}
