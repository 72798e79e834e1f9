/*
 * device.c
 *	  The choice between device and CPU.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/ivf/assign.h"
#include "core/join/tiling.h"
#include "core/search/chunk.h"
#include "core/util/latency_model.h"
#include "device/protocol/clock.h"
#include "pg/common/settings.h"
#include "pg/gpu/device.h"
#include "pg/gpu/service.h"
#include "pg/gpu/upload.h"
#include "pg/gpu/usage.h"

/* No GPU's round trip is quicker than so small a request, and so small a segment has few others. */
#define MIN_REQUEST_SIZE ((size_t) 128 << 10)
#define MIN_SCAN_SIZE ((size_t) 512 << 10)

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

#define NOT_MIRRORED "the segment is being uploaded, or the device has no room for it"

/* A request that this backend is timing. */
typedef struct Stopwatch
{
	FlashLatencyModel *latency_model; /* NULL if there is none */
	size_t size;
	int64 started_at;
	int64 submission_time; /* of all its slabs */
	bool is_busy;
} Stopwatch;

/* A join that was sent has a link of its own.  One in slabs is sent when it is to be finished. */
typedef struct Ticket
{
	FlashLink *link;
	uint32 chunk_rows;
} Ticket;

/* For each kind of column, that of its scans and that of its tables. */
static FlashLatencyModel paces[FLASH_SET + 1][2];
static Stopwatch stopwatch;

static bool finish_join(void *argument, FlashTiling *tiling);

static FlashWork
request_work(const FlashRequest *request)
{
	if (request->probes > 0)
		return FLASH_WORK_PROBE;
	return request->segment->layout.block_size > 0 ? FLASH_WORK_SCAN_SIGNATURES
												   : FLASH_WORK_SCAN_CODES;
}

static FlashWork
join_work(const FlashTiling *tiling)
{
	return FLASH_WORK_JOIN_DENSE + tiling->params.kind - FLASH_DENSE;
}

/* As flash_link_succeeded(), and counts a fallback. */
static bool
succeeded(FlashWork work, FlashLink *link, FlashStatus status)
{
	return flash_link_succeeded(link, status) || flash_fall_back(work, link->reply.cause);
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

/* Slabs have no tables, so the CPU asks those of a segment that is too large. */
static bool
required_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLink *link = flash_link_await();
	FlashStatus status;
	uint32 chunk_rows;

	while ((status = flash_remote_answer(link, request, answer)) == FLASH_NOT_LOADED)
	{
		CHECK_FOR_INTERRUPTS();
		if (flash_upload_await(link, request->segment, &chunk_rows) && chunk_rows > 0)
			return request->probes == 0 &&
				   flash_answer_in_chunks(request, answer, chunk_rows, required_answer);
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
	if (link == NULL)
		return flash_fall_back(FLASH_WORK_ASSIGN, flash_why_no_gpu());
	return succeeded(FLASH_WORK_ASSIGN, link, flash_remote_assign(link, assignment, threads));
}

/* Asking is what starts the service, and then the upload. */
static bool
is_mirrored(const FlashSegment *segment, uint32 *chunk_rows)
{
	FlashLink *link = flash_segment_scan_size(segment) >= MIN_SCAN_SIZE ? flash_link_try() : NULL;

	return link != NULL && flash_upload_try(link, segment, chunk_rows);
}

/* The same for work that is meant for the GPU, if the segment is large enough. */
static bool
is_ready(FlashWork work, const FlashSegment *segment, uint32 *chunk_rows)
{
	if (flash_segment_scan_size(segment) < MIN_SCAN_SIZE)
		return false;
	return is_mirrored(segment, chunk_rows) ||
		   flash_fall_back(work, flash_link_try() != NULL ? NOT_MIRRORED : flash_why_no_gpu());
}

static bool
optional_would_scan(const FlashSegment *segment)
{
	uint32 chunk_rows;

	return flash_latency_model_favours_device(&paces[segment->header->shape.kind][0],
											  flash_segment_scan_size(segment)) &&
		   is_mirrored(segment, &chunk_rows);
}

static bool
try_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLink *link = flash_link_try();
	FlashStatus status;

	if (link == NULL)
		return flash_fall_back(request_work(request), flash_why_no_gpu());
	status = flash_remote_answer(link, request, answer);
	if (status == FLASH_DONE)
	{
		stopwatch.submission_time += link->reply.submission_time;
		stopwatch.is_busy = link->reply.is_busy;
		return true;
	}
	flash_upload_forget(request->segment, status);
	if (status == FLASH_NOT_LOADED)
		return flash_fall_back(request_work(request), link->reply.cause);
	return succeeded(request_work(request), link, status);
}

static void
note_time(bool on_device)
{
	double time;

	if (stopwatch.latency_model == NULL)
		return;
	time = (double) (flash_clock() - stopwatch.started_at);
	if (on_device)
		time = flash_latency_model_device_time(time, (double) stopwatch.submission_time,
											   stopwatch.is_busy);
	flash_latency_model_note(stopwatch.latency_model, stopwatch.size, on_device, time);
	stopwatch.latency_model = NULL;
}

static void
note_cpu(void)
{
	note_time(false);
}

static bool
optional_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLatencyModel *latency_model =
		&paces[request->segment->header->shape.kind][request->probes > 0];
	size_t size = flash_request_size(request);
	uint32 chunk_rows = 0;
	bool is_sent;

	stopwatch.latency_model = NULL;
	if (size < MIN_REQUEST_SIZE)
		return false;
	is_sent = flash_latency_model_choose(latency_model, size);
	if (is_sent && (!is_ready(request_work(request), request->segment, &chunk_rows) ||
					(chunk_rows > 0 && request->probes > 0)))
		return false;

	stopwatch = (Stopwatch){latency_model, size, flash_clock()};
	if (!is_sent)
		return false;
	if (chunk_rows > 0 ? flash_answer_in_chunks(request, answer, chunk_rows, try_answer)
					   : try_answer(request, answer))
	{
		note_time(true);
		return true;
	}
	stopwatch.latency_model = NULL;
	return false;
}

static Ticket *
send_join(const FlashTiling *tiling, uint32 chunk_rows)
{
	Ticket *ticket = palloc(sizeof(Ticket));

	*ticket = (Ticket){chunk_rows == 0 ? flash_link_open() : NULL, chunk_rows};
	if (chunk_rows > 0)
		return ticket;
	if (ticket->link == NULL)
		flash_fall_back(join_work(tiling), flash_why_no_gpu());
	else if (succeeded(join_work(tiling), ticket->link,
					   flash_remote_begin_join(ticket->link, tiling)))
		return ticket;
	return NULL;
}

static void *
required_begin_join(const FlashTiling *tiling)
{
	FlashLink *link = flash_link_await();
	uint32 chunk_rows;

	if (link == NULL || !flash_upload_await(link, tiling->segment, &chunk_rows))
		return NULL;
	return send_join(tiling, chunk_rows);
}

static bool
join_at_once(FlashTiling *tiling)
{
	Ticket *ticket = required_begin_join(tiling);

	CHECK_FOR_INTERRUPTS();
	return ticket != NULL && finish_join(ticket, tiling);
}

static bool
finish_join(void *argument, FlashTiling *tiling)
{
	const Ticket *ticket = argument;

	while (ticket != NULL && ticket->chunk_rows == 0)
	{
		FlashStatus status = flash_remote_finish_join(ticket->link, tiling);

		flash_link_close(ticket->link);
		if (status != FLASH_NOT_LOADED)
			return succeeded(join_work(tiling), ticket->link, status);

		/* Another backend has had the segment evicted while the join waited or ran. */
		flash_upload_forget(tiling->segment, status);
		if (flash_link_is_optional())
			return flash_fall_back(join_work(tiling), ticket->link->reply.cause);
		ticket = required_begin_join(tiling);
	}
	return ticket != NULL && flash_join_in_chunks(tiling, ticket->chunk_rows, join_at_once);
}

/* Waits for the service, if the segment's searches would go there.  Returns NULL if not. */
static FlashLink *
await_link_for(const FlashSegment *segment)
{
	if (flash_device() == NULL ||
		(flash_link_is_optional() && flash_segment_scan_size(segment) < MIN_SCAN_SIZE))
		return NULL;
	return flash_link_await();
}

/* A join runs beside the backend's other work, so it has no time that could be compared. */
static void *
optional_begin_join(const FlashTiling *tiling)
{
	double size = (double) tiling->count * (double) flash_segment_scan_size(tiling->segment);
	uint32 chunk_rows;

	if (tiling->count < MIN_JOIN_QUERIES || size < MIN_JOIN_SIZE)
		return NULL;
	if (size >= LONG_JOIN_SIZE && !flash_service_is_avoided() &&
		flash_upload_is_due(tiling->segment))
	{
		FlashLink *link = await_link_for(tiling->segment);

		if (link != NULL)
			flash_upload_await(link, tiling->segment, &chunk_rows);
	}
	return is_ready(join_work(tiling), tiling->segment, &chunk_rows) ? send_join(tiling, chunk_rows)
																	 : NULL;
}

const FlashDevice *
flash_device(void)
{
	static const FlashDevice required = {
		.hash = required_hash,
		.fill = required_fill,
		.assign = required_assign,
		.answer = required_answer,
		.would_scan = required_would_scan,
		.begin_join = required_begin_join,
		.finish_join = finish_join,
	};
	static const FlashDevice optional = {
		.hash = optional_hash,
		.fill = optional_fill,
		.assign = optional_assign,
		.answer = optional_answer,
		.note_cpu = note_cpu,
		.would_scan = optional_would_scan,
		.begin_join = optional_begin_join,
		.finish_join = finish_join,
	};

	if (flash_device_setting == FLASH_DEVICE_CPU)
		return NULL;
	if (flash_link_is_optional())
		return flash_gpu_is_absent() ? NULL : &optional;
	return &required;
}

FlashResources
flash_resources(void)
{
	return (FlashResources){
		.device = flash_device(),
		.threads = flash_threads(),
		.memory = (size_t) maintenance_work_mem * 1024,
	};
}

void
flash_device_prewarm(const FlashSegment *segment)
{
	FlashLink *link = await_link_for(segment);
	uint32 chunk_rows;

	if (link != NULL)
		flash_upload_prewarm(link, segment, &chunk_rows);
}

int64
flash_device_bytes(const char *directory)
{
	const FlashServiceStatus *status = flash_service_status(psprintf("%s/", directory));

	return status ? (int64) status->device.resident_bytes : -1;
}

void
flash_device_expect(void)
{
	if (flash_link_is_optional() && !flash_gpu_is_absent() && flash_current_run().number == 0)
		flash_request_run(true);
}
