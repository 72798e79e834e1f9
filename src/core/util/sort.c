/*
 * sort.c
 *	  A radix sort that starts with the most significant digit.
 *
 * The digit is taken from the range that the keys really span, so hashes and small integers alike
 * are nearly in order after one pass.  A pass removes at least five bits of that range, which
 * bounds the depth at 13.
 */
#include "core/util/sort.h"

#include <string.h>

#include "core/util/host.h"
#include "core/util/simd.h"

#define DIGIT_BITS 16
#define FEW_KEYS 24		/* this many keys are sorted by insertion */
#define SLICE_KEYS 1024 /* a pass over this many keys checks for interrupts */

FLASH_INLINE bool
ascend(const int64_t *keys, uint32_t count)
{
	int64_t descents = 0;

	for (size_t i = 1; i < count; i++)
		descents += keys[i - 1] >= keys[i];
	return descents == 0;
}

FLASH_SIMD_VARIANTS(bool, ascend, (const int64_t *keys, uint32_t count), return ascend(keys, count))

bool
flash_keys_ascend(const int64_t *keys, uint32_t count)
{
	return FLASH_SIMD_PICK(ascend)(keys, count);
}

FLASH_INLINE bool
widen(int64_t *keys, const int32_t *integers, uint32_t count)
{
	int32_t descents = 0;

	for (size_t i = 0; i < count; i++)
		keys[i] = integers[i];
	for (size_t i = 1; i < count; i++)
		descents += integers[i - 1] >= integers[i];
	return descents == 0;
}

FLASH_SIMD_VARIANTS(bool, widen, (int64_t * keys, const int32_t *integers, uint32_t count),
					return widen(keys, integers, count))

bool
flash_keys_widen(int64_t *keys, const int32_t *integers, uint32_t count)
{
	return FLASH_SIMD_PICK(widen)(keys, integers, count);
}

static void
insertion_sort(int64_t *keys, uint32_t count)
{
	for (uint32_t i = 1; i < count; i++)
	{
		int64_t key = keys[i];
		uint32_t j = i;

		for (; j > 0 && keys[j - 1] > key; j--)
			keys[j] = keys[j - 1];
		keys[j] = key;
	}
}

static int
bit_length(uint64_t x)
{
	return 64 - __builtin_clzll(x);
}

/* Leaves every key fewer than FEW_KEYS places from where it belongs. */
static void
sort_roughly(int64_t *keys, int64_t *spare, uint32_t count)
{
	int64_t least = keys[0];
	int64_t most = keys[0];

	if (count >= SLICE_KEYS)
		flash_check_interrupts();
	for (uint32_t i = 1; i < count; i++)
	{
		least = keys[i] < least ? keys[i] : least;
		most = keys[i] > most ? keys[i] : most;
	}
	if (least == most)
		return;

	uint64_t range = (uint64_t) most - (uint64_t) least;
	int bits = bit_length(count) < DIGIT_BITS ? bit_length(count) : DIGIT_BITS;
	int shift = bit_length(range) > bits ? bit_length(range) - bits : 0;
	uint32_t digits = (uint32_t) (range >> shift) + 1;
	uint32_t *ends = flash_alloc(digits * sizeof(uint32_t));

	memset(ends, 0, digits * sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++)
		ends[((uint64_t) keys[i] - (uint64_t) least) >> shift]++;
	for (uint32_t digit = 0, start = 0; digit < digits; digit++)
	{
		uint32_t size = ends[digit];

		ends[digit] = start;
		start += size;
	}
	for (uint32_t i = 0; i < count; i++)
		spare[ends[((uint64_t) keys[i] - (uint64_t) least) >> shift]++] = keys[i];
	memcpy(keys, spare, count * sizeof(int64_t));

	for (uint32_t digit = 0, start = 0; digit < digits; start = ends[digit++])
		if (ends[digit] - start > FEW_KEYS)
			sort_roughly(keys + start, spare, ends[digit] - start);
	flash_free(ends);
}

void
flash_sort(int64_t *keys, uint32_t count)
{
	if (flash_keys_ascend(keys, count))
		return;
	if (count > FEW_KEYS)
	{
		int64_t *spare = flash_alloc(count * sizeof(int64_t));

		sort_roughly(keys, spare, count);
		flash_free(spare);
	}
	insertion_sort(keys, count);
}

uint32_t
flash_sort_distinct(int64_t *keys, uint32_t count)
{
	uint32_t last = 0;

	if (count == 0)
		return 0;

	flash_sort(keys, count);
	for (uint32_t i = 1; i < count; i++)
	{
		last += keys[i] != keys[i - 1];
		keys[last] = keys[i];
	}
	return last + 1;
}
