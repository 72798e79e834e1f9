/*
 * shingle.h
 *	  A text as the set of hashes of its runs of characters or words.
 *
 * Users store these hashes, so their values can never change.
 */
#ifndef FLASH_VALUES_SHINGLE_H
#define FLASH_VALUES_SHINGLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A polynomial modulo 2^64 has collisions that hold for any base, but only in far longer runs. */
#define FLASH_MAX_SHINGLE_SIZE 256

typedef struct FlashShingling
{
	uint32_t size; /* units in a shingle, from 1 */
	bool words;	   /* a unit is a run of anything but white space, not a code point */
	bool fold;	   /* lower ASCII letters, turn runs of white space into a space, and trim */
} FlashShingling;

typedef struct FlashShingles
{
	int64_t *hashes; /* ascending and distinct; from flash_alloc() */
	uint32_t count;
} FlashShingles;

/*
 * The text is UTF-8, which the caller has normalized.  With no unit it has no shingle, and with
 * fewer than 'size' it has one.  Returns false if it has more than FLASH_MAX_KEYS, with repeats.
 */
extern bool flash_shingle(const char *text, size_t length, FlashShingling how,
						  FlashShingles *shingles);

#endif /* FLASH_VALUES_SHINGLE_H */
