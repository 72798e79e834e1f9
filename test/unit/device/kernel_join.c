/*
 * kernel_join.c
 *	  The device's joins give the CPU's matches, bit for bit, also when they overlap or are dropped.
 */
#include <stdlib.h>
#include <unistd.h>

#include "core/ivf/calibrate.h"
#include "core/util/host.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define MAX_QUERIES 700
#define OVERFLOW_ROWS 8192
#define OUTSIDE_DIMENSIONS 48
#define OUTSIDE_QUERIES 200
#define GPU_PROCESSES 100

static const FlashResources on_cpu = {NULL, 2};
static const FlashResources on_device = {&service_device, 1};
static FlashLink control;

static Sample *
load(SampleSpec spec)
{
	Sample *sample = sample_make(spec);

	CHECK_EQUAL(service_load(&control, &sample->segment, -1), FLASH_DONE);
	return sample;
}

/* The queries are rows, except that a share of them are values from outside the segment. */
static FlashJoinQuery *
make_queries(const Sample *sample, uint32_t count, double outside_share)
{
	const FlashSegmentHeader *header = sample->segment.header;
	FlashJoinQuery *queries = flash_alloc(count * sizeof(FlashJoinQuery));

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t row = (uint32_t) ((uint64_t) i * header->rows / count);

		queries[i] = sample_join_query(sample, unit_uniform() < outside_share ? FLASH_NO_ROW : row,
									   sample_draw);
	}
	return queries;
}

static FlashMatches
check_join(const FlashJoin *join, FlashPendingJoin *pending)
{
	FlashMatches found = flash_join_finish(pending);
	FlashMatches expected = flash_join(join, &on_cpu);

	CHECK_THAT(sample_are_same(&found, &expected, join->count),
			   "%u queries for %u of %u rows, of kind %u and %u dimensions, by metric %u",
			   join->count, join->wanted, join->segment->header->rows,
			   join->segment->header->shape.kind, join->segment->header->shape.dimensions,
			   join->metric);
	flash_matches_free(&expected);
	return found;
}

static void
check_sample(FlashKind kind, uint32_t dimensions, uint32_t rows, FlashBuckets buckets,
			 uint32_t most)
{
	Sample *sample =
		load((SampleSpec){dimensions, rows, 20, true, .kind = kind, .buckets = buckets});
	uint32_t *allowed = flash_alloc((rows / 32 + 1) * sizeof(uint32_t));
	size_t matches = 0;

	for (uint32_t word = 0; word <= rows / 32; word++)
		allowed[word] = word % 40 < 15 ? 0 : unit_sparse_bits();

	for (uint32_t i = 0; i < 6; i++)
	{
		uint32_t count = i == 0 ? most : 1 + (uint32_t) (unit_random() % most) / i;
		FlashJoinQuery *queries = make_queries(sample, count, i % 2 * 0.5);
		FlashJoin join = {&sample->segment,
						  {i == 2 || i == 3 ? allowed : NULL},
						  kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3,
						  i == 5 ? 1 : 0.9,
						  .trusts_estimates = i == 1 || i == 2,
						  .looks_ahead = i == 4,
						  .wanted = i == 1 ? 500 : 10,
						  .count = count,
						  .queries = queries};
		FlashMatches found = check_join(&join, flash_join_begin(&join, &on_device));

		/* Again, with some of the queries limited to their own middle match. */
		for (uint32_t n = 1; n < count && i % 3 == 1; n += 2)
			if (found.starts[n] < found.starts[n + 1])
				queries[n].limit = found.matches[(found.starts[n] + found.starts[n + 1]) / 2].bound;
		if (i % 3 == 1)
			check_join(&join, flash_join_begin(&join, &on_device));
		matches += found.starts[count];
	}
	CHECK(matches > 0);
}

/* The rows are in two clusters, and the queries point ever further away from the first. */
static void
check_outside(void)
{
	Sample *sample =
		load((SampleSpec){OUTSIDE_DIMENSIONS, 6000, 2, .buckets = FLASH_BUCKETS_LEARNED});
	const FlashShape *shape = &sample->segment.header->shape;
	FlashJoinQuery queries[OUTSIDE_QUERIES];
	FlashJoin join = {
		&sample->segment,  {0}, FLASH_COSINE, 0.5, .wanted = 10, .count = OUTSIDE_QUERIES,
		.queries = queries};
	int partly = 0;

	for (int n = 0; n < OUTSIDE_QUERIES; n++)
	{
		FlashValue value = sample_draw(sample);
		FlashHash *hash = flash_alloc(flash_hash_size(shape));
		float x[OUTSIDE_DIMENSIONS];
		float factor;

		for (int i = 0; i < OUTSIDE_DIMENSIONS; i++)
			x[i] = value.numbers[i] - sample->centres[i] * 2 * (float) n / OUTSIDE_QUERIES;
		value.numbers = x;
		flash_hash(shape, &value, hash);
		queries[n] = (FlashJoinQuery){hash, FLASH_NO_ROW, INFINITY};
		factor = flash_margin_ratio_factor(&sample->segment, hash);
		partly += factor > 1 && factor < FLASH_MAX_MARGIN_RATIO_FACTOR;
	}
	CHECK(partly > OUTSIDE_QUERIES / 20);
	check_join(&join, flash_join_begin(&join, &on_device));
}

/*
 * Only late rows are allowed, so the queries reach them without limits, and every row is a hit.
 * That overflows the queues and the logs.  With one dimension, most keys tie.
 */
static void
check_overflow(uint32_t dimensions, uint32_t wanted)
{
	Sample *sample = load((SampleSpec){dimensions, OVERFLOW_ROWS, 1});
	uint32_t allowed[OVERFLOW_ROWS / 32];
	FlashJoin join = {&sample->segment,
					  {allowed},
					  FLASH_COSINE,
					  0.9,
					  .wanted = wanted,
					  .count = 64,
					  .queries = make_queries(sample, 64, 0.5)};

	for (uint32_t word = 0; word < OVERFLOW_ROWS / 32; word++)
		allowed[word] = word < OVERFLOW_ROWS / 32 / 2 ? 0 : UINT32_MAX;
	CHECK_EQUAL(check_join(&join, flash_join_begin(&join, &on_device)).starts[join.count],
				join.count * wanted);
}

/* The ticket of the tests' device is its link. */
static void *
begin_and_leave(const FlashTiling *tiling)
{
	FlashLink *link = service_device.begin_join(tiling);

	usleep(20000);
	close(link->socket);
	return NULL;
}

/* A search and a second join are served while a join is under way, and after one was abandoned. */
static void
check_interleaving(void)
{
	static SampleQuery query;
	Sample *sample = load((SampleSpec){128, 20000, 20});
	FlashJoin join = {&sample->segment,
					  {0},
					  FLASH_COSINE,
					  0.95,
					  .wanted = 10,
					  .count = MAX_QUERIES,
					  .queries = make_queries(sample, MAX_QUERIES, 0.5)};
	FlashJoin other = join;
	FlashDevice leaving = {.begin_join = begin_and_leave};
	FlashAnswer answer = sample_empty_answer(10, INFINITY);
	FlashPendingJoin *first;

	flash_join_begin(&join, &(FlashResources){&leaving, 1});
	other.metric = FLASH_L2;
	other.count = 100;
	first = flash_join_begin(&join, &on_device);

	sample_query(&query, sample, sample_draw(sample), FLASH_L2, 0.95);
	CHECK_EQUAL(flash_remote_answer(&control, &query.request, &answer), FLASH_DONE);
	CHECK(sample_is_right(&query.request, &answer, INFINITY));

	check_join(&other, flash_join_begin(&other, &on_device));
	check_join(&join, first);
}

static void *
begin_as_another(const FlashTiling *tiling)
{
	FlashLink *link = flash_alloc(sizeof(FlashLink));

	*link = service_connect_as_another();
	CHECK_EQUAL(flash_remote_begin_join(link, tiling), FLASH_DONE);
	return link;
}

/* Joins of several processes interrupt each other, if together they last several turns. */
static void
check_processes(uint32_t count)
{
	FlashDevice device = {.begin_join = begin_as_another,
						  .finish_join = service_device.finish_join};
	FlashResources resources = {&device, 1};
	Sample *sample = load((SampleSpec){128, 20000, 20});
	FlashJoinQuery *queries = make_queries(sample, MAX_QUERIES, 0.5);
	FlashPendingJoin *pending[GPU_PROCESSES];
	FlashJoin joins[GPU_PROCESSES];

	for (uint32_t i = 0; i < count; i++)
	{
		joins[i] = (FlashJoin){&sample->segment,  {0},
							   FLASH_L2 + i % 3,  0.95,
							   .wanted = 10 + i,  .count = MAX_QUERIES - i,
							   .queries = queries};
		pending[i] = flash_join_begin(&joins[i], &resources);
	}
	for (uint32_t i = 0; i < count; i++)
		check_join(&joins[i], pending[i]);
}

int
main(void)
{
	service_start("serve");
	control = service_connect();

	check_sample(FLASH_DENSE, 2, 3001, FLASH_BUCKETS_LEARNED, 200);
	check_sample(FLASH_DENSE, 100, 1, FLASH_BUCKETS_LSH, 40);
	check_sample(FLASH_DENSE, 100, 12007, FLASH_BUCKETS_LEARNED, MAX_QUERIES);
	check_sample(FLASH_DENSE, 300, 1500, FLASH_BUCKETS_LSH, 100);
	check_sample(FLASH_DENSE, 8100, 1030, FLASH_BUCKETS_LEARNED, 20); /* 4-bit codes */
	check_sample(FLASH_SPARSE, 100, 1500, FLASH_BUCKETS_LSH, 300);
	check_sample(FLASH_SET, 3, 300, FLASH_BUCKETS_LSH, 100);
	check_sample(FLASH_SET, 300, 2500, FLASH_BUCKETS_LSH, MAX_QUERIES);
	check_outside();
	check_overflow(1, 10);
	check_overflow(64, 10);
	check_overflow(64, 2000);
	check_interleaving();
	check_processes(getenv("FLASH_TEST_DEVICE") != NULL ? GPU_PROCESSES : 2);
	return unit_finish();
}
