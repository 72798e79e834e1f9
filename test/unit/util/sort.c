/*
 * sort.c
 *	  The radix sort and the static set, against qsort() and bsearch(), on keys of awkward shapes.
 */
#include <stdlib.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/sort.h"
#include "core/util/static_set.h"
#include "support/unit.h"

#define SHAPES 8

/* Its multiples all fall in a static set's first group. */
#define INVERSE_MULTIPLIER 0xf1de83e19937733dU

static int
compare(const void *a, const void *b)
{
	return (*(const int64_t *) a > *(const int64_t *) b) -
		   (*(const int64_t *) a < *(const int64_t *) b);
}

static int64_t
make_key(int shape, uint32_t i, uint32_t count)
{
	static const int64_t extremes[] = {INT64_MIN, -1, 0, 1, INT64_MAX};
	uint64_t small = unit_random() % (2 * count);

	switch (shape)
	{
		case 0:
			return (int64_t) unit_random();
		case 1:
			return (int64_t) small - count;
		case 2:
			return (int64_t) (small << 32);
		case 3:
			return (int64_t) (unit_random() >> unit_random() % 64);
		case 4:
			return extremes[unit_random() % 5];
		case 5:
			return (int64_t) (small * INVERSE_MULTIPLIER);
		case 6:
			return i;
		default:
			return -(int64_t) i;
	}
}

static void
check_static_set(const int64_t *keys, uint32_t count, int shape, bool roomy)
{
	FlashStaticSet static_set = flash_static_set_build(keys, count, roomy);

	CHECK_EQUAL(flash_static_set_count(&static_set, keys, count), count);
	for (uint32_t i = 0; i < count; i++)
	{
		int64_t other = make_key(shape, 2 * i, count);

		CHECK_EQUAL(static_set.positions[flash_static_set_place(&static_set, keys[i])], i);
		CHECK_EQUAL(flash_static_set_count(&static_set, &other, 1),
					bsearch(&other, keys, count, sizeof(int64_t), compare) != NULL);
	}
	flash_free(static_set.starts);
	flash_free(static_set.keys);
	flash_free(static_set.positions);
}

static void
check_keys(int shape, uint32_t count)
{
	int64_t *keys = flash_alloc((count + 1) * sizeof(int64_t));
	int64_t *expected = flash_alloc((count + 1) * sizeof(int64_t));
	uint32_t distinct = 0;

	for (uint32_t i = 0; i < count; i++)
		keys[i] = expected[i] = make_key(shape, i, count);
	qsort(expected, count, sizeof(int64_t), compare);
	for (uint32_t i = 0; i < count; i++)
		if (i == 0 || expected[i] != expected[distinct - 1])
			expected[distinct++] = expected[i];

	CHECK_EQUAL(flash_sort_distinct(keys, count), distinct);
	CHECK_THAT(memcmp(keys, expected, distinct * sizeof(int64_t)) == 0, "shape %d, %u keys", shape,
			   count);
	CHECK(flash_keys_ascend(keys, distinct));
	check_static_set(expected, distinct, shape, false);
	check_static_set(expected, distinct, shape, true);
	flash_free(keys);
	flash_free(expected);
}

int
main(void)
{
	static const uint32_t counts[] = {0, 1, 2, 3, 24, 25, 100, 2048, 50000};
	int64_t keys[3];

	CHECK_EQUAL(INVERSE_MULTIPLIER * FLASH_STATIC_SET_MULTIPLIER, 1);
	for (int shape = 0; shape < SHAPES; shape++)
		for (size_t i = 0; i < sizeof(counts) / sizeof(counts[0]); i++)
			check_keys(shape, counts[i]);
	CHECK(unit_interrupt_checks > 0);

	CHECK(flash_keys_widen(keys, (int32_t[]){INT32_MIN, -1, INT32_MAX}, 3));
	CHECK(keys[0] == INT32_MIN && keys[1] == -1 && keys[2] == INT32_MAX);
	CHECK(!flash_keys_widen(keys, (int32_t[]){1, 2, 2}, 3));
	CHECK(!flash_keys_ascend(keys, 3));
	return unit_finish();
}
