/*
 * launcher.c
 *	  The background process that starts the workers, and frees the space of obsolete segments.
 *
 * Like autovacuum's launcher, it is connected to no database.  It takes the backends' requests, and
 * has workers serve them.  It also has every index served after a start of the server, after a
 * promotion, and regularly on a standby.
 *
 * Nothing tells an access method that an index or its database was dropped, so the launcher runs
 * for as long as any image exists.  Its tasks are lost if it fails, so its successor has every
 * index served again.  pg_stat_activity shows it as "flash sweeper".
 */
#include "postgres.h"

#include "access/xlog.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/compaction/launcher_state.h"
#include "pg/gpu/resume.h"
#include "pg/segments/reclaim.h"
#include "pg/workers/databases.h"
#include "pg/workers/pool.h"
#include "pg/workers/schedule.h"

/* The time between rounds, each of which reclaims space and, on a standby, polls the databases. */
#define ROUND_MS 1000

/* With thousands of images, that time grows to a multiple of what a round takes. */
#define ROUND_PAUSE_RATIO 20
#define MAX_ROUND_MS 10000

/*
 * After taking some requests, the launcher leaves later ones pending for this long.  Backends that
 * repeat theirs meanwhile do not wake it.
 */
#define REQUEST_PAUSE_MS 10

typedef struct Launcher
{
	bool is_claimed;
	bool is_caught_up; /* every index that may need a worker has a task, or will be polled */
	bool has_files;	   /* the latest round left an image, or space that is still to be reclaimed */
	TimestampTz next_round;
	TimestampTz next_requests;
} Launcher;

PGDLLEXPORT void flash_launcher_main(Datum argument);
PGDLLEXPORT void flash_sweeper_main(Datum argument);

static Launcher launcher;

static void
take_request(FlashCompactionTarget target)
{
	if (OidIsValid(target.database))
		flash_queue_task(target);
	else
		launcher.is_caught_up = false;
}

static bool
watches_replay(void)
{
	return flash_max_workers > 0 && RecoveryInProgress();
}

static void
do_round(void)
{
	static bool was_watching;
	bool is_watching = watches_replay();
	TimestampTz start = GetCurrentTimestamp();
	long pause;

	if (is_watching)
		flash_poll_databases();
	else if (was_watching)
		launcher.is_caught_up = false;
	was_watching = is_watching;

	launcher.has_files = flash_reclaim_space();
	pause = ROUND_PAUSE_RATIO * TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
	pause = Min(Max(pause, ROUND_MS), MAX_ROUND_MS);
	launcher.next_round = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause);
}

static void
do_work(void)
{
	TimestampTz now = GetCurrentTimestamp();

	flash_collect_workers();
	if (now >= launcher.next_requests && flash_take_requests(take_request))
		launcher.next_requests = TimestampTzPlusMilliseconds(now, REQUEST_PAUSE_MS);
	if (now >= launcher.next_round)
		do_round();
	if (!launcher.is_caught_up)
		flash_queue_all_databases();
	launcher.is_caught_up = true;
	flash_report_stalled(!flash_schedule());
}

static bool
is_needed(void)
{
	return launcher.has_files || flash_workers != NIL || !dlist_is_empty(&flash_task_queues) ||
		   watches_replay();
}

static void
nap(void)
{
	TimestampTz now = GetCurrentTimestamp();
	long timeout = TimestampDifferenceMilliseconds(now, launcher.next_round);

	if (flash_has_requests())
		timeout = Min(timeout, TimestampDifferenceMilliseconds(now, launcher.next_requests));
	if (flash_workers != NIL)
		timeout = Min(timeout, FLASH_WORKER_CHECK_MS);
	else if (!dlist_is_empty(&flash_task_queues))
		timeout = Min(timeout, FLASH_TASK_RETRY_MS);

	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static void
reload_settings(void)
{
	bool had_no_workers = flash_max_workers == 0;

	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	if (had_no_workers && flash_max_workers > 0)
		launcher.is_caught_up = false;
}

/*
 * Returns false if there is new work after all, and this process is the launcher again.  A backend
 * that made a request or an image just before it gave up has not started another.
 */
static bool
try_to_finish(void)
{
	bool ignored;

	launcher.is_claimed = false;
	flash_release_launcher(true);
	if (!flash_has_requests() && !flash_reclaim_space())
		return true;

	launcher.is_claimed = flash_claim_launcher(&ignored);
	launcher.has_files = true;
	return !launcher.is_claimed;
}

/* The workers go first, or they and those of the next launcher could exceed the limit. */
static void
clean_up(int code, Datum argument)
{
	if (!launcher.is_claimed)
		return;
	flash_terminate_workers();
	flash_release_launcher(false);
}

void
flash_launcher_main(Datum argument)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	flash_disable_transaction_timeout();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	before_shmem_exit(clean_up, 0);
	launcher.is_claimed = flash_claim_launcher(&launcher.is_caught_up);
	if (!launcher.is_claimed)
		return;

	MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "flash launcher", ALLOCSET_DEFAULT_SIZES));
	if (!launcher.is_caught_up)
		flash_device_resume();

	for (;;)
	{
		MemoryContextReset(CurrentMemoryContext);
		if (ConfigReloadPending)
			reload_settings();
		do_work();
		if (is_needed())
			nap();
		else if (try_to_finish())
			return;
	}
}

/* Backends with the library of release 1.0 start this when they have made an image. */
void
flash_sweeper_main(Datum argument)
{
	BackgroundWorkerUnblockSignals();
	flash_ensure_launcher();
}
