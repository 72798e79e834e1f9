/*
 * offload_search.c
 *	  Sends a search to the device, if that is required or has been quicker than the CPU.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/search/chunk.h"
#include "core/structure/registry.h"
#include "core/util/latency_model.h"
#include "device/protocol/clock.h"
#include "pg/common/settings.h"
#include "pg/gpu/offload.h"
#include "pg/gpu/offload_search.h"
#include "pg/gpu/upload.h"
#include "pg/gpu/usage.h"

/* The CPU finishes a request that scans fewer bytes within one round trip to a GPU. */
#define MIN_REQUEST_SIZE ((size_t) 128 << 10)

/*
 * Requests whose times follow their sizes in different ways have a latency model each.
 * Inverted lists have kinds of their own, whose searches count as scans.
 */
typedef enum RequestClass
{
	SCAN,
	BITMAP_SCAN, /* its size leaves out the empty blocks, but their words are sent all the same */
	PROBE,		 /* of LSH tables, or a scan of tokens; no kind of value has both */
	REQUEST_CLASSES
} RequestClass;

/* A request that this backend is timing. */
typedef struct Stopwatch
{
	FlashLatencyModel *latency_model; /* NULL if there is none */
	size_t size;
	int64 started_at;
	int64 submission_time; /* summed over all its chunks */
	bool is_busy;
} Stopwatch;

static FlashLatencyModel latency_models[FLASH_KINDS][REQUEST_CLASSES];
static Stopwatch stopwatch;

/* The kernel under which fallbacks to the CPU are counted. */
static FlashKernel
search_kernel(const FlashRequest *request)
{
	if (request->probes > 0)
		return FLASH_KERNEL_PROBE;
	if (request->lists != NULL)
		return FLASH_KERNEL_ACCUMULATE;
	if (request->token_table != NULL)
		return FLASH_KERNEL_SCAN_TOKENS;
	if (flash_has_bit_blocks(&request->query->shape))
		return FLASH_KERNEL_SCAN_BITS;
	if (request->grid_query != NULL)
		return FLASH_KERNEL_SCAN_GRID;
	if (request->short_query != NULL)
		return FLASH_KERNEL_SCAN_SHORT_CODES;
	return flash_has_signatures(request->segment) ? FLASH_KERNEL_SCAN_SIGNATURES
												  : FLASH_KERNEL_SCAN_CODES;
}

/* Asks for an answer only if the device has what is needed. */
static bool
answer_if_loaded(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLink *link = flash_link_await();
	FlashStatus status = flash_remote_answer(link, request, answer);

	if (status != FLASH_NOT_LOADED)
		return flash_link_succeeded(link, status);
	flash_upload_forget(request->segment, status);
	return false;
}

/* Chunks have no LSH tables, so the CPU probes those of a segment that is too large. */
static bool
required_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashChunking chunking;

	if (request->probes == 0 && flash_upload_has_chunks(request->segment, &chunking) &&
		flash_answer_in_chunks(request, answer, chunking, answer_if_loaded))
		return true;

	while (!answer_if_loaded(request, answer))
	{
		FlashLink *link = flash_link_await();

		CHECK_FOR_INTERRUPTS();
		if (!flash_upload_await(link, request->segment, FLASH_FOR_SEARCHES, &chunking))
			return flash_fall_back(search_kernel(request), link->reply.cause);
		if (chunking.rows > 0)
			return request->probes == 0 &&
				   flash_answer_in_chunks(request, answer, chunking, required_answer);
	}
	return true;
}

bool
flash_device_would_scan(const FlashSegment *segment)
{
	FlashChunking chunking;

	if (!flash_link_is_optional())
		return flash_device_is_required();
	return flash_latency_model_favours_device(&latency_models[segment->header->shape.kind][SCAN],
											  flash_segment_scan_size(segment)) &&
		   flash_is_uploaded(segment, FLASH_FOR_SEARCHES, &chunking);
}

static bool
try_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLink *link = flash_choose_link(search_kernel(request), FLASH_WORTH_SENDING);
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
	return flash_device_succeeded(search_kernel(request), link, status);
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

void
flash_device_note_cpu(void)
{
	record_time(false);
}

static RequestClass
request_class(const FlashRequest *request)
{
	if (request->probes > 0 || request->token_table != NULL)
		return PROBE;
	return request->allowed.bitmap != NULL ? BITMAP_SCAN : SCAN;
}

/* The least size at which a request can make up for the time that it takes to send. */
static size_t
least_size(const FlashRequest *request)
{
	size_t rows;

	if (request_class(request) != BITMAP_SCAN)
		return MIN_REQUEST_SIZE;
	rows = request->lists ? request->segment->header->rows : flash_request_rows(request);
	return MIN_REQUEST_SIZE + FLASH_SENT_BYTE_COST * flash_bitmap_size(rows);
}

static bool
optional_answer(const FlashRequest *request, FlashAnswer *answer)
{
	FlashLatencyModel *latency_model =
		&latency_models[request->segment->header->shape.kind][request_class(request)];
	size_t size = flash_request_size(request);
	FlashChunking chunking = {0};
	bool is_sent;

	if (size < least_size(request))
		return false;
	is_sent = flash_latency_model_choose(latency_model, size);
	if (is_sent &&
		(!flash_is_ready(search_kernel(request), request->segment, FLASH_FOR_SEARCHES, &chunking) ||
		 (chunking.rows > 0 && request->probes > 0)))
		return false;

	stopwatch = (Stopwatch){latency_model, size, flash_clock()};
	if (!is_sent)
		return false;
	if (chunking.rows > 0 ? flash_answer_in_chunks(request, answer, chunking, try_answer)
						  : try_answer(request, answer))
	{
		record_time(true);
		return true;
	}
	stopwatch.latency_model = NULL;
	return false;
}

bool
flash_device_answer(const FlashRequest *request, FlashAnswer *answer)
{
	stopwatch.latency_model = NULL;
	if (flash_device_is_required())
		return required_answer(request, answer);
	return flash_link_is_optional() && optional_answer(request, answer);
}
