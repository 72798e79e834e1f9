/*
 * sign.c
 *	  Computes the signatures of rows from their codes and their cells' centroids, or else
 *	  their short codes or their blocks of bits.
 */
#include "core/build/sign.h"

#include "core/quantize/dense.h"

/* A residual is the difference of two vectors that are no longer than about 1. */
FLASH_INLINE uint16_t
round_length(float length)
{
	uint32_t bits = FLASH_MAX(flash_float_bits(length), FLASH_LEAST_LENGTH_BITS);

	return (uint16_t) ((bits - FLASH_LEAST_LENGTH_BITS + (1U << (FLASH_LENGTH_SHIFT - 1))) >>
					   FLASH_LENGTH_SHIFT);
}

FLASH_INLINE uint16_t
round_offset(float offset)
{
	uint32_t away_from_zero = offset < 0 ? (1U << FLASH_OFFSET_SHIFT) - 1 : 0;

	return (uint16_t) ((flash_float_bits(offset) + away_from_zero) >> FLASH_OFFSET_SHIFT);
}

/* Writes a row's signature, and the numbers that go with it, into its block. */
FLASH_INLINE void
sign_row(const FlashSegment *segment, size_t row)
{
	const FlashHash *hash = flash_segment_hash(segment, row);
	const float *centroid = flash_cell_centroid(segment, flash_row_cell(segment, (uint32_t) row));
	FlashBlock *block = flash_segment_block(segment, row / FLASH_BLOCK_ROWS);
	size_t lane = row % FLASH_BLOCK_ROWS;
	uint32_t width = segment->pack.width;
	float residual[FLASH_MAX_WIDTH];
	float magnitudes[32] = {0};
	float offsets[32] = {0};
	float squares;

	flash_dense_residual(hash, width, centroid, residual);
	for (size_t start = 0; start < width; start += 32)
	{
		uint32_t signs = flash_sign_bits(residual + start);

#pragma omp simd
		for (size_t i = 0; i < 32; i++)
		{
			float shift = centroid[start + i] - segment->mean[start + i];

			magnitudes[i] += fabsf(residual[start + i]);
			offsets[i] += residual[start + i] > 0 ? shift : -shift;
		}
		for (size_t byte = 0; byte < sizeof(signs); byte++)
			block->signs[start / 8 + byte][lane] = (uint8_t) (signs >> 8 * byte);
	}
	for (size_t half = 16; half > 0; half /= 2)
	{
		for (size_t i = 0; i < half; i++)
		{
			magnitudes[i] += magnitudes[i + half];
			offsets[i] += offsets[i + half];
		}
	}

	squares = flash_sum_squares(residual, width);
	block->radius[lane] = round_length(sqrtf(squares));

	/* The other numbers are those of the residual once it is stretched to that radius. */
	block->gain[lane] = round_length(
		magnitudes[0] > 0 ? flash_block_radius(block, lane) * sqrtf(squares) / magnitudes[0] : 0);
	block->offset[lane] = round_offset(offsets[0] * flash_block_gain(block, lane));
	block->norm[lane] = hash->norm;
}

FLASH_SIMD_VARIANTS(void, sign_row, (const FlashSegment *segment, size_t row),
					sign_row(segment, row))

static void
shorten_row(const FlashSegment *segment, size_t row)
{
	const FlashHash *hash = flash_segment_hash(segment, row);
	FlashShortBlock *block = flash_short_block(segment, row / FLASH_BLOCK_ROWS);
	size_t lane = row % FLASH_BLOCK_ROWS;
	uint32_t words[FLASH_SHORT_WORDS];

	flash_shorten(&segment->header->shape, hash->code, words);
	for (size_t word = 0; word < FLASH_SHORT_WORDS; word++)
		block->words[word][lane] = words[word];
	block->norm[lane] = hash->norm;
}

void
flash_sign_rows(const FlashSegment *segment, FlashWindow window)
{
	for (uint32_t row = window.first; row < flash_window_end(window); row++)
	{
		if (flash_has_signatures(segment))
			FLASH_SIMD_PICK(sign_row)(segment, row);
		else if (flash_has_short_codes(segment))
			shorten_row(segment, row);
		else
			flash_copy_to_block(segment, row);
	}
}
