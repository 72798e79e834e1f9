/*
 * ivf_probe.c
 *	  A probe of cells has the query's recall on awkward data, and skips most cells where it can.
 */
#include <string.h>

#include "core/ivf/ivf_probe.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define ROWS 8000
#define MANY_ROWS 140000 /* for more than 512 cells */
#define MAX_DIMENSIONS 64
#define QUERIES 50
#define RECALL 0.95

typedef struct Scene
{
	uint32_t dimensions;
	uint32_t group;
	double angle;
	double norms;	  /* the ratio of the greatest to the least */
	uint32_t zeros;	  /* one row in so many, or none */
	double most_rows; /* the share that a cosine query near a row may visit */
} Scene;

typedef struct Trial
{
	FlashMetric metric;
	uint32_t k;
	double angle; /* from a row; 0 for any direction */
	float scale;
} Trial;

static Cloud
create_scene(const Scene *scene)
{
	Cloud cloud = cloud_create(ROWS, scene->dimensions, scene->group, scene->angle);

	for (uint32_t row = 0; row < ROWS; row++)
	{
		bool is_zero = scene->zeros > 0 && row % scene->zeros == 0;
		float norm = is_zero ? 0 : (float) pow(scene->norms, unit_uniform() - 0.5);

		for (uint32_t i = 0; i < scene->dimensions; i++)
			cloud_row(&cloud, row)[i] *= norm;
	}
	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	return cloud;
}

/* The share of the k nearest rows that a probe would offer before a scan returned the kth. */
static double
ask(const Cloud *cloud, const Trial *trial, const float *x, double *visited)
{
	FlashQuery query = cloud_query(cloud, x, trial->metric, RECALL);
	bool offered[ROWS] = {false};
	double found = 0;
	FlashTopK nearest;
	FlashTopK best;
	FlashIvfProbe ivf_probe;

	flash_topk_init(&nearest, trial->k, INFINITY);
	for (uint32_t row = 0; row < ROWS; row++)
		flash_topk_offer(
			&nearest, (FlashCandidate){row, (float) fmin(INFINITY, cloud_distance(cloud, row, x,
																				  trial->metric))});

	flash_ivf_probe_init(&ivf_probe, &cloud->segment, &query, NULL);
	for (size_t wanted = (size_t) 2 * trial->k;; wanted *= 4)
	{
		flash_topk_init(&best, wanted, INFINITY);
		flash_ivf_probe(&ivf_probe, &cloud_resources, &best);
		for (size_t i = 0; i < best.count; i++)
			offered[flash_segment_row(&cloud->segment, best.candidates[i].row)->slot] = true;
		flash_free(best.candidates);
		if (best.limit >= flash_distance_key(&query, nearest.limit))
			break;
	}

	/* Any row that ties with the kth will do. */
	for (uint32_t row = 0; row < ROWS; row++)
		found +=
			offered[row] && (float) cloud_distance(cloud, row, x, trial->metric) <= nearest.limit;
	*visited += (double) ivf_probe.rows / ROWS / QUERIES;
	flash_free(nearest.candidates);
	return fmin(found / trial->k, 1);
}

/* Returns the share of the rows that were visited. */
static double
test_recall(const Cloud *cloud, const Scene *scene, Trial trial)
{
	double recall = 0;
	double visited = 0;

	for (int n = 0; n < QUERIES; n++)
	{
		float x[MAX_DIMENSIONS];

		if (trial.angle > 0)
			cloud_neighbour(cloud_row(cloud, unit_random() % ROWS | 1), scene->dimensions,
							trial.angle, x);
		else
			cloud_direction(x, scene->dimensions);
		for (uint32_t i = 0; i < scene->dimensions; i++)
			x[i] *= trial.scale;
		recall += ask(cloud, &trial, x, &visited) / QUERIES;
	}
	CHECK_THAT(
		recall >= RECALL,
		"%u dimensions, groups of %u, norms %g; metric %d, k %u, angle %g, scale %g: recall %g",
		scene->dimensions, scene->group, scene->norms, trial.metric, trial.k, trial.angle,
		trial.scale, recall);
	return visited;
}

/* With no limit, each row is offered once, even to a query that has no direction. */
static void
test_every_row(const Cloud *cloud, FlashMetric metric, const float *x)
{
	FlashQuery query = cloud_query(cloud, x, metric, 0.1);
	FlashTopK best;
	FlashIvfProbe ivf_probe;

	flash_ivf_probe_init(&ivf_probe, &cloud->segment, &query, NULL);
	flash_topk_init(&best, ROWS + 1, INFINITY);
	flash_ivf_probe(&ivf_probe, &cloud_resources, &best);
	CHECK_EQUAL(best.count, ROWS);

	best.count = 0;
	flash_ivf_probe_nearest(&ivf_probe, UINT32_MAX, &cloud_resources, &best);
	CHECK_EQUAL(best.count, ROWS);
	flash_free(best.candidates);
}

/* Each way of listing starts from a new probe, and outgrows the room that it has at first. */
static void
test_growth(void)
{
	Cloud cloud = cloud_create(MANY_ROWS, 16, 1, 0);
	FlashQuery query;

	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	query = cloud_query(&cloud, cloud_row(&cloud, 0), FLASH_L2, RECALL);

	for (int by_count = 0; by_count <= 1; by_count++)
	{
		bool offered[MANY_ROWS] = {false};
		size_t distinct = 0;
		uint32_t first_room;
		FlashTopK best;
		FlashIvfProbe ivf_probe;

		flash_ivf_probe_init(&ivf_probe, &cloud.segment, &query, NULL);
		first_room = ivf_probe.room;
		flash_topk_init(&best, MANY_ROWS + 1, INFINITY);
		if (by_count)
			flash_ivf_probe_nearest(&ivf_probe, UINT32_MAX, &cloud_resources, &best);
		else
			flash_ivf_probe(&ivf_probe, &cloud_resources, &best);
		CHECK(ivf_probe.request.visit_count > 2 * first_room);
		CHECK(ivf_probe.request.visit_count <= ivf_probe.room &&
			  ivf_probe.request.visits == ivf_probe.visits);

		for (size_t i = 0; i < best.count; i++)
		{
			distinct += !offered[best.candidates[i].row];
			offered[best.candidates[i].row] = true;
		}
		CHECK_EQUAL(best.count, MANY_ROWS);
		CHECK_EQUAL(distinct, MANY_ROWS);
		flash_free(best.candidates);
	}
	cloud_free(&cloud);
}

/* The share of the k nearest allowed rows that a probe for twice as many finds. */
static double
ask_within(const Cloud *cloud, const float *x, const uint32_t *bitmap)
{
	const size_t k = 10;
	FlashQuery query = cloud_query(cloud, x, FLASH_COSINE, RECALL);
	double found = 0;
	FlashTopK nearest;
	FlashTopK best;
	FlashIvfProbe ivf_probe;

	flash_ivf_probe_init(&ivf_probe, &cloud->segment, &query, &(FlashAllowedRows){bitmap});
	flash_topk_init(&best, 2 * k, INFINITY);
	flash_ivf_probe(&ivf_probe, &cloud_resources, &best);
	for (uint32_t i = 0; i < ivf_probe.request.visit_count; i++)
		CHECK(flash_count_allowed(bitmap, ivf_probe.visits[i].first_row,
								  ivf_probe.visits[i].end_row) > 0);

	flash_topk_init(&nearest, k, INFINITY);
	for (uint32_t row = 0; row < ROWS; row++)
	{
		uint64_t slot = flash_segment_row(&cloud->segment, row)->slot;

		if (flash_is_allowed(bitmap, row))
			flash_topk_offer(&nearest, (FlashCandidate){row, (float) cloud_distance(cloud, slot, x,
																					FLASH_COSINE)});
	}
	for (size_t i = 0; i < best.count; i++)
	{
		CHECK(flash_is_allowed(bitmap, best.candidates[i].row));
		for (size_t n = 0; n < nearest.count; n++)
			found += best.candidates[i].row == nearest.candidates[n].row;
	}
	flash_free(best.candidates);
	flash_free(nearest.candidates);
	return found / (double) nearest.count;
}

/* Rows are allowed one by one, or by whole groups, which never include the query's. */
static void
test_bitmaps(void)
{
	static const uint32_t group = 100;
	static const uint32_t one_in[] = {2, 10, 30};
	Cloud cloud = create_scene(&(Scene){64, group, 0.7, 1});
	uint32_t *bitmap = flash_alloc(flash_bitmap_size(ROWS));
	float x[MAX_DIMENSIONS];

	memset(bitmap, 0, flash_bitmap_size(ROWS));
	for (size_t i = 0; i < 2 * LENGTH(one_in); i++)
	{
		uint32_t unit = i % 2 == 0 ? 1 : group;
		double recall = 0;

		for (uint32_t row = 0; row < ROWS; row++)
			flash_set_allowed(bitmap, row,
							  flash_segment_row(&cloud.segment, row)->slot / unit % one_in[i / 2] ==
								  1);
		for (int n = 0; n < QUERIES; n++)
		{
			cloud_neighbour(cloud_row(&cloud, unit_random() % (ROWS / group / 2) * 2 * group), 64,
							0.2, x);
			recall += ask_within(&cloud, x, bitmap) / QUERIES;
		}
		CHECK_THAT(recall >= RECALL, "one in %u, by %u: recall %g", one_in[i / 2], unit, recall);
	}
	flash_free(bitmap);
	cloud_free(&cloud);
}

/* A radius that comes from a margin is close to the true one, and seldom above it. */
static void
test_radii(uint32_t dimensions, double angle)
{
	Cloud cloud = create_scene(&(Scene){dimensions, 200, angle, 1});
	float x[MAX_DIMENSIONS];
	double estimated = 0;
	double above = 0;

	for (int n = 0; n < QUERIES; n++)
	{
		FlashQuery query;
		FlashIvfProbe ivf_probe;
		FlashTopK best;

		cloud_direction(x, dimensions);
		query = cloud_query(&cloud, x, FLASH_COSINE, RECALL);
		flash_ivf_probe_init(&ivf_probe, &cloud.segment, &query, NULL);
		flash_topk_init(&best, 1000, INFINITY);
		flash_ivf_probe(&ivf_probe, &cloud_resources, &best);
		for (uint32_t i = 0; i < ivf_probe.request.visit_count; i++)
		{
			float radius = flash_cell_radius(&cloud.segment, &query, ivf_probe.visits[i].cell);

			CHECK_NEAR(flash_visit_radius(&ivf_probe.request, &ivf_probe.visits[i]) / radius, 1,
					   0.025);
			estimated += ivf_probe.visits[i].radius > 0;
			above += ivf_probe.visits[i].radius > radius;
		}
	}
	CHECK_THAT(estimated > QUERIES && above < 0.01 * estimated, "%g of %g radii are too long",
			   above, estimated);
	cloud_free(&cloud);
}

int
main(void)
{
	static const float origin[MAX_DIMENSIONS];
	static const Scene scenes[] = {
		{64, 100, 0.5, 1, 0, 0.1}, {64, 100, 0.5, 100, 0, 0.1}, {64, 100, 0.5, 1, 10, 1},
		{64, 12, 0.1, 1, 0, 1},	   {64, 400, 0.02, 1, 0, 1},	{32, 1, 0, 100, 0, 1},
		{3, 1, 0, 1, 0, 0.2},	   {3, 1, 0, 100, 0, 0.2},		{2, 1, 0, 1, 0, 0.2},
		{2, 1, 0, 100, 0, 0.2},	   {64, 2000, 0.1, 100, 0, 1},	{64, 4000, 0.1, 1, 0, 1},
	};

	for (const Scene *scene = scenes; scene < scenes + LENGTH(scenes); scene++)
	{
		Cloud cloud = create_scene(scene);

		for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
		{
			double visited = test_recall(&cloud, scene, (Trial){metric, 10, 0.2, 1});

			CHECK_THAT(metric != FLASH_COSINE || visited <= scene->most_rows + 1e-9,
					   "scene %td: visited %g", scene - scenes, visited);
			test_recall(&cloud, scene, (Trial){metric, 10, 0, 1});
			test_recall(&cloud, scene, (Trial){metric, 300, 0.2, 1});
			if (metric == FLASH_L2)
			{
				test_recall(&cloud, scene, (Trial){metric, 10, 0, 0.01F});
				test_recall(&cloud, scene, (Trial){metric, 10, 0, 100});
				test_recall(&cloud, scene, (Trial){metric, 10, 0.8, 1});
			}
			test_every_row(&cloud, metric, cloud_row(&cloud, 1));
			test_every_row(&cloud, metric, origin);
		}
		cloud_free(&cloud);
	}
	test_growth();
	test_radii(8, 1);
	test_radii(64, 0.1);
	test_radii(64, 1.2);
	test_bitmaps();
	return unit_finish();
}
