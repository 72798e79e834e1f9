/*
 * outlying_query.c
 *	  Queries that point away from the rows have the recall, and others visit no more rows for it.
 */
#include <string.h>

#include "core/ivf/calibrate.h"
#include "core/ivf/ivf_probe.h"
#include "core/join/join.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define SIDE 12
#define DIMENSIONS ((size_t) SIDE * SIDE)
#define ROWS 12000
#define BUILDS 3
#define QUERIES 60
#define ORDINARY_QUERIES 1000
#define K 10
#define WANTED 40
#define RECALL 0.95

/* A bright rectangle on black.  Most are large and near the middle, and a few are small. */
static void
draw_picture(float *x)
{
	double size = unit_uniform() < 0.03 ? 0.12 : 1;
	double middle[2];
	double half[2];

	for (int axis = 0; axis < 2; axis++)
	{
		middle[axis] = SIDE / 2.0 + unit_normal() * 0.5 / size;
		half[axis] = 1 + size * (1 + 3 * unit_uniform());
	}
	for (size_t i = 0; i < DIMENSIONS; i++)
	{
		size_t line = i / SIDE;
		bool is_lit = fabs((double) (i % SIDE) - middle[0]) < half[0] &&
					  fabs((double) line - middle[1]) < half[1];

		x[i] = (float) (unit_uniform() * 0.05 + is_lit * (1 + 0.2 * unit_normal()));
	}
}

/* The distance of the Kth nearest row. */
static float
last_distance(const Cloud *cloud, const float *x)
{
	FlashCandidate nearest[K];
	FlashTopK best = {K, 0, INFINITY, nearest};

	for (uint32_t row = 0; row < ROWS; row++)
	{
		double distance = cloud_distance(cloud, row, x, FLASH_COSINE);

		if (!isnan(distance))
			flash_topk_offer(&best, (FlashCandidate){row, (float) distance});
	}
	return best.limit;
}

static bool
is_within(const Cloud *cloud, uint32_t row, const float *x, float distance)
{
	uint32_t slot = (uint32_t) flash_segment_row(&cloud->segment, row)->slot;

	return (float) cloud_distance(cloud, slot, x, FLASH_COSINE) <= distance;
}

/* Returns the rows that the probe visited.  The caller frees the candidates. */
static size_t
take_ivf_probe(const Cloud *cloud, const float *x, float limit, FlashTopK *best)
{
	FlashQuery query = cloud_query(cloud, x, FLASH_COSINE, RECALL);
	FlashIvfProbe ivf_probe;

	flash_ivf_probe_init(&ivf_probe, &cloud->segment, &query, NULL);
	flash_topk_init(best, WANTED, limit);
	flash_ivf_probe(&ivf_probe, &cloud_resources, best);
	return ivf_probe.rows;
}

static int
found_by_ivf_probe(const Cloud *cloud, const float *x, float distance)
{
	FlashTopK best;
	int found = 0;

	take_ivf_probe(cloud, x, INFINITY, &best);
	for (size_t i = 0; i < best.count; i++)
		found += is_within(cloud, (uint32_t) best.candidates[i].row, x, distance);
	flash_free(best.candidates);
	return FLASH_MIN(found, K);
}

static int
found_by_join(const Cloud *cloud, const float *x, float distance)
{
	FlashJoinQuery query = {cloud_query(cloud, x, FLASH_COSINE, RECALL).hash, FLASH_NO_ROW,
							INFINITY};
	FlashJoin join = {&cloud->segment,	{0},	   FLASH_COSINE, RECALL,
					  .wanted = WANTED, .kept = K, .count = 1,	 .queries = &query};
	FlashMatches matches = flash_join(&join, &cloud_resources);
	int found = 0;

	for (size_t i = 0; i < matches.starts[1]; i++)
		found += is_within(cloud, matches.matches[i].row, x, distance);
	flash_matches_free(&matches);
	return FLASH_MIN(found, K);
}

/* The same rows and cells, in a segment to which no offset is unusual. */
static Cloud
without_offsets(const Cloud *cloud, FlashSegmentHeader *header)
{
	Cloud plain = *cloud;

	*header = *cloud->segment.header;
	header->outer_offset = INFINITY;
	plain.segment.header = header;
	return plain;
}

/* A query is a share of one picture, less another.  Returns the recall without offsets. */
static double
test_recall(const Cloud *cloud, const Cloud *plain, float share)
{
	double probed = 0, joined = 0, unaided = 0;

	for (int n = 0; n < QUERIES; n++)
	{
		float x[DIMENSIONS], other[DIMENSIONS];
		float distance;

		draw_picture(x);
		draw_picture(other);
		for (size_t i = 0; i < DIMENSIONS; i++)
			x[i] = share * x[i] - other[i];
		distance = last_distance(cloud, x);
		probed += found_by_ivf_probe(cloud, x, distance) / (double) (K * QUERIES);
		joined += found_by_join(cloud, x, distance) / (double) (K * QUERIES);
		unaided += found_by_ivf_probe(plain, x, distance) / (double) (K * QUERIES);
	}
	CHECK_THAT(probed >= RECALL && joined >= RECALL, "share %g: recall %g by probes, %g by joins",
			   share, probed, joined);
	return unaided;
}

/* Offsets add at most 1% to the rows that pictures, times a sign, visit within a limit. */
static void
test_visits(const Cloud *cloud, const Cloud *plain, float sign, float limit)
{
	size_t rows[2] = {0};

	for (int n = 0; n < ORDINARY_QUERIES; n++)
	{
		float x[DIMENSIONS];

		draw_picture(x);
		for (size_t i = 0; i < DIMENSIONS; i++)
			x[i] *= sign;
		for (int is_plain = 0; is_plain <= 1; is_plain++)
		{
			FlashTopK best;

			rows[is_plain] += take_ivf_probe(is_plain ? plain : cloud, x, limit, &best);
			flash_free(best.candidates);
		}
	}
	CHECK_THAT(rows[0] <= rows[1] + rows[1] / 100, "%zu rows, not %zu", rows[0], rows[1]);
}

int
main(void)
{
	for (int build = 0; build < BUILDS; build++)
	{
		Cloud cloud = cloud_create(ROWS, DIMENSIONS, ROWS, 0);
		FlashSegmentHeader header;
		Cloud plain;

		/* Neither one negated row nor many zero vectors may make the queries seem usual. */
		for (uint32_t row = 0; row < ROWS; row++)
			draw_picture(cloud_row(&cloud, row));
		for (size_t i = 0; i < DIMENSIONS && build > 0; i++)
			cloud_row(&cloud, 0)[i] *= -1;
		if (build > 1)
			memset(cloud_row(&cloud, 1), 0, ROWS / 100 * DIMENSIONS * sizeof(float));
		cloud.buckets = FLASH_BUCKETS_LEARNED;
		cloud_index(&cloud, (FlashTableOptions){0});
		plain = without_offsets(&cloud, &header);

		/* The pictures are such that offsets are needed. */
		CHECK(test_recall(&cloud, &plain, 0) < RECALL);
		test_recall(&cloud, &plain, 0.5F);
		test_recall(&cloud, &plain, 1);

		test_visits(&cloud, &plain, 1, INFINITY);

		/* These queries have found near rows in another segment. */
		test_visits(&cloud, &plain, -1, 0.05F);
		cloud_free(&cloud);
	}
	return unit_finish();
}
