/*
 * pool.c
 *	  Starts workers, exchanges messages with them, and notices when they have gone.
 *
 * A worker counts until the postmaster has freed its slot.  So flash.max_workers limits the slots
 * that are taken, and not only the workers that are at work.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/common/worker.h"
#include "pg/workers/databases.h"
#include "pg/workers/pool.h"
#include "pg/workers/protocol.h"

/* A dismissed worker that has not left after this long, as when it waits for a lock, is ended. */
#define MAX_LEAVING_MS 500

List *flash_workers;

static void
set_state(FlashWorker *worker, FlashWorkerState state)
{
	worker->state = state;
	worker->since = GetCurrentTimestamp();
}

static bool
launch(FlashWorker *worker, Oid owner)
{
	FlashWorkerDatabase database = {worker->database, owner};
	BackgroundWorker entry = flash_describe_worker("flash upkeep", FLASH_WORKER_FUNCTION);
	dsm_segment *segment = dsm_create(2 * FLASH_MESSAGE_QUEUE_SIZE, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	shm_mq *orders;
	shm_mq *replies;

	if (segment == NULL)
		return false;
	orders = shm_mq_create(flash_order_queue(segment), FLASH_MESSAGE_QUEUE_SIZE);
	replies = shm_mq_create(flash_reply_queue(segment), FLASH_MESSAGE_QUEUE_SIZE);
	shm_mq_set_sender(orders, MyProc);
	shm_mq_set_receiver(replies, MyProc);

	entry.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
	entry.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	entry.bgw_notify_pid = MyProcPid;
	memcpy(entry.bgw_extra, &database, sizeof(database));
	if (!RegisterDynamicBackgroundWorker(&entry, &worker->handle))
	{
		dsm_detach(segment);
		return false;
	}
	worker->segment = segment;
	worker->orders = shm_mq_attach(orders, segment, worker->handle);
	worker->replies = shm_mq_attach(replies, segment, worker->handle);
	return true;
}

FlashWorker *
flash_start_worker(Oid database, Oid owner)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "flash worker", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	FlashWorker *worker = palloc(sizeof(FlashWorker));
	bool has_slot;

	*worker = (FlashWorker){database, FLASH_WORKER_IDLE, .context = context};
	worker->started_at = worker->since = GetCurrentTimestamp();
	has_slot = launch(worker, owner);

	MemoryContextSwitchTo(TopMemoryContext);
	if (has_slot)
		flash_workers = lappend(flash_workers, worker);
	else
		MemoryContextDelete(context);
	MemoryContextSwitchTo(caller);
	return has_slot ? worker : NULL;
}

void
flash_assign_task(FlashWorker *worker, FlashWorkerTask *task)
{
	flash_begin_task(task);
	worker->task = task;
	set_state(worker, FLASH_WORKER_BUSY);

	/* The queue is empty, so this does not wait.  If the worker has died, that is noticed later. */
	(void) shm_mq_send(worker->orders, sizeof(Oid), &task->target.index, false, true);
}

void
flash_dismiss_worker(FlashWorker *worker)
{
	if (worker->state == FLASH_WORKER_LEAVING)
		return;
	dsm_detach(worker->segment);
	set_state(worker, FLASH_WORKER_LEAVING);
}

static void
end_task(FlashWorker *worker, FlashTaskOutcome outcome)
{
	if (worker->task != NULL)
		flash_end_task(worker->task, outcome);
	worker->task = NULL;
}

static void
take_reply(FlashWorker *worker, const FlashWorkerReply *reply, Size size)
{
	int count = (int) ((size - offsetof(FlashWorkerReply, indexes)) / sizeof(Oid));
	bool is_list = !OidIsValid(worker->task->target.index);

	end_task(worker, reply->is_done ? FLASH_TASK_DONE : FLASH_TASK_UNFINISHED);
	set_state(worker, FLASH_WORKER_IDLE);
	for (int i = 0; i < count; i++)
		flash_queue_task((FlashCompactionTarget){worker->database, reply->indexes[i]});
	if (is_list)
		flash_note_index_count(worker->database, count);
	if (reply->is_last || (is_list && count == 0))
		flash_dismiss_worker(worker);
}

static void
listen_to(FlashWorker *worker)
{
	Size size;
	void *reply;

	switch (shm_mq_receive(worker->replies, &size, &reply, true))
	{
		case SHM_MQ_SUCCESS:
			take_reply(worker, reply, size);
			break;
		case SHM_MQ_DETACHED:
			end_task(worker, FLASH_TASK_FAILED);
			flash_dismiss_worker(worker);
			break;
		case SHM_MQ_WOULD_BLOCK:
			break;
	}
}

void
flash_collect_workers(void)
{
	ListCell *cell;

	foreach (cell, flash_workers)
	{
		FlashWorker *worker = lfirst(cell);
		pid_t pid;

		if (worker->state != FLASH_WORKER_LEAVING)
			listen_to(worker);
		if (worker->state != FLASH_WORKER_LEAVING)
			continue;

		if (GetBackgroundWorkerPid(worker->handle, &pid) == BGWH_STOPPED)
		{
			end_task(worker, FLASH_TASK_UNFINISHED);
			flash_workers = foreach_delete_current(flash_workers, cell);
			MemoryContextDelete(worker->context);
		}
		else if (TimestampDifferenceExceeds(worker->since, GetCurrentTimestamp(), MAX_LEAVING_MS))
		{
			TerminateBackgroundWorker(worker->handle);
			set_state(worker, FLASH_WORKER_LEAVING);
		}
	}
}

void
flash_terminate_workers(void)
{
	ListCell *cell;

	foreach (cell, flash_workers)
		TerminateBackgroundWorker(((FlashWorker *) lfirst(cell))->handle);
	foreach (cell, flash_workers)
		(void) WaitForBackgroundWorkerShutdown(((FlashWorker *) lfirst(cell))->handle);
}
