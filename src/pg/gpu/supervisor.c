/*
 * supervisor.c
 *	  The background worker that runs the service, and follows what it prints.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "device/protocol/clock.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/common/shared.h"
#include "pg/gpu/resume.h"
#include "pg/gpu/service.h"

PGDLLEXPORT void flash_supervisor_main(Datum argument);

static FlashProgram program;
static uint32 run_number; /* 0 between runs */

static void
clean_up(int code, Datum argument)
{
	if (run_number != 0)
		flash_end_run(run_number, &program, "the service's background worker was stopped");
}

static void
quit(SIGNAL_ARGS)
{
	flash_program_kill(&program);
	SignalHandlerForCrashExit(postgres_signal_arg);
}

static void
announce(List *fields)
{
	FlashRun run = {run_number, pg_strtoint32(linitial(fields)),
					strcmp(lsecond(fields), FLASH_TYPE_GPU) == 0};

	ereport(LOG, errmsg("flash device service (PID %d) uses %s \"%s\"", (int) program.pid,
						(char *) lsecond(fields), (char *) lthird(fields)));
	flash_announce_run(run, &program);
}

/* Returns false at the end of the output. */
static bool
follow_line(FlashResumption *resumption)
{
	List *fields;
	FlashLineType type = flash_program_read(&program, &fields);

	if (type == FLASH_READY_LINE && list_length(fields) == FLASH_READY_FIELDS)
	{
		announce(fields);
		flash_resumption_advance(resumption);
	}
	else if (type == FLASH_LOADED_LINE && list_length(fields) == FLASH_LOADED_FIELDS)
		flash_resumption_add(resumption, lsecond(fields), atooid(linitial(fields)));
	else if (type == FLASH_EVICTED_LINE)
		flash_resumption_remove(resumption, linitial(fields));
	else if (type == FLASH_EMPTY_LINE)
		flash_resumption_advance(resumption);
	return type != FLASH_NO_LINE;
}

/* Sees a run to its end.  Returns whether the service failed after it had begun to serve. */
static bool
supervise(bool gpu_only)
{
	const char *arguments[] = {"serve", gpu_only ? FLASH_TYPE_GPU : "any", flash_socket_path(),
							   NULL};
	MemoryContext run_context = CurrentMemoryContext;
	MemoryContext line_context =
		AllocSetContextCreate(run_context, "flash service line", ALLOCSET_DEFAULT_SIZES);
	FlashResumption *resumption = flash_resumption_begin();
	bool has_served;

	/* If this fails, the service says that it cannot listen there, and why. */
	(void) flash_make_directory();
	flash_program_start(&program, arguments);

	MemoryContextSwitchTo(line_context);
	while (follow_line(resumption))
		MemoryContextReset(line_context);
	MemoryContextSwitchTo(run_context);

	has_served = flash_current_run().number == run_number;
	flash_end_run(run_number, &program, NULL);
	run_number = 0;
	return has_served && program.name_hash == flash_device_name_hash;
}

/* Waits out the pause after a failure, and begins a run if images are still to go back. */
static bool
begin_next_run(bool *gpu_only)
{
	while (flash_should_resume(gpu_only))
	{
		int64 pause;

		run_number = flash_claim_next_run(*gpu_only, &pause);
		if (pause == 0)
			break;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 (long) (pause / FLASH_MILLISECOND) + 1, flash_device_wait_event());
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
	}
	return run_number != 0;
}

void
flash_supervisor_main(Datum argument)
{
	MemoryContext run_context =
		AllocSetContextCreate(TopMemoryContext, "flash service run", ALLOCSET_DEFAULT_SIZES);
	bool gpu_only;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	pqsignal(SIGQUIT, quit);
	BackgroundWorkerUnblockSignals();

	/* Attaching may fail, so it is done before there is anything to clean up. */
	(void) flash_directory();
	if (!flash_claim_run(DatumGetUInt32(argument), &gpu_only))
		return;
	run_number = DatumGetUInt32(argument);
	before_shmem_exit(clean_up, 0);

	MemoryContextSwitchTo(run_context);
	while (supervise(gpu_only) && begin_next_run(&gpu_only))
		MemoryContextReset(run_context);
}
