/*
 * device.c
 *	  Makes the FlashDevice, and sends to it the work that is neither a search nor a join.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/ivf/assign.h"
#include "device/protocol/clock.h"
#include "pg/common/settings.h"
#include "pg/gpu/device.h"
#include "pg/gpu/offload.h"
#include "pg/gpu/offload_join.h"
#include "pg/gpu/offload_search.h"
#include "pg/gpu/service.h"
#include "pg/gpu/upload.h"
#include "pg/gpu/usage.h"

/*
 * The inner products that a thread, a thread with AVX-512 and a GPU compute in the time that it
 * takes to send one row or centroid to the service.  bench/train measures these.
 */
#define THREAD_PRODUCTS 80.0
#define AVX512_PRODUCTS 270.0
#define GPU_PRODUCTS 4000.0

/* Fewer rows take a thread no longer than a few round trips. */
#define MIN_ASSIGNED_ROWS 4096

/* A thread multiplies about so many pairs of levels in the time of a round trip. */
#define MIN_THREAD_PRODUCTS 5e7

/* The assumed speeds of random walks, in visits or bytes per second.  They suit a modest GPU. */
#define THREAD_VISITS 1e8
#define GPU_VISITS 5e9
#define GPU_COUNTERS 2e10
#define SENT_BYTES 1e9

/* The assumed seconds for one call of the service, and for its start. */
#define CALL_TIME 0.005
#define START_TIME 3.0

/*
 * The service and the GPU's driver poll while work is in progress.  A backend's thread that shares
 * a processor with them holds up all the others at the end of each parallel loop.
 */
#define SERVICE_PROCESSORS 2

/* The CPU hashes values in less time than they take to send. */
static bool
hash(const FlashBatch *batch)
{
	const FlashDeviceKind *kind = flash_device_kind(batch->shape.kind);
	FlashLink *link =
		kind->pack != NULL ? flash_choose_link(kind->hash_kernel, FLASH_NOT_WORTH_SENDING) : NULL;

	return link != NULL && flash_link_succeeded(link, flash_remote_hash(link, batch));
}

/* The CPU fills several LSH tables at once, which is faster than sending them one by one. */
static bool
fill(const FlashFill *table)
{
	FlashLink *link = flash_choose_link(FLASH_KERNEL_FILL_COUNT, FLASH_NOT_WORTH_SENDING);

	return link != NULL && flash_link_succeeded(link, flash_remote_fill(link, table));
}

/* Clusters are assigned on the device only if it has, or can take, the whole segment. */
static bool
assign_resident(const FlashAssignment *assignment, int threads)
{
	const FlashSegment *segment = assignment->segment;
	double products = (double) assignment->count * assignment->pack.count * assignment->pack.width;
	FlashChunking chunking;
	FlashLink *link;
	FlashStatus status;

	if (segment->name == NULL || flash_dense_is_packed(assignment->pack.width))
		return false;
	link =
		flash_choose_link(FLASH_KERNEL_ASSIGN_RESIDENT, products >= MIN_THREAD_PRODUCTS * threads &&
																flash_is_worth_uploading(segment)
															? FLASH_WORTH_SENDING
															: FLASH_NOT_WORTH_SENDING);
	if (link == NULL ||
		!(flash_device_is_required()
			  ? flash_upload_await(link, segment, FLASH_FOR_JOINS, &chunking)
			  : flash_is_ready(FLASH_KERNEL_ASSIGN_RESIDENT, segment, FLASH_FOR_JOINS, &chunking)))
		return false;
	if (chunking.rows > 0)
		return flash_fall_back(FLASH_KERNEL_ASSIGN_RESIDENT, "the segment does not fit the device");

	status = flash_remote_assign(link, assignment, threads);
	if (status != FLASH_NOT_LOADED)
		return flash_device_succeeded(FLASH_KERNEL_ASSIGN_RESIDENT, link, status);

	/* Another backend has had the segment evicted. */
	flash_upload_forget(segment, status);
	CHECK_FOR_INTERRUPTS();
	return flash_link_is_optional()
			   ? flash_fall_back(FLASH_KERNEL_ASSIGN_RESIDENT, link->reply.cause)
			   : assign_resident(assignment, threads);
}

/* Sending is most of a GPU's time, so it wins only against few threads, and with many centroids. */
static bool
assign_sent(const FlashAssignment *assignment, int threads)
{
	double products = (double) assignment->count * assignment->pack.count;
	double on_gpu = assignment->count + assignment->pack.count + products / GPU_PRODUCTS;
	double rate = threads * (flash_simd == FLASH_SIMD_AVX512 ? AVX512_PRODUCTS : THREAD_PRODUCTS);
	bool is_faster = assignment->count >= MIN_ASSIGNED_ROWS && on_gpu < products / rate;
	FlashLink *link = flash_choose_link(FLASH_KERNEL_ASSIGN,
										is_faster ? FLASH_WORTH_SENDING : FLASH_NOT_WORTH_SENDING);

	return link != NULL && flash_device_succeeded(FLASH_KERNEL_ASSIGN, link,
												  flash_remote_assign(link, assignment, threads));
}

static bool
assign(const FlashAssignment *assignment, int threads)
{
	return assignment->terms != NULL ? assign_resident(assignment, threads)
									 : assign_sent(assignment, threads);
}

const FlashDevice *
flash_device(void)
{
	static const FlashDevice device = {
		.hash = hash,
		.fill = fill,
		.assign = assign,
		.answer = flash_device_answer,
		.note_cpu = flash_device_note_cpu,
		.would_scan = flash_device_would_scan,
		.begin_join = flash_device_begin_join,
		.finish_join = flash_device_finish_join,
	};

	return flash_may_use_device() ? &device : NULL;
}

FlashResources
flash_resources(void)
{
	const FlashDevice *device = flash_device();
	bool uses_gpu = device != NULL && flash_current_run().is_gpu;

	return (FlashResources){
		.device = device,
		.threads = flash_threads_leaving(uses_gpu ? SERVICE_PROCESSORS : 0),
		.memory = (size_t) maintenance_work_mem * 1024,
	};
}

void
flash_device_prewarm(const FlashSegment *segment)
{
	FlashLink *link = flash_await_link_for(segment);

	if (link != NULL)
		flash_upload_prewarm(link, segment);
}

int64
flash_device_bytes(const char *directory)
{
	const FlashServiceStatus *status = flash_service_status(psprintf("%s/", directory));

	return status ? (int64) status->device.resident_bytes : -1;
}

const char *
flash_device_state(const char *directory, int64 image_bytes)
{
	const FlashServiceStatus *status;

	if (flash_current_run().number != 0 && flash_service_is_avoided())
		return NULL;
	status = flash_service_status(psprintf("%s/", directory));
	if (status == NULL)
	{
		flash_avoid_service("the service did not report its status");
		return NULL;
	}

	if (status->device.uploads > 0)
		return "uploading";
	if (status->device.signature_chunks > 0)
		return "signatures";
	if (status->device.code_chunks > 0)
		return "chunks";
	if (status->device.resident_bytes == 0)
		return "none";
	return (int64) status->device.resident_bytes >= image_bytes ? "whole" : "partial";
}

void
flash_device_expect(void)
{
	if (flash_link_is_optional() && !flash_gpu_is_absent() && flash_current_run().number == 0)
		flash_request_run(true);
}

static FlashBenefit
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
		return FLASH_NOT_WORTH_SENDING;
	return saved_time > START_TIME ? FLASH_WORTH_WAITING : FLASH_WORTH_SENDING;
}

static bool
walk_on_device(FlashWalks *walks)
{
	FlashLink *link = flash_open_own_link(FLASH_KERNEL_WALK);

	if (link == NULL ||
		!flash_device_succeeded(FLASH_KERNEL_WALK, link, flash_remote_walk(link, walks)))
		return false;
	flash_link_close(link);
	return true;
}

void
flash_run_walks(FlashWalks *walks)
{
	int threads = flash_threads();
	bool on_device = flash_device() != NULL &&
					 flash_choose_link(FLASH_KERNEL_WALK, walk_benefit(walks, threads)) != NULL;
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
	FlashLink *link = flash_choose_link(FLASH_KERNEL_SKETCH, FLASH_NOT_WORTH_SENDING);

	if (link == NULL)
		flash_matrix_add(matrix, adds, count);
	else
		(void) flash_link_succeeded(link, flash_remote_sketch(link, matrix, adds, count));
}
