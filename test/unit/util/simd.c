/*
 * simd.c
 *	  Every instruction set hashes, bounds and scans as plain C does, bit for bit.
 *
 * If the processor lacks one, the others are checked, and then the test says what it skipped.
 */
#include "core/ivf/ivf_probe.h"
#include "core/quantize/dense.h"
#include "core/structure/scan.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define ROWS 1100
#define MAX_COUNT 4200
#define WANTED 20

/* A checksum of a query, of rows that differ from it more and more, and of their bounds. */
static uint64_t
bound_rows(FlashKind kind, uint32_t count)
{
	static float numbers[MAX_COUNT];
	static uint32_t indices[MAX_COUNT];
	static uint64_t elements[MAX_COUNT];
	FlashShape shape = {kind, count, 1};
	FlashValue value = {count, numbers, indices, elements};
	const FlashHash *hashes[FLASH_BLOCK_ROWS];
	float gaps[FLASH_BLOCK_ROWS];
	FlashQuery query;
	uint64_t sum;

	unit_seed(count);
	for (uint32_t i = 0; i < count; i++)
	{
		numbers[i] = (float) unit_normal();
		elements[i] = indices[i] = i;
	}
	flash_query_prepare(&query, &shape, &value, kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2, 0.95);
	sum = unit_checksum(query.operand, query.operand_size);

	for (uint32_t row = 0; row < FLASH_BLOCK_ROWS; row++)
	{
		FlashHash *hash = flash_alloc(flash_hash_size(&shape));

		flash_hash(&shape, &value, hash);
		hashes[row] = hash;
		sum += unit_checksum(hash, flash_hash_size(&shape));
		for (uint32_t i = row; i < count; i += FLASH_BLOCK_ROWS)
		{
			numbers[i] = (float) unit_normal();
			elements[i] = unit_random();
		}
	}
	flash_family(&shape)->bound_codes(&query, hashes, FLASH_BLOCK_ROWS, gaps);
	CHECK(gaps[0] < gaps[FLASH_BLOCK_ROWS - 1]);
	return sum + unit_checksum(gaps, sizeof(gaps));
}

/* A checksum of a segment with cells, and of a probe of its cells by each metric. */
static uint64_t
ivf_probe_cells(FlashKind kind, uint32_t dimensions)
{
	Cloud cloud;
	uint64_t sum;

	unit_seed(dimensions);
	cloud = cloud_create(ROWS, dimensions, 10, 0.5);
	for (size_t i = 0; i < (size_t) ROWS * dimensions; i++)
		cloud.vectors[i] *= (float) (1 + i / dimensions % 3);
	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	sum = unit_checksum(cloud.segment.header, cloud.segment.layout.size);

	for (int metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
	{
		FlashQuery query = cloud_query(&cloud, cloud_row(&cloud, metric), metric, 0.95);
		FlashTopK best;
		FlashIvfProbe ivf_probe;

		flash_topk_init(&best, WANTED, INFINITY);
		flash_ivf_probe_init(&ivf_probe, &cloud.segment, &query, NULL);
		flash_ivf_probe(&ivf_probe, &cloud_resources, &best);
		CHECK_EQUAL(best.count, WANTED);
		sum += unit_checksum(ivf_probe.margins, cloud.segment.header->cells * sizeof(float)) +
			   unit_checksum(best.candidates, WANTED * sizeof(FlashCandidate));
	}
	cloud_free(&cloud);
	return sum;
}

static void
compare(uint64_t (*compute)(FlashKind, uint32_t), FlashKind kind, uint32_t size)
{
	FlashSimd best = flash_simd;
	uint64_t expected;

	flash_simd = FLASH_SIMD_PLAIN;
	expected = compute(kind, size);
	while (flash_simd < best)
	{
		flash_simd++;
		CHECK_THAT(compute(kind, size) == expected, "%s differs for kind %d and size %u",
				   flash_simd_name(flash_simd), kind, size);
	}
}

int
main(void)
{
	static const uint32_t sizes[] = {20, 128, 300, MAX_COUNT};

	for (size_t i = 0; i < LENGTH(sizes); i++)
	{
		for (int kind = FLASH_DENSE; kind <= FLASH_SET; kind++)
			compare(bound_rows, kind, sizes[i]);
		if (sizes[i] < MAX_COUNT)
			compare(ivf_probe_cells, FLASH_DENSE, sizes[i]);
	}

	if (flash_simd == FLASH_SIMD_PLAIN)
		unit_skip("this processor has neither AVX2 nor AVX-512");
	if (flash_simd == FLASH_SIMD_AVX2)
		unit_skip("this processor has no AVX-512, so only AVX2 was checked");
	if (!FLASH_HAS_AVX512("vnni") || !FLASH_HAS_AVX512("vbmi") || !FLASH_HAS_AVX512("vpopcntdq"))
		unit_skip("this processor lacks VNNI, VBMI or VPOPCNTDQ; the other paths were checked");
	return unit_finish();
}
