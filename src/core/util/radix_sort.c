/*
 * radix_sort.c
 *	  A radix sort that starts with the least significant digit.
 */
#include "core/util/radix_sort.h"

#include <stdbool.h>

#include "core/util/host.h"
#include "core/util/numeric.h"

#define MAX_DIGIT_BITS 11
#define SLICE_ITEMS ((size_t) 1 << 20)

static void
distribute(const FlashSortItem *from, FlashSortItem *to, size_t count, uint32_t shift,
		   uint32_t bits)
{
	size_t places[1 << MAX_DIGIT_BITS] = {0};
	uint32_t mask = (1U << bits) - 1;

	for (size_t i = 0; i < count; i++)
		places[from[i].key >> shift & mask]++;
	for (size_t digit = 0, start = 0; digit <= mask; digit++)
	{
		size_t size = places[digit];

		places[digit] = start;
		start += size;
	}
	for (size_t first = 0; first < count; first += SLICE_ITEMS)
	{
		flash_check_interrupts();
		for (size_t i = first; i < FLASH_MIN(count, first + SLICE_ITEMS); i++)
			to[places[from[i].key >> shift & mask]++] = from[i];
	}
}

void
flash_radix_sort(FlashSortItem *items, size_t count)
{
	uint32_t differing = 0;
	bool descends = false;

	for (size_t i = 1; i < count; i++)
	{
		differing |= items[i].key ^ items[0].key;
		descends |= items[i].key < items[i - 1].key;
	}
	if (!descends)
		return;

	/* Each trip to the spare array and back takes two digits. */
	uint32_t length = flash_log2(differing) + 1;
	uint32_t bits = flash_divide_up(length, length <= 2 * MAX_DIGIT_BITS ? 2 : 4);
	FlashSortItem *spare = flash_alloc(count * sizeof(FlashSortItem));

	for (uint32_t shift = 0; shift < length; shift += 2 * bits)
	{
		distribute(items, spare, count, shift, bits);
		distribute(spare, items, count, shift + bits, bits);
	}
	flash_free(spare);
}
