/*
 * device.c
 *	  A backend's connection to the service, and the choice between device and CPU.
 */
#include "postgres.h"

#include <unistd.h>

#include "common/hashfn.h"
#include "storage/fd.h"
#include "storage/latch.h"

#include "core/tiling.h"
#include "device/clock.h"
#include "device/remote.h"
#include "index/compat.h"
#include "index/device.h"
#include "index/service.h"
#include "index/settings.h"

/* The CPU scans this many bytes in the time of a round trip to a GPU. */
#define MIN_SCAN_SIZE ((size_t) 512 << 10)

/* Waking from sleep takes as long as a search on a GPU, so its reply is polled for this long. */
#define SPIN 300

/* A query that has a choice waits no longer than this. */
#define AUTO_TIMEOUT_MS 1000

/* How soon it asks again about a segment that is being uploaded, and about one that was refused. */
#define LOADING_INTERVAL (5 * FLASH_MILLISECOND)
#define REFUSED_INTERVAL FLASH_SECOND

/* In queries times the bytes of a scan: a join that is worth sending, and one worth a GPU's start.
 */
#define MIN_JOIN_SIZE 2e9
#define LONG_JOIN_SIZE 1e12

/* Fewer queries leave most of a GPU idle. */
#define MIN_JOIN_QUERIES 512

#define BELIEFS 256

/* What this backend last heard about a segment.  A wrong belief costs one round trip. */
typedef struct Belief
{
	uint64 name; /* hashed */
	bool is_loaded;
	int64 ask_at;
} Belief;

/* A join has a connection of its own, which ends with the memory context of its ticket. */
typedef struct Ticket
{
	FlashLink link;
	MemoryContextCallback ending;
} Ticket;

static bool wait_for_socket(int socket, bool for_writing);

static FlashLink service = {.socket = -1, .wait = wait_for_socket};
static uint32 connected_run;
static Belief beliefs[BELIEFS];

static bool
is_optional(void)
{
	return flash_device_setting == FLASH_DEVICE_AUTO;
}

static void
close_link(void *argument)
{
	FlashLink *link = argument;

	if (link->socket < 0)
		return;
	close(link->socket);
	ReleaseExternalFD();
	link->socket = -1;
}

static void
disconnect(void)
{
	close_link(&service);
}

static bool
wait_until(int socket, int event, int64 deadline)
{
	int events = 0;

	while (!(events & (event | WL_TIMEOUT)))
	{
		long left = (long) ((deadline - flash_clock()) / FLASH_MILLISECOND);

		CHECK_FOR_INTERRUPTS();
		events = WaitLatchOrSocket(MyLatch, event | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
								   socket, Max(left, 0), flash_device_wait_event());
		ResetLatch(MyLatch);
	}
	return events & event;
}

/* This is the only way out of a half-finished call, so the only place where that is cleaned up. */
static bool
wait_for_socket(int socket, bool for_writing)
{
	int timeout = is_optional() ? Min(AUTO_TIMEOUT_MS, flash_device_timeout) : flash_device_timeout;
	bool is_ready;

	PG_TRY();
	{
		is_ready = wait_until(socket, for_writing ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE,
							  flash_clock() + timeout * FLASH_MILLISECOND);
	}
	PG_CATCH();
	{
		disconnect();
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

/* Returns whether a call succeeded.  If not, raises an error or logs that the CPU takes over. */
static bool
succeeded(FlashStatus status)
{
	char *cause = service.reply.cause;

	if (status == FLASH_DONE)
		return true;
	if (status == FLASH_DISCONNECTED || status == FLASH_TIMED_OUT)
		disconnect();

	if (!is_optional())
	{
		if (status == FLASH_DISCONNECTED)
			flash_explain_run(connected_run, cause);
		raise_failure(status == FLASH_NO_MEMORY ? ERRCODE_INSUFFICIENT_RESOURCES
												: ERRCODE_SYSTEM_ERROR,
					  cause);
	}

	if (status == FLASH_TIMED_OUT)
		flash_shun_service();

	/* When the service ends, its supervisor logs why. */
	if (status != FLASH_DISCONNECTED && flash_is_news(status))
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

		snprintf(service.reply.cause, FLASH_CAUSE_SIZE, "could not connect to socket \"%s\": %m",
				 path);
		return succeeded(has_ended ? FLASH_DISCONNECTED : FLASH_TIMED_OUT);
	}
	ReserveExternalFD();
	return true;
}

static bool
connect_to(FlashRun run)
{
	if (service.socket >= 0 && connected_run == run.number)
		return true;

	disconnect();
	if (connected_run != run.number)
		memset(beliefs, 0, sizeof(beliefs));
	connected_run = run.number;
	service.spin = run.is_gpu ? SPIN : 0;
	return open_link(&service);
}

/* Starts the service if need be, and waits.  Returns false only if the device is optional. */
static bool
await_connection(void)
{
	char cause[FLASH_CAUSE_SIZE];
	FlashRun run = flash_await_run(flash_device_setting != FLASH_DEVICE_OPENCL, cause);

	if (run.number == 0 && !is_optional())
		raise_failure(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, cause);
	return run.number != 0 && connect_to(run);
}

static FlashStatus
ask_for_load(const FlashSegment *segment, bool urgent, bool with_contents)
{
	FlashLoadMessage terms = {
		.budget = flash_device_memory < 0 ? -1 : (int64) flash_device_memory * 1024,
		.urgent = urgent,
	};

	return flash_remote_load(&service, segment, terms, with_contents);
}

/* A file that is gone is still mapped here, so its contents can be sent instead. */
static FlashStatus
await_load(const FlashSegment *segment)
{
	for (;; flash_service_nap())
	{
		FlashStatus status = ask_for_load(segment, true, false);

		if (status == FLASH_NO_FILE)
			status = ask_for_load(segment, true, true);
		if (status != FLASH_LOADING && status != FLASH_CROWDED)
			return status;
	}
}

static bool
required_hash(const FlashBatch *batch)
{
	return await_connection() && succeeded(flash_remote_hash(&service, batch));
}

static bool
required_fill(const FlashFill *fill)
{
	return await_connection() && succeeded(flash_remote_fill(&service, fill));
}

static bool
required_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashStatus status;

	await_connection();
	while ((status = flash_remote_answer(&service, request, answer)) == FLASH_NOT_LOADED)
	{
		CHECK_FOR_INTERRUPTS();
		succeeded(await_load(request->segment));
	}
	return succeeded(status);
}

static bool
required_would_scan(const FlashSegment *segment)
{
	return true;
}

/* The CPU hashes in less time than the values take to send, and fills several tables at once. */
static bool
optional_hash(const FlashBatch *batch)
{
	return false;
}

static bool
optional_fill(const FlashFill *fill)
{
	return false;
}

static Belief *
find_belief(const FlashSegment *segment)
{
	uint64 name =
		hash_bytes_extended((const unsigned char *) segment->name, (int) strlen(segment->name), 0);
	Belief *belief = &beliefs[name % BELIEFS];

	if (belief->name != name)
		*belief = (Belief){name};
	return belief;
}

/* Asking is what starts the service, and then the upload. */
static bool
optional_would_scan(const FlashSegment *segment)
{
	FlashRun run = flash_current_run();
	Belief *belief;
	FlashStatus status;

	if (flash_segment_scan_size(segment) < MIN_SCAN_SIZE || flash_gpu_is_absent())
		return false;
	if (run.number == 0)
		flash_request_run(true);
	if (!run.is_gpu || flash_service_is_shunned() || !connect_to(run))
		return false;

	belief = find_belief(segment);
	if (belief->is_loaded || flash_clock() < belief->ask_at)
		return belief->is_loaded;

	status = ask_for_load(segment, false, false);
	belief->ask_at =
		flash_clock() + (status == FLASH_LOADING ? LOADING_INTERVAL : REFUSED_INTERVAL);
	belief->is_loaded = status != FLASH_LOADING && status != FLASH_NO_FILE && succeeded(status);
	return belief->is_loaded;
}

static bool
optional_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashStatus status;
	Belief *belief;

	if (request->probes > 0 ||
		flash_scan_size(request->segment, flash_request_rows(request)) < MIN_SCAN_SIZE ||
		!optional_would_scan(request->segment))
		return false;
	status = flash_remote_answer(&service, request, answer);
	if (status == FLASH_DONE)
		return true;

	belief = find_belief(request->segment);
	belief->is_loaded = false;
	belief->ask_at = status == FLASH_NOT_LOADED ? 0 : flash_clock() + REFUSED_INTERVAL;
	return status != FLASH_NOT_LOADED && succeeded(status);
}

/* A join takes as long as it takes.  If the service falls silent, its supervisor ends it. */
static bool
wait_for_join(int socket, bool for_writing)
{
	while (!wait_until(socket, for_writing ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE,
					   flash_clock() + FLASH_SECOND))
		;
	return true;
}

static bool
join_succeeded(Ticket *ticket, FlashStatus status)
{
	if (status == FLASH_DONE)
		return true;
	close_link(&ticket->link);
	service.reply = ticket->link.reply;
	return succeeded(status);
}

static void *
send_join(const FlashTiling *tiling)
{
	Ticket *ticket = palloc(sizeof(Ticket));

	*ticket = (Ticket){{.socket = -1, .wait = wait_for_join}, {close_link, &ticket->link}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &ticket->ending);
	if (!open_link(&ticket->link) ||
		!join_succeeded(ticket, flash_remote_begin_join(&ticket->link, tiling)))
		return NULL;
	return ticket;
}

static void *
required_begin_join(const FlashTiling *tiling)
{
	return await_connection() && succeeded(await_load(tiling->segment)) ? send_join(tiling) : NULL;
}

/* Another backend may have the segment evicted while the join waits or runs. */
static bool
finish_join(void *argument, FlashTiling *tiling)
{
	Ticket *ticket = argument;
	FlashStatus status;

	while ((status = flash_remote_finish_join(&ticket->link, tiling)) == FLASH_NOT_LOADED)
	{
		close_link(&ticket->link);
		find_belief(tiling->segment)->is_loaded = false;
		if (is_optional() || (ticket = required_begin_join(tiling)) == NULL)
			return false;
	}
	close_link(&ticket->link);
	return join_succeeded(ticket, status);
}

static void *
optional_begin_join(const FlashTiling *tiling)
{
	double size = (double) tiling->count * (double) flash_segment_scan_size(tiling->segment);
	Belief *belief = find_belief(tiling->segment);

	if (tiling->count < MIN_JOIN_QUERIES || size < MIN_JOIN_SIZE || flash_service_is_shunned())
		return NULL;
	if (size >= LONG_JOIN_SIZE && !belief->is_loaded && flash_clock() >= belief->ask_at)
		flash_device_prewarm(tiling->segment);
	return optional_would_scan(tiling->segment) ? send_join(tiling) : NULL;
}

const FlashDevice *
flash_device(void)
{
	static const FlashDevice required = {required_hash,		  required_fill,	   required_answer,
										 required_would_scan, required_begin_join, finish_join};
	static const FlashDevice optional = {optional_hash,		  optional_fill,	   optional_answer,
										 optional_would_scan, optional_begin_join, finish_join};

	if (flash_device_setting == FLASH_DEVICE_CPU)
		return NULL;
	if (is_optional())
		return flash_gpu_is_absent() ? NULL : &optional;
	return &required;
}

void
flash_device_prewarm(const FlashSegment *segment)
{
	if (flash_device() == NULL ||
		(is_optional() && flash_segment_scan_size(segment) < MIN_SCAN_SIZE))
		return;
	if (await_connection() && succeeded(await_load(segment)))
		find_belief(segment)->is_loaded = true;
}

void
flash_device_expect(void)
{
	if (is_optional() && !flash_gpu_is_absent() && flash_current_run().number == 0)
		flash_request_run(true);
}
