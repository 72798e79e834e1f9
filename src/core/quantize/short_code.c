/*
 * short_code.c
 *	  Makes short codes, and compares them with a query's.
 */
#include "core/quantize/short_code.h"

#include "core/quantize/family.h"
#include "core/quantize/minhash.h"
#include "core/quantize/popcount.h"
#include "core/quantize/projection.h"

/* The words that are compared are a multiple of this. */
#define LEAST_WORDS 8

/*
 * Unrelated values differ in a little under half of their bits.  Fewer words are compared if a row
 * that differs in this share of them is then still beyond the limit, by so many more deviations.
 */
#define UNRELATED_SHARE 0.42
#define SPARE_DEVIATIONS 3

void
flash_shorten(const FlashShape *shape, const uint8_t *code, uint32_t *words)
{
	if (shape->kind == FLASH_SPARSE)
	{
		memcpy(words, code, FLASH_SHORT_WORDS * sizeof(uint32_t));
		return;
	}

	/* The lowest bits of the symbols in four words of the code fill one word. */
	for (size_t word = 0; word < FLASH_SHORT_WORDS; word++)
	{
		uint32_t symbols[FLASH_SYMBOL_BITS];

		memcpy(symbols, code + word * sizeof(symbols), sizeof(symbols));
		words[word] = 0;
		for (int i = 0; i < FLASH_SYMBOL_BITS; i++)
			words[word] |= (symbols[i] & 0x11111111U) << i;
	}
}

/* The variance of the share of differing bits, in units of s (1 - s) for an expected share s. */
static double
share_variance(const FlashQuery *query, uint32_t words)
{
	double bits = 32.0 * words;

	if (query->shape.kind == FLASH_SPARSE)
		return 1 / bits + FLASH_FEATURE_VARIANCE / FLASH_PROJECTIONS;

	/* At least half of the variance is that of the bits, which borrowing leaves alone. */
	return (1 + flash_minhash_variance(query->hash->norm)) / 2 / bits;
}

static uint32_t
choose_words(const FlashQuery *query, double dissimilarity, double deviations)
{
	double share = query->shape.kind == FLASH_SPARSE ? acos(1 - fmin(dissimilarity, 1)) / M_PI
													 : fmin(dissimilarity, 1) / 2;

	for (uint32_t words = LEAST_WORDS; words < FLASH_SHORT_WORDS; words *= 2)
	{
		double error = sqrt(share * (1 - share) * share_variance(query, words));

		if (share + (deviations + SPARE_DEVIATIONS) * error <= UNRELATED_SHARE)
			return words;
	}
	return FLASH_SHORT_WORDS;
}

/*
 * A scan offers again the rows that LSH tables have missed, so short codes take over the tables'
 * share of the misses.
 */
bool
flash_short_query_prepare(FlashShortQuery *own, const FlashQuery *query, double dissimilarity)
{
	bool is_sparse = query->shape.kind == FLASH_SPARSE;
	double deviations;
	uint32_t words;

	if (is_sparse && (flash_is_exact(query) || query->hash->scale == 0))
		return false;

	flash_shorten(&query->shape, query->hash->code, own->words);
	if (flash_is_exact(query))
	{
		flash_shorten(&query->shape, flash_minhash_mask(query->operand), own->mask);
		own->terms = (FlashShortTerms){FLASH_SHORT_SET_EXACT, FLASH_SHORT_WORDS};
		return true;
	}

	deviations = flash_normal_quantile(query->miss * FLASH_TABLES_MISS_SHARE);
	words = choose_words(query, dissimilarity, deviations);
	memset(own->mask, UINT8_MAX, sizeof(own->mask));
	own->terms = (FlashShortTerms){is_sparse ? FLASH_SHORT_SPARSE : FLASH_SHORT_SET, words,
								   1 / (32 * (float) words),
								   (float) (deviations * sqrt(share_variance(query, words)))};
	return true;
}

void
flash_short_compare(const FlashShortQuery *query, const FlashShortBlock *block, int32_t *differing)
{
	(void) flash_compare_bits(&(FlashBitPattern){query->terms.words, query->words, query->mask},
							  block->words, INT32_MAX, differing);
}
