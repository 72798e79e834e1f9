/*
 * static_set.c
 *	  Builds a finder, by a counting sort on the keys' groups.
 */
#include "core/util/static_set.h"

#include <string.h>

#include "core/util/host.h"

/* Spare groups save mispredicted branches, which pays only while they fit in the cache. */
#define ROOMY_GROUPS_PER_KEY 12
#define ROOMY_BITS 17

static int
group_bits(uint32_t count, bool roomy)
{
	int bits = 1;

	while ((1U << bits) < count ||
		   (roomy && bits < ROOMY_BITS && (1U << bits) < ROOMY_GROUPS_PER_KEY * count))
		bits++;
	return bits;
}

FlashFinder
flash_finder_build(const int64_t *keys, uint32_t count, bool roomy)
{
	int bits = group_bits(count, roomy);
	size_t groups = (size_t) 1 << bits;
	FlashFinder finder = {.count = count,
						  .shift = 64 - bits,
						  .starts = flash_alloc((groups + 1) * sizeof(uint32_t)),
						  .keys = flash_alloc((count + 1) * sizeof(int64_t)),
						  .positions = flash_alloc((count + 1) * sizeof(uint32_t))};
	uint32_t end = 0;

	memset(finder.starts, 0, (groups + 1) * sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++)
		finder.starts[flash_finder_group(&finder, keys[i])]++;
	for (size_t group = 0; group <= groups; group++)
		finder.starts[group] = end += finder.starts[group];

	flash_check_interrupts();
	for (uint32_t i = count; i-- > 0;)
	{
		uint32_t place = --finder.starts[flash_finder_group(&finder, keys[i])];

		finder.keys[place] = keys[i];
		finder.positions[place] = i;
	}

	/* Empty groups at the end lead here.  A key of the set is never looked for in those. */
	if (count > 0)
		finder.keys[count] = finder.keys[0];
	return finder;
}

uint32_t
flash_finder_count(const FlashFinder *finder, const int64_t *keys, uint32_t count)
{
	uint32_t found = 0;

	if (finder->count == 0)
		return 0;

	flash_check_interrupts();
	for (uint32_t i = 0; i < count; i++)
		found += finder->keys[flash_finder_place(finder, keys[i])] == keys[i];
	return found;
}
