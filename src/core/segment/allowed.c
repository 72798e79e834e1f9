/*
 * allowed.c
 *	  Counts and finds the allowed rows of a segment, and stores them as a bitmap.
 */
#include "core/segment/allowed.h"

#include "core/util/host.h"

/* Empty words are skipped this many at a time. */
#define SKIPPED_WORDS 8

/* The wider instruction sets imply an instruction that counts bits. */
FLASH_INLINE uint32_t
count_bits(const uint32_t *words, size_t count)
{
	uint32_t bits = 0;

	for (size_t i = 0; i + 1 < count; i += 2)
	{
		uint64_t pair;

		memcpy(&pair, words + i, sizeof(pair));
		bits += __builtin_popcountll(pair);
	}
	return count % 2 == 0 ? bits : bits + __builtin_popcount(words[count - 1]);
}

FLASH_SIMD_VARIANTS(uint32_t, count_bits, (const uint32_t *words, size_t count),
					return count_bits(words, count))

uint32_t
flash_count_allowed(const uint32_t *bitmap, uint32_t first, uint32_t end)
{
	uint32_t last = end - 1;

	if (bitmap == NULL || first == end)
		return end - first;
	return FLASH_SIMD_PICK(count_bits)(bitmap + first / 32, last / 32 - first / 32 + 1) -
		   __builtin_popcount(bitmap[first / 32] & ~(UINT32_MAX << first % 32)) -
		   __builtin_popcount(bitmap[last / 32] >> last % 32 >> 1);
}

uint32_t
flash_count_allowed_blocks(const uint32_t *bitmap, uint32_t first, uint32_t end)
{
	size_t end_block = flash_divide_up(end, FLASH_BLOCK_ROWS);
	uint32_t count = 0;

	if (bitmap == NULL)
		return (uint32_t) end_block - first / FLASH_BLOCK_ROWS;
	for (size_t block = first / FLASH_BLOCK_ROWS; block < end_block; block++)
		count += bitmap[block] != 0;
	return count;
}

static inline bool
are_empty(const uint32_t *words)
{
	uint32_t any = 0;

	for (int i = 0; i < SKIPPED_WORDS; i++)
		any |= words[i];
	return any == 0;
}

uint32_t
flash_first_allowed(const uint32_t *bitmap, uint32_t first, uint32_t end)
{
	size_t words = flash_divide_up(end, 32);
	size_t word = first / 32;
	uint32_t bits;

	if (bitmap == NULL || first >= end)
		return FLASH_MIN(first, end);
	bits = bitmap[word] & UINT32_MAX << first % 32;
	while (bits == 0 && word + SKIPPED_WORDS < words && are_empty(bitmap + word + 1))
		word += SKIPPED_WORDS;
	while (bits == 0 && ++word < words)
		bits = bitmap[word];
	return bits == 0 ? end : FLASH_MIN((uint32_t) word * 32 + __builtin_ctz(bits), end);
}

uint32_t
flash_most_allowed(const FlashAllowedRows *allowed, const FlashSegment *segment)
{
	uint32_t count = flash_count_allowed(allowed->bitmap, 0, segment->header->rows);

	return allowed->range_filter ? FLASH_MIN(count, allowed->range_filter->matches) : count;
}

uint32_t *
flash_store_allowed(const FlashAllowedRows *allowed, const FlashSegment *segment)
{
	size_t blocks = flash_divide_up(segment->header->rows, FLASH_BLOCK_ROWS);
	uint32_t *bitmap = flash_alloc(blocks * sizeof(uint32_t));

	for (size_t block = 0; block < blocks; block++)
		bitmap[block] = flash_allowed_block(allowed, segment, block);
	return bitmap;
}
