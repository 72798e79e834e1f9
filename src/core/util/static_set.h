/*
 * static_set.h
 *	  An immutable hash set of 64-bit keys, for looking up many keys in one set.
 *
 * Keys are grouped by their hash.  Most groups are empty or hold one key, and both cases take the
 * same path: one comparison, with the first key at or after the group's start.  Larger groups are
 * searched by bisection, so a lookup takes logarithmic time even if all keys collide.
 */
#ifndef FLASH_UTIL_STATIC_SET_H
#define FLASH_UTIL_STATIC_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FLASH_STATIC_SET_MULTIPLIER 0x9e3779b97f4a7c15U

typedef struct FlashStaticSet
{
	uint32_t count;
	int shift;
	uint32_t *starts;	 /* for each group and one more: its first place */
	int64_t *keys;		 /* by place; the first is repeated after the last */
	uint32_t *positions; /* by place: where that key was in the input */
} FlashStaticSet;

/*
 * The keys must be sorted, and are copied.  A roomy set has more groups, so it takes longer to
 * build and is faster to search.  Its memory is from flash_alloc().
 */
extern FlashStaticSet flash_static_set_build(const int64_t *keys, uint32_t count, bool roomy);

/* How many of these keys it holds. */
extern uint32_t flash_static_set_count(const FlashStaticSet *static_set, const int64_t *keys,
									   uint32_t count);

static inline size_t
flash_static_set_group(const FlashStaticSet *static_set, int64_t key)
{
	return ((uint64_t) key * FLASH_STATIC_SET_MULTIPLIER) >> static_set->shift;
}

/* Returns the key's place, or that of another key if it is absent.  The set must not be empty. */
static inline uint32_t
flash_static_set_place(const FlashStaticSet *static_set, int64_t key)
{
	const uint32_t *start = &static_set->starts[flash_static_set_group(static_set, key)];
	uint32_t place = start[0];
	uint32_t size = start[1] - place;

	for (; __builtin_expect(size > 1, 0); size -= size / 2)
		place += static_set->keys[place + size / 2] <= key ? size / 2 : 0;
	return place;
}

#endif /* FLASH_UTIL_STATIC_SET_H */
