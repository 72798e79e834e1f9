/*
 * bits.c
 *	  The functions for bit vectors.  Their bounds are exact, to within the rounding of a division.
 */
#include "core/quantize/bits.h"

#include "core/quantize/family.h"
#include "core/quantize/popcount.h"
#include "core/values/hamming.h"

#define CODE_BITS 128

static size_t
bits_code_size(const FlashShape *shape)
{
	return flash_round_up(shape->dimensions, CODE_BITS) / 8;
}

/* The operand is a copy of the code. */
static size_t
bits_operand_size(const FlashShape *shape, uint32_t count)
{
	return bits_code_size(shape);
}

static void
finish_hash(const FlashShape *shape, FlashHash *hash)
{
	hash->norm = (float) flash_count_ones(hash->code, bits_code_size(shape));
	hash->scale = hash->error = 0;
}

static void
bits_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	memset(hash->code, 0, bits_code_size(shape));
	memcpy(hash->code, value->bits, flash_divide_up(value->count, 8));
	finish_hash(shape, hash);
}

static void
bits_prepare_hash(FlashQuery *query)
{
	memcpy(query->operand, query->hash->code, query->operand_size);
}

static void
bits_prepare(FlashQuery *query, const FlashValue *value)
{
	bits_hash(&query->shape, value, query->hash);
	bits_prepare_hash(query);
}

static void
bits_bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
				 float *dissimilarities)
{
	for (uint32_t row = 0; row < count; row++)
	{
		uint64_t differing =
			flash_count_differing(hashes[row]->code, query->operand, query->operand_size);

		dissimilarities[row] = flash_bits_dissimilarity(&query->terms, query->terms.metric,
														(int) differing, hashes[row]->norm);
	}
}

static double
bits_measure(const FlashShape *shape, FlashMetric metric, const FlashHash *row,
			 const FlashHash *query)
{
	uint64_t differing = flash_count_differing(row->code, query->code, bits_code_size(shape));

	if (metric == FLASH_HAMMING)
		return (double) differing;
	return flash_bits_jaccard((uint64_t) (row->norm + query->norm), differing);
}

/*
 * The centre has the bits that are set most often, and as many of them as the rows have on average.
 * A majority vote would leave hardly any bit of sparse vectors.
 */
static void
bits_find_centre(const FlashShape *shape, const FlashHash *const *hashes, uint32_t count,
				 FlashHash *centre)
{
	size_t size = bits_code_size(shape);
	uint8_t votes[FLASH_MAX_BITS];
	uint32_t with_votes[FLASH_MAX_CENTRED + 1] = {0};
	uint32_t least = count;
	uint32_t left = 0;

	memset(votes, 0, 8 * size);
	for (uint32_t row = 0; row < count; row++)
	{
		left += (uint32_t) hashes[row]->norm;
		for (size_t bit = 0; bit < 8; bit++)
			for (size_t i = 0; i < size; i++)
				votes[bit * size + i] += hashes[row]->code[i] >> bit & 1;
	}
	for (size_t i = 0; i < 8 * size; i++)
		with_votes[votes[i]]++;
	for (left = (left + count / 2) / FLASH_MAX(count, 1); least > 1 && with_votes[least] < left;)
		left -= with_votes[least--];

	/* Of the bits with the least votes that count, only so many are left to set. */
	memset(centre->code, 0, size);
	for (size_t i = 0; i < 8 * size; i++)
	{
		bool breaks_tie = votes[i] == least && left > 0;

		left -= breaks_tie;
		centre->code[i % size] |= (votes[i] > least || breaks_tie) << i / size;
	}
	finish_hash(shape, centre);
}

void
flash_set_block_bits(FlashBitBlock *block, size_t lane, const FlashShape *shape,
					 const FlashHash *hash)
{
	block->ones[lane] = (uint16_t) hash->norm;
	for (size_t word = 0; word < flash_bit_words(shape); word++)
		memcpy(&block->words[word][lane], hash->code + word * sizeof(uint32_t), sizeof(uint32_t));
}

/* The Jaccard distance is 2 h / (ones + h).  One more bit covers all rounding. */
int32_t
flash_most_differing(FlashMetric metric, double radius, double ones)
{
	if (metric == FLASH_JACCARD)
		radius = radius < 1 ? radius * ones / (2 - radius) + 1 : FLASH_MAX_BITS;
	return (int32_t) FLASH_MAX(FLASH_MIN(radius, FLASH_MAX_BITS), -1);
}

/* 'metric' is always a constant, so that a loop is compiled for each. */
FLASH_INLINE uint32_t
key_rows(FlashTerms terms, FlashMetric metric, const FlashBitBlock *block, const int32_t *differing,
		 float limit, float *restrict keys)
{
	uint32_t within = 0;

#pragma omp simd reduction(| : within)
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		float ones = block->ones[i];

		keys[i] = flash_key(&terms, metric,
							flash_bits_dissimilarity(&terms, metric, differing[i], ones), ones);
		within |= (uint32_t) (keys[i] <= limit) << i;
	}
	return within;
}

FLASH_SIMD_VARIANTS(uint32_t, key_rows,
					(const FlashTerms *terms, const FlashBitBlock *block, const int32_t *differing,
					 float limit, float *keys),
					return terms->metric == FLASH_HAMMING
							   ? key_rows(*terms, FLASH_HAMMING, block, differing, limit, keys)
							   : key_rows(*terms, FLASH_JACCARD, block, differing, limit, keys))

uint32_t
flash_key_bit_block(const FlashQuery *query, const FlashBitBlock *block, int32_t most, float limit,
					float *keys)
{
	FlashBitPattern pattern = {flash_bit_words(&query->shape), query->operand};
	int32_t differing[FLASH_BLOCK_ROWS];

	if (flash_compare_bits(&pattern, block->words, most, differing) == 0)
		return 0;
	return FLASH_SIMD_PICK(key_rows)(&query->terms, block, differing, limit, keys);
}

FLASH_INLINE void
count_blocks(const FlashQuery *query, const char *first, size_t blocks, float *restrict distances)
{
	FlashBitPattern pattern = {flash_bit_words(&query->shape), query->operand};
	size_t size = flash_bit_block_size(&query->shape);

	for (size_t block = 0; block < blocks; block++)
	{
		int32_t differing[FLASH_BLOCK_ROWS];

		(void) flash_compare_bits(&pattern, ((const FlashBitBlock *) (first + block * size))->words,
								  FLASH_MAX_BITS, differing);
		for (size_t i = 0; i < FLASH_BLOCK_ROWS; i++)
			distances[block * FLASH_BLOCK_ROWS + i] = (float) differing[i];
	}
}

FLASH_SIMD_VARIANTS(void, count_blocks,
					(const FlashQuery *query, const char *first, size_t blocks, float *distances),
					count_blocks(query, first, blocks, distances))

void
flash_count_bit_blocks(const FlashQuery *query, const FlashBitBlock *first, size_t blocks,
					   float *distances)
{
	FLASH_SIMD_PICK(count_blocks)(query, (const char *) first, blocks, distances);
}

const FlashFamily flash_bits_family = {
	.name = "bit vectors",
	.max_dimensions = FLASH_MAX_BITS,
	.is_lossless = true,
	.hash_bits = 1,
	.first_wanted = 16,
	.join_extra_wanted = 1,
	.code_size = bits_code_size,
	.operand_size = bits_operand_size,
	.hash = bits_hash,
	.prepare = bits_prepare,
	.bound_codes = bits_bound_codes,
	.prepare_hash = bits_prepare_hash,
	.find_centre = bits_find_centre,
	.measure = bits_measure,
};
