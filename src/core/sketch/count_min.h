/*
 * count_min.h
 *	  The matrix of a count-min sketch (Cormode and Muthukrishnan), and the hash of its keys.
 *
 * A key has one counter in each row.  An add changes them all, and the least is the key's estimate.
 * Stored sketches depend on both functions that place a key, so those can never change.
 */
#ifndef FLASH_SKETCH_COUNT_MIN_H
#define FLASH_SKETCH_COUNT_MIN_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/util/random.h"

#define FLASH_MAX_SKETCH_WIDTH (1 << 22)
#define FLASH_MAX_SKETCH_DEPTH 32
#define FLASH_MAX_SKETCH_COUNTERS (1 << 24)

typedef struct FlashMatrix
{
	uint32_t width;
	uint32_t depth;
	int64_t *counters; /* row after row */
} FlashMatrix;

typedef struct FlashAdd
{
	uint64_t hash;
	int64_t weight;
} FlashAdd;

static_assert(sizeof(FlashAdd) == 16, "FlashAdd is sent");

static inline bool
flash_matrix_is_allowed(int64_t width, int64_t depth)
{
	return width >= 1 && width <= FLASH_MAX_SKETCH_WIDTH && depth >= 1 &&
		   depth <= FLASH_MAX_SKETCH_DEPTH && width * depth <= FLASH_MAX_SKETCH_COUNTERS;
}

static inline size_t
flash_matrix_count(const FlashMatrix *matrix)
{
	return (size_t) matrix->width * matrix->depth;
}

/* The index of a key's counter in a row, within 'counters'.  Each row mixes the hash anew. */
static inline size_t
flash_matrix_place(const FlashMatrix *matrix, uint64_t hash, uint32_t row)
{
	uint64_t mixed = flash_mix64(hash + (row + 1) * 0x9e3779b97f4a7c15U);

	return (size_t) row * matrix->width + flash_reduce(mixed >> 32, matrix->width);
}

/* Whatever a sketch stores or hashes has its least significant byte first, on any machine. */
static inline uint64_t
flash_load_word(const uint8_t *bytes, size_t size)
{
	uint64_t word = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < size; i++)
		word |= (uint64_t) bytes[i] << 8 * i;
	return word;
}

static inline void
flash_store_word(uint8_t *bytes, size_t size, uint64_t word)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t) (word >> 8 * i);
}

extern uint64_t flash_hash_bytes(const uint8_t *bytes, size_t size, uint64_t seed);

/* All counters are zero. */
extern FlashMatrix flash_matrix_create(uint32_t width, uint32_t depth);

/* The caller must ensure that no counter can overflow, in any order of the adds. */
extern void flash_matrix_add(const FlashMatrix *matrix, const FlashAdd *adds, size_t count);

extern int64_t flash_matrix_estimate(const FlashMatrix *matrix, uint64_t hash);
extern bool flash_matrix_has_negative(const FlashMatrix *matrix);

#endif /* FLASH_SKETCH_COUNT_MIN_H */
