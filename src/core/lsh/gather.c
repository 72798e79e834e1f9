/*
 * gather.c
 *	  The gather stage on the CPU.
 */
#include "core/lsh/gather.h"

#include <string.h>

/* Every reservoir is a cache miss, so this many are asked for ahead. */
#define LOOKAHEAD 8

void
flash_gather(const FlashExtent *extents, size_t count, uint32_t *rows)
{
	for (size_t i = 0; i < count; i++)
	{
		if (i + LOOKAHEAD < count)
			__builtin_prefetch(extents[i + LOOKAHEAD].rows);
		memcpy(rows, extents[i].rows, extents[i].count * sizeof(uint32_t));
		rows += extents[i].count;
	}
}
