/*
 * heavy.c
 *	  Keeps the list of a sketch's heaviest keys.
 */
#include "core/sketch/heavy.h"

#include <stdlib.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/numeric.h"

#define FIRST_CAPACITY 8

/* The slot that has this hash, or the free one where it belongs. */
static uint16_t *
find_slot(const FlashHeavy *list, uint64_t hash)
{
	uint32_t mask = 2 * list->capacity - 1;
	uint32_t at = hash & mask;

	while (list->slots[at] != 0 && list->keys[list->slots[at] - 1].hash != hash)
		at = (at + 1) & mask;
	return &list->slots[at];
}

static void
fill_slots(FlashHeavy *list)
{
	memset(list->slots, 0, 2 * list->capacity * sizeof(uint16_t));
	for (uint32_t i = 0; i < list->count; i++)
		*find_slot(list, list->keys[i].hash) = i + 1;
}

/* The keys and the hash table's slots share one allocation. */
static void
grow(FlashHeavy *list)
{
	uint32_t capacity = FLASH_MAX(2 * list->capacity, FIRST_CAPACITY);
	FlashHeavyKey *keys = flash_alloc(capacity * (sizeof(FlashHeavyKey) + 2 * sizeof(uint16_t)));

	if (list->keys != NULL)
	{
		memcpy(keys, list->keys, list->count * sizeof(FlashHeavyKey));
		flash_free(list->keys);
	}
	list->keys = keys;
	list->capacity = capacity;
	list->slots = (uint16_t *) (keys + capacity);
	fill_slots(list);
}

bool
flash_heavy_has(const FlashHeavy *list, uint64_t hash)
{
	return list->count > 0 && *find_slot(list, hash) != 0;
}

void
flash_heavy_insert(FlashHeavy *list, FlashHeavyKey key)
{
	if (list->count == list->capacity)
		grow(list);
	key.bytes = memcpy(flash_alloc(key.size + 1), key.bytes, key.size);
	list->keys[list->count++] = key;
	list->bytes += key.size;
	*find_slot(list, key.hash) = list->count;
}

static int
compare_keys(const void *left, const void *right)
{
	const FlashHeavyKey *a = left;
	const FlashHeavyKey *b = right;
	int order;

	if (a->estimate != b->estimate)
		return a->estimate > b->estimate ? -1 : 1;
	if ((order = memcmp(a->bytes, b->bytes, FLASH_MIN(a->size, b->size))) != 0)
		return order;
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return (a->hash > b->hash) - (a->hash < b->hash);
}

static void
drop_last(FlashHeavy *list)
{
	const FlashHeavyKey *key = &list->keys[--list->count];

	list->bytes -= key->size;
	flash_free((void *) key->bytes);
}

void
flash_heavy_prune(FlashHeavy *list, const FlashMatrix *matrix)
{
	if (list->count == 0)
		return;
	for (uint32_t i = 0; i < list->count; i++)
		list->keys[i].estimate = flash_matrix_estimate(matrix, list->keys[i].hash);
	qsort(list->keys, list->count, sizeof(FlashHeavyKey), compare_keys);

	while (list->count > FLASH_HEAVY_KEYS || list->bytes > FLASH_HEAVY_BYTES)
	{
		drop_last(list);
		list->survivors = list->count;
	}
	fill_slots(list);
}

int64_t
flash_heavy_floor(const FlashHeavy *list, const FlashMatrix *matrix)
{
	int64_t least = list->survivors > 0 ? INT64_MAX : INT64_MIN;

	for (uint32_t i = 0; i < list->survivors; i++)
	{
		int64_t estimate = flash_matrix_estimate(matrix, list->keys[i].hash);

		least = FLASH_MIN(least, estimate);
	}
	return least;
}

void
flash_heavy_free(FlashHeavy *list)
{
	while (list->count > 0)
		drop_last(list);
	if (list->keys != NULL)
		flash_free(list->keys);
}
