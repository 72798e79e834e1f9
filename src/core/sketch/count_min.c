/*
 * count_min.c
 *	  Hashes a sketch's keys, and adds them to its matrix on the CPU.
 */
#include "core/sketch/count_min.h"

#include <string.h>

#include "core/util/host.h"
#include "core/util/numeric.h"

/* Each word is mixed into the whole state, so keys that collide under one seed do not under all. */
uint64_t
flash_hash_bytes(const uint8_t *bytes, size_t size, uint64_t seed)
{
	uint64_t hash = flash_hash_element(size + 1, flash_mix64(seed));

	for (; size > sizeof(uint64_t); size -= sizeof(uint64_t), bytes += sizeof(uint64_t))
		hash = flash_mix64(hash ^ flash_load_word(bytes, sizeof(uint64_t)));
	return flash_mix64(hash ^ flash_load_word(bytes, size));
}

FlashMatrix
flash_matrix_create(uint32_t width, uint32_t depth)
{
	size_t size = (size_t) width * depth * sizeof(int64_t);

	return (FlashMatrix){width, depth, memset(flash_alloc(size), 0, size)};
}

/* A row at a time, since one row may fit a cache that the matrix does not. */
void
flash_matrix_add(const FlashMatrix *matrix, const FlashAdd *adds, size_t count)
{
	const FlashMatrix copy = *matrix; /* which no store can change, so it stays in registers */

	for (uint32_t row = 0; row < copy.depth; row++)
	{
		for (size_t i = 0; i < count; i++)
			copy.counters[flash_matrix_place(&copy, adds[i].hash, row)] += adds[i].weight;
		flash_check_interrupts();
	}
}

int64_t
flash_matrix_estimate(const FlashMatrix *matrix, uint64_t hash)
{
	int64_t least = INT64_MAX;

	for (uint32_t row = 0; row < matrix->depth; row++)
	{
		int64_t counter = matrix->counters[flash_matrix_place(matrix, hash, row)];

		least = FLASH_MIN(least, counter);
	}
	return least;
}

bool
flash_matrix_has_negative(const FlashMatrix *matrix)
{
	int64_t signs = 0;

	for (size_t i = 0; i < flash_matrix_count(matrix); i++)
		signs |= matrix->counters[i];
	return signs < 0;
}
