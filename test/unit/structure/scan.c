/*
 * scan.c
 *	  A scan keeps the rows that bounding each one and sorting would, however it is run.
 */
#include <stdlib.h>

#include "core/ivf/ivf_probe.h"
#include "core/quantize/dense.h"
#include "core/structure/scan.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

static FlashCandidate
bound_row(const FlashRequest *request, uint32_t row)
{
	const FlashTerms *terms = &request->query->terms;
	const FlashBlock *block = flash_segment_block(request->segment, row / FLASH_BLOCK_ROWS);
	const FlashHash *hash = flash_segment_hash(request->segment, row);
	uint32_t lane = row % FLASH_BLOCK_ROWS;
	const FlashFastscanTerms *fastscan = &request->fastscan->terms;
	float radius =
		flash_cell_radius(request->segment, request->query, flash_row_cell(request->segment, row));
	int32_t sums[FLASH_BLOCK_ROWS];
	float dissimilarity;
	float key;
	float bound;

	flash_fastscan_sums(request->fastscan, block->signs, sums);
	dissimilarity =
		flash_signature_bound(fastscan, radius, flash_block_radius(block, lane),
							  flash_fastscan_product(fastscan, radius, block, lane, sums[lane]));
	key = flash_key(terms, terms->metric, dissimilarity, hash->norm);

	flash_dense_family.bound_codes(request->query, &hash, 1, &dissimilarity);
	bound = flash_key(terms, terms->metric, dissimilarity, hash->norm);
	return (FlashCandidate){row, FLASH_MAX(key, bound), bound};
}

static void
check_scan(const FlashRequest *request, const FlashCandidate *sorted, size_t wanted, float limit)
{
	size_t expected = 0;
	FlashTopK best;

	while (expected < FLASH_MIN(wanted, request->segment->header->rows) &&
		   sorted[expected].key <= limit)
		expected++;

	flash_topk_init(&best, wanted, limit);
	flash_scan(request, 3, &best);
	qsort(best.candidates, best.count, sizeof(FlashCandidate), unit_compare_candidates);
	if (CHECK_EQUAL(best.count, expected))
		for (size_t i = 0; i < expected; i++)
			CHECK(best.candidates[i].row == sorted[i].row &&
				  best.candidates[i].key == sorted[i].key &&
				  best.candidates[i].bound == sorted[i].bound);
	flash_free(best.candidates);
}

static void
test_scans(const Cloud *cloud, FlashMetric metric)
{
	FlashSimd fastest = flash_simd;
	FlashCandidate *sorted = flash_alloc(cloud->rows * sizeof(FlashCandidate));
	FlashQuery query = cloud_query(cloud, cloud_row(cloud, cloud->rows - 1), metric, 0.95);
	FlashIvfProbe ivf_probe;

	flash_ivf_probe_init(&ivf_probe, &cloud->segment, &query, NULL);
	flash_ivf_probe_all(&ivf_probe);
	for (uint32_t row = 0; row < cloud->rows; row++)
		sorted[row] = bound_row(&ivf_probe.request, row);
	qsort(sorted, cloud->rows, sizeof(FlashCandidate), unit_compare_candidates);

	for (int simd = FLASH_SIMD_PLAIN; simd <= (int) fastest; simd++)
	{
		flash_simd = simd;
		check_scan(&ivf_probe.request, sorted, 1, INFINITY);
		check_scan(&ivf_probe.request, sorted, 50, INFINITY);
		check_scan(&ivf_probe.request, sorted, 50, sorted[FLASH_MIN(20, cloud->rows - 1)].key);
		if (cloud->rows < 10000)
			check_scan(&ivf_probe.request, sorted, cloud->rows + 1, INFINITY);
	}
	flash_free(sorted);
}

/* Norms vary, every 50th row is zero, and rows repeat after 'distinct'. */
static void
test_size(uint32_t rows, uint32_t dimensions, FlashBuckets buckets)
{
	const uint32_t distinct = 20000;
	Cloud cloud = cloud_create(FLASH_MIN(rows, distinct), dimensions, 10, 0.4);
	float *vectors = flash_alloc(sizeof(float) * rows * dimensions);
	uint64_t checks;

	for (size_t row = 0; row < rows; row++)
	{
		float norm = row % 50 == 7 ? 0 : 1 + (float) (row % 3);

		for (size_t i = 0; i < dimensions; i++)
			vectors[row * dimensions + i] = norm * cloud_row(&cloud, row % distinct)[i];
	}
	flash_free(cloud.vectors);
	cloud.vectors = vectors;
	cloud.rows = rows;
	cloud.buckets = buckets;
	cloud_index(&cloud, (FlashTableOptions){.count = 1});

	checks = unit_interrupt_checks;
	for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
		test_scans(&cloud, metric);
	CHECK(unit_interrupt_checks > checks);
	cloud_free(&cloud);
}

int
main(void)
{
	test_size(1, 10, FLASH_BUCKETS_LSH);
	test_size(31, 64, FLASH_BUCKETS_LSH);
	test_size(32, 65, FLASH_BUCKETS_LSH);
	test_size(33, FLASH_MAX_WIDTH, FLASH_BUCKETS_LSH);
	test_size(3000, 200, FLASH_BUCKETS_LSH);
	test_size(3000, 200, FLASH_BUCKETS_LEARNED);

	/* Enough signatures for a second thread. */
	test_size(1450000, 4, FLASH_BUCKETS_LSH);
	return unit_finish();
}
