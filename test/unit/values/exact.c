/*
 * exact.c
 *	  Distances by merging equal those by a static set, and the radix sort of items is stable.
 */
#include "core/util/host.h"
#include "core/util/radix_sort.h"
#include "core/values/exact.h"
#include "core/values/sparse.h"
#include "support/unit.h"

#define MAX_COUNT 80
#define TRIALS 2000

typedef struct Sample
{
	uint32_t count;
	int32_t narrow[MAX_COUNT];
	int64_t wide[MAX_COUNT];
	float numbers[MAX_COUNT];
} Sample;

static Sample
make_sample(int32_t start)
{
	Sample sample = {unit_random() % MAX_COUNT};
	uint32_t stride = 1 + unit_random() % 5;

	for (uint32_t i = 0; i < sample.count; i++)
	{
		sample.narrow[i] = start += 1 + (int32_t) (unit_random() % stride);
		sample.wide[i] = start * ((int64_t) 1 << 32);
		sample.numbers[i] = (float) (unit_normal() * exp(5 * unit_normal()));
	}
	return sample;
}

static void
check_sets(const Sample *a, const Sample *b)
{
	FlashStaticSet static_set = flash_static_set_build(a->wide, a->count, false);
	double expected = flash_jaccard_distance(
		a->count, b->count, flash_static_set_count(&static_set, b->wide, b->count));

	CHECK(flash_exact_distance(FLASH_JACCARD, &(FlashExact){a->count, 4, a->narrow},
							   &(FlashExact){b->count, 4, b->narrow}) == expected);
	CHECK(flash_exact_distance(FLASH_JACCARD, &(FlashExact){a->count, 8, a->wide},
							   &(FlashExact){b->count, 8, b->wide}) == expected);
}

static FlashSparse
as_sparse(const Sample *sample)
{
	return (FlashSparse){1000, sample->count, (const uint32_t *) sample->narrow, sample->numbers,
						 flash_sparse_squares(sample->numbers, sample->count)};
}

static void
check_sparse(const Sample *a, const Sample *b)
{
	FlashSparse x = as_sparse(a);
	FlashSparse y = as_sparse(b);
	FlashPreparedSparse prepared = flash_sparse_prepare(&x, false);
	double expected[] = {[FLASH_L2] = flash_sparse_l2(&prepared, &y),
						 [FLASH_COSINE] = flash_sparse_cosine(&prepared, &y),
						 [FLASH_INNER_PRODUCT] = 0 - flash_sparse_dot(&prepared, &y)};

	for (FlashMetric metric = FLASH_L2; metric <= FLASH_INNER_PRODUCT; metric++)
	{
		double actual =
			flash_exact_distance(metric, &(FlashExact){x.count, 4, x.indices, x.values, x.squares},
								 &(FlashExact){y.count, 4, y.indices, y.values, y.squares});

		CHECK_EQUAL(unit_checksum(&actual, sizeof(double)),
					unit_checksum(&expected[metric], sizeof(double)));
	}
}

static void
check_tags(uint32_t count, int bits)
{
	FlashSortItem *items = flash_alloc(count * sizeof(FlashSortItem));

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t key = (uint32_t) (unit_random() >> (64 - bits));

		items[i] = (FlashSortItem){key, key ^ i, i};
	}
	flash_radix_sort(items, count);
	for (const FlashSortItem *item = items; item < items + count; item++)
		CHECK((item->key ^ item->number) == item->detail &&
			  (item == items || item[-1].key < item->key ||
			   (item[-1].key == item->key && item[-1].number < item->number)));
	flash_free(items);
}

int
main(void)
{
	for (int simd = flash_simd; simd >= FLASH_SIMD_PLAIN; simd--)
	{
		flash_simd = simd;
		for (int trial = 0; trial < TRIALS; trial++)
		{
			Sample a = make_sample(-20);
			Sample b = make_sample(-30);

			check_sets(&a, &b);
			a = make_sample(0);
			b = make_sample(10);
			check_sparse(&a, &b);
			check_sparse(&a, &a);
		}
	}
	for (int bits = 1; bits <= 32; bits++)
		check_tags(bits * bits - 1, bits);
	return unit_finish();
}
