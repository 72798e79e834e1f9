/*
 * exact_bounds.c
 *	  The bounds of an exact search never fail, and yet rule out rows.
 *
 * No test can see a chance of 1e-12.  So each inequality is also given a chance that can be seen,
 * and must fail no more often than that.
 */
#include "core/quantize/exact_bounds.h"

#include <string.h>

#include "core/ivf/ivf_probe.h"
#include "core/quantize/dense.h"
#include "core/search/segment_search.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define VISIBLE_CHANCE 0.02

#define DENSE_SEEDS 12
#define DENSE_ROWS 256
#define DENSE_QUERIES 10
#define IVF_PROBE_ROWS 10000
#define PROBES 60
#define MAX_ELEMENTS 40000

/* Statistics of the bounds on some dissimilarities. */
typedef struct Tally
{
	double trials;
	double failures;
	double shortfall;
} Tally;

static void
count(Tally *tally, double bound, double dissimilarity)
{
	tally->trials++;
	tally->failures += !(bound <= dissimilarity);
	tally->shortfall += dissimilarity - bound;
}

/* The first tally is of the bounds as they are, and the second of those with a visible chance. */
static void
judge(const Tally tallies[2], double most_shortfall, const char *name, uint32_t size)
{
	CHECK_THAT(tallies[0].failures == 0, "%s of %u: %g bounds fail", name, size,
			   tallies[0].failures);
	CHECK_THAT(tallies[0].shortfall / tallies[0].trials <= most_shortfall,
			   "%s of %u: bounds are %g short", name, size,
			   tallies[0].shortfall / tallies[0].trials);
	CHECK_THAT(tallies[1].failures <= VISIBLE_CHANCE * tallies[1].trials, "%s of %u: %g of %g fail",
			   name, size, tallies[1].failures, tallies[1].trials);
}

/* By numerical integration. */
static double
sphere_tail(uint32_t dimensions, double cosine)
{
	const int steps = 100000;
	double tail = 0;
	double all = 0;

	for (int i = 0; i < steps; i++)
	{
		double angle = M_PI * (i + 0.5) / steps;
		double density = pow(sin(angle), dimensions - 2);

		all += density;
		tail += cos(angle) > cosine ? density : 0;
	}
	return tail / all;
}

static void
test_chance_cosine(uint32_t dimensions, double chance)
{
	double tail = sphere_tail(dimensions, flash_chance_cosine(dimensions, chance));

	CHECK_THAT(tail <= chance && tail > chance / 2, "%u dimensions: a chance of %g, not %g",
			   dimensions, tail, chance);
}

static float
signature_bound(const FlashFastscan *fastscan, const FlashQuery *query, const FlashSegment *segment,
				uint32_t row, const int32_t *sums)
{
	const FlashBlock *block = flash_segment_block(segment, row / FLASH_BLOCK_ROWS);
	uint32_t lane = row % FLASH_BLOCK_ROWS;
	float radius = flash_cell_radius(segment, query, flash_row_cell(segment, row));
	float product = flash_fastscan_product(&fastscan->terms, radius, block, lane, sums[lane]);

	product = flash_exact_product(&fastscan->terms, radius, flash_block_radius(block, lane),
								  flash_block_gain(block, lane), product);
	return flash_exact_dense_bound(&fastscan->terms, radius, flash_block_radius(block, lane),
								   product);
}

static void
count_signatures(const Cloud *cloud, const float *x, Tally tallies[2])
{
	const FlashSegment *segment = &cloud->segment;
	FlashQuery query = cloud_query(cloud, x, FLASH_COSINE, 1);
	double cosine = flash_chance_cosine(flash_dense_width(&cloud->shape) - 1, VISIBLE_CHANCE);
	double tables = (double) flash_dense_width(&cloud->shape) / FLASH_FASTSCAN_BITS;
	FlashFastscan lookups[2];
	int32_t sums[FLASH_BLOCK_ROWS];

	flash_fastscan_prepare(&lookups[0], &query, segment->mean, segment->header->max_error);

	/* Room for the entries' worst rounding would hide a fault.  This leaves three deviations. */
	lookups[1] = lookups[0];
	lookups[1].terms.tilt = (float) (cosine * cosine);
	lookups[1].terms.base -= lookups[1].terms.step * (float) (tables / 2 - 3 * sqrt(tables / 12));

	for (uint32_t row = 0; row < cloud->rows; row++)
	{
		double dissimilarity =
			cloud_distance(cloud, flash_segment_row(segment, row)->slot, x, FLASH_COSINE);

		if (row % FLASH_BLOCK_ROWS == 0)
			flash_fastscan_sums(lookups,
								flash_segment_block(segment, row / FLASH_BLOCK_ROWS)->signs, sums);
		for (int i = 0; i < 2; i++)
			count(&tallies[i], signature_bound(&lookups[i], &query, segment, row, sums),
				  dissimilarity);
	}
}

/* Vectors with few non-zeros are those that a quick rotation spreads least well. */
static void
thin_out(Cloud *cloud, uint32_t nonzeros)
{
	memset(cloud->vectors, 0, sizeof(float) * cloud->rows * cloud->shape.dimensions);
	for (uint32_t row = 0; row < cloud->rows; row++)
		for (uint32_t i = 0; i < nonzeros; i++)
			cloud_row(cloud, row)[unit_random() % cloud->shape.dimensions] = 1;
}

static void
count_cloud(uint32_t dimensions, double angle, uint32_t nonzeros, FlashBuckets buckets,
			Tally tallies[2])
{
	Cloud cloud = cloud_create(DENSE_ROWS, dimensions, 64, angle);
	float x[FLASH_MAX_WIDTH];

	if (nonzeros > 0)
		thin_out(&cloud, nonzeros);
	cloud.buckets = buckets;
	cloud_index(&cloud, (FlashTableOptions){0});
	for (int i = 0; i < DENSE_QUERIES; i++)
	{
		const float *row = cloud_row(&cloud, unit_random() % cloud.rows);

		cloud_neighbour(row, dimensions, pow(unit_uniform(), 3) * M_PI, x);
		count_signatures(&cloud, i % 2 ? x : row, tallies);
	}
	cloud_free(&cloud);
}

/* Rows in few dimensions share their errors, so this takes many clouds, each with its seed. */
static void
test_dense(uint32_t dimensions)
{
	Tally tallies[2] = {0};

	for (int i = 0; i < DENSE_SEEDS; i++)
	{
		FlashBuckets buckets = i % 2 ? FLASH_BUCKETS_LEARNED : FLASH_BUCKETS_LSH;

		count_cloud(dimensions, 1.5, 0, buckets, tallies);
		count_cloud(dimensions, 0.8, 0, buckets, tallies);
		count_cloud(dimensions, 1e-3, 0, buckets, tallies);
		count_cloud(dimensions, 0, 0, buckets, tallies);
		count_cloud(dimensions, 0, 1, buckets, tallies);
		count_cloud(dimensions, 0, 4, buckets, tallies);
	}
	judge(tallies, 6.5 / sqrt((double) flash_round_up(dimensions, FLASH_GROUP)), "a dense vector",
		  dimensions);
}

/* Returns the rows that a probe visited.  None that it left out may be nearer than its limit. */
static size_t
check_ivf_probe(const Cloud *cloud, const float *x, FlashMetric metric)
{
	FlashQuery query = cloud_query(cloud, x, metric, 1);
	float *keys = flash_alloc(cloud->rows * sizeof(float));
	uint32_t failures = 0;
	FlashIvfProbe ivf_probe;
	FlashTopK best;

	flash_ivf_probe_init(&ivf_probe, &cloud->segment, &query, NULL);
	flash_topk_init(&best, 1 + unit_random() % 100, INFINITY);
	flash_ivf_probe(&ivf_probe, &cloud_resources, &best);

	for (uint32_t row = 0; row < cloud->rows; row++)
		keys[row] = best.limit;
	for (size_t i = 0; i < best.count; i++)
		keys[best.candidates[i].row] = best.candidates[i].key;
	for (uint32_t row = 0; row < cloud->rows; row++)
		failures += flash_key_distance(&query, keys[row]) >
					cloud_distance(cloud, flash_segment_row(&cloud->segment, row)->slot, x, metric);

	CHECK_THAT(failures == 0, "%u dimensions, metric %d: %u rows are nearer than their keys",
			   cloud->shape.dimensions, metric, failures);
	flash_free(keys);
	return ivf_probe.rows;
}

/* The first step within a radius reads little, finds a row, and leaves the frontier alone. */
static void
check_first_step(const Cloud *cloud)
{
	FlashQuery query = cloud_query(cloud, cloud_row(cloud, 0), FLASH_COSINE, 1);
	FlashSegmentSearch segment_search;
	FlashTopK found;

	flash_segment_search_init(&segment_search, &cloud->segment, &query, (FlashAllowedRows){0},
							  (FlashSearchOptions){0});
	flash_segment_search_next(&segment_search, (FlashGoal){0.01F, 0.01F}, &cloud_resources, &found);
	CHECK(found.count > 0 && segment_search.last.rows < cloud->rows / 10);
	CHECK(segment_search.progress.frontier == 0);
}

static void
test_cells(uint32_t dimensions, double angle, double most_visited)
{
	Cloud cloud = cloud_create(IVF_PROBE_ROWS, dimensions, 200, angle);
	double visited = 0;
	float x[FLASH_MAX_WIDTH];

	for (uint32_t row = 0; row < cloud.rows; row++)
	{
		float norm = (float) (1 + 0.05 * unit_uniform());

		for (uint32_t i = 0; i < dimensions; i++)
			cloud_row(&cloud, row)[i] *= norm;
	}
	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});

	check_first_step(&cloud);
	for (int i = 0; i < PROBES; i++)
	{
		cloud_neighbour(cloud_row(&cloud, unit_random() % cloud.rows), dimensions, 0.1, x);
		visited += (double) check_ivf_probe(&cloud, x, FLASH_L2 + i % 3);
		cloud_direction(x, dimensions);
		check_ivf_probe(&cloud, x, FLASH_L2 + i % 3);
	}
	CHECK_THAT(visited / PROBES / cloud.rows <= most_visited, "%u dimensions: %g rows are visited",
			   dimensions, visited / PROBES);
	cloud_free(&cloud);
}

static float
code_bound(const FlashQuery *query, const FlashValue *value)
{
	FlashHash *hash = flash_alloc(flash_hash_size(&query->shape));
	float dissimilarity;

	flash_hash(&query->shape, value, hash);
	flash_family(&query->shape)->bound_codes(query, (const FlashHash *[]){hash}, 1, &dissimilarity);
	flash_free(hash);
	return dissimilarity;
}

static void
free_query(FlashQuery *query)
{
	flash_free(query->hash);
	flash_free(query->operand);
	if (query->direction)
		flash_free(query->direction);
}

static void
test_sets(uint32_t size, uint32_t other_size, uint32_t shared, double most_shortfall)
{
	static uint64_t elements[MAX_ELEMENTS];
	uint32_t total = size + other_size - shared;
	FlashValue row = {.count = other_size, .elements = elements + size - shared};
	FlashShape shape = {FLASH_SET, FLASH_SET_BINS};
	double dissimilarity = total > 0 ? 1 - (double) shared / total : 0;
	Tally tallies[2] = {0};

	for (uint32_t i = 0; i < total; i++)
		elements[i] = i;
	for (shape.seed = 0; shape.seed < (size < 100 ? 4000U : 500U); shape.seed++)
	{
		FlashQuery query;

		flash_query_prepare(&query, &shape, &(FlashValue){.count = size, .elements = elements},
							FLASH_JACCARD, 1);
		count(&tallies[0], code_bound(&query, &row), dissimilarity);
		query.terms.spread = (float) -log(VISIBLE_CHANCE);
		count(&tallies[1], code_bound(&query, &row), dissimilarity);
		free_query(&query);
	}
	judge(tallies, most_shortfall, "a set", size);
}

/* The two vectors' features all have the same value, and the given number are in both. */
static void
test_sparse(uint32_t size, uint32_t shared, double most_shortfall)
{
	static uint32_t indices[MAX_ELEMENTS];
	static float numbers[MAX_ELEMENTS];
	FlashShape shape = {FLASH_SPARSE, INT32_MAX};
	Tally tallies[2] = {0};

	for (uint32_t i = 0; i < 2 * size; i++)
	{
		indices[i] = i;
		numbers[i] = 1;
	}
	for (shape.seed = 0; shape.seed < 1000; shape.seed++)
	{
		FlashValue row = {size, numbers, indices + size - shared};
		FlashQuery query;

		flash_query_prepare(&query, &shape, &(FlashValue){size, numbers, indices}, FLASH_COSINE, 1);
		count(&tallies[0], code_bound(&query, &row), 1 - (double) shared / size);
		query.terms.spread = (float) flash_chance_cosine(FLASH_PROJECTIONS - 1, VISIBLE_CHANCE);
		count(&tallies[1], code_bound(&query, &row), 1 - (double) shared / size);
		free_query(&query);
	}
	judge(tallies, most_shortfall, "a sparse vector", size);
}

int
main(void)
{
	static const uint32_t sizes[] = {3, 64, 100, 384, 1100};

	for (size_t i = 0; i < LENGTH(sizes); i++)
	{
		test_chance_cosine((uint32_t) flash_round_up(sizes[i], FLASH_GROUP) - 1,
						   FLASH_EXACT_CHANCE);
		test_dense(sizes[i]);
	}
	test_chance_cosine(FLASH_PROJECTIONS - 1, FLASH_EXACT_CHANCE);

	test_cells(3, 0.5, 0.15);
	test_cells(8, 1, 1);
	test_cells(200, 0.3, 0.15);
	test_cells(200, 1.2, 1);

	test_sets(0, 0, 0, 0);
	test_sets(0, 5, 0, 0.01);
	test_sets(5, 0, 0, 0.01);
	test_sets(2, 1, 1, 0.01);
	test_sets(2, 2, 1, 0.35);
	test_sets(20, 20, 0, 0.4);
	test_sets(20, 20, 18, 0.1);
	test_sets(10, 3000, 10, 0.01);
	test_sets(200, 200, 0, 0.2);
	test_sets(200, 300, 150, 0.25);
	test_sets(1400, 1400, 700, 0.25);
	test_sets(3000, 500, 400, 0.1);
	test_sets(20000, 20000, 15000, 0.25);

	test_sparse(1, 0, 0.7);
	test_sparse(1, 1, 0);
	test_sparse(2, 1, 0.35);
	test_sparse(10, 9, 0.1);
	test_sparse(500, 400, 0.17);
	return unit_finish();
}
