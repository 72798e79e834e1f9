/*
 * refine.c
 *	  Deferring rows changes no answer, and spares the codes of those that end up beyond the limit.
 *	  Damaged signatures and rows are skipped.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "core/ivf/ivf_probe.h"
#include "core/segment/checksum.h"
#include "core/structure/refine.h"
#include "core/structure/scan.h"
#include "core/util/host.h"
#include "core/util/read_ahead.h"
#include "support/cloud.h"
#include "support/unit.h"

#define ROWS (3 * FLASH_MAX_DEFERRED)
#define UNUSED_SIZE ((size_t) 4 << 20)

static void
check_same(FlashTopK *a, FlashTopK *b)
{
	qsort(a->candidates, a->count, sizeof(FlashCandidate), unit_compare_candidates);
	qsort(b->candidates, b->count, sizeof(FlashCandidate), unit_compare_candidates);
	if (CHECK(a->count > 0 && a->count == b->count && a->limit == b->limit))
		CHECK(memcmp(a->candidates, b->candidates, a->count * sizeof(FlashCandidate)) == 0);
	flash_free(a->candidates);
	flash_free(b->candidates);
}

/* Returns the number of codes that were read. */
static size_t
refine_all(const FlashSegment *segment, const FlashQuery *query, const float *keys,
		   bool reads_ahead, FlashTopK *best)
{
	FlashRefiner refiner;

	flash_refine_begin(&refiner, query, best);
	refiner.reads_ahead = reads_ahead;
	for (uint32_t row = 0; row < ROWS; row++)
		if (keys[row] <= best->limit)
			flash_refine_row(&refiner, segment, row, keys[row]);
	flash_refine_flush(&refiner);
	return refiner.total;
}

/* The keys exceed any cosine distance, so they decide.  They fall, and come in equal fours. */
static void
test_deferring(const Cloud *cloud, const FlashQuery *query, size_t wanted, bool has_keys)
{
	float keys[ROWS];
	FlashTopK direct;
	FlashTopK deferred;
	size_t codes;

	for (uint32_t row = 0; row < ROWS; row++)
		keys[row] = has_keys ? (float) (ROWS - (row >> 2)) : -INFINITY;
	flash_topk_init(&direct, wanted, INFINITY);
	flash_topk_init(&deferred, wanted, INFINITY);
	CHECK_EQUAL(refine_all(&cloud->segment, query, keys, false, &direct), ROWS);
	codes = refine_all(&cloud->segment, query, keys, true, &deferred);
	if (has_keys && wanted <= 10)
		CHECK(codes < ROWS / 20);
	check_same(&direct, &deferred);
}

static FlashTopK
search(const Cloud *cloud, const FlashQuery *query, size_t wanted)
{
	FlashIvfProbe ivf_probe;
	FlashTopK best;

	flash_topk_init(&best, wanted, INFINITY);
	flash_ivf_probe_init(&ivf_probe, &cloud->segment, query, NULL);
	flash_ivf_probe(&ivf_probe, &(FlashResources){NULL, 1}, &best);
	return best;
}

/* Memory that has never been touched is not resident, so sampling it turns reading ahead on. */
static void
test_searches(const Cloud *cloud)
{
	void *unused = mmap(NULL, UNUSED_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (uint32_t i = 0; i < 24; i++)
	{
		FlashQuery query =
			cloud_query(cloud, cloud_row(cloud, i), FLASH_L2 + i % 3, i % 2 ? 0.95 : 1);
		size_t wanted = i < 12 ? 10 : 3000;
		FlashTopK warm;
		FlashTopK cold;

		while (flash_should_read_ahead())
			flash_free(search(cloud, &query, 1).candidates);
		warm = search(cloud, &query, wanted);
		flash_sample_mapping(unused, UNUSED_SIZE);
		cold = search(cloud, &query, wanted);
		CHECK(flash_should_read_ahead());
		check_same(&warm, &cold);
	}
	munmap(unused, UNUSED_SIZE);
}

/* Scans a copy of the segment in which the byte at this offset has changed since it was summed. */
static void
test_damage(const Cloud *cloud, const FlashQuery *query, size_t offset, uint32_t lost_row)
{
	size_t size = flash_round_up(cloud->segment.layout.size, FLASH_CHECKSUM_BLOCK);
	char *memory = memcpy(calloc(size, 1), cloud->segment.header, cloud->segment.layout.size);
	FlashVerifier verifier = {.verified = calloc(size / FLASH_CHECKSUM_BLOCK, sizeof(uint32_t))};
	Cloud copy = *cloud;
	FlashTopK best;

	CHECK(flash_segment_open(&copy.segment, memory, cloud->segment.layout.size));
	copy.segment.checksums = calloc(size / FLASH_CHECKSUM_BLOCK, sizeof(uint32_t));
	copy.segment.verifier = &verifier;
	flash_checksum_range(&copy.segment, 0, size, 1);
	memory[offset] ^= 1;

	best = search(&copy, query, ROWS + 1);
	CHECK(verifier.is_damaged && best.count < ROWS);
	for (size_t i = 0; i < best.count; i++)
		CHECK(best.candidates[i].row != lost_row);
	flash_free(best.candidates);
	free(copy.segment.checksums);
	free(verifier.verified);
	free(memory);
}

int
main(void)
{
	Cloud cloud = cloud_create(ROWS, 64, 10, 0.4);
	const FlashLayout *layout = &cloud.segment.layout;
	FlashQuery query;

	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	query = cloud_query(&cloud, cloud_row(&cloud, 0), FLASH_COSINE, 0.95);
	for (int has_keys = 0; has_keys <= 1; has_keys++)
	{
		test_deferring(&cloud, &query, 1, has_keys);
		test_deferring(&cloud, &query, 10, has_keys);
		test_deferring(&cloud, &query, ROWS + 1, has_keys);
	}
	test_searches(&cloud);
	test_damage(&cloud, &query, layout->rows + 3000 * layout->row_size, 3000);
	test_damage(&cloud, &query, layout->blocks + 100 * layout->block_size, 100 * FLASH_BLOCK_ROWS);
	cloud_free(&cloud);
	return unit_finish();
}
