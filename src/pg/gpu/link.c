/*
 * link.c
 *	  Connects to the service, waits for it, and reports its failures.
 */
#include "postgres.h"

#include <poll.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "core/util/host.h"
#include "device/protocol/clock.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/gpu/link.h"
#include "pg/gpu/service.h"

/* Setting up a wait on the latch takes longer than a search on a GPU, so poll() is tried first. */
#define PLAIN_WAIT_MS 10

/* Under "auto", a query waits no longer than this for a reply. */
#define AUTO_TIMEOUT_MS 1000

/* A compaction worker must wake this often to see whether it blocks another process. */
#define LONGEST_SLEEP_MS 250

#define INQUIRY_TIMEOUT (3 * FLASH_SECOND)

typedef struct PrivateLink
{
	FlashLink link;
	MemoryContextCallback ending;
} PrivateLink;

static bool wait_for_socket(int socket, bool for_writing);
static void report_wait(bool is_waiting);

static FlashLink service = {.socket = -1, .wait = wait_for_socket, .announce = report_wait};
static uint32 connected_run;

bool
flash_link_is_optional(void)
{
	return flash_device_setting == FLASH_DEVICE_AUTO;
}

void
flash_link_close(FlashLink *link)
{
	if (link->socket < 0)
		return;
	close(link->socket);
	ReleaseExternalFD();
	link->socket = -1;
}

static void
end_link(void *link)
{
	flash_link_close(link);
}

/* Most replies come before the wait on the latch, which would report itself. */
static void
report_wait(bool is_waiting)
{
	if (is_waiting)
		pgstat_report_wait_start(flash_device_wait_event());
	else
		pgstat_report_wait_end();
}

static bool
wait_until(int socket, int event, int64 deadline)
{
	for (;;)
	{
		int64 now = flash_clock();
		long left = Max((long) ((deadline - now) / FLASH_MILLISECOND), 0);
		int events;

		flash_check_interrupts();
		events = WaitLatchOrSocket(MyLatch, event | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
								   socket, Min(left, LONGEST_SLEEP_MS), flash_device_wait_event());
		ResetLatch(MyLatch);
		if (events & event || left == 0)
			return events & event;
	}
}

/* An error here abandons a call halfway, so the connection is closed before it is rethrown. */
static bool
wait_for_socket(int socket, bool for_writing)
{
	int timeout = flash_link_is_optional() ? Min(AUTO_TIMEOUT_MS, flash_device_timeout)
										   : flash_device_timeout;
	bool is_ready;

	if (poll(&(struct pollfd){socket, for_writing ? POLLOUT : POLLIN}, 1, PLAIN_WAIT_MS) > 0)
		return true;

	PG_TRY();
	{
		is_ready = wait_until(socket, for_writing ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE,
							  flash_clock() + timeout * FLASH_MILLISECOND);
	}
	PG_CATCH();
	{
		flash_link_close(&service);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return is_ready;
}

static void
raise_failure(int code, const char *cause)
{
	ereport(ERROR, errcode(code),
			errmsg("could not use %s: %s",
				   flash_device_setting == FLASH_DEVICE_GPU ? "a GPU" : "an OpenCL device", cause),
			errhint("With flash.device set to \"auto\", the CPU takes over."));
}

bool
flash_link_succeeded(FlashLink *link, FlashStatus status)
{
	char *cause = link->reply.cause;

	if (status == FLASH_DONE)
		return true;
	if (status >= FLASH_DISCONNECTED || link != &service)
		flash_link_close(link);

	if (!flash_link_is_optional())
	{
		if (status == FLASH_DISCONNECTED)
			flash_explain_run(connected_run, cause);
		raise_failure(status == FLASH_NO_MEMORY ? ERRCODE_INSUFFICIENT_RESOURCES
												: ERRCODE_SYSTEM_ERROR,
					  cause);
	}

	if (status == FLASH_TIMED_OUT || status == FLASH_GARBLED)
		flash_avoid_service(cause);

	/* When the service ends, its supervisor logs why. */
	if (status != FLASH_DISCONNECTED && flash_should_log(status))
		ereport(LOG_SERVER_ONLY, errmsg("flash searches on the CPU instead of the GPU: %s", cause),
				errhidestmt(true), errhidecontext(true));
	return false;
}

static bool
open_link(FlashLink *link)
{
	const char *path = flash_socket_path();

	link->socket = flash_remote_connect(path);
	if (link->socket < 0)
	{
		bool has_ended = errno == ECONNREFUSED || errno == ENOENT;

		snprintf(link->reply.cause, FLASH_CAUSE_SIZE, "could not connect to socket \"%s\": %m",
				 path);
		return flash_link_succeeded(link, has_ended ? FLASH_DISCONNECTED : FLASH_TIMED_OUT);
	}
	ReserveExternalFD();
	return true;
}

static bool
connect_to(FlashRun run)
{
	if (service.socket >= 0 && connected_run == run.number)
		return true;

	flash_link_close(&service);
	connected_run = run.number;
	service.spin = run.is_gpu ? FLASH_SPIN : 0;
	return open_link(&service);
}

FlashLink *
flash_link_await(void)
{
	char cause[FLASH_CAUSE_SIZE];
	FlashRun run = flash_await_run(flash_device_setting != FLASH_DEVICE_OPENCL, cause);

	if (run.number == 0 && !flash_link_is_optional())
		raise_failure(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, cause);
	return run.number != 0 && connect_to(run) ? &service : NULL;
}

FlashLink *
flash_link_try(void)
{
	FlashRun run = flash_current_run();

	if (flash_gpu_is_absent())
		return NULL;
	if (run.number == 0)
		flash_request_run(true);
	return run.is_gpu && !flash_service_is_avoided() && connect_to(run) ? &service : NULL;
}

uint32
flash_link_run(void)
{
	return connected_run;
}

/* If the service falls silent, its supervisor ends it. */
static bool
wait_patiently(int socket, bool for_writing)
{
	return wait_until(socket, for_writing ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE, PG_INT64_MAX);
}

static FlashLink *
make_link(bool (*wait)(int socket, bool for_writing))
{
	PrivateLink *own = palloc(sizeof(PrivateLink));

	*own = (PrivateLink){{.socket = -1, .wait = wait}, {end_link, &own->link}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &own->ending);
	return &own->link;
}

FlashLink *
flash_link_open(void)
{
	FlashLink *link = make_link(wait_patiently);

	return open_link(link) ? link : NULL;
}

static bool
wait_briefly(int socket, bool for_writing)
{
	return wait_until(socket, for_writing ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE,
					  flash_clock() + INQUIRY_TIMEOUT);
}

FlashLink *
flash_link_open_quietly(void)
{
	FlashLink *link = make_link(wait_briefly);

	link->socket = flash_remote_connect(flash_socket_path());
	if (link->socket < 0)
		snprintf(link->reply.cause, FLASH_CAUSE_SIZE, "could not connect: %m");
	else
		ReserveExternalFD();
	return link;
}

FlashReply
flash_link_inquire(FlashMessageType type, const struct iovec body[FLASH_BODY_PARTS],
				   const struct iovec result[2])
{
	FlashLink *link = flash_link_open_quietly();

	link->reply.status =
		link->socket < 0 ? FLASH_DISCONNECTED : flash_remote_call(link, type, body, result);
	flash_link_close(link);
	return link->reply;
}
