/*
 * segment_search.c
 *	  A search has the query's recall, from the tables where it can, and offers every row in the
 *	  end.
 */
#include <stdlib.h>
#include <string.h>

#include "core/lsh/lsh.h"
#include "core/search/segment_search.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define DIMENSIONS 128
#define GROUP 10
#define QUERIES 300

/* More steps than this mean that the frontier does not move. */
#define MAX_STEPS 100

typedef struct Search
{
	const Cloud *cloud;
	float x[DIMENSIONS];
	FlashQuery query;
	FlashSegmentSearch segment_search;
	bool *offered;
	size_t count;
	double *distances; /* of the rows offered, ascending */
} Search;

static int
compare_doubles(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

static void
begin_search(Search *search, const Cloud *cloud, FlashMetric metric, double recall, uint32_t probes)
{
	search->cloud = cloud;
	search->query = cloud_query(cloud, search->x, metric, recall);
	search->offered = memset(flash_alloc(cloud->rows), 0, cloud->rows);
	search->count = 0;
	search->distances = malloc(cloud->rows * sizeof(double));
	flash_segment_search_init(&search->segment_search, &cloud->segment, &search->query,
							  (FlashAllowedRows){0}, (FlashSearchOptions){probes});
}

static void
end_search(Search *search)
{
	flash_free(search->offered);
	free(search->distances);
}

/* Widens until no row that has not been offered should be nearer than the kth that has. */
static void
find_nearest(Search *search, size_t k)
{
	const FlashProgress *progress = &search->segment_search.progress;

	for (int step = 0; !progress->exhausted && CHECK(step < MAX_STEPS); step++)
	{
		FlashGoal goal = {INFINITY, INFINITY};
		FlashTopK found;

		if (search->count >= k)
			goal.needed = flash_distance_key(&search->query, search->distances[k - 1]);
		if (search->count >= k && progress->frontier >= goal.needed)
			break;

		flash_segment_search_next(&search->segment_search, goal, &cloud_resources, &found);
		for (size_t i = 0; i < found.count; i++)
		{
			uint32_t row = (uint32_t) found.candidates[i].row;

			if (!search->offered[row])
				search->distances[search->count++] =
					cloud_distance(search->cloud, row, search->x, search->query.terms.metric);
			search->offered[row] = true;
		}
		if (found.candidates)
			flash_free(found.candidates);
		qsort(search->distances, search->count, sizeof(double), compare_doubles);
	}
}

/*
 * A query lies at 'angle' from a row.  Groups are far apart, so its nearest rows are that row's
 * group.  Returns the share of the queries that the tables answered alone.
 */
static double
test_recall(const Cloud *cloud, FlashMetric metric, double angle, double recall)
{
	double found = 0;
	double without_scan = 0;

	for (int n = 0; n < QUERIES; n++)
	{
		uint32_t first = unit_random() % (cloud->rows / GROUP) * GROUP;
		Search search;

		cloud_neighbour(cloud_row(cloud, first), DIMENSIONS, angle, search.x);
		begin_search(&search, cloud, metric, recall, 0);
		find_nearest(&search, GROUP);
		for (uint32_t row = first; row < first + GROUP; row++)
			found += search.offered[row];
		without_scan += search.segment_search.structure == &flash_lsh_structure;
		end_search(&search);
	}
	CHECK_THAT(found / GROUP / QUERIES >= recall, "metric %d, angle %g: recall %g, not %g", metric,
			   angle, found / GROUP / QUERIES, recall);
	return without_scan / QUERIES;
}

static void
test_large_segment(void)
{
	Cloud cloud = cloud_create(150000, DIMENSIONS, GROUP, 0.1);

	cloud_index(&cloud, (FlashTableOptions){0});
	for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
	{
		CHECK(test_recall(&cloud, metric, 0.1, 0.95) > 0.9);
		test_recall(&cloud, metric, 0.45, 0.95);
	}
	CHECK(test_recall(&cloud, FLASH_COSINE, 0.1, 0.999) > 0.9);
	test_recall(&cloud, FLASH_COSINE, 0.6, 0.7);
	CHECK(test_recall(&cloud, FLASH_COSINE, 0.9, 0.99) < 0.1);

	/* Tables that keep too little of a group to find it must be given up. */
	cloud_index(&cloud, (FlashTableOptions){.count = 8, .reservoir_size = 2});
	CHECK(test_recall(&cloud, FLASH_COSINE, 0.1, 0.95) < 0.1);
	cloud_free(&cloud);
}

/* Near-duplicates that overflow their reservoirs, and mostly fall into a bucket all together. */
static void
test_near_duplicates(uint32_t group_size, double angle)
{
	Cloud cloud = cloud_create(75000, DIMENSIONS, group_size, 0.03);
	double *exact = flash_alloc(group_size * sizeof(double));
	double found = 0;

	cloud_index(&cloud, (FlashTableOptions){0});
	for (int n = 0; n < QUERIES; n++)
	{
		uint32_t first = unit_random() % (cloud.rows / group_size) * group_size;
		Search search;

		cloud_neighbour(cloud_row(&cloud, first), DIMENSIONS, angle, search.x);
		for (uint32_t i = 0; i < group_size; i++)
			exact[i] = cloud_distance(&cloud, first + i, search.x, FLASH_COSINE);
		qsort(exact, group_size, sizeof(double), compare_doubles);

		begin_search(&search, &cloud, FLASH_COSINE, 0.95, 0);
		find_nearest(&search, GROUP);
		for (int i = 0; i < GROUP; i++)
			found += search.distances[i] <= exact[GROUP - 1];
		end_search(&search);
	}
	CHECK_THAT(found / GROUP / QUERIES >= 0.95, "groups of %u at angle %g: recall %g", group_size,
			   angle, found / GROUP / QUERIES);
	flash_free(exact);
	cloud_free(&cloud);
}

static void
test_every_row_is_offered(uint32_t rows, uint32_t group, uint32_t probes)
{
	Cloud cloud = cloud_create(rows, DIMENSIONS, group, 0);

	cloud_index(&cloud, (FlashTableOptions){.reservoir_size = 4});
	for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
	{
		Search search;

		cloud_direction(search.x, DIMENSIONS);
		begin_search(&search, &cloud, metric, 0.5, probes);
		for (size_t k = 1; k <= 3 * ((size_t) rows + 1); k *= 3)
			find_nearest(&search, k);
		CHECK(search.segment_search.progress.exhausted);
		CHECK_EQUAL(search.count, rows);
		end_search(&search);
	}
	cloud_free(&cloud);
}

/* A search offers just the rows of a bitmap, whether it refines them directly or scans for them. */
static void
test_bitmap(FlashBuckets buckets, uint32_t one_in)
{
	Cloud cloud = cloud_create(20011, DIMENSIONS, GROUP, 0.1);
	size_t words = flash_divide_up(cloud.rows, 32);
	uint32_t *bitmap = memset(flash_alloc(words * sizeof(uint32_t)), 0, words * sizeof(uint32_t));
	uint32_t wrong = 0;
	Search search;

	cloud.buckets = buckets;
	cloud_index(&cloud, (FlashTableOptions){0});
	cloud_direction(search.x, DIMENSIONS);
	begin_search(&search, &cloud, FLASH_COSINE, 0.9, 0);
	for (uint32_t row = 0; row < words * 32; row++)
		bitmap[row / 32] |= (uint32_t) (row >= cloud.rows || unit_random() % one_in == 0)
							<< row % 32;

	flash_segment_search_init(&search.segment_search, &cloud.segment, &search.query,
							  (FlashAllowedRows){bitmap}, (FlashSearchOptions){2});
	find_nearest(&search, cloud.rows + 1);
	for (uint32_t row = 0; row < cloud.rows; row++)
		wrong += search.offered[row] != flash_is_allowed(bitmap, row);
	CHECK_EQUAL(wrong, 0);
	CHECK_EQUAL(search.segment_search.last.stage,
				one_in > 2 ? FLASH_STAGE_FILTER : FLASH_STAGE_SCAN);
	end_search(&search);
	flash_free(bitmap);
	cloud_free(&cloud);
}

/* With a limit on k, a search that leaves out what it has offered gives each row once. */
static void
test_batches(FlashBuckets buckets, double recall)
{
	const size_t most = 100;
	Cloud cloud = cloud_create(3001, DIMENSIONS, GROUP, 0.1);
	uint32_t *left = flash_alloc(flash_bitmap_size(cloud.rows));
	uint32_t count = cloud.rows;
	uint32_t repeated = 0;
	Search search;
	FlashProgress *progress = &search.segment_search.progress;

	cloud.buckets = buckets;
	cloud_index(&cloud, (FlashTableOptions){0});
	cloud_direction(search.x, DIMENSIONS);
	begin_search(&search, &cloud, FLASH_COSINE, recall, 0);
	memset(left, 0xFF, flash_bitmap_size(cloud.rows));
	progress->first_wanted = progress->most_wanted = most;

	for (size_t step = 0; !progress->exhausted && CHECK(step <= cloud.rows / most + 1); step++)
	{
		FlashTopK found;

		flash_segment_search_narrow(&search.segment_search, left, count);
		flash_segment_search_next(&search.segment_search, (FlashGoal){INFINITY, INFINITY},
								  &cloud_resources, &found);
		CHECK(found.wanted <= most);
		for (size_t i = 0; i < found.count; i++)
		{
			repeated += !flash_is_allowed(left, (uint32_t) found.candidates[i].row);
			flash_set_allowed(left, (uint32_t) found.candidates[i].row, false);
		}
		count -= found.count;
		flash_free(found.candidates);
	}
	CHECK_EQUAL(repeated, 0);
	CHECK_EQUAL(flash_count_allowed(left, 0, cloud.rows), 0);
	end_search(&search);
	flash_free(left);
	cloud_free(&cloud);
}

int
main(void)
{
	static const uint32_t sizes[] = {0, 1, 23, 24, 25, 144, 1024, 5000};

	for (size_t i = 0; i < LENGTH(sizes); i++)
	{
		test_every_row_is_offered(sizes[i], 1, 0);
		test_every_row_is_offered(sizes[i], 1, 2);
		test_every_row_is_offered(sizes[i], 2000, 0);
		test_every_row_is_offered(sizes[i], 2000, 2);
	}
	for (FlashBuckets buckets = FLASH_BUCKETS_LSH; buckets <= FLASH_BUCKETS_LEARNED; buckets++)
	{
		test_bitmap(buckets, 2);
		test_bitmap(buckets, 200);
		test_batches(buckets, 0.9);
		test_batches(buckets, 1);
	}
	test_large_segment();
	test_near_duplicates(750, 0.2);
	test_near_duplicates(150, 0.4);
	return unit_finish();
}
