/*
 * kernel_chunk.c
 *	  A segment that is streamed through a small budget in chunks gives the CPU's results, and so
 *	  does one of which the device has only the signatures.
 */
#include <unistd.h>

#include "core/join/tiling.h"
#include "core/search/chunk.h"
#include "core/util/host.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define QUERIES 60

static FlashLink service;
static FlashLoadMessage terms = {.urgent = true, .may_stream = true};
static FlashChunking chunking;
static int calls_left;

static bool
load(const FlashSegment *segment)
{
	FlashStatus status;

	do
	{
		status = flash_remote_load(&service, segment, terms, false);
		if (status == FLASH_NO_FILE)
			status = flash_remote_load(&service, segment, terms, true);
	} while (status == FLASH_LOADING || status == FLASH_NO_ROOM);
	return CHECK_THAT(status == FLASH_DONE, "%s", service.reply.cause);
}

static bool
ask(const FlashRequest *request, FlashAnswer *answer)
{
	return calls_left-- != 0 && load(request->segment) &&
		   CHECK_EQUAL(flash_remote_answer(&service, request, answer), FLASH_DONE);
}

static bool
join_chunk(FlashTiling *tiling)
{
	return calls_left-- != 0 && load(tiling->segment) &&
		   service_device.finish_join(service_device.begin_join(tiling), tiling);
}

static void *
begin_join(const FlashTiling *tiling)
{
	return &service;
}

static bool
finish_join(void *ticket, FlashTiling *tiling)
{
	return flash_join_in_chunks(tiling, chunking.rows, join_chunk);
}

static void
check_scans(const Sample *sample)
{
	static SampleQuery query;
	FlashRequest *request = &query.ivf_probe.request;
	FlashAnswer answer;

	for (int i = 0; i < 6; i++)
	{
		answer = sample_empty_answer(i % 3 == 0 ? chunking.rows + 1 : 10, INFINITY);
		sample_query(&query, sample, sample_draw(sample),
					 sample->spec.kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3, 0.95);
		request->allowed.range_filter =
			i % 2 ? NULL : flash_make_range_filter(&sample->segment, sample_filter(sample));
		request->allowed.bitmap = i >= 3 ? sample_bitmap(sample) : NULL;
		if (i % 3 == 1)
			sample_shorten(&query, INFINITY);
		flash_ivf_probe(&query.ivf_probe, &(FlashResources){NULL, 1}, &answer.best);

		answer = sample_empty_answer(answer.best.wanted, INFINITY);
		calls_left = -1;
		CHECK(flash_answer_in_chunks(request, &answer, chunking, ask));
		CHECK_THAT(sample_is_right(request, &answer, INFINITY), "scan %d of %s", i, sample->name);
	}

	flash_ivf_probe_all(&query.ivf_probe);
	answer = sample_empty_answer(10, INFINITY);
	calls_left = 1;
	CHECK(!flash_answer_in_chunks(request, &answer, chunking, ask) && answer.best.count == 0);
}

/* Chunks leave out other cells than the whole does, unless none may be left out. */
static void
check_joins(const Sample *sample)
{
	static const FlashDevice in_chunks = {.begin_join = begin_join, .finish_join = finish_join};
	const FlashSegment *segment = &sample->segment;
	uint32_t rows = segment->header->rows;
	uint32_t *allowed = flash_alloc((rows / 32 + 1) * sizeof(uint32_t));
	FlashJoinQuery queries[QUERIES];

	for (uint32_t word = 0; word <= rows / 32; word++)
		allowed[word] = word < chunking.rows / 32 ? 0 : unit_sparse_bits();
	for (uint32_t i = 0, row = 0; i < QUERIES; i++, row += rows / QUERIES)
		queries[i] = (FlashJoinQuery){flash_segment_hash(segment, row), row, INFINITY};

	for (int i = 0; i < 4; i++)
	{
		FlashJoin join = {segment,
						  {i == 1 ? allowed : NULL},
						  sample->spec.kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3,
						  segment->header->cells > 1 ? 1 : 0.9,
						  .looks_ahead = i == 2,
						  .wanted = i == 1 ? chunking.rows + 1 : 10,
						  .count = QUERIES,
						  .queries = queries};
		FlashMatches expected = flash_join(&join, &(FlashResources){NULL, 1});
		FlashMatches found;

		/* The last fails at its second chunk, and the CPU takes over. */
		calls_left = i == 3 ? 1 : -1;
		found = flash_join(&join, &(FlashResources){&in_chunks, 1});
		CHECK(calls_left < (i == 3 ? 0 : -2) && found.starts[QUERIES] > 0);
		CHECK_THAT(sample_are_same(&found, &expected, QUERIES), "join %d of %s", i, sample->name);
	}
}

static void
plan_chunks(const FlashSegment *segment, size_t budget, bool is_signatures_only)
{
	terms.budget = (int64_t) budget;
	terms.is_signatures_only = is_signatures_only;
	CHECK_EQUAL(flash_remote_load(&service, segment, terms, false), FLASH_TOO_LARGE);
	chunking =
		flash_plan_chunks(segment->header, (size_t) service.reply.room * 1024, is_signatures_only);
}

static void
check_sample(FlashKind kind, uint32_t rows, FlashBuckets buckets, bool has_file)
{
	Sample *sample = sample_make((SampleSpec){100, rows, 20, true, .kind = kind, .buckets = buckets,
											  .columns = 3, .has_tid_map = true});
	const FlashSegment *segment = &sample->segment;

	if (!has_file)
		unlink(sample->name);
	plan_chunks(segment, rows * segment->layout.row_size / 2, false);
	CHECK(chunking.rows > 0 && chunking.rows < rows / 2);
	CHECK_EQUAL(flash_plan_chunks(segment->header, sizeof(FlashSegmentHeader), false).rows, 0);
	check_scans(sample);
	check_joins(sample);
	if (!flash_has_signatures(segment))
		return;

	plan_chunks(segment, flash_chunk_layout(segment->header, true).size * 3 / 4, true);
	CHECK(chunking.rows > 0 && chunking.rows < rows);
	check_scans(sample);
}

/* Chunks have no features, so the host checks their rows. */
static void
check_features(FlashKind kind)
{
	Sample *sample = sample_make(
		(SampleSpec){30, 1011, 20, true, .kind = kind, .columns = 3, .has_features = true});
	const FlashSegment *segment = &sample->segment;

	plan_chunks(segment, sample->spec.rows * segment->layout.row_size / 2, false);
	check_scans(sample);
}

/* Scans all rows, and returns the limit that the answer ends with. */
static float
check_whole_scan(const FlashRequest *request, size_t wanted, float limit)
{
	FlashAnswer answer = sample_empty_answer(wanted, limit);

	calls_left = -1;
	CHECK(flash_answer_in_chunks(request, &answer, chunking, ask));
	CHECK_THAT(sample_is_right(request, &answer, limit), "%zu within %g", wanted, limit);
	return answer.best.limit;
}

/* In few dimensions a signature rules out little, so more rows pass than one reply holds. */
static void
check_signatures(void)
{
	static const float zeros[FLASH_MAX_WIDTH];
	static SampleQuery query;
	uint32_t rows = 22003;
	Sample *sample = sample_make((SampleSpec){8, rows, 3, true, .has_tid_map = true});
	const FlashSegment *segment = &sample->segment;
	size_t size = flash_chunk_layout(segment->header, true).size;

	/* Signatures that fit together need no leave to stream. */
	CHECK(size < segment->layout.device_size / 3);
	terms.may_stream = false;
	plan_chunks(segment, size + 1024, true);
	CHECK(chunking.rows >= rows);
	terms.is_signatures_only = false;
	CHECK_EQUAL(flash_remote_load(&service, segment, terms, false), FLASH_NO_MEMORY);

	/* With the vector of zeros, nearly all keys are equal. */
	for (int i = 0; i < 4; i++)
	{
		sample_query(&query, sample, i == 3 ? (FlashValue){0, zeros} : sample_draw(sample),
					 i == 3 ? FLASH_INNER_PRODUCT : FLASH_L2 + i, i % 2 ? 1 : 0.95);
		check_whole_scan(&query.request, 100, check_whole_scan(&query.request, 10, INFINITY));
		check_whole_scan(&query.request, i % 2 ? rows + 5 : 5000, INFINITY);
	}
}

/* No size wraps around in the largest segment that row numbers allow. */
static void
check_huge_plan(void)
{
	FlashSegmentHeader header = {.rows = 1U << 31, .shape = {FLASH_DENSE, 96}, .cells = 69504};
	size_t size = flash_chunk_layout(&header, true).size;

	CHECK(size > (size_t) 52 << 30 && size < (size_t) 53 << 30);
	CHECK_EQUAL(flash_plan_chunks(&header, size, true).rows, header.rows);
	CHECK_EQUAL(flash_plan_chunks(&header, SIZE_MAX, false).rows, header.rows);
	CHECK_EQUAL(flash_plan_chunks(&header, size - 1, true).rows, header.rows - FLASH_BLOCK_ROWS);
}

int
main(void)
{
	service_start("serve");
	service = service_connect();

	check_sample(FLASH_DENSE, 6011, FLASH_BUCKETS_LEARNED, true);
	check_sample(FLASH_DENSE, 2011, FLASH_BUCKETS_LSH, false);
	check_sample(FLASH_SET, 1011, FLASH_BUCKETS_LSH, true);
	check_features(FLASH_SET);
	check_features(FLASH_SPARSE);
	check_signatures();
	check_huge_plan();
	return unit_finish();
}
