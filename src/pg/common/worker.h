/*
 * worker.h
 *	  What the extension's background workers have in common.
 */
#ifndef FLASH_COMMON_WORKER_H
#define FLASH_COMMON_WORKER_H

#include "postmaster/bgworker.h"

/*
 * Describes a worker that also runs on a standby, and is not restarted.  After an upgrade, a
 * process with the old library starts workers that load the new one.  So a function that a release
 * has named here must stay, with the same layout of its arguments.
 */
static inline BackgroundWorker
flash_describe_worker(const char *name, const char *function)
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
	return worker;
}

#endif /* FLASH_COMMON_WORKER_H */
