/*
 * top_search.c
 *	  Voronoi cells and tokens give the recall that is asked, to a search and to a join.
 */

#include "core/structure/registry.h"
#include "core/structure/top_search.h"
#include "core/util/host.h"
#include "support/sample.h"
#include "support/unit.h"

#define QUERIES 100
#define WANTED 10

static const FlashResources two_threads = {NULL, 2, (size_t) 1 << 30};

/* Returns the number of rows that were read. */
static uint64_t
search(const FlashTopMethod *method, FlashRequest request, FlashTopK *best)
{
	FlashTopSearch state = {request, .resources = &two_threads,
							.room = flash_alloc(method->room_size(request.segment))};

	flash_topk_init(best, WANTED, INFINITY);
	method->search(&state, best);
	flash_free(state.room);
	return state.step.rows;
}

/* The queries are drawn as the rows of 'source' were.  Returns the share of the rows that is read.
 */
static double
test_recall(const Sample *sample, const Sample *source, FlashMetric metric, double recall,
			const uint32_t *bitmap)
{
	const FlashSegment *segment = &sample->segment;
	double found = 0;
	double read = 0;

	for (int n = 0; n < QUERIES; n++)
	{
		FlashValue value = sample_draw(source);
		FlashQuery query;
		FlashRequest request = {segment, &query, .allowed = {bitmap}};
		FlashTopK all;
		FlashTopK best;

		flash_query_prepare(&query, &segment->header->shape, &value, metric, recall);
		(void) search(&flash_scan_method, request, &all);
		read += (double) search(flash_structure(segment->header)->top_method, request, &best);
		CHECK_EQUAL(best.count, WANTED);
		for (size_t i = 0; i < best.count; i++)
			found += best.candidates[i].key <= all.limit &&
					 (bitmap == NULL || flash_is_allowed(bitmap, best.candidates[i].row));
	}
	CHECK_THAT(found / WANTED / QUERIES >= recall, "metric %d has the recall %g, not %g%s%s",
			   metric, found / WANTED / QUERIES, recall,
			   source != sample ? ", for other queries" : "",
			   bitmap != NULL ? ", with a bitmap" : "");
	return read / QUERIES / segment->header->rows;
}

/* A row does not find itself, and no row that it misses is nearer than its frontier. */
static void
test_join(const Sample *sample, FlashMetric metric)
{
	FlashJoinQuery queries[QUERIES];
	FlashJoin join = {&sample->segment, .metric = metric, .recall = 1,
					  .wanted = WANTED, .count = QUERIES, .queries = queries};
	FlashMatches exact;
	FlashMatches alone;
	FlashMatches longer;

	for (uint32_t i = 0; i < QUERIES; i++)
		queries[i] = sample_join_query(sample, i % 2 == 0 ? i : FLASH_NO_ROW, sample_draw);
	exact = flash_join(&join, &two_threads);
	alone = flash_join(&join, &(FlashResources){NULL, 1, two_threads.memory});
	CHECK(sample_are_same(&exact, &alone, QUERIES));

	join.wanted = 3 * WANTED;
	longer = flash_join(&join, &two_threads);
	for (uint32_t i = 0; i < QUERIES; i++)
	{
		const FlashMatch *first = &exact.matches[exact.starts[i]];
		const FlashMatch *second = &longer.matches[longer.starts[i]];

		CHECK_EQUAL(exact.starts[i + 1] - exact.starts[i], WANTED);
		for (size_t n = 0; n < WANTED; n++)
			CHECK(first[n].row != queries[i].self && first[n].bound == second[n].bound);
		CHECK(exact.frontiers[i] <= second[WANTED].bound);
	}
}

static void
test_sample(SampleSpec spec)
{
	Sample *sample = sample_make(spec);
	Sample *other;

	spec.rows = 1;
	other = sample_make(spec);
	CHECK(flash_structure(sample->segment.header)->top_method != &flash_scan_method);
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
	{
		if (!sample_has_metric(sample, metric))
			continue;
		CHECK(test_recall(sample, sample, metric, 0.95, NULL) < 0.2);
		(void) test_recall(sample, sample, metric, 0.7, NULL);
		(void) test_recall(sample, sample, metric, 0.99, NULL);
		(void) test_recall(sample, sample, metric, 0.95, sample_bitmap(sample));
		(void) test_recall(sample, other, metric, 0.95, NULL);
		test_join(sample, metric);
	}
}

int
main(void)
{
	test_sample((SampleSpec){256, 30000, 300, .kind = FLASH_BITS});
	test_sample((SampleSpec){72, 20000, 200, .kind = FLASH_DENSE_L1});
	test_sample((SampleSpec){32, 4000, 400, .kind = FLASH_MULTIVECTOR, .vectors = 16});
	return unit_finish();
}
