/*
 * calls.c
 *	  Makes the calls, on the same data each time.
 */
#include "support/calls.h"

#include <string.h>
#include <sys/socket.h>

#include "core/ivf/assign.h"
#include "core/join/tiling.h"
#include "core/lsh/fill.h"
#include "core/search/chunk.h"
#include "core/util/host.h"
#include "device/protocol/wire_sketch.h"
#include "device/protocol/wire_status.h"
#include "device/protocol/wire_walk.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"
#include "support/web.h"

enum
{
	CELLS,
	TABLES,
	SETS,
	LISTS
};

static Sample *samples[CALLS_LOADING];
static SampleQuery queries[CALLS_LOADING];
static FlashTiling *tilings[CALLS_LOADING];
static FlashWalks walks;

static void *
keep_tiling(const FlashTiling *tiling)
{
	tilings[tiling->params.kind == FLASH_SET ? SETS : CELLS] = (FlashTiling *) tiling;
	return NULL;
}

static void
prepare_join(const Sample *sample, FlashMetric metric)
{
	static const FlashDevice keeper = {.begin_join = keep_tiling};
	static const FlashResources resources = {&keeper, 1};
	size_t size = flash_divide_up(sample->spec.rows, 32) * sizeof(uint32_t);
	FlashJoinQuery asked[] = {sample_join_query(sample, 1, sample_draw),
							  sample_join_query(sample, FLASH_NO_ROW, sample_draw)};

	flash_join_begin(&(FlashJoin){&sample->segment,
								  {memset(flash_alloc(size), 0x55, size)},
								  metric,
								  0.9,
								  .wanted = 2,
								  .count = LENGTH(asked),
								  .queries = asked},
					 &resources);
}

void
calls_prepare(void)
{
	Web web = web_draw(5, 12, 2, true);
	FlashNumbering nodes;

	service_enter_directory();
	samples[CELLS] =
		sample_make((SampleSpec){8, 1100, 4, .buckets = FLASH_BUCKETS_LEARNED, .columns = 2});
	samples[TABLES] = sample_make((SampleSpec){8, 1100, 2, .tables.count = 2});
	samples[SETS] = sample_make((SampleSpec){3, 40, 2, .kind = FLASH_SET, .has_features = true});
	samples[LISTS] = sample_make((SampleSpec){3, 40, 2, .kind = FLASH_SPARSE_FEATURES});
	for (int i = 0; i < CALLS_LOADING; i++)
	{
		FlashMetric metric = i == SETS ? FLASH_JACCARD : FLASH_L2;

		sample_query(&queries[i], samples[i], sample_draw(samples[i]), metric, 0.9);
		if (i == CELLS || i == SETS)
			prepare_join(samples[i], metric);
	}
	queries[CELLS].request.allowed.range_filter =
		flash_make_range_filter(&samples[CELLS]->segment, sample_filter(samples[CELLS]));
	for (int i = 0; i < CALLS_LOADING; i++)
		queries[i].request.allowed.bitmap = i == SETS ? NULL : sample_bitmap(samples[i]);
	sample_probe(&queries[TABLES], 2, 10);
	sample_shorten(&queries[SETS], INFINITY);
	walks = web_walks(&web, 3, 0.5, 2, 1, &nodes);
}

static FlashStatus
load(FlashLink *link, int which)
{
	return flash_remote_load(link, &samples[which]->segment,
							 (FlashLoadMessage){.budget = -1, .urgent = true}, false);
}

static FlashStatus
load_chunk(FlashLink *link, int with_contents)
{
	FlashChunk chunk;

	flash_chunk_open(&chunk, &samples[SETS]->segment, with_contents * FLASH_BLOCK_ROWS,
					 (FlashChunking){FLASH_BLOCK_ROWS});
	return flash_remote_load(link, &chunk.view, (FlashLoadMessage){.budget = -1}, with_contents);
}

static FlashStatus
answer(FlashLink *link, int which)
{
	FlashAnswer found = sample_empty_answer(3, INFINITY);
	FlashStatus status = flash_remote_answer(link, &queries[which].request, &found);

	for (size_t i = 0; i < found.best.count; i++)
		CHECK(status == FLASH_DONE && found.best.candidates[i].row < samples[which]->spec.rows);
	flash_free(found.best.candidates);
	return status;
}

static FlashStatus
join(FlashLink *link, int which)
{
	FlashTiling *tiling = tilings[which];
	FlashStatus status = flash_remote_begin_join(link, tiling);
	const FlashJoinCandidate *candidate = tiling->candidates;

	if (status != FLASH_DONE)
		return status;
	status = flash_remote_finish_join(link, tiling);
	for (uint32_t i = 0; i < tiling->count && CHECK(tiling->counts[i] <= tiling->params.wanted);
		 i++)
		for (uint32_t n = 0; n < tiling->counts[i]; n++, candidate++)
			CHECK(candidate->row < samples[which]->spec.rows && candidate->row % 2 == 0);
	return status;
}

static FlashStatus
hash(FlashLink *link, int which)
{
	const FlashShape *shape = &samples[which]->segment.header->shape;
	FlashValue value = {3, (float[]){1, 2, 3}, NULL, (uint64_t[]){1, 2, 3}};
	FlashBatch batch = {*shape, 1, &value, flash_alloc(flash_hash_size(shape))};
	FlashStatus status = flash_remote_hash(link, &batch);

	flash_free(batch.hashes);
	return status;
}

static FlashStatus
fill(FlashLink *link, int unused)
{
	uint32_t offers[] = {0, 1, 1};
	uint32_t entries[LENGTH(offers)];
	FlashReservoir reservoirs[2];
	FlashFill work = {{1, 1, 1, 2, 2, 1}, LENGTH(offers), 0, offers, reservoirs, entries};
	FlashStatus status = flash_remote_fill(link, &work);

	for (size_t i = 0; i < LENGTH(reservoirs) && status == FLASH_DONE; i++)
		for (size_t n = 0; n < FLASH_MIN(reservoirs[i].offered, work.tables.reservoir_size); n++)
			CHECK(reservoirs[i].start + n < LENGTH(entries) &&
				  entries[reservoirs[i].start + n] < work.rows);
	return status;
}

static FlashStatus
assign(FlashLink *link, int unused)
{
	const FlashSegment *segment = &samples[CELLS]->segment;
	uint32_t cells[3];
	FlashStatus status = flash_remote_assign(
		link, &(FlashAssignment){segment, segment->pack, LENGTH(cells), NULL, cells}, 1);

	for (size_t i = 0; i < LENGTH(cells) && status == FLASH_DONE; i++)
		CHECK(cells[i] < segment->pack.count);
	return status;
}

static FlashStatus
assign_resident(FlashLink *link, int unused)
{
	const FlashSegment *segment = &samples[CELLS]->segment;
	static const uint32_t rows[] = {5, 0, 9};
	uint32_t cells[LENGTH(rows)];
	float margins[LENGTH(rows)];
	float biases[FLASH_TILE_LANES] = {[FLASH_TILE_LANES - 1] = -INFINITY};
	FlashPack pack = {FLASH_TILE_LANES, segment->pack.width, segment->pack.tiles};
	FlashStatus status =
		flash_remote_assign(link,
							&(FlashAssignment){segment, pack, LENGTH(rows), rows, cells,
											   &(FlashAssignTerms){0, biases}, margins},
							1);

	for (size_t i = 0; i < LENGTH(cells) && status == FLASH_DONE; i++)
		CHECK(cells[i] < FLASH_TILE_LANES - 1 && margins[i] >= 0);
	return status;
}

static FlashStatus
walk(FlashLink *link, int unused)
{
	FlashStatus status = flash_remote_walk(link, &walks);

	if (status == FLASH_DONE && CHECK(walks.found_count <= (size_t) walks.groups * walks.top))
		for (size_t i = 0; i < walks.found_count; i++)
			CHECK(walks.found[i].node < walks.terms.edges.rows &&
				  walks.found[i].group < walks.groups);
	return status;
}

static FlashStatus
sketch(FlashLink *link, int unused)
{
	FlashAdd adds[] = {{1, 5}, {2, -5}};
	int64_t counters[2] = {0};
	FlashStatus status = flash_remote_sketch(link, &(FlashMatrix){LENGTH(counters), 1, counters},
											 adds, LENGTH(adds));

	CHECK(status != FLASH_DONE || (uint64_t) counters[0] + (uint64_t) counters[1] == 0);
	return status;
}

static FlashStatus
read_through(FlashLink *link, int which)
{
	return flash_remote_read(link, &samples[which]->segment, 1, &(uint32_t){0});
}

static FlashStatus
inquire(FlashLink *link, int type)
{
	static char result[sizeof(FlashDeviceStatus) + FLASH_MAX_USAGES * sizeof(FlashUsage)];
	FlashStatusMessage status = {"segment"};
	FlashTrialMessage trial = {64};
	struct iovec body[FLASH_BODY_PARTS] = {{&status, sizeof(status)}};

	if (type == FLASH_MESSAGE_TRIAL)
		body[0] = (struct iovec){&trial, sizeof(trial)};
	return flash_remote_call(link, type, body, (struct iovec[2]){{result, sizeof(result)}});
}

static const struct
{
	FlashStatus (*make)(FlashLink *link, int argument);
	int argument;
} calls[] = {
	{load, CELLS},
	{load, TABLES},
	{load, SETS},
	{load, LISTS},
	{load_chunk, false},
	{load_chunk, true},
	{answer, CELLS},
	{answer, TABLES},
	{answer, SETS},
	{answer, LISTS},
	{join, CELLS},
	{join, SETS},
	{hash, TABLES},
	{hash, SETS},
	{fill},
	{assign},
	{assign_resident},
	{walk},
	{sketch},
	{read_through, TABLES},
	{inquire, FLASH_MESSAGE_STATUS},
	{inquire, FLASH_MESSAGE_TRIAL},
};

static_assert(LENGTH(calls) == CALLS, "CALLS counts them");

FlashStatus
calls_make(uint32_t number, FlashLink *link)
{
	return calls[number].make(link, calls[number].argument);
}

static bool
give_up(int socket, bool for_writing)
{
	return false;
}

FlashLink
calls_loop_back(int *other_end)
{
	int ends[2] = {-1, -1};

	CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	*other_end = ends[1];
	return (FlashLink){ends[0], .wait = give_up};
}
