/*
 * calibrate.c
 *	  The margin ratios that a segment measures on its own rows hold for new queries.
 */
#include <string.h>

#include "core/ivf/calibrate.h"
#include "core/ivf/ivf_probe.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define DIMENSIONS 16
#define QUERIES 200
#define NEIGHBOURS 10
#define SEGMENTS 4

static Cloud
learned_cloud(uint32_t rows, uint32_t group, double angle)
{
	Cloud cloud = cloud_create(rows, DIMENSIONS, group, angle);

	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	return cloud;
}

/* The share of the true neighbours of new queries whose margin ratio exceeds this one. */
static double
share_beyond(const Cloud *cloud, float ratio)
{
	const FlashSegment *segment = &cloud->segment;
	double beyond = 0;

	unit_seed(1);
	for (int n = 0; n < QUERIES; n++)
	{
		FlashCandidate nearest[NEIGHBOURS];
		FlashTopK best = {NEIGHBOURS, 0, INFINITY, nearest};
		float x[DIMENSIONS];
		FlashQuery query;
		FlashIvfProbe ivf_probe;

		cloud_direction(x, DIMENSIONS);
		query = cloud_query(cloud, x, FLASH_COSINE, 0.95);
		flash_ivf_probe_init(&ivf_probe, segment, &query, NULL);
		for (uint32_t row = 0; row < cloud->rows; row++)
		{
			double chord =
				cloud_distance(cloud, flash_segment_row(segment, row)->slot, x, FLASH_L2);

			flash_topk_offer(&best, (FlashCandidate){row, (float) chord});
		}
		for (int i = 0; i < NEIGHBOURS; i++)
			beyond +=
				ivf_probe.margins[flash_row_cell(segment, nearest[i].row)] > ratio * nearest[i].key;
	}
	return beyond / QUERIES / NEIGHBOURS;
}

/* One segment's ratios come from few queries, so this share varies by 0.03 between segments. */
static void
test_common_ratio(void)
{
	double share = 0;

	for (int n = 0; n < SEGMENTS; n++)
	{
		Cloud cloud;
		const FlashMarginRatios *ratios;

		unit_seed(n + 2);
		cloud = learned_cloud(8000, 1, 0);
		ratios = flash_margin_ratios(cloud.segment.header, FLASH_COSINE);
		share += share_beyond(&cloud, flash_margin_ratio(ratios, 0, 0.25) / FLASH_ASIDE_MARGIN);
		cloud_free(&cloud);
	}
	CHECK_NEAR(share / SEGMENTS, 0.25, 0.04);
}

static void
test_new_queries(void)
{
	Cloud cloud = learned_cloud(8000, 1, 0);
	FlashSegmentHeader *header = cloud.segment.header;
	const FlashMarginRatios *ratios = flash_margin_ratios(header, FLASH_COSINE);

	/* Where rows fill the sphere, one that is pushed aside is like any other, but for the margin.
	 */
	CHECK_NEAR(share_beyond(&cloud, flash_margin_ratio(ratios, 0, 0.03) / FLASH_ASIDE_MARGIN), 0.03,
			   0.015);
	CHECK(share_beyond(&cloud, flash_margin_ratio(ratios, 0, 0.001)) <= 0.003);

	for (uint32_t band = 0; band < FLASH_BANDS; band++)
		for (int halvings = 1; halvings < 20; halvings++)
			CHECK(flash_margin_ratio(ratios, band, ldexp(0.5, -halvings)) >
				  flash_margin_ratio(ratios, band, ldexp(1, -halvings)));
	for (uint32_t band = 1; band < FLASH_RANK_BANDS; band++)
		CHECK(flash_margin_ratio(ratios, band, 0.1) >
			  flash_margin_ratio(ratios, band - 1, 0.1) / (band == 1 ? FLASH_ASIDE_MARGIN : 1));
	cloud_free(&cloud);
}

/* Copies tell nothing, so they rule out no cell. */
static void
test_copies(void)
{
	Cloud cloud = learned_cloud(2000, 2000, 0);

	for (uint32_t band = 0; band < FLASH_BANDS; band++)
		CHECK(flash_margin_ratio(flash_margin_ratios(cloud.segment.header, FLASH_L2), band, 0.03) ==
			  FLASH_MAX_MARGIN_RATIO);
	cloud_free(&cloud);
}

int
main(void)
{
	test_new_queries();
	test_copies();
	test_common_ratio();
	return unit_finish();
}
