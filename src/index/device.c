/*
 * device.c
 *	  The choice between device and CPU.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "core/assign.h"
#include "core/tiling.h"
#include "device/clock.h"
#include "index/device.h"
#include "index/link.h"
#include "index/service.h"
#include "index/settings.h"

/* The CPU scans this many bytes in the time of a round trip to a GPU. */
#define MIN_SCAN_SIZE ((size_t) 512 << 10)

/* How soon it asks again about a segment that is being uploaded, and about one that was refused. */
#define LOADING_INTERVAL (5 * FLASH_MILLISECOND)
#define REFUSED_INTERVAL FLASH_SECOND

/* In queries times the bytes of a scan: a join that is worth sending, and one worth a GPU's start.
 */
#define MIN_JOIN_SIZE 2e9
#define LONG_JOIN_SIZE 1e12

/* Fewer queries leave most of a GPU idle. */
#define MIN_JOIN_QUERIES 512

/*
 * In the time that it takes to send a row or a direction, so many of their products are taken by a
 * thread, by one with AVX-512, and by a GPU.  bench/train measures these.
 */
#define THREAD_PRODUCTS 80.0
#define AVX512_PRODUCTS 270.0
#define GPU_PRODUCTS 4000.0

/* Fewer rows take a thread no longer than a few round trips. */
#define MIN_ASSIGNED_ROWS 4096

#define BELIEFS 256

/* What this backend last heard about a segment.  A wrong belief costs one round trip. */
typedef struct Belief
{
	uint64 name; /* hashed, with the number of the run */
	bool is_loaded;
	int64 ask_at;
} Belief;

static Belief beliefs[BELIEFS];

static FlashStatus
ask_for_load(FlashLink *link, const FlashSegment *segment, bool urgent, bool with_contents)
{
	FlashLoadMessage terms = {
		.budget = flash_device_memory < 0 ? -1 : (int64) flash_device_memory * 1024,
		.urgent = urgent,
	};

	return flash_remote_load(link, segment, terms, with_contents);
}

/* A file that is gone is still mapped here, so its contents can be sent instead. */
static bool
await_load(FlashLink *link, const FlashSegment *segment)
{
	for (;; flash_service_nap())
	{
		FlashStatus status = ask_for_load(link, segment, true, false);

		if (status == FLASH_NO_FILE)
			status = ask_for_load(link, segment, true, true);
		if (status != FLASH_LOADING && status != FLASH_CROWDED)
			return flash_link_succeeded(link, status);
	}
}

static bool
required_hash(const FlashBatch *batch)
{
	FlashLink *link = flash_link_await();

	return link != NULL && flash_link_succeeded(link, flash_remote_hash(link, batch));
}

static bool
required_fill(const FlashFill *fill)
{
	FlashLink *link = flash_link_await();

	return link != NULL && flash_link_succeeded(link, flash_remote_fill(link, fill));
}

static bool
required_assign(const FlashAssignment *assignment, int threads)
{
	FlashLink *link = flash_link_await();

	return link != NULL &&
		   flash_link_succeeded(link, flash_remote_assign(link, assignment, threads));
}

static bool
required_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLink *link = flash_link_await();
	FlashStatus status;

	while ((status = flash_remote_answer(link, request, answer)) == FLASH_NOT_LOADED)
	{
		CHECK_FOR_INTERRUPTS();
		await_load(link, request->segment);
	}
	return flash_link_succeeded(link, status);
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

/* Sending is most of a GPU's time, so it wins only over few threads, and with many directions. */
static bool
optional_assign(const FlashAssignment *assignment, int threads)
{
	double products = (double) assignment->count * assignment->pack.count;
	double on_gpu = assignment->count + assignment->pack.count + products / GPU_PRODUCTS;
	double rate = threads * (flash_simd == FLASH_SIMD_AVX512 ? AVX512_PRODUCTS : THREAD_PRODUCTS);
	FlashLink *link;

	if (assignment->count < MIN_ASSIGNED_ROWS || on_gpu >= products / rate)
		return false;
	link = flash_link_try();
	return link != NULL &&
		   flash_link_succeeded(link, flash_remote_assign(link, assignment, threads));
}

static Belief *
find_belief(const FlashSegment *segment)
{
	uint64 name = hash_bytes_extended((const unsigned char *) segment->name,
									  (int) strlen(segment->name), flash_link_run());
	Belief *belief = &beliefs[name % BELIEFS];

	if (belief->name != name)
		*belief = (Belief){name};
	return belief;
}

/* Asking is what starts the service, and then the upload. */
static bool
optional_would_scan(const FlashSegment *segment)
{
	FlashLink *link;
	Belief *belief;
	FlashStatus status;

	if (flash_segment_scan_size(segment) < MIN_SCAN_SIZE || (link = flash_link_try()) == NULL)
		return false;

	belief = find_belief(segment);
	if (belief->is_loaded || flash_clock() < belief->ask_at)
		return belief->is_loaded;

	status = ask_for_load(link, segment, false, false);
	belief->ask_at =
		flash_clock() + (status == FLASH_LOADING ? LOADING_INTERVAL : REFUSED_INTERVAL);
	belief->is_loaded =
		status != FLASH_LOADING && status != FLASH_NO_FILE && flash_link_succeeded(link, status);
	return belief->is_loaded;
}

static bool
optional_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLink *link;
	FlashStatus status;
	Belief *belief;

	if (request->probes > 0 ||
		flash_scan_size(request->segment, flash_request_rows(request)) < MIN_SCAN_SIZE ||
		!optional_would_scan(request->segment) || (link = flash_link_try()) == NULL)
		return false;
	status = flash_remote_answer(link, request, answer);
	if (status == FLASH_DONE)
		return true;

	belief = find_belief(request->segment);
	belief->is_loaded = false;
	belief->ask_at = status == FLASH_NOT_LOADED ? 0 : flash_clock() + REFUSED_INTERVAL;
	return status != FLASH_NOT_LOADED && flash_link_succeeded(link, status);
}

/* A join's ticket is a link of its own. */
static FlashLink *
send_join(const FlashTiling *tiling)
{
	FlashLink *link = flash_link_open();

	return link != NULL && flash_link_succeeded(link, flash_remote_begin_join(link, tiling)) ? link
																							 : NULL;
}

static void *
required_begin_join(const FlashTiling *tiling)
{
	FlashLink *link = flash_link_await();

	return link != NULL && await_load(link, tiling->segment) ? send_join(tiling) : NULL;
}

/* Another backend may have the segment evicted while the join waits or runs. */
static bool
finish_join(void *ticket, FlashTiling *tiling)
{
	FlashLink *link = ticket;
	FlashStatus status;

	while ((status = flash_remote_finish_join(link, tiling)) == FLASH_NOT_LOADED)
	{
		flash_link_close(link);
		find_belief(tiling->segment)->is_loaded = false;
		if (flash_link_is_optional() || (link = required_begin_join(tiling)) == NULL)
			return false;
	}
	flash_link_close(link);
	return flash_link_succeeded(link, status);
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
										 required_would_scan, required_begin_join, finish_join,
										 required_assign};
	static const FlashDevice optional = {optional_hash,		  optional_fill,	   optional_answer,
										 optional_would_scan, optional_begin_join, finish_join,
										 optional_assign};

	if (flash_device_setting == FLASH_DEVICE_CPU)
		return NULL;
	if (flash_link_is_optional())
		return flash_gpu_is_absent() ? NULL : &optional;
	return &required;
}

void
flash_device_prewarm(const FlashSegment *segment)
{
	FlashLink *link;

	if (flash_device() == NULL ||
		(flash_link_is_optional() && flash_segment_scan_size(segment) < MIN_SCAN_SIZE))
		return;
	link = flash_link_await();
	if (link != NULL && await_load(link, segment))
		find_belief(segment)->is_loaded = true;
}

void
flash_device_expect(void)
{
	if (flash_link_is_optional() && !flash_gpu_is_absent() && flash_current_run().number == 0)
		flash_request_run(true);
}
