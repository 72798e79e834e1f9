/*
 * kernel_chunk.c
 *	  A segment that is streamed through a small budget in chunks gives the CPU's results.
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
static uint32_t chunk_rows;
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
	return flash_join_in_chunks(tiling, chunk_rows, join_chunk);
}

static void
check_scans(const Sample *sample)
{
	static SampleQuery query;
	FlashRequest *request = &query.ivf_probe.request;
	FlashAnswer answer;

	for (int i = 0; i < 6; i++)
	{
		answer = sample_empty_answer(i % 3 == 0 ? chunk_rows + 1 : 10, INFINITY);
		sample_query(&query, sample, sample_draw(sample),
					 sample->spec.kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3, 0.95);
		request->allowed.range_filter =
			i % 2 ? NULL : flash_make_range_filter(&sample->segment, sample_filter(sample));
		request->allowed.bitmap = i >= 3 ? sample_bitmap(sample) : NULL;
		flash_ivf_probe(&query.ivf_probe, &(FlashResources){NULL, 1}, &answer.best);

		answer = sample_empty_answer(answer.best.wanted, INFINITY);
		calls_left = -1;
		CHECK(flash_answer_in_chunks(request, &answer, chunk_rows, ask));
		CHECK_THAT(sample_is_right(request, &answer, INFINITY), "scan %d of %s", i, sample->name);
	}

	flash_ivf_probe_all(&query.ivf_probe);
	answer = sample_empty_answer(10, INFINITY);
	calls_left = 1;
	CHECK(!flash_answer_in_chunks(request, &answer, chunk_rows, ask) && answer.best.count == 0);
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
		allowed[word] = word < chunk_rows / 32 ? 0 : unit_sparse_bits();
	for (uint32_t i = 0, row = 0; i < QUERIES; i++, row += rows / QUERIES)
		queries[i] = (FlashJoinQuery){flash_segment_hash(segment, row), row, INFINITY};

	for (int i = 0; i < 4; i++)
	{
		FlashJoin join = {segment,
						  {i == 1 ? allowed : NULL},
						  sample->spec.kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3,
						  segment->header->cells > 1 ? 1 : 0.9,
						  .looks_ahead = i == 2,
						  .wanted = i == 1 ? chunk_rows + 1 : 10,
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
check_sample(FlashKind kind, uint32_t rows, FlashBuckets buckets, bool has_file)
{
	Sample *sample = sample_make((SampleSpec){100, rows, 20, true, .kind = kind, .buckets = buckets,
											  .columns = 3, .has_tid_map = true});
	const FlashSegment *segment = &sample->segment;

	if (!has_file)
		unlink(sample->name);
	terms.budget = (int64_t) (rows * segment->layout.row_size / 2);
	CHECK_EQUAL(flash_remote_load(&service, segment, terms, false), FLASH_TOO_LARGE);
	chunk_rows = flash_chunk_rows(segment->header, (size_t) service.reply.room * 1024);
	CHECK(chunk_rows > 0 && chunk_rows < rows / 2);
	CHECK_EQUAL(flash_chunk_rows(segment->header, sizeof(FlashSegmentHeader)), 0);

	check_scans(sample);
	check_joins(sample);
}

int
main(void)
{
	service_start("serve");
	service = service_connect();

	check_sample(FLASH_DENSE, 6011, FLASH_BUCKETS_LEARNED, true);
	check_sample(FLASH_DENSE, 2011, FLASH_BUCKETS_LSH, false);
	check_sample(FLASH_SET, 1011, FLASH_BUCKETS_LSH, true);
	return unit_finish();
}
