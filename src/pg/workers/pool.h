/*
 * pool.h
 *	  The launcher's view of its workers.
 */
#ifndef FLASH_WORKERS_POOL_H
#define FLASH_WORKERS_POOL_H

#include "nodes/pg_list.h"
#include "postmaster/bgworker.h"
#include "storage/shm_mq.h"

#include "pg/workers/queue.h"

typedef enum FlashWorkerState
{
	FLASH_WORKER_BUSY, /* which includes starting */
	FLASH_WORKER_IDLE,
	FLASH_WORKER_LEAVING /* dismissed, but it still has its slot */
} FlashWorkerState;

typedef struct FlashWorker
{
	Oid database;
	FlashWorkerState state;
	TimestampTz since; /* when it entered that state */
	TimestampTz started_at;
	FlashWorkerTask *task; /* or NULL; a leaving worker keeps it until it has gone */

	MemoryContext context;
	BackgroundWorkerHandle *handle;
	dsm_segment *segment;
	shm_mq_handle *orders;
	shm_mq_handle *replies;
} FlashWorker;

/* The FlashWorkers that have a slot, oldest first. */
extern List *flash_workers;

/* Returns an idle worker, or NULL if no slot is free. */
extern FlashWorker *flash_start_worker(Oid database, Oid owner);

/* Takes a task from its queue, and sends it to an idle worker of its database. */
extern void flash_assign_task(FlashWorker *worker, FlashWorkerTask *task);

/* Tells a worker to exit.  Its task, if it has one, is then queued again. */
extern void flash_dismiss_worker(FlashWorker *worker);

/* Takes in the workers' replies, and forgets those that have exited.  Never waits. */
extern void flash_collect_workers(void);

/* Ends all workers, and waits until they have gone.  For the launcher's exit. */
extern void flash_terminate_workers(void);

#endif /* FLASH_WORKERS_POOL_H */
