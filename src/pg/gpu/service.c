/*
 * service.c
 *	  The service's state in shared memory.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "storage/spin.h"

#include "core/util/host.h"
#include "device/protocol/clock.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/common/shared.h"
#include "pg/common/worker.h"
#include "pg/gpu/service.h"

#define NAP_MS 2

/* The pause doubles with each failure, until a run lasts as long as the longest pause. */
#define FIRST_PAUSE (125 * FLASH_MILLISECOND)
#define LONGEST_PAUSE (60 * FLASH_SECOND)

/* A statement that needs the device waits out a pause this short, and fails at a longer one. */
#define MAX_WAIT FLASH_SECOND

/* Nothing reports a worker that the postmaster could not start. */
#define LAUNCH_TIMEOUT (10 * FLASH_SECOND)

#define GPU_CHECK_INTERVAL (10 * FLASH_SECOND)
#define AVOID_TIME (10 * FLASH_SECOND)

typedef enum Phase
{
	STOPPED,
	LAUNCHING, /* a supervisor has been asked for */
	SUPERVISED
} Phase;

typedef struct State
{
	Phase phase;
	uint32 number;	  /* of the latest run */
	bool gpu_only;	  /* what that was asked to use */
	uint32 name_hash; /* of flash.device_name, likewise */
	int64 started_at;

	int64 pause;
	int64 start_at;		/* no run starts before this */
	int64 gpu_start_at; /* nor before this, if it must have a GPU */

	uint32 ended; /* the latest run that has ended, and why */
	char cause[FLASH_CAUSE_SIZE];

	char avoided_for[FLASH_CAUSE_SIZE];
} State;

typedef struct Shared
{
	pg_atomic_uint64 serving;		/* a FlashRun, packed */
	pg_atomic_uint32 gpu_is_absent; /* under the flash.device_name with this hash; or 0 */
	pg_atomic_uint32 reported;		/* a bit for each FlashStatus that has been logged */
	pg_atomic_uint64 avoided_until;
	slock_t mutex;
	State state;
} Shared;

static void
initialise(void *memory)
{
	Shared *shared = memory;

	pg_atomic_init_u64(&shared->serving, 0);
	pg_atomic_init_u32(&shared->gpu_is_absent, 0);
	pg_atomic_init_u32(&shared->reported, 0);
	pg_atomic_init_u64(&shared->avoided_until, 0);
	SpinLockInit(&shared->mutex);
	shared->state = (State){STOPPED};
}

static Shared *
shared(void)
{
	static Shared *attached;

	if (attached == NULL)
		attached = flash_attach_shared("flash service", sizeof(Shared), initialise);
	return attached;
}

static State *
lock_state(void)
{
	SpinLockAcquire(&shared()->mutex);
	return &shared()->state;
}

static void
unlock_state(void)
{
	SpinLockRelease(&shared()->mutex);
}

static State
read_state(void)
{
	State copy = *lock_state();

	unlock_state();
	return copy;
}

static void
publish_run(FlashRun run)
{
	pg_atomic_write_u64(&shared()->serving,
						(uint64) run.number << 32 | run.device << 1 | run.is_gpu);
}

FlashRun
flash_current_run(void)
{
	uint64 packed = pg_atomic_read_u64(&shared()->serving);

	return (FlashRun){(uint32) (packed >> 32), (int) ((uint32) packed >> 1), packed & 1};
}

bool
flash_gpu_is_absent(void)
{
	return pg_atomic_read_u32(&shared()->gpu_is_absent) == flash_device_name_hash;
}

bool
flash_should_log(FlashStatus status)
{
	return !(pg_atomic_fetch_or_u32(&shared()->reported, 1U << status) & 1U << status);
}

void
flash_avoid_service(const char *cause)
{
	strlcpy(lock_state()->avoided_for, cause, FLASH_CAUSE_SIZE);
	unlock_state();
	pg_atomic_write_u64(&shared()->avoided_until, flash_clock() + AVOID_TIME);
}

bool
flash_service_is_avoided(void)
{
	return flash_clock() < (int64) pg_atomic_read_u64(&shared()->avoided_until);
}

const char *
flash_why_no_gpu(void)
{
	static char cause[FLASH_CAUSE_SIZE];
	FlashRun run = flash_current_run();
	const State *state;

	if (run.number != 0 && !run.is_gpu)
		return "the service's device is not a GPU";
	if (run.number != 0 && !flash_service_is_avoided())
		return "the service could not be reached";

	state = lock_state();
	strlcpy(cause, run.number != 0 ? state->avoided_for : state->cause, FLASH_CAUSE_SIZE);
	unlock_state();
	return cause[0] != '\0' ? cause : "the service is starting";
}

const char *
flash_socket_path(void)
{
	return psprintf("%s/service", flash_directory());
}

void
flash_service_nap(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MS,
					 flash_device_wait_event());
	ResetLatch(MyLatch);
	flash_check_interrupts();
}

/* Records the end of a run that is in this phase.  Returns whether the cause is a new one. */
static bool
end_run(uint32 number, Phase phase, const char *cause, bool found_nothing, uint32 name_hash)
{
	int64 now = flash_clock();
	State *state = lock_state();
	bool is_new = false;

	if (state->number == number && state->phase == phase)
	{
		if (found_nothing && state->gpu_only)
			state->gpu_start_at = now + GPU_CHECK_INTERVAL;
		else
		{
			if (now - state->started_at > LONGEST_PAUSE)
				state->pause = 0;
			state->pause = Min(Max(2 * state->pause, FIRST_PAUSE), LONGEST_PAUSE);
			state->start_at = now + state->pause;
		}
		if (found_nothing)
			pg_atomic_write_u32(&shared()->gpu_is_absent, name_hash);

		is_new = strncmp(state->cause, cause, FLASH_CAUSE_SIZE) != 0;
		strlcpy(state->cause, cause, FLASH_CAUSE_SIZE);
		state->ended = number;
		state->phase = STOPPED;
	}
	unlock_state();
	return is_new;
}

static void
log_end(const char *cause, const char *output)
{
	ereport(LOG_SERVER_ONLY, errmsg("flash has no device: %s", cause),
			output[0] != '\0' && strcmp(output, cause) != 0
				? errdetail("The service printed: %s", output)
				: 0,
			errhidestmt(true), errhidecontext(true));
}

static void
fail_launch(uint32 number, const char *cause)
{
	if (end_run(number, LAUNCHING, cause, false, 0))
		log_end(cause, "");
}

/* What failed under one flash.device_name says nothing about another. */
static int64
due_at(const State *state, bool gpu_only)
{
	if (state->name_hash != flash_device_name_hash)
		return 0;
	return Max(state->start_at, gpu_only ? state->gpu_start_at : 0);
}

/* The state must be locked. */
static void
begin_run(State *state, Phase phase, bool gpu_only, int64 now)
{
	if (state->name_hash != flash_device_name_hash)
		state->pause = state->start_at = state->gpu_start_at = 0;
	state->name_hash = flash_device_name_hash;
	state->phase = phase;
	state->number++;
	state->gpu_only = gpu_only;
	state->started_at = now;
}

void
flash_request_run(bool gpu_only)
{
	int64 now = flash_clock();
	State *state = lock_state();
	bool is_due = state->phase == STOPPED && now >= due_at(state, gpu_only);
	bool is_lost = state->phase == LAUNCHING && now > state->started_at + LAUNCH_TIMEOUT;
	uint32 number;

	if (is_due)
		begin_run(state, LAUNCHING, gpu_only, now);
	number = state->number;
	unlock_state();

	if (is_lost)
		fail_launch(number, "the service's background worker did not start");
	if (is_due)
	{
		BackgroundWorker worker =
			flash_describe_worker("flash device supervisor", "flash_supervisor_main");

		worker.bgw_main_arg = UInt32GetDatum(number);
		if (!RegisterDynamicBackgroundWorker(&worker, NULL))
			fail_launch(number, "no background worker slot is free (see max_worker_processes)");
	}
}

FlashRun
flash_await_run(bool gpu_only, char cause[FLASH_CAUSE_SIZE])
{
	FlashRun run = flash_current_run();
	uint32 ended = run.number == 0 ? read_state().ended : 0;

	for (; run.number == 0; run = flash_current_run())
	{
		State state = read_state();

		/* That another backend found no GPU says nothing about other devices. */
		bool has_failed = state.ended != ended && (gpu_only || !state.gpu_only);

		if (state.phase == STOPPED &&
			(has_failed || due_at(&state, gpu_only) > flash_clock() + MAX_WAIT))
		{
			strlcpy(cause, state.cause, FLASH_CAUSE_SIZE);
			return run;
		}
		flash_request_run(gpu_only);
		flash_service_nap();
	}

	if (run.is_gpu || !gpu_only)
		return run;
	strlcpy(cause, "no usable OpenCL device is a GPU", FLASH_CAUSE_SIZE);
	return (FlashRun){0};
}

void
flash_explain_run(uint32 number, char cause[FLASH_CAUSE_SIZE])
{
	for (int64 deadline = flash_clock() + MAX_WAIT; flash_clock() < deadline; flash_service_nap())
	{
		State state = read_state();

		if (state.ended >= number)
		{
			if (state.cause[0] != '\0')
				strlcpy(cause, state.cause, FLASH_CAUSE_SIZE);
			return;
		}
	}
}

bool
flash_claim_run(uint32 number, bool *gpu_only)
{
	State *state = lock_state();
	bool is_mine = state->number == number && state->phase == LAUNCHING;

	if (is_mine)
		state->phase = SUPERVISED;
	*gpu_only = state->gpu_only;
	unlock_state();
	return is_mine;
}

uint32
flash_claim_next_run(bool gpu_only, int64 *pause)
{
	int64 now = flash_clock();
	State *state = lock_state();
	uint32 number = 0;

	*pause = state->phase == STOPPED ? Max(due_at(state, gpu_only) - now, 0) : 0;
	if (state->phase == STOPPED && *pause == 0)
	{
		begin_run(state, SUPERVISED, gpu_only, now);
		number = state->number;
	}
	unlock_state();
	return number;
}

void
flash_announce_run(FlashRun run, const FlashProgram *program)
{
	/* The cause of this run's end is to be logged, even if the last run ended for the same. */
	lock_state()->cause[0] = '\0';
	unlock_state();

	pg_atomic_write_u32(&shared()->reported, 0);
	pg_atomic_write_u64(&shared()->avoided_until, 0);
	pg_atomic_write_u32(&shared()->gpu_is_absent, run.is_gpu ? 0 : program->name_hash);
	publish_run(run);
}

void
flash_end_run(uint32 number, FlashProgram *program, const char *cause)
{
	publish_run((FlashRun){0});
	flash_program_end(program);
	unlink(flash_socket_path());

	if (cause != NULL)
		(void) end_run(number, SUPERVISED, cause, false, 0);
	else if (end_run(number, SUPERVISED, program->cause, program->found_nothing,
					 program->name_hash))
		log_end(program->cause, program->messages.data);
}
