/*
 * bit_bands.c
 *	  The bands of bit vectors, which miss no pair.
 *
 * The bits are assigned in turn to r + t parts.  Two vectors that differ in at most r bits are
 * equal in at least t parts, so there is a band for each choice of t parts.  This is the method of
 * Manku, Jain and Das Sarma (WWW 2007).  A greater t makes more bands, with fewer rows in a bucket.
 */
#include "core/join/bands.h"
#include "core/quantize/bits.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "core/values/hamming.h"

/* In nanoseconds: to compare two rows in a bucket, and for each word of a code in any loop. */
#define PAIR_COST 12
#define WORD_COST 1

/* A join scans a word of a row in this many nanoseconds, and reads this share of the rows. */
#define SCANNED_WORD_COST 0.2
#define PROBED_SHARE 0.1

#define MAX_BANDS 1024
#define MAX_CHOSEN 8

/* The pairs of the sample that a plan counts have at most so many words in all. */
#define MAX_SAMPLED_WORDS 3e7

typedef struct BitBands
{
	FlashBands bands;
	uint32_t words;
	uint64_t masks[]; /* the bits of each band */
} BitBands;

typedef struct Scheme
{
	uint32_t parts;
	uint32_t chosen;
	uint32_t bands;
} Scheme;

static inline uint64_t
nth_word(const FlashHash *hash, size_t n)
{
	uint64_t word;

	memcpy(&word, hash->code + n * sizeof(word), sizeof(word));
	return word;
}

static void
hash_bands(const FlashBands *bands, const FlashHash *hash, uint32_t first, uint32_t count,
		   uint32_t *keys)
{
	const BitBands *own = (const BitBands *) bands;

	for (size_t i = 0; i < count; i++)
	{
		const uint64_t *mask = own->masks + (first + i) * own->words;
		uint64_t key = 1;

		for (size_t n = 0; n < own->words; n++)
			key = flash_mix64(key + (nth_word(hash, n) & mask[n]));
		keys[i] = key >> 32;
	}
}

static bool
shares_band(const BitBands *own, size_t band, const FlashHash *a, const FlashHash *b)
{
	for (size_t n = 0; n < own->words; n++)
		if (((nth_word(a, n) ^ nth_word(b, n)) & own->masks[band * own->words + n]) != 0)
			return false;
	return true;
}

static bool
compare(const FlashBands *bands, uint32_t band, const FlashHash *a, const FlashHash *b,
		double *estimate)
{
	const FlashBandSelfjoin *selfjoin = bands->selfjoin;

	*estimate = flash_bits_family.measure(&selfjoin->shape, selfjoin->metric, a, b);
	for (uint32_t earlier = 0; earlier <= band && *estimate <= selfjoin->radius; earlier++)
		if (shares_band((const BitBands *) bands, earlier, a, b))
			return earlier == band;
	return false;
}

static uint32_t
most_differing(const FlashBandSelfjoin *selfjoin)
{
	float ones = 0;

	for (uint32_t row = 0; row < selfjoin->count && selfjoin->metric == FLASH_JACCARD; row++)
		if (selfjoin->hashes[row] != NULL)
			ones = FLASH_MAX(ones, selfjoin->hashes[row]->norm);
	return (uint32_t) flash_most_differing(selfjoin->metric, selfjoin->radius, 2.0 * ones);
}

/* Sets the share of a sample's pairs that differ in each number of bits. */
static void
count_distances(const FlashBandSample *sample, size_t words, double *shares)
{
	uint32_t count = (uint32_t) fmin(sample->count, sqrt(2 * MAX_SAMPLED_WORDS / (double) words));

	for (uint32_t i = 0; i < count; i++)
		for (uint32_t j = 0; j < i; j++)
			shares[flash_count_differing(sample->hashes[i]->code, sample->hashes[j]->code,
										 words * sizeof(uint64_t))] += 1 / flash_count_pairs(count);
}

/*
 * The share of the pairs that are compared in one band of so many bits.  Pairs that differ in fewer
 * than 'least' bits are not counted.
 */
static double
compared_share(const double *shares, uint32_t bits, double band_bits, uint32_t least)
{
	double chance = 1; /* that none of the differing bits is in the band */
	double share = 0;

	for (uint32_t differing = 0; differing < bits && chance > 0; differing++)
	{
		share += differing >= least ? shares[differing] * chance : 0;
		chance *= 1 - band_bits / (bits - differing);
	}
	return share;
}

/* Returns a scheme without bands if a join costs less than any. */
static Scheme
choose_scheme(const FlashBandSelfjoin *selfjoin, const FlashBandSample *sample, size_t words)
{
	uint32_t bits = selfjoin->shape.dimensions;
	uint32_t radius = most_differing(selfjoin);
	size_t size = (64 * words + 1) * sizeof(double);
	double *shares = memset(flash_alloc(size), 0, size);
	double pairs = flash_count_pairs(sample->rows);
	double least =
		pairs * (double) words * SCANNED_WORD_COST * (selfjoin->recall < 1 ? PROBED_SHARE : 1);
	Scheme best = {0};

	count_distances(sample, words, shares);
	for (Scheme next = {radius + 1, 1, radius + 1};
		 next.parts <= bits && next.bands <= MAX_BANDS && next.chosen <= MAX_CHOSEN;
		 next.bands = next.bands * next.parts / next.chosen)
	{
		/* Rows that are near enough soon join one group, and are then not compared. */
		double share = compared_share(shares, bits, (double) bits * next.chosen / next.parts,
									  selfjoin->parents != NULL ? radius + 1 : 0);
		double cost =
			next.bands * (sample->rows * (double) (FLASH_BAND_KEY_COST + WORD_COST * words) +
						  pairs * share * (double) (PAIR_COST + WORD_COST * words));

		if (cost < least)
		{
			least = cost;
			best = next;
		}
		next.parts++;
		next.chosen++;
	}
	flash_free(shares);
	return best;
}

/* Steps to the next choice of parts, which are ascending, in lexicographic order. */
static void
next_choice(Scheme scheme, uint32_t *parts)
{
	uint32_t last = scheme.chosen - 1;

	while (last > 0 && parts[last] == scheme.parts - scheme.chosen + last)
		last--;
	for (parts[last]++; last + 1 < scheme.chosen; last++)
		parts[last + 1] = parts[last] + 1;
}

FlashBands *
flash_plan_bit_bands(const FlashBandSelfjoin *selfjoin, const FlashBandSample *sample)
{
	uint32_t words = flash_divide_up(selfjoin->shape.dimensions, 64);
	Scheme scheme = choose_scheme(selfjoin, sample, words);
	size_t size = sizeof(BitBands) + (size_t) scheme.bands * words * sizeof(uint64_t);
	uint32_t parts[MAX_CHOSEN];
	BitBands *own;

	if (scheme.bands == 0)
		return NULL;

	own = memset(flash_alloc(size), 0, size);
	own->bands =
		(FlashBands){selfjoin, scheme.bands, words * sizeof(uint64_t), 0, hash_bands, compare};
	own->words = words;
	for (uint32_t i = 0; i < MAX_CHOSEN; i++)
		parts[i] = i;
	for (size_t band = 0; band < scheme.bands; band++, next_choice(scheme, parts))
	{
		uint8_t *mask = (uint8_t *) (own->masks + band * words);

		for (uint32_t i = 0; i < scheme.chosen; i++)
			for (uint32_t bit = parts[i]; bit < selfjoin->shape.dimensions; bit += scheme.parts)
				mask[bit / 8] |= 0x80 >> bit % 8;
	}
	return &own->bands;
}
