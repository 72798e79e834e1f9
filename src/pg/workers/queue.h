/*
 * queue.h
 *	  The launcher's tasks, in its private memory: one queue for each database.
 */
#ifndef FLASH_WORKERS_QUEUE_H
#define FLASH_WORKERS_QUEUE_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"

#include "pg/compaction/compaction_request.h"

/* A database or an index gets a second worker only after the first has been busy for this long. */
#define FLASH_LONG_TASK_MS 100

/* A task that cannot be done yet is tried again after this long, or when it is asked for again. */
#define FLASH_TASK_RETRY_MS 200

/*
 * What has been asked for one index.  A task without an index is to list those of its database.  It
 * exists while it is queued or running, and may be both.
 */
typedef struct FlashWorkerTask
{
	FlashCompactionTarget target; /* the hash key */
	dlist_node node;
	bool is_queued;
	bool was_shared; /* two workers have had it at once */
	int workers;	 /* that have it now */
	int failures;	 /* in a row */
	TimestampTz queued_at;
	TimestampTz not_before;
	TimestampTz started_at; /* by the first of those workers */
} FlashWorkerTask;

typedef struct FlashTaskQueue
{
	Oid database;
	dlist_head tasks; /* oldest first; never empty */
	dlist_node node;
} FlashTaskQueue;

typedef enum FlashTaskOutcome
{
	FLASH_TASK_DONE,
	FLASH_TASK_UNFINISHED, /* it gave way or put off a job, and is queued again */
	FLASH_TASK_FAILED	   /* likewise, after a pause that grows with each failure */
} FlashTaskOutcome;

/* The FlashTaskQueues.  The first is that of the database that has waited longest for its turn. */
extern dlist_head flash_task_queues;

/* Queues a task, unless it is queued.  The target must have a database. */
extern void flash_queue_task(FlashCompactionTarget target);

/* Whether a worker may be given this queued task now. */
extern bool flash_task_is_ready(const FlashWorkerTask *task, TimestampTz now);

extern void flash_postpone_task(FlashWorkerTask *task);

/* Takes a task from its queue, which goes behind the others, or is freed if it is then empty. */
extern void flash_begin_task(FlashWorkerTask *task);

/* May free the task. */
extern void flash_end_task(FlashWorkerTask *task, FlashTaskOutcome outcome);

/* Frees a queue, and forgets what it has. */
extern void flash_discard_queue(FlashTaskQueue *queue);

#endif /* FLASH_WORKERS_QUEUE_H */
