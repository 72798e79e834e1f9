/*
 * minhash.c
 *	  The functions for sets.  minhash.h describes their codes.
 */
#include "core/quantize/minhash.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/exact_bounds.h"
#include "core/quantize/family.h"

#define CODE_SIZE (FLASH_SET_BINS * FLASH_SYMBOL_BITS / 8)

/* How often two different elements give a bin the same symbol. */
#define COLLISION (1.0F / (1 << FLASH_SYMBOL_BITS))

/* A vectorised round over all bins takes as long as this many bins take one by one. */
#define FEW_BINS 40

#define LANES 8
#define ROWS_AHEAD 3

typedef uint32_t Lanes
	__attribute__((vector_size(LANES * sizeof(uint32_t)), aligned(4), may_alias));

static size_t
set_code_size(const FlashShape *shape)
{
	return CODE_SIZE;
}

/* The query's code, and then a mask of the symbols that are to be compared. */
static size_t
set_operand_size(const FlashShape *shape, uint32_t count)
{
	return 2 * set_code_size(shape);
}

/*
 * lend(), borrow() and sweep() all fill the empty bins, round by round, with the same result.  This
 * one is for few filled bins.
 */
static void
lend(const uint32_t *bins, const uint16_t *filled, uint32_t count, uint32_t *dense)
{
	for (uint32_t round = 0, empty = FLASH_SET_BINS - count; empty > 0; round++)
	{
		uint32_t step = flash_minhash_step(round);

		for (uint32_t i = 0; i < count; i++)
		{
			uint32_t *target = &dense[filled[i] ^ step];
			uint32_t was_empty = *target == FLASH_EMPTY_BIN;

			*target &= bins[filled[i]] | (was_empty - 1);
			empty -= was_empty;
		}
	}
}

/* For few empty bins: does all rounds from this one on. */
static void
borrow(const uint32_t *bins, uint16_t *empty, uint32_t count, uint32_t round, uint32_t *dense)
{
	for (; count > 0; round++)
	{
		uint32_t step = flash_minhash_step(round);
		uint32_t left = 0;

		for (uint32_t i = 0; i < count; i++)
		{
			uint16_t bin = empty[i];

			dense[bin] = bins[bin ^ step];
			empty[left] = bin;
			left += dense[bin] == FLASH_EMPTY_BIN;
		}
		count = left;
	}
}

/* One round for all bins.  Returns the number that are still empty. */
FLASH_INLINE uint32_t
sweep(const uint32_t *bins, uint32_t step, uint32_t *dense)
{
	Lanes left = {0};

	for (uint32_t i = 0; i < FLASH_SET_BINS / LANES; i++)
	{
		Lanes *own = (Lanes *) dense + i;
		Lanes v = ((const Lanes *) bins)[i ^ step / LANES];

		if (step & 1)
			v = (Lanes){v[1], v[0], v[3], v[2], v[5], v[4], v[7], v[6]};
		if (step & 2)
			v = (Lanes){v[2], v[3], v[0], v[1], v[6], v[7], v[4], v[5]};
		if (step & 4)
			v = (Lanes){v[4], v[5], v[6], v[7], v[0], v[1], v[2], v[3]};
		*own &= v | (Lanes) (*own != FLASH_EMPTY_BIN);
		left += *own >> 31;
	}
	return left[0] + left[1] + left[2] + left[3] + left[4] + left[5] + left[6] + left[7];
}

/* Lists the bins that are empty, or those that are not, and returns their number. */
FLASH_INLINE uint32_t
list_bins(const uint32_t *bins, bool empty, uint16_t *list)
{
	uint32_t count = 0;

	for (uint32_t first = 0; first < FLASH_SET_BINS; first += 32)
	{
		uint32_t bits = 0;

#pragma omp simd reduction(| : bits)
		for (uint32_t i = 0; i < 32; i++)
			bits |= (bins + first)[i] >> 31 << i;
		for (bits = empty ? bits : ~bits; bits != 0; bits &= bits - 1)
			list[count++] = (uint16_t) (first + __builtin_ctz(bits));
	}
	return count;
}

FLASH_INLINE void
densify(const uint32_t *bins, uint32_t *restrict dense)
{
	uint16_t list[FLASH_SET_BINS];
	uint32_t empty = 0;
	uint32_t round = 0;

	for (uint32_t bin = 0; bin < FLASH_SET_BINS; bin++)
	{
		dense[bin] = bins[bin];
		empty += bins[bin] >> 31;
	}
	if (FLASH_SET_BINS - empty < FEW_BINS)
	{
		lend(bins, list, list_bins(bins, false, list), dense);
		return;
	}

	while (empty > FEW_BINS)
		empty = sweep(bins, flash_minhash_step(round++), dense);
	borrow(bins, list, list_bins(dense, true, list), round, dense);
}

FLASH_INLINE void
encode(const uint32_t *bins, uint8_t *restrict code)
{
	uint32_t dense[FLASH_SET_BINS];

	densify(bins, dense);
	for (uint32_t bin = 0; bin < FLASH_SET_BINS; bin++)
		dense[bin] = flash_minhash_symbol(dense[bin], bin);
	for (size_t i = 0; i < CODE_SIZE; i++)
		code[i] = (uint8_t) (dense[2 * i] | dense[2 * i + 1] << FLASH_SYMBOL_BITS);
}

/*
 * Counts the bins of each code that differ from the operand's, among those of its mask.  Adding 7
 * to a symbol's three low bits carries into the fourth, unless they are all 0.
 */
FLASH_INLINE void
compare(const uint8_t *own, const FlashHash *const *hashes, uint32_t count, int32_t *unequal)
{
	const Lanes *symbols = (const Lanes *) own;
	const Lanes *mask = (const Lanes *) flash_minhash_mask(own);

	for (uint32_t row = 0; row < count; row++)
	{
		const Lanes *code = (const Lanes *) hashes[row]->code;
		Lanes bytes = {0};
		uint32_t halves = 0;

		for (size_t i = 0; i <= CODE_SIZE && row + ROWS_AHEAD < count; i += FLASH_CACHE_LINE)
			__builtin_prefetch(hashes[row + ROWS_AHEAD]->code + i);

		/* Four bits hold the counts of eight registers. */
		for (size_t first = 0; first < CODE_SIZE / sizeof(Lanes); first += 8)
		{
			Lanes counts = {0};

			for (size_t i = first; i < first + 8; i++)
			{
				Lanes difference = (symbols[i] ^ code[i]) & mask[i];

				counts +=
					(((difference & 0x77777777U) + 0x77777777U) | difference) >> 3 & 0x11111111U;
			}
			bytes += (counts & 0x0F0F0F0FU) + (counts >> 4 & 0x0F0F0F0FU);
		}
		bytes = (bytes & 0x00FF00FFU) + (bytes >> 8 & 0x00FF00FFU);
		for (size_t lane = 0; lane < LANES; lane++)
			halves += bytes[lane];
		unequal[row] = (int32_t) ((halves & 0xFFFFU) + (halves >> 16));
	}
}

#ifdef __x86_64__

FLASH_VPOPCNTDQ static void
compare_vpopcntdq(const uint8_t *own, const FlashHash *const *hashes, uint32_t count,
				  int32_t *unequal)
{
	__m512i low_bits = _mm512_set1_epi8(0x77);

	for (uint32_t row = 0; row < count; row++)
	{
		__m512i sums = _mm512_setzero_si512();

		for (size_t i = 0; i < CODE_SIZE; i += sizeof(__m512i))
		{
			__m512i difference =
				(_mm512_loadu_si512(own + i) ^ _mm512_loadu_si512(hashes[row]->code + i)) &
				_mm512_loadu_si512(own + CODE_SIZE + i);
			__m512i carried = _mm512_add_epi8(difference & low_bits, low_bits);

			sums += _mm512_popcnt_epi64((carried | difference) & ~low_bits);
		}
		unequal[row] = (int32_t) _mm512_reduce_add_epi64(sums);
	}
}

#else
#define compare_vpopcntdq compare
#endif

/* Takes the largest similarity that is consistent with the share of equal bins: Wilson's bound. */
FLASH_INLINE void
bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
			float *dissimilarities)
{
	float spread = query->terms.spread;
	float uncertainty = spread * spread;
	int32_t unequal[FLASH_BLOCK_ROWS];

	if (FLASH_HAS_AVX512("vpopcntdq"))
		compare_vpopcntdq(query->operand, hashes, count, unequal);
	else
		compare(query->operand, hashes, count, unequal);

	if (flash_is_exact(query))
	{
		FlashTerms terms = query->terms;

		for (uint32_t row = 0; row < count; row++)
			dissimilarities[row] = hashes[row]->norm;
		for (uint32_t row = 0; row < count; row++)
			dissimilarities[row] =
				flash_exact_set_bound(&terms, unequal[row], dissimilarities[row]);
		return;
	}

	for (uint32_t row = 0; row < count; row++)
	{
		float share = (float) (FLASH_SET_BINS - unequal[row]) / FLASH_SET_BINS;
		float most =
			(share + uncertainty / 2 + spread * sqrtf(share * (1 - share) + uncertainty / 4)) /
			(1 + uncertainty);

		dissimilarities[row] =
			flash_clamp((1 - most) * query->terms.bias - FLASH_SIMILARITY_ROUNDING, 0, 1);
	}
}

FLASH_SIMD_VARIANTS(void, encode, (const uint32_t *bins, uint8_t *code), encode(bins, code))
FLASH_SIMD_VARIANTS(void, bound_codes,
					(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
					 float *dissimilarities),
					bound_codes(query, hashes, count, dissimilarities))

static void
set_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	uint64_t salt = flash_element_salt(shape->seed);
	uint32_t bins[FLASH_SET_BINS];

	*hash = (FlashHash){.norm = (float) value->count};
	if (value->count == 0)
	{
		memset(hash->code, 0, CODE_SIZE);
		return;
	}

	memset(bins, 0xFF, sizeof(bins));
	for (uint32_t i = 0; i < value->count; i++)
	{
		uint64_t hashed = flash_hash_element(value->elements[i], salt);
		uint32_t *bin = &bins[flash_minhash_bin(hashed)];

		*bin = FLASH_MIN(*bin, flash_minhash_rank(hashed));
	}
	FLASH_SIMD_PICK(encode)(bins, hash->code);
}

static float
set_spread(double size, double deviations)
{
	return (float) (deviations * sqrt(flash_minhash_variance(size) / FLASH_SET_BINS));
}

/* Leaves in the mask only the bins that the value fills, and returns their number. */
static uint32_t
mask_filled_bins(const FlashShape *shape, const FlashValue *value, uint8_t *mask)
{
	uint64_t salt = flash_element_salt(shape->seed);
	uint32_t filled = 0;

	memset(mask, 0, CODE_SIZE);
	for (uint32_t i = 0; i < value->count; i++)
	{
		uint32_t bin = flash_minhash_bin(flash_hash_element(value->elements[i], salt));
		uint8_t symbol = bin % 2 == 0 ? 0x0F : 0xF0;

		filled += (mask[bin / 2] & symbol) == 0;
		mask[bin / 2] |= symbol;
	}
	return filled;
}

static void
set_prepare(FlashQuery *query, const FlashValue *value)
{
	uint8_t *mask = (uint8_t *) query->operand + CODE_SIZE;

	set_hash(&query->shape, value, query->hash);
	memcpy(query->operand, query->hash->code, CODE_SIZE);

	/*
	 * An element that another hides in its bin affects all bins that borrow from that one, so an
	 * exact search compares only the bins that the query fills.
	 */
	if (flash_is_exact(query))
	{
		query->terms.scale = (float) mask_filled_bins(&query->shape, value, mask);
		query->terms.spread = (float) -log(FLASH_EXACT_CHANCE);
	}
	else
	{
		memset(mask, UINT8_MAX, CODE_SIZE);
		query->terms.bias = 1 / (1 - COLLISION);
		query->terms.spread = set_spread(value->count, query->deviations);
	}
}

static void
set_bound_codes(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
				float *dissimilarities)
{
	FLASH_SIMD_PICK(bound_codes)(query, hashes, count, dissimilarities);
}

static void
set_table_keys(const FlashKeyScheme *scheme, const FlashHash *hash, const float *direction,
			   FlashTableKeys *keys)
{
	flash_keys_from_code(scheme, hash->code, FLASH_SYMBOL_BITS, keys);
}

static void
set_flip_chances(const FlashKeyScheme *scheme, const FlashTableKeys *query, double dissimilarity,
				 float *chances)
{
	for (uint32_t i = 0; i < scheme->tables * scheme->hashes; i++)
		chances[i] = (float) fmin(dissimilarity, 1) * (1 - COLLISION);
}

static uint32_t
set_code_width(const FlashShape *shape)
{
	return FLASH_SET_BINS;
}

/* Symbols rule out no dissimilarity for certain. */
static void
set_widen_join_bounds(FlashTerms *terms, uint32_t width, float norm, double miss, double deviations)
{
	if (miss == 0)
		terms->bias = 0;
	else
		terms->spread = set_spread(norm, deviations);
}

static double
set_expected_agreement(double dissimilarity)
{
	return 1 - dissimilarity * (1 - 1.0 / (1 << FLASH_SYMBOL_BITS));
}

const FlashFamily flash_set_family = {
	.name = "sets",
	.max_dimensions = FLASH_SET_BINS,
	.has_fixed_dimensions = true,
	.has_symbols = true,
	.hash_bits = FLASH_SYMBOL_BITS,
	.first_wanted = 256,
	.join_extra_wanted = 1024,
	.tables = 32,
	.reservoir_size = 1024,
	.code_size = set_code_size,
	.code_width = set_code_width,
	.operand_size = set_operand_size,
	.hash = set_hash,
	.prepare = set_prepare,
	.bound_codes = set_bound_codes,
	.table_keys = set_table_keys,
	.flip_chances = set_flip_chances,
	.widen_join_bounds = set_widen_join_bounds,
	.expected_agreement = set_expected_agreement,
};
