/*
 * filter_columns.c
 *	  Sorts a segment's filter keys.
 */
#include "core/build/filter_columns.h"

#include <string.h>

#include "core/util/host.h"

#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

/* One pass of a radix sort of row numbers.  The filter keys stay in the order of the rows. */
static void
sort_by_digit(const uint64_t *filter_keys, int shift, const uint32_t *from, uint32_t *to,
			  uint32_t count)
{
	uint32_t starts[DIGITS + 1] = {0};

	flash_check_interrupts();
	for (uint32_t i = 0; i < count; i++)
		starts[(filter_keys[from[i]] >> shift) % DIGITS + 1]++;
	for (uint32_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (uint32_t i = 0; i < count; i++)
		to[starts[(filter_keys[from[i]] >> shift) % DIGITS]++] = from[i];
}

static void
order_column(FlashSegment *segment, uint32_t number)
{
	FlashColumn column = flash_segment_column(segment, number);
	uint32_t rows = segment->header->rows;
	uint32_t nulls = 0;
	uint32_t count = 0;
	uint64_t varying = 0;

	/* Until the places are known, their array is the sort's second buffer. */
	for (uint32_t row = 0; row < rows; row++)
	{
		const FlashRow *source = flash_segment_row(segment, row);

		column.filter_keys[row] = flash_row_filter_keys(&segment->layout, source)[number];
		if (source->nulls >> number & 1)
			column.rows[nulls++] = row;
		else
		{
			column.places[count++] = row;
			varying |= column.filter_keys[row] ^ column.filter_keys[column.places[0]];
		}
	}

	memcpy(column.rows + nulls, column.places, count * sizeof(uint32_t));
	for (int shift = 0; shift < 64; shift += DIGIT_BITS)
	{
		if ((varying >> shift) % DIGITS == 0)
			continue;
		sort_by_digit(column.filter_keys, shift, column.rows + nulls, column.places, count);
		memcpy(column.rows + nulls, column.places, count * sizeof(uint32_t));
	}

	for (uint32_t place = 0; place < rows; place++)
		column.places[column.rows[place]] = place;
	for (uint32_t row = 0; row < rows; row++)
		column.filter_keys[column.places[row]] =
			flash_row_filter_keys(&segment->layout, flash_segment_row(segment, row))[number];
	segment->header->nulls[number] = nulls;
}

void
flash_order_filter_keys(FlashSegment *segment)
{
	for (uint32_t number = 0; number < segment->header->columns; number++)
		order_column(segment, number);
}
