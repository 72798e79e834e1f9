/*
 * random.h
 *	  Seeded bit mixing: the source of everything that looks random in an index.
 *
 * Stored records depend on these functions, so they can never change.  The
 * constants are those of SplitMix64 (Steele, Lea and Flood) and of MurmurHash3 (Appleby).
 */
#ifndef FLASH_UTIL_RANDOM_H
#define FLASH_UTIL_RANDOM_H

#include <stdint.h>

/* Each use of a seed draws from a stream of its own. */
typedef enum FlashStream
{
	FLASH_STREAM_ROTATION = 1,
	FLASH_STREAM_PROJECTION,
	FLASH_STREAM_BUCKET,
	FLASH_STREAM_RESERVOIR,
	FLASH_STREAM_ELEMENT
} FlashStream;

/* Both mixers are one-to-one. */
static inline uint64_t
flash_mix64(uint64_t x)
{
	x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
	x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
	return x ^ (x >> 31);
}

static inline uint32_t
flash_mix32(uint32_t x)
{
	x = (x ^ (x >> 16)) * 0x85ebca6bU;
	x = (x ^ (x >> 13)) * 0xc2b2ae35U;
	return x ^ (x >> 16);
}

/* The nth word of a stream. */
static inline uint64_t
flash_random(uint64_t seed, FlashStream stream, uint32_t n)
{
	uint64_t position = (uint64_t) stream << 32 | n;

	return flash_mix64(flash_mix64(seed) + position * 0x9e3779b97f4a7c15U);
}

static inline uint64_t
flash_element_salt(uint64_t seed)
{
	return flash_random(seed, FLASH_STREAM_ELEMENT, 0);
}

/* Hashes a set's element or a feature's index.  One-to-one, so all 64 bits count. */
static inline uint64_t
flash_hash_element(uint64_t element, uint64_t salt)
{
	return flash_mix64(element * 0x9e3779b97f4a7c15U + salt);
}

/* Maps a well-mixed word evenly to [0, range). */
static inline uint32_t
flash_reduce(uint32_t word, uint32_t range)
{
	return (uint32_t) (((uint64_t) word * range) >> 32);
}

#endif /* FLASH_UTIL_RANDOM_H */
