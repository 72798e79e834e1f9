/*
 * heavy.h
 *	  The list of a sketch's heaviest keys.
 *
 * The list only remembers what the keys are.  Their counts always come from the matrix.  It may
 * grow to twice its limits between prunings, which makes the cost of a pruning small for each key.
 */
#ifndef FLASH_SKETCH_HEAVY_H
#define FLASH_SKETCH_HEAVY_H

#include "core/sketch/count_min.h"

/* The most keys, and the most bytes of keys, that are left after pruning. */
#define FLASH_HEAVY_KEYS 1000
#define FLASH_HEAVY_BYTES (256 << 10)

/* The list keeps only this many bytes of a longer key, and its hash. */
#define FLASH_HEAVY_KEY_SIZE 2048

typedef struct FlashHeavyKey
{
	uint64_t hash;
	const uint8_t *bytes;
	uint32_t size;
	bool is_cut;
	int64_t estimate; /* at the last pruning */
} FlashHeavyKey;

/* Zeros are an empty list. */
typedef struct FlashHeavy
{
	FlashHeavyKey *keys;
	uint32_t count;
	uint32_t capacity;
	uint32_t survivors; /* the first keys, which were kept when a pruning dropped others */
	size_t bytes;
	uint16_t *slots; /* a hash table of twice the capacity: a key's place plus 1, or 0 */
} FlashHeavy;

extern bool flash_heavy_has(const FlashHeavy *list, uint64_t hash);

/* Copies a key that the list lacks.  flash_heavy_is_overgrown() must be false. */
extern void flash_heavy_insert(FlashHeavy *list, FlashHeavyKey key);

static inline bool
flash_heavy_is_overgrown(const FlashHeavy *list)
{
	return list->count >= 2 * FLASH_HEAVY_KEYS || list->bytes >= 2 * FLASH_HEAVY_BYTES;
}

/* Whether a pruning would leave one more key, of any size. */
static inline bool
flash_heavy_has_room(const FlashHeavy *list)
{
	return list->count < FLASH_HEAVY_KEYS &&
		   list->bytes + FLASH_HEAVY_KEY_SIZE <= FLASH_HEAVY_BYTES;
}

/* Keeps the heaviest keys that fit, sorted by falling estimate and then by their bytes. */
extern void flash_heavy_prune(FlashHeavy *list, const FlashMatrix *matrix);

/* The estimate that a key must exceed to be worth inserting. */
extern int64_t flash_heavy_floor(const FlashHeavy *list, const FlashMatrix *matrix);

extern void flash_heavy_free(FlashHeavy *list);

#endif /* FLASH_SKETCH_HEAVY_H */
