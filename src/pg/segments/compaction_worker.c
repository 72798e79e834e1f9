/*
 * worker.c
 *	  Starts and runs the upkeep workers and the sweeper.
 *
 * An upkeep worker does one long job for one index.  The sweeper runs while there is any image,
 * because nothing tells an access method that an index or its database was dropped.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/am/am.h"
#include "pg/common/compat.h"
#include "pg/segments/compaction.h"
#include "pg/segments/worker.h"

#define GIVE_WAY_MS 200
#define SWEEP_MS 3000

/* A sweeper that has not shown up for this long is taken to have died. */
#define SWEEPER_LEASE_MS (10 * SWEEP_MS)

typedef struct Assignment
{
	Oid database;
	Oid index;
} Assignment;

PGDLLEXPORT void flash_upkeep_main(Datum argument);
PGDLLEXPORT void flash_sweeper_main(Datum argument);

/* Set in an upkeep worker. */
static Relation assigned_index;

static bool
start_worker(const char *name, const char *function, const Assignment *assignment)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "flash",
	};

	strlcpy(worker.bgw_name, name, BGW_MAXLEN);
	strlcpy(worker.bgw_type, name, BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	if (assignment)
	{
		worker.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
		memcpy(worker.bgw_extra, assignment, sizeof(Assignment));
	}
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

bool
flash_start_compaction_worker(Relation index)
{
	Assignment assignment = {MyDatabaseId, RelationGetRelid(index)};

	return !RelationUsesLocalBuffers(index) &&
		   !CheckRelationLockedByMe(index, AccessExclusiveLock, false) &&
		   start_worker("flash upkeep", "flash_upkeep_main", &assignment);
}

/*
 * Whether anyone waits for the index, or has locked the database: DROP DATABASE and its kin do
 * that, and then give its users a few seconds to leave.  LockHasWaiters() cannot be asked about a
 * lock as weak as ours.
 */
static bool
is_in_the_way(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash locks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	LockData *locks = GetLockStatusData();
	LOCKTAG index;
	LOCKTAG database;
	bool found = false;

	SET_LOCKTAG_RELATION(index, MyDatabaseId, RelationGetRelid(assigned_index));
	SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (memcmp(&lock->locktag, &index, sizeof(LOCKTAG)) == 0)
			found |= lock->waitLockMode == AccessExclusiveLock;
		else if (memcmp(&lock->locktag, &database, sizeof(LOCKTAG)) == 0)
			found |= lock->holdMask >= LOCKBIT_ON(ShareLock);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return found;
}

void
flash_worker_give_way(void)
{
	static TimestampTz last_look;

	if (assigned_index == NULL ||
		!TimestampDifferenceExceeds(last_look, GetCurrentTimestamp(), GIVE_WAY_MS))
		return;

	last_look = GetCurrentTimestamp();
	if (is_in_the_way())
		proc_exit(0);
}

void
flash_upkeep_main(Datum argument)
{
	Assignment assignment;
	Relation index = NULL;

	memcpy(&assignment, MyBgworkerEntry->bgw_extra, sizeof(Assignment));
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	flash_disable_transaction_timeout();
	BackgroundWorkerInitializeConnectionByOid(assignment.database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	/* It takes no snapshot, so it holds back neither VACUUM nor CREATE INDEX CONCURRENTLY. */
	StartTransactionCommand();
	if (ConditionalLockRelationOid(assignment.index, AccessShareLock))
		index = try_relation_open(assignment.index, NoLock);
	if (index && flash_is_index(index))
	{
		pgstat_report_activity(STATE_RUNNING, psprintf("building the image of index \"%s\"",
													   RelationGetRelationName(index)));
		InvalidateCatalogSnapshot();
		assigned_index = index;
		flash_complete_image(index, LOG);
	}
	if (index)
		relation_close(index, NoLock);
	CommitTransactionCommand();
}

static uint64
new_lease(void)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), SWEEPER_LEASE_MS);
}

/* Returns true if there was no sweeper, and the caller is now to provide one. */
static bool
take_lease(void)
{
	pg_atomic_uint64 *lease = &flash_shared()->sweeper_until;
	uint64 until = pg_atomic_read_u64(lease);

	return (TimestampTz) until < GetCurrentTimestamp() &&
		   pg_atomic_compare_exchange_u64(lease, &until, new_lease());
}

static void
give_up_lease(int code, Datum argument)
{
	pg_atomic_exchange_u64(&flash_shared()->sweeper_until, 0);
}

void
flash_need_sweeper(void)
{
	if (!take_lease() || start_worker("flash sweeper", "flash_sweeper_main", NULL))
		return;

	/* A lease that runs out unused spaces these sweeps out. */
	pg_atomic_write_u64(&flash_shared()->sweeper_until,
						TimestampTzPlusMilliseconds(GetCurrentTimestamp(), SWEEP_MS));
	flash_sweep_images();
}

static void
sweep_while_needed(void)
{
	do
	{
		MemoryContextReset(CurrentMemoryContext);
		pg_atomic_write_u64(&flash_shared()->sweeper_until, new_lease());
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, SWEEP_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	} while (flash_sweep_images());
}

void
flash_sweeper_main(Datum argument)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	(void) flash_shared();
	MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "flash sweeper", ALLOCSET_DEFAULT_SIZES));

	/* An image may have appeared between the last sweep and giving up the lease. */
	do
	{
		PG_ENSURE_ERROR_CLEANUP(give_up_lease, 0);
		{
			sweep_while_needed();
		}
		PG_END_ENSURE_ERROR_CLEANUP(give_up_lease, 0);
		give_up_lease(0, 0);
	} while (flash_sweep_images() && take_lease());
}
