/*
 * symbol_bands.c
 *	  The bands of the codes of sets and sparse vectors, which are runs of bytes; see lsh/banding.h.
 */
#include "core/join/bands.h"
#include "core/join/tiling.h"
#include "core/lsh/banding.h"
#include "core/util/host.h"

/* The nanoseconds that it takes to compare two codes in a bucket. */
#define PAIR_COST 200

typedef struct SymbolBands
{
	FlashBands bands;
	FlashJoinParams params;
	FlashJoinAccuracy accuracy;
	int least_score; /* of any pair that is emitted */
} SymbolBands;

static void
hash_bands(const FlashBands *bands, const FlashHash *hash, uint32_t first, uint32_t count,
		   uint32_t *keys)
{
	for (size_t i = 0; i < count; i++)
		keys[i] = flash_hash_band(hash, first + i, bands->stride) >> 32;
}

static bool
is_first_shared(const FlashBands *bands, uint32_t current, const FlashHash *a, const FlashHash *b)
{
	for (uint32_t band = 0; band <= current; band++)
		if (flash_hash_band(a, band, bands->stride) == flash_hash_band(b, band, bands->stride))
			return band == current;
	return false;
}

static bool
compare(const FlashBands *bands, uint32_t band, const FlashHash *a, const FlashHash *b,
		double *estimate)
{
	const SymbolBands *own = (const SymbolBands *) bands;
	const FlashJoinParams *params = &own->params;
	int score = flash_agreement(params, a, b);

	if (score < own->least_score || !is_first_shared(bands, band, a, b))
		return false;

	FlashQuery query = {.terms = flash_join_terms(&own->accuracy, params, a),
						.hash = (FlashHash *) a};
	FlashTerms estimating = flash_estimate_terms(params, query.terms);
	float key = flash_tiled_key(params, &query.terms, score, b);

	*estimate =
		flash_key_distance(&query, fmaxf(key, flash_tiled_key(params, &estimating, score, b)));
	return flash_key_distance(&query, key) <= bands->selfjoin->radius;
}

static void
choose_bands(SymbolBands *own, const FlashBandSample *sample)
{
	const FlashBandSelfjoin *selfjoin = own->bands.selfjoin;
	uint32_t width = own->params.width;
	double miss = (1 - selfjoin->recall) * FLASH_TABLES_MISS_SHARE;
	double radius_share = own->accuracy.family->expected_agreement(selfjoin->radius);
	double pairs = flash_count_pairs(sample->rows);
	double least = pairs * width * FLASH_TILE_SYMBOL_COST;
	uint32_t histogram[FLASH_PROJECTIONS + 1] = {0};

	for (uint32_t i = 0; i < sample->count; i++)
		for (uint32_t j = 0; j < i; j++)
			histogram[flash_agreement(&own->params, sample->hashes[j], sample->hashes[i])]++;

	for (uint32_t size = 1; size <= FLASH_MAX_BAND_SIZE; size++)
	{
		double count = flash_bands_needed(width, radius_share, miss, size);
		double cost = (double) sample->rows * FLASH_BAND_KEY_COST;

		/* Rows that are near enough soon join one group, and are then not compared. */
		for (uint32_t score = 0; score <= width; score++)
		{
			double share = (double) score / width;

			if (histogram[score] > 0 && (selfjoin->parents == NULL || share < radius_share))
				cost += pairs * histogram[score] / flash_count_pairs(sample->count) *
						flash_band_chance(width, share, size) * PAIR_COST;
		}
		if (count * size <= FLASH_BANDED_SIZE && count * cost < least)
		{
			least = count * cost;
			own->bands.stride = size;
			own->bands.count = (uint32_t) count;
		}
	}
}

FlashBands *
flash_plan_symbol_bands(const FlashBandSelfjoin *selfjoin, const FlashBandSample *sample)
{
	SymbolBands own = {
		{selfjoin, .code_size = FLASH_BANDED_SIZE, .hash = hash_bands, .compare = compare},
		{.kind = selfjoin->shape.kind, .width = flash_code_width(&selfjoin->shape), .max_norm = 1},
		flash_join_accuracy(&selfjoin->shape, selfjoin->metric, selfjoin->recall,
							selfjoin->trusts_estimates),
	};

	/* No bounds are wider than those of a small set. */
	FlashTerms terms = flash_join_terms(&own.accuracy, &own.params, &(FlashHash){.norm = 1});

	own.least_score = (int) flash_least_score(&own.params, &terms, (float) selfjoin->radius);
	choose_bands(&own, sample);
	return own.bands.count > 0 ? memcpy(flash_alloc(sizeof(own)), &own, sizeof(own)) : NULL;
}
