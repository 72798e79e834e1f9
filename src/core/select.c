/*
 * select.c
 *	  The select stage on the CPU: counts in a hash table, then cuts by a histogram of the counts.
 */
#include "core/select.h"

#include <string.h>

#include "core/host.h"
#include "core/numeric.h"
#include "core/random.h"

typedef struct Tally
{
	uint32_t row;
	uint32_t count; /* 0 where the place is free */
} Tally;

/* Leaves one tally for each distinct row at the start of the table, and returns how many. */
static size_t
count_rows(const uint32_t *rows, size_t count, Tally *table, size_t size)
{
	size_t distinct = 0;

	memset(table, 0, size * sizeof(Tally));
	for (size_t i = 0; i < count; i++)
	{
		size_t place = flash_mix32(rows[i]) & (size - 1);

		while (table[place].count > 0 && table[place].row != rows[i])
			place = (place + 1) & (size - 1);
		table[place].row = rows[i];
		table[place].count += table[place].count < FLASH_MAX_COUNT;
	}

	for (size_t place = 0; place < size; place++)
	{
		table[distinct] = table[place];
		distinct += table[distinct].count > 0;
	}
	return distinct;
}

/* Moves the 'wanted' rows with the least mixed numbers to the front, a bit of those at a time. */
static void
break_ties(uint32_t *rows, size_t count, size_t wanted)
{
	for (int bit = 31; wanted > 0 && wanted < count; bit--)
	{
		size_t zeros = 0;

		for (size_t i = 0; i < count; i++)
		{
			uint32_t row = rows[i];

			rows[i] = rows[zeros];
			rows[zeros] = row;
			zeros += !(flash_mix32(row) >> bit & 1);
		}
		if (zeros <= wanted)
		{
			rows += zeros;
			count -= zeros;
			wanted -= zeros;
		}
		else
			count = zeros;
	}
}

size_t
flash_select(uint32_t *rows, size_t count, size_t wanted, uint32_t *cut)
{
	size_t size = (size_t) 2 << flash_log2((uint32_t) (count + count / 2) | 1);
	Tally *tallies = flash_alloc(size * sizeof(Tally));
	size_t distinct = count_rows(rows, count, tallies, size);
	size_t histogram[FLASH_MAX_COUNT + 1] = {0};
	uint32_t tied = FLASH_MAX_COUNT; /* the count at which there is no room for all */
	size_t above = 0;

	for (size_t i = 0; i < distinct; i++)
		histogram[tallies[i].count]++;
	while (tied > 0 && above + histogram[tied] <= wanted)
		above += histogram[tied--];

	for (size_t i = 0, sure = 0, unsure = above; i < distinct; i++)
	{
		if (tallies[i].count > tied)
			rows[sure++] = tallies[i].row;
		else if (tallies[i].count == tied)
			rows[unsure++] = tallies[i].row;
	}
	break_ties(rows + above, histogram[tied], wanted - above);

	flash_free(tallies);
	*cut = tied + 1;
	return FLASH_MIN(distinct, wanted);
}
