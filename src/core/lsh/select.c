/*
 * select.c
 *	  The select stage on the CPU: counts in a table, then cuts by a histogram of the counts.
 */
#include "core/lsh/select.h"

#include <stdbool.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/numeric.h"
#include "core/util/random.h"

typedef struct Tally
{
	uint32_t row;
	uint32_t count; /* 0 where the place is free */
} Tally;

static void
count_exactly(const uint32_t *rows, size_t count, Tally *table, size_t size)
{
	for (size_t i = 0; i < count; i++)
	{
		size_t place = flash_mix32(rows[i]) & (size - 1);

		while ((table[place].count > 0) & (table[place].row != rows[i]))
			place = (place + 1) & (size - 1);
		table[place].row = rows[i];
		table[place].count++;
	}
}

/* Returns false if the stripe had no room, in which case each of its rows has lost a count. */
static bool
count_in_stripe(Tally *stripe, uint32_t row)
{
	Tally *place = NULL;

	for (Tally *tally = stripe; tally < stripe + FLASH_STRIPE_TALLIES; tally++)
		if (tally->count > 0 ? tally->row == row : place == NULL)
			place = tally;

	if (place != NULL)
		*place = (Tally){row, place->count + 1};
	else
		for (int i = 0; i < FLASH_STRIPE_TALLIES; i++)
			stripe[i].count--;
	return place != NULL;
}

/* Returns the most counts that a row has lost. */
static uint32_t
count_lossily(const uint32_t *rows, size_t count, Tally *table, uint32_t stripes)
{
	uint32_t *losses = flash_alloc(stripes * sizeof(uint32_t));
	uint32_t most = 0;

	memset(losses, 0, stripes * sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
	{
		size_t stripe = flash_reduce(flash_mix32(rows[i]), stripes);

		losses[stripe] += !count_in_stripe(table + stripe * FLASH_STRIPE_TALLIES, rows[i]);
		most = FLASH_MAX(most, losses[stripe]);
	}
	flash_free(losses);
	return most;
}

/* Moves the tallies in use to the start of the table, and returns how many there are. */
static size_t
compact(Tally *table, size_t size)
{
	size_t distinct = 0;

	for (size_t place = 0; place < size; place++)
	{
		table[distinct] = (Tally){table[place].row, FLASH_MIN(table[place].count, FLASH_MAX_COUNT)};
		distinct += table[distinct].count > 0;
	}
	return distinct;
}

/* Moves the 'wanted' rows with the least flash_mix32() to the front, by radix selection. */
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

/* Gives the rows of the 'wanted' greatest tallies, and returns the greatest count of the others. */
static uint32_t
take_greatest(const Tally *tallies, size_t distinct, size_t wanted, uint32_t *rows)
{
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
	return tied;
}

size_t
flash_select(FlashSelection selection, uint32_t *rows, size_t count, size_t wanted, uint32_t *cut)
{
	size_t size = selection == FLASH_SELECT_LOSSY
					  ? (size_t) flash_lossy_stripes(wanted) * FLASH_STRIPE_TALLIES
					  : (size_t) 2 << flash_log2((uint32_t) (2 * count) | 1);
	Tally *tallies = flash_alloc(size * sizeof(Tally));
	uint32_t lost = 0;
	size_t distinct;

	memset(tallies, 0, size * sizeof(Tally));
	if (selection == FLASH_SELECT_LOSSY)
		lost = count_lossily(rows, count, tallies, flash_lossy_stripes(wanted));
	else
		count_exactly(rows, count, tallies, size);

	distinct = compact(tallies, size);
	*cut = take_greatest(tallies, distinct, wanted, rows) + lost + 1;
	flash_free(tallies);
	return FLASH_MIN(distinct, wanted);
}
