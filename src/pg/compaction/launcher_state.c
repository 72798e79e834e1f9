/*
 * launcher_state.c
 *	  Keeps one launcher running for as long as one is needed.
 *
 * The postmaster restarts a launcher that has failed, and also one that a crash of the server has
 * ended.  So once it is registered, nobody need watch it until it exits of its own accord.  Another
 * may still be registered after a crash, or beside the one that preloading has registered.  That
 * one finds the first in place, and exits.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "utils/timestamp.h"

#include "pg/common/compat.h"
#include "pg/common/worker.h"
#include "pg/compaction/launcher_state.h"
#include "pg/segments/reclaim.h"

#define RESTART_SECONDS 5

/* The time between attempts to register the launcher while no worker slot is free. */
#define RETRY_MS 1000

/* Parallel queries may hold all slots for a moment.  After this long, backends stop waiting. */
#define MAX_STALL_MS 3000

typedef struct Shared
{
	pg_atomic_uint32 is_registered;
	pg_atomic_uint32 process;		/* 1 + the number of the launcher's PGPROC; or 0 */
	pg_atomic_uint32 has_finished;	/* the latest launcher exited with nothing left to do */
	pg_atomic_uint64 retry_at;		/* no launcher is registered before this time */
	pg_atomic_uint64 stalled_since; /* or 0 */
} Shared;

static void
initialise(void *memory)
{
	Shared *shared = memory;

	pg_atomic_init_u32(&shared->is_registered, false);
	pg_atomic_init_u32(&shared->process, 0);
	pg_atomic_init_u32(&shared->has_finished, false);
	pg_atomic_init_u64(&shared->retry_at, 0);
	pg_atomic_init_u64(&shared->stalled_since, 0);
}

static Shared *
shared(void)
{
	static Shared *attached;

	if (attached == NULL)
		attached = flash_attach_shared("flash launcher", sizeof(Shared), initialise);
	return attached;
}

static BackgroundWorker
describe_launcher(void)
{
	BackgroundWorker launcher = flash_describe_worker("flash sweeper", "flash_launcher_main");

	launcher.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
	launcher.bgw_restart_time = RESTART_SECONDS;
	return launcher;
}

/* Returns false if it has tried to register the launcher, and failed. */
static bool
register_launcher(void)
{
	BackgroundWorker launcher;

	/* pg_upgrade moves files and databases under the server's feet. */
	if (IsBinaryUpgrade)
		return true;

	/* A launcher that is about to exit either sees the caller's work, or is seen to be gone. */
	pg_memory_barrier();
	if (pg_atomic_read_u32(&shared()->is_registered) ||
		GetCurrentTimestamp() < (TimestampTz) pg_atomic_read_u64(&shared()->retry_at) ||
		pg_atomic_exchange_u32(&shared()->is_registered, true))
		return true;

	launcher = describe_launcher();
	if (RegisterDynamicBackgroundWorker(&launcher, NULL))
	{
		/* The launcher clears this once it is at work. */
		pg_atomic_write_u64(&shared()->stalled_since, GetCurrentTimestamp());
		return true;
	}

	flash_report_stalled(true);
	pg_atomic_exchange_u32(&shared()->is_registered, false);
	return false;
}

void
flash_start_launcher_at_load(void)
{
	if (process_shared_preload_libraries_in_progress)
	{
		BackgroundWorker launcher = describe_launcher();

		if (!IsBinaryUpgrade)
			RegisterBackgroundWorker(&launcher);
	}
	else if (OidIsValid(MyDatabaseId) && !pg_atomic_read_u32(&shared()->has_finished))
		(void) register_launcher();
}

void
flash_ensure_launcher(void)
{
	if (register_launcher())
		return;

	/* Only a process that frees space in the launcher's stead may make the others hold off. */
	pg_atomic_write_u64(&shared()->retry_at,
						TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS));
	(void) flash_reclaim_space();
}

void
flash_wake_launcher(void)
{
	uint32 process = pg_atomic_read_u32(&shared()->process);

	if (process != 0)
		SetLatch(&ProcGlobal->allProcs[process - 1].procLatch);
}

bool
flash_workers_are_available(void)
{
	TimestampTz since = (TimestampTz) pg_atomic_read_u64(&shared()->stalled_since);

	/* The launcher needs a slot too. */
	if (!IsUnderPostmaster || IsBinaryUpgrade || max_worker_processes < 2)
		return false;
	return since == 0 || !TimestampDifferenceExceeds(since, GetCurrentTimestamp(), MAX_STALL_MS);
}

bool
flash_claim_launcher(bool *is_caught_up)
{
	uint32 none = 0;

	if (!pg_atomic_compare_exchange_u32(&shared()->process, &none,
										MyProc - ProcGlobal->allProcs + 1))
		return false;
	pg_atomic_write_u32(&shared()->is_registered, true);
	*is_caught_up = pg_atomic_exchange_u32(&shared()->has_finished, false);
	return true;
}

void
flash_release_launcher(bool has_finished)
{
	flash_report_stalled(!has_finished);
	pg_atomic_write_u32(&shared()->has_finished, has_finished);

	/* In this order, or the next launcher could find this one in place. */
	pg_atomic_exchange_u32(&shared()->process, 0);
	pg_atomic_exchange_u32(&shared()->is_registered, !has_finished);
}

void
flash_report_stalled(bool is_stalled)
{
	pg_atomic_uint64 *since = &shared()->stalled_since;

	if (is_stalled != (pg_atomic_read_u64(since) != 0))
		pg_atomic_write_u64(since, is_stalled ? GetCurrentTimestamp() : 0);
}
