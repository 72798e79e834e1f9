/*
 * device.c
 *	  Chooses between the device and the CPU for each kind of work, and sends work to the service.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/ivf/assign.h"
#include "core/join/tiling.h"
#include "core/search/chunk.h"
#include "core/structure/registry.h"
#include "core/util/latency_model.h"
#include "device/protocol/clock.h"
#include "pg/common/settings.h"
#include "pg/gpu/device.h"
#include "pg/gpu/service.h"
#include "pg/gpu/upload.h"
#include "pg/gpu/usage.h"

/*
 * Under "auto", a request that scans fewer bytes than the first stays on the CPU, which finishes it
 * within one round trip to a GPU.  A segment whose full scan is below the second is not uploaded.
 */
#define MIN_REQUEST_SIZE ((size_t) 128 << 10)
#define MIN_SCAN_SIZE ((size_t) 512 << 10)

/*
 * A join's size is its number of queries times the bytes of one scan.  From the first size on it is
 * worth sending to a GPU, and from the second on it is worth waiting for the service to start.
 */
#define MIN_JOIN_SIZE 2e9
#define LONG_JOIN_SIZE 1e12

/* Fewer queries leave most of a GPU idle. */
#define MIN_JOIN_QUERIES 512

/*
 * The inner products that a thread, a thread with AVX-512 and a GPU compute in the time that it
 * takes to send one row or centroid to the service.  bench/train measures these.
 */
#define THREAD_PRODUCTS 80.0
#define AVX512_PRODUCTS 270.0
#define GPU_PRODUCTS 4000.0

/* Fewer rows take a thread no longer than a few round trips. */
#define MIN_ASSIGNED_ROWS 4096

/* The assumed speeds of random walks, in visits or bytes per second.  They suit a modest GPU. */
#define THREAD_VISITS 1e8
#define GPU_VISITS 5e9
#define GPU_COUNTERS 2e10
#define SENT_BYTES 1e9

/* The assumed seconds for one call of the service, and for its start. */
#define CALL_TIME 0.005
#define START_TIME 3.0

#define NOT_UPLOADED "the segment is being uploaded, or the device has no room for it"

/* How much a GPU is expected to help with some work.  This matters only under "auto". */
typedef enum Benefit
{
	NOT_WORTH_SENDING,
	WORTH_SENDING, /* if the service is running already */
	WORTH_WAITING  /* even if the service has to start first */
} Benefit;

/* A request that this backend is timing. */
typedef struct Stopwatch
{
	FlashLatencyModel *latency_model; /* NULL if there is none */
	size_t size;
	int64 started_at;
	int64 submission_time; /* summed over all its chunks */
	bool is_busy;
} Stopwatch;

/*
 * A join that has begun.  If the segment is on the device whole, the join was sent on a link of its
 * own.  If it is in chunks, nothing is sent until finish_join().
 */
typedef struct Ticket
{
	FlashLink *link;
	uint32 chunk_rows;
} Ticket;

/* For each kind of value, one model for scans and one for probes of LSH tables. */
static FlashLatencyModel latency_models[FLASH_KINDS][2];
static Stopwatch stopwatch;

static bool finish_join(void *argument, FlashTiling *tiling);

/* The kernels under which fallbacks to the CPU are counted. */
static FlashKernel
search_kernel(const FlashRequest *request)
{
	if (request->probes > 0)
		return FLASH_KERNEL_PROBE;
	return flash_family(&request->segment->header->shape)->has_signatures
			   ? FLASH_KERNEL_SCAN_SIGNATURES
			   : FLASH_KERNEL_SCAN_CODES;
}

static FlashKernel
join_kernel(const FlashTiling *tiling)
{
	return flash_device_kind(tiling->segment->header->shape.kind)->join_kernel;
}

/* Returns the link to send some work on, or NULL if the CPU is to do it. */
static FlashLink *
choose_link(FlashKernel kernel, Benefit benefit)
{
	FlashLink *link;

	if (flash_device_is_required())
		return flash_link_await();
	if (!flash_link_is_optional() || benefit == NOT_WORTH_SENDING)
		return NULL;

	link = benefit == WORTH_WAITING && !flash_service_is_avoided() ? flash_link_await()
																   : flash_link_try();
	if (link == NULL)
		flash_fall_back(kernel, flash_why_no_gpu());
	return link;
}

/* As flash_link_succeeded(), but also counts a failure as a fallback. */
static bool
succeeded(FlashKernel kernel, FlashLink *link, FlashStatus status)
{
	return flash_link_succeeded(link, status) || flash_fall_back(kernel, link->reply.cause);
}

/* Opens a link of its own for a long request.  Returns NULL if the CPU is to take over. */
static FlashLink *
open_link(FlashKernel kernel)
{
	FlashLink *link = flash_link_open();

	if (link == NULL)
		flash_fall_back(kernel, flash_why_no_gpu());
	return link;
}

/* The CPU hashes values in less time than they take to send. */
static bool
hash(const FlashBatch *batch)
{
	FlashLink *link =
		choose_link(flash_device_kind(batch->shape.kind)->hash_kernel, NOT_WORTH_SENDING);

	return link != NULL && flash_link_succeeded(link, flash_remote_hash(link, batch));
}

/* The CPU fills several LSH tables at once, which is faster than sending them one by one. */
static bool
fill(const FlashFill *table)
{
	FlashLink *link = choose_link(FLASH_KERNEL_FILL_COUNT, NOT_WORTH_SENDING);

	return link != NULL && flash_link_succeeded(link, flash_remote_fill(link, table));
}

/* Sending is most of a GPU's time, so it wins only against few threads, and with many centroids. */
static bool
assign(const FlashAssignment *assignment, int threads)
{
	double products = (double) assignment->count * assignment->pack.count;
	double on_gpu = assignment->count + assignment->pack.count + products / GPU_PRODUCTS;
	double rate = threads * (flash_simd == FLASH_SIMD_AVX512 ? AVX512_PRODUCTS : THREAD_PRODUCTS);
	bool is_faster = assignment->count >= MIN_ASSIGNED_ROWS && on_gpu < products / rate;
	FlashLink *link =
		choose_link(FLASH_KERNEL_ASSIGN, is_faster ? WORTH_SENDING : NOT_WORTH_SENDING);

	return link != NULL &&
		   succeeded(FLASH_KERNEL_ASSIGN, link, flash_remote_assign(link, assignment, threads));
}

/* Chunks have no LSH tables, so the CPU probes those of a segment that is too large. */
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

/* Returns whether the segment is on the GPU.  If not, starts the service or the upload. */
static bool
is_uploaded(const FlashSegment *segment, uint32 *chunk_rows)
{
	FlashLink *link = flash_segment_scan_size(segment) >= MIN_SCAN_SIZE ? flash_link_try() : NULL;

	return link != NULL && flash_upload_try(link, segment, chunk_rows);
}

/* As is_uploaded(), but counts a fallback if a large enough segment is not there. */
static bool
is_ready(FlashKernel kernel, const FlashSegment *segment, uint32 *chunk_rows)
{
	if (flash_segment_scan_size(segment) < MIN_SCAN_SIZE)
		return false;
	return is_uploaded(segment, chunk_rows) ||
		   flash_fall_back(kernel, flash_link_try() != NULL ? NOT_UPLOADED : flash_why_no_gpu());
}

static bool
would_scan(const FlashSegment *segment)
{
	uint32 chunk_rows;

	if (!flash_link_is_optional())
		return flash_device_is_required();
	return flash_latency_model_favours_device(&latency_models[segment->header->shape.kind][0],
											  flash_segment_scan_size(segment)) &&
		   is_uploaded(segment, &chunk_rows);
}

static bool
try_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLink *link = choose_link(search_kernel(request), WORTH_SENDING);
	FlashStatus status;

	if (link == NULL)
		return false;
	status = flash_remote_answer(link, request, answer);
	if (status == FLASH_DONE)
	{
		stopwatch.submission_time += link->reply.submission_time;
		stopwatch.is_busy = link->reply.is_busy;
		return true;
	}
	flash_upload_forget(request->segment, status);
	if (status == FLASH_NOT_LOADED)
		return flash_fall_back(search_kernel(request), link->reply.cause);
	return succeeded(search_kernel(request), link, status);
}

static void
record_time(bool on_device)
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
	record_time(false);
}

static bool
optional_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLatencyModel *latency_model =
		&latency_models[request->segment->header->shape.kind][request->probes > 0];
	size_t size = flash_request_size(request);
	uint32 chunk_rows = 0;
	bool is_sent;

	if (size < MIN_REQUEST_SIZE)
		return false;
	is_sent = flash_latency_model_choose(latency_model, size);
	if (is_sent && (!is_ready(search_kernel(request), request->segment, &chunk_rows) ||
					(chunk_rows > 0 && request->probes > 0)))
		return false;

	stopwatch = (Stopwatch){latency_model, size, flash_clock()};
	if (!is_sent)
		return false;
	if (chunk_rows > 0 ? flash_answer_in_chunks(request, answer, chunk_rows, try_answer)
					   : try_answer(request, answer))
	{
		record_time(true);
		return true;
	}
	stopwatch.latency_model = NULL;
	return false;
}

static bool
search(const FlashRequest *request, FlashAnswer *answer)
{
	stopwatch.latency_model = NULL;
	if (flash_device_is_required())
		return required_answer(request, answer);
	return flash_link_is_optional() && optional_answer(request, answer);
}

static Ticket *
send_join(const FlashTiling *tiling, uint32 chunk_rows)
{
	Ticket *ticket = palloc(sizeof(Ticket));

	*ticket = (Ticket){chunk_rows == 0 ? open_link(join_kernel(tiling)) : NULL, chunk_rows};
	if (chunk_rows > 0 ||
		(ticket->link != NULL && succeeded(join_kernel(tiling), ticket->link,
										   flash_remote_begin_join(ticket->link, tiling))))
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
			return succeeded(join_kernel(tiling), ticket->link, status);

		/* Another backend has had the segment evicted while the join waited or ran. */
		flash_upload_forget(tiling->segment, status);
		if (flash_link_is_optional())
			return flash_fall_back(join_kernel(tiling), ticket->link->reply.cause);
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

/* A join runs while the backend does other work, so it is judged by size and not by timing. */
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
	return is_ready(join_kernel(tiling), tiling->segment, &chunk_rows)
			   ? send_join(tiling, chunk_rows)
			   : NULL;
}

static void *
begin_join(const FlashTiling *tiling)
{
	if (flash_device_is_required())
		return required_begin_join(tiling);
	return flash_link_is_optional() ? optional_begin_join(tiling) : NULL;
}

const FlashDevice *
flash_device(void)
{
	static const FlashDevice device = {
		.hash = hash,
		.fill = fill,
		.assign = assign,
		.answer = search,
		.note_cpu = note_cpu,
		.would_scan = would_scan,
		.begin_join = begin_join,
		.finish_join = finish_join,
	};

	if (flash_device_is_required() || (flash_link_is_optional() && !flash_gpu_is_absent()))
		return &device;
	return NULL;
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

static Benefit
walk_benefit(const FlashWalks *walks, int threads)
{
	FlashWalkSizes sizes = flash_walk_sizes(&walks->terms);
	double visits = flash_expected_visits(&walks->terms) * walks->groups;
	double found = Min(visits, (double) walks->top * walks->groups);
	double bytes = (double) (sizes.edges + sizes.starts) + found * sizeof(FlashVisits);
	double counters = (double) walks->terms.edges.rows * walks->groups;
	double saved_time =
		visits / (THREAD_VISITS * threads) -
		(CALL_TIME + bytes / SENT_BYTES + visits / GPU_VISITS + counters / GPU_COUNTERS);

	/* Each walk is one work-item's, and work-items are slow, so a GPU needs many walks. */
	if (saved_time <= 0 ||
		(double) walks->terms.walks * walks->groups < FLASH_WORK_GROUP_SIZE * threads)
		return NOT_WORTH_SENDING;
	return saved_time > START_TIME ? WORTH_WAITING : WORTH_SENDING;
}

static bool
walk_on_device(FlashWalks *walks)
{
	FlashLink *link = open_link(FLASH_KERNEL_WALK);

	if (link == NULL || !succeeded(FLASH_KERNEL_WALK, link, flash_remote_walk(link, walks)))
		return false;
	flash_link_close(link);
	return true;
}

void
flash_run_walks(FlashWalks *walks)
{
	int threads = flash_threads();
	bool on_device = flash_device() != NULL &&
					 choose_link(FLASH_KERNEL_WALK, walk_benefit(walks, threads)) != NULL;
	int64 start = flash_clock();
	uint64 visits = 0;

	on_device = on_device && walk_on_device(walks);
	if (!on_device)
		flash_walk(walks, threads);

	for (uint32 i = 0; i < walks->groups; i++)
		visits += walks->totals[i];
	ereport(DEBUG1, errmsg_internal("flash made " UINT64_FORMAT " visits on the %s in %.3f ms",
									visits, on_device ? "device" : "CPU",
									(double) (flash_clock() - start) / FLASH_MILLISECOND));
}

/*
 * A batch has about one add for each column of the matrix, so the device would return as many sums
 * as the CPU makes additions, and receiving a sum takes longer.  "bench sketch" measures that.  So
 * there is a link only if the device is required, and then a failure is an error.
 */
void
flash_run_adds(const FlashMatrix *matrix, const FlashAdd *adds, size_t count)
{
	FlashLink *link = choose_link(FLASH_KERNEL_SKETCH, NOT_WORTH_SENDING);

	if (link == NULL)
		flash_matrix_add(matrix, adds, count);
	else
		(void) flash_link_succeeded(link, flash_remote_sketch(link, matrix, adds, count));
}
