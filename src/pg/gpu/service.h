/*
 * service.h
 *	  Starts the cluster's device service when it is first needed, and tells backends its state.
 *
 * Each start of the service is called a run.  A run has a number, and a supervisor: a background
 * worker that spawns the program, waits for it to end, and records why.  After a pause, the next
 * backend that needs the device starts another run, unless the supervisor has done so.
 */
#ifndef FLASH_GPU_SERVICE_H
#define FLASH_GPU_SERVICE_H

#include "pg/gpu/program.h"

typedef struct FlashRun
{
	uint32 number; /* 0 if there is none to connect to */
	int device;	   /* its number in "flash_service list" */
	bool is_gpu;
} FlashRun;

/* Whether the last attempt found no GPU, or no program that could use one.  Takes no lock. */
extern bool flash_gpu_is_absent(void);

/* The run that serves now, on whatever device.  Takes no lock. */
extern FlashRun flash_current_run(void);

/* Starts the service, unless it is running or pausing after a failure.  Does not wait. */
extern void flash_request_run(bool gpu_only);

/* Waits for a run on such a device.  If there is none to be had, gives the cause. */
extern FlashRun flash_await_run(bool gpu_only, char cause[FLASH_CAUSE_SIZE]);

/* Waits a moment for a run to end, and if it does, gives the cause. */
extern void flash_explain_run(uint32 number, char cause[FLASH_CAUSE_SIZE]);

/* Returns true for the first of each status in a run, so that it is logged once. */
extern bool flash_should_log(FlashStatus status);

/* After a failure, keeps all backends under "auto" away from the service for a while. */
extern void flash_avoid_service(const char *cause);
extern bool flash_service_is_avoided(void);

/* Explains why no GPU is available.  The text lasts until the next call. */
extern const char *flash_why_no_gpu(void);

extern const char *flash_socket_path(void);

/* Sleeps briefly while polling the service's state.  Checks for interrupts. */
extern void flash_service_nap(void);

/* The rest is for the supervisor.  This fails if a backend has already given the launch up. */
extern bool flash_claim_run(uint32 number, bool *gpu_only);

/*
 * Begins another run, and returns its number.  Otherwise returns 0, and gives the microseconds
 * until one is due, or 0 if another process has begun it.
 */
extern uint32 flash_claim_next_run(bool gpu_only, int64 *pause);

extern void flash_announce_run(FlashRun run, const FlashProgram *program);

/* Ends the program if need be.  Without a cause, the program's own is recorded and logged. */
extern void flash_end_run(uint32 number, FlashProgram *program, const char *cause);

#endif /* FLASH_GPU_SERVICE_H */
