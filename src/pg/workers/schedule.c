/*
 * schedule.c
 *	  Hands tasks to workers within flash.max_workers, and keeps the workers out of others' way.
 *
 * A worker belongs to one database.  It lingers after its last task, so that steady writes do not
 * start a process each time.  It goes early if another database needs its slot.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "storage/lock.h"
#include "utils/timestamp.h"

#include "pg/common/settings.h"
#include "pg/workers/databases.h"
#include "pg/workers/pool.h"
#include "pg/workers/schedule.h"

#define LINGER_MS 2000

/* For so long, a new worker may go on with its database's tasks while other databases wait. */
#define TURN_MS 500

/* No worker is started before this time, because the last attempt found no free slot. */
static TimestampTz start_after;

/*
 * Whether a request for this lock would have to wait, for a holder or behind another request.  The
 * launcher asks that on behalf of its workers.  They cannot ask LockHasWaiters() about locks as
 * weak as theirs, and since they hold those locks, a request of their own could jump the queue.
 */
static bool
would_wait(const LOCKTAG *tag, LOCKMODE mode)
{
	if (LockAcquire(tag, mode, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(tag, mode, true);
	return false;
}

/*
 * DROP DATABASE and its kin lock a database against new connections, and then give its users a few
 * seconds to leave.
 */
static bool
database_is_wanted(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	return would_wait(&tag, RowExclusiveLock);
}

/* This is also true until the transaction that has created or rebuilt the index ends. */
static bool
index_is_wanted(FlashCompactionTarget target)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, target.database, target.index);
	return OidIsValid(target.index) && would_wait(&tag, AccessShareLock);
}

static bool
is_in_the_way(const FlashWorker *worker)
{
	if (database_is_wanted(worker->database))
		elog(DEBUG1, "flash worker gives way to a command on database %u", worker->database);
	else if (worker->task != NULL && index_is_wanted(worker->task->target))
		elog(DEBUG1, "flash worker gives way to a command on index %u", worker->task->target.index);
	else
		return false;
	return true;
}

static void
dismiss_unwanted_workers(TimestampTz now)
{
	int kept = 0;
	ListCell *cell;

	foreach (cell, flash_workers)
	{
		FlashWorker *worker = lfirst(cell);
		bool has_lingered = worker->state == FLASH_WORKER_IDLE &&
							TimestampDifferenceExceeds(worker->since, now, LINGER_MS);

		if (worker->state == FLASH_WORKER_LEAVING)
			continue;
		if (kept >= flash_max_workers || has_lingered || is_in_the_way(worker))
			flash_dismiss_worker(worker);
		else
			kept++;
	}
}

/* Prefers the oldest, so that a spare worker runs out of work.  InvalidOid means any database. */
static FlashWorker *
find_worker(Oid database, FlashWorkerState state)
{
	ListCell *cell;

	foreach (cell, flash_workers)
	{
		FlashWorker *worker = lfirst(cell);

		if (worker->state == state && (worker->database == database || !OidIsValid(database)))
			return worker;
	}
	return NULL;
}

static bool
may_start_worker(TimestampTz now)
{
	return list_length(flash_workers) < flash_max_workers && now >= start_after;
}

/* The oldest task that a worker could do now, or NULL. */
static FlashWorkerTask *
next_task(FlashTaskQueue *queue, TimestampTz now)
{
	dlist_iter iterator;

	dlist_foreach (iterator, &queue->tasks)
	{
		FlashWorkerTask *task = dlist_container(FlashWorkerTask, node, iterator.cur);

		if (!flash_task_is_ready(task, now))
			continue;
		if (!index_is_wanted(task->target))
			return database_is_wanted(queue->database) ? NULL : task;
		flash_postpone_task(task);
	}
	return NULL;
}

static void
start_worker_for(FlashTaskQueue *queue, FlashWorkerTask *task, TimestampTz now)
{
	Oid owner = flash_database_owner(queue->database);
	FlashWorker *worker;

	if (!OidIsValid(owner))
		flash_discard_queue(queue);
	else if ((worker = flash_start_worker(queue->database, owner)) != NULL)
		flash_assign_task(worker, task);
	else
		start_after = TimestampTzPlusMilliseconds(now, FLASH_TASK_RETRY_MS);
}

/* Takes one step for the first database that can take one.  Returns false if none can. */
static bool
serve_next_database(TimestampTz now)
{
	bool slot_is_needed = false;
	FlashWorker *idle;
	dlist_iter iterator;

	if (find_worker(InvalidOid, FLASH_WORKER_IDLE) == NULL && !may_start_worker(now))
		return false;

	dlist_foreach (iterator, &flash_task_queues)
	{
		FlashTaskQueue *queue = dlist_container(FlashTaskQueue, node, iterator.cur);
		FlashWorkerTask *task;

		idle = find_worker(queue->database, FLASH_WORKER_IDLE);
		if ((idle == NULL && slot_is_needed) || (task = next_task(queue, now)) == NULL)
			continue;

		if (idle != NULL)
		{
			if (slot_is_needed && TimestampDifferenceExceeds(idle->started_at, now, TURN_MS))
				continue;
			flash_assign_task(idle, task);
			return true;
		}
		if (find_worker(queue->database, FLASH_WORKER_BUSY) != NULL &&
			!TimestampDifferenceExceeds(task->queued_at, now, FLASH_LONG_TASK_MS))
			continue;
		if (may_start_worker(now))
		{
			start_worker_for(queue, task, now);
			return true;
		}
		slot_is_needed = find_worker(InvalidOid, FLASH_WORKER_LEAVING) == NULL;
	}

	idle = find_worker(InvalidOid, FLASH_WORKER_IDLE);
	if (slot_is_needed && idle != NULL)
		flash_dismiss_worker(idle);
	return false;
}

bool
flash_schedule(void)
{
	TimestampTz now = GetCurrentTimestamp();

	dismiss_unwanted_workers(now);
	while (flash_max_workers == 0 && !dlist_is_empty(&flash_task_queues))
		flash_discard_queue(dlist_head_element(FlashTaskQueue, node, &flash_task_queues));
	while (serve_next_database(now))
		;
	return flash_workers != NIL || now >= start_after;
}
