/*
 * cleanup_worker.c
 *	  The background worker that removes the images of dropped indexes, on a primary or a standby.
 *
 * Nothing tells an access method that an index or its database was dropped, so this worker polls
 * for as long as any image exists.  A lease in shared memory keeps a second one from starting.
 * pg_stat_activity shows it as "flash sweeper".
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "pg/common/worker.h"
#include "pg/segments/cleanup_worker.h"
#include "pg/segments/reclaim.h"

#define CLEANUP_INTERVAL_MS 3000

/* A worker that has not renewed its lease for this long is assumed to have died. */
#define LEASE_MS (10 * CLEANUP_INTERVAL_MS)

PGDLLEXPORT void flash_sweeper_main(Datum argument);

static uint64
new_lease(void)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LEASE_MS);
}

/* Returns true if no worker holds the lease.  The caller then has it, and must do the work. */
static bool
take_lease(void)
{
	pg_atomic_uint64 *lease = &flash_shared()->cleanup_lease;
	uint64 until = pg_atomic_read_u64(lease);

	return (TimestampTz) until < GetCurrentTimestamp() &&
		   pg_atomic_compare_exchange_u64(lease, &until, new_lease());
}

static void
give_up_lease(int code, Datum argument)
{
	pg_atomic_exchange_u64(&flash_shared()->cleanup_lease, 0);
}

void
flash_ensure_cleanup_worker(void)
{
	BackgroundWorker worker;

	if (!take_lease())
		return;
	worker = flash_describe_worker("flash sweeper", "flash_sweeper_main");
	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return;

	/* No worker slot is free, so clean up here.  A short lease limits how often that happens. */
	pg_atomic_write_u64(&flash_shared()->cleanup_lease,
						TimestampTzPlusMilliseconds(GetCurrentTimestamp(), CLEANUP_INTERVAL_MS));
	flash_reclaim_space();
}

static void
clean_up_while_needed(void)
{
	do
	{
		MemoryContextReset(CurrentMemoryContext);
		pg_atomic_write_u64(&flash_shared()->cleanup_lease, new_lease());
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 CLEANUP_INTERVAL_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	} while (flash_reclaim_space());
}

void
flash_sweeper_main(Datum argument)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	(void) flash_shared();
	MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "flash sweeper", ALLOCSET_DEFAULT_SIZES));

	/* An image may have appeared between the last pass and giving up the lease. */
	do
	{
		PG_ENSURE_ERROR_CLEANUP(give_up_lease, 0);
		{
			clean_up_while_needed();
		}
		PG_END_ENSURE_ERROR_CLEANUP(give_up_lease, 0);
		give_up_lease(0, 0);
	} while (flash_reclaim_space() && take_lease());
}
