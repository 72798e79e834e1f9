/*
 * filter_columns.c
 *	  Sorts a segment's filter keys.
 *
 * Until a column is sorted, it has the keys in the order of the rows, and each row's place only
 * tells whether its key is NULL.  The sort writes at random to private memory alone, since the
 * kernel would write the pages of a file back again and again.
 */
#include "core/build/filter_columns.h"

#include <string.h>

#include "core/util/host.h"

#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

#define ROWS_PER_CHECK ((uint32_t) 1 << 20)

void
flash_copy_filter_keys(const FlashSegment *segment, FlashWindow window)
{
	for (uint32_t number = 0; number < segment->header->columns; number++)
	{
		FlashColumn column = flash_segment_column(segment, number);

		for (uint32_t row = window.first; row < flash_window_end(window); row++)
		{
			const FlashRow *source = flash_segment_row(segment, row);

			column.filter_keys[row] = flash_row_filter_keys(&segment->layout, source)[number];
			column.places[row] = source->nulls >> number & 1;
		}
	}
}

static inline void
check_now_and_then(uint32_t n)
{
	if (n % ROWS_PER_CHECK == 0)
		flash_check_interrupts();
}

/* One pass of a radix sort of row numbers.  The filter keys stay in the order of the rows. */
static void
sort_by_digit(const uint64_t *filter_keys, int shift, const uint32_t *from, uint32_t *to,
			  uint32_t count)
{
	uint32_t starts[DIGITS + 1] = {0};

	for (uint32_t i = 0; i < count; i++)
	{
		check_now_and_then(i);
		starts[(filter_keys[from[i]] >> shift) % DIGITS + 1]++;
	}
	for (uint32_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (uint32_t i = 0; i < count; i++)
	{
		check_now_and_then(i);
		to[starts[(filter_keys[from[i]] >> shift) % DIGITS]++] = from[i];
	}
}

/* Sets the column's rows, and returns the number of NULLs.  'from' and 'to' have room for all. */
static uint32_t
sort_rows(FlashColumn column, uint32_t rows, uint32_t *from, uint32_t *to)
{
	uint32_t nulls = 0;
	uint32_t count = 0;
	uint64_t varying = 0;

	for (uint32_t row = 0; row < rows; row++)
	{
		check_now_and_then(row);
		if (column.places[row])
			column.rows[nulls++] = row;
		else
		{
			from[count++] = row;
			varying |= column.filter_keys[row] ^ column.filter_keys[from[0]];
		}
	}

	for (int shift = 0; shift < 64; shift += DIGIT_BITS)
	{
		uint32_t *sorted = to;

		if ((varying >> shift) % DIGITS == 0)
			continue;
		sort_by_digit(column.filter_keys, shift, from, to, count);
		to = from;
		from = sorted;
	}
	memcpy(column.rows + nulls, from, count * sizeof(uint32_t));
	return nulls;
}

static void
order_column(FlashSegment *segment, uint32_t number)
{
	FlashColumn column = flash_segment_column(segment, number);
	uint32_t rows = segment->header->rows;
	uint32_t *numbers = flash_alloc((size_t) 2 * rows * sizeof(uint32_t));
	uint64_t *filter_keys;

	segment->header->nulls[number] = sort_rows(column, rows, numbers, numbers + rows);
	for (uint32_t place = 0; place < rows; place++)
	{
		check_now_and_then(place);
		numbers[column.rows[place]] = place;
	}
	memcpy(column.places, numbers, rows * sizeof(uint32_t));
	flash_free(numbers);

	filter_keys = flash_alloc(rows * sizeof(uint64_t));
	for (uint32_t place = 0; place < rows; place++)
	{
		check_now_and_then(place);
		filter_keys[place] = column.filter_keys[column.rows[place]];
	}
	memcpy(column.filter_keys, filter_keys, rows * sizeof(uint64_t));
	flash_free(filter_keys);
}

void
flash_order_filter_keys(FlashSegment *segment)
{
	for (uint32_t number = 0; number < segment->header->columns; number++)
		order_column(segment, number);
}
