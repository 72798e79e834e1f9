/*
 * static_set.c
 *	  Builds a static set, by a counting sort on the keys' groups.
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

FlashStaticSet
flash_static_set_build(const int64_t *keys, uint32_t count, bool roomy)
{
	int bits = group_bits(count, roomy);
	size_t groups = (size_t) 1 << bits;
	FlashStaticSet static_set = {.count = count,
								 .shift = 64 - bits,
								 .starts = flash_alloc((groups + 1) * sizeof(uint32_t)),
								 .keys = flash_alloc((count + 1) * sizeof(int64_t)),
								 .positions = flash_alloc((count + 1) * sizeof(uint32_t))};
	uint32_t end = 0;

	memset(static_set.starts, 0, (groups + 1) * sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++)
		static_set.starts[flash_static_set_group(&static_set, keys[i])]++;
	for (size_t group = 0; group <= groups; group++)
		static_set.starts[group] = end += static_set.starts[group];

	flash_check_interrupts();
	for (uint32_t i = count; i-- > 0;)
	{
		uint32_t place = --static_set.starts[flash_static_set_group(&static_set, keys[i])];

		static_set.keys[place] = keys[i];
		static_set.positions[place] = i;
	}

	/* Empty groups at the end lead here.  A key of the set is never looked for in those. */
	if (count > 0)
		static_set.keys[count] = static_set.keys[0];
	return static_set;
}

uint32_t
flash_static_set_count(const FlashStaticSet *static_set, const int64_t *keys, uint32_t count)
{
	uint32_t found = 0;

	if (static_set->count == 0)
		return 0;

	flash_check_interrupts();
	for (uint32_t i = 0; i < count; i++)
		found += static_set->keys[flash_static_set_place(static_set, keys[i])] == keys[i];
	return found;
}
