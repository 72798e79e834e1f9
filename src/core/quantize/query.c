/*
 * query.c
 *	  Converts between keys and distances.
 */
#include "core/quantize/query.h"

#include <float.h>

#include "core/quantize/features.h"

/* Covers the rounding of a key's few float operations. */
#define KEY_ROUNDING 1e-6

/* Covers norms too small for a float, which are stored as the smallest. */
#define NORM_ROUNDING (4 * FLT_MIN * FLASH_NORM_UNIT)

/* Roundings in products, differences and error terms, counted as further terms of a sum. */
#define OTHER_ROUNDINGS(terms) (4 + (terms) / 256)

/* Between these norms, no sum of squares or products leaves the range of a float. */
#define LEAST_FLOAT_NORM 1e-14
#define GREATEST_FLOAT_NORM 1e18

/* Each term may cost half an epsilon.  A cosine has that in its product, and again in its norms. */
double
flash_float_rounding(uint32_t terms)
{
	uint32_t roundings = terms + OTHER_ROUNDINGS(terms);

	return roundings * (double) FLT_EPSILON;
}

static bool
suits_floats(float min_norm, float max_norm)
{
	return max_norm == 0 || (min_norm * FLASH_NORM_UNIT >= LEAST_FLOAT_NORM &&
							 max_norm * FLASH_NORM_UNIT <= GREATEST_FLOAT_NORM);
}

bool
flash_bounds_cover(const FlashQuery *query, float min_norm, float max_norm)
{
	return query->rounding == 0 ||
		   (suits_floats(min_norm, max_norm) && suits_floats(query->hash->norm, query->hash->norm));
}

/*
 * A row lacks a whole number of the query's elements.  So this can give the very distance that the
 * operator does, and the many rows that tie need not all be measured.  A set has at most 2^24
 * elements, so a float holds its size exactly.
 */
static double
containment_key_distance(double size, float key)
{
	return size > 0 && key < 1 ? ceil(key * size * (1 - KEY_ROUNDING)) / size : key;
}

/* Undoes the rounding of the overlap in flash_key(). */
static double
containment_key_dissimilarity(double size, float key, double max_size)
{
	double shared = size - floor(key * size * (1 + KEY_ROUNDING));

	shared = (shared - (1 - FLASH_LEAST_SHARED)) * (1 - 2 * KEY_ROUNDING);
	if (shared <= 0)
		return 1;
	return fmin(1 - shared / (size + fmax(max_size, shared) - shared) + FLT_EPSILON, 1);
}

/*
 * Features tell for certain that a row has no positive product with the query, and many rows tie
 * so.  Returns their key, which is also their distance, or else infinity.
 */
static float
unmatched_key(const FlashQuery *query)
{
	const FlashQuery *exact = query->features != NULL ? query->features : query;

	if (exact->shape.kind != FLASH_SPARSE_FEATURES || query->hash->norm == 0 ||
		query->terms.metric == FLASH_L2)
		return INFINITY;
	return query->terms.metric == FLASH_COSINE ? 1 : 0;
}

/* 'rounding' is the host's, as a share of the distance. */
static double
euclidean_distance(double norm, float key, double rounding)
{
	double ratio = sqrt((double) key) * (1 - KEY_ROUNDING - rounding);

	if (norm == 0)
		return ratio < 1e-15 ? 0 : ratio; /* a square that small has lost its digits */
	return fmax(0, (ratio - KEY_ROUNDING) * norm - NORM_ROUNDING);
}

/* Each root has been rounded to a float, which can move the distance by a share of the norms. */
static double
distance_of_roots(double norm, float key, double rounding)
{
	double root = euclidean_distance(norm, key, rounding);

	return fmax(0, root * root - KEY_ROUNDING * norm * norm);
}

static double
negated_product(double norm, float key, double rounding)
{
	double product = key * FLASH_NORM_UNIT;
	double uncertainty = norm > NORM_ROUNDING || norm == 0 ? KEY_ROUNDING : 1;

	/*
	 * A sum's error is a share of the product of the norms.  Up to a dissimilarity of 0.5, that
	 * product is at most twice the sum.  Beyond that, the bound itself leaves far more room.
	 */
	uncertainty += rounding;
	if (product > 0)
		uncertainty = FLASH_MIN(uncertainty, 1.0);
	return (product - fabs(product) * uncertainty - NORM_ROUNDING) * norm;
}

/* The least distance that a finite key allows, whatever has been rounded. */
static double
rounded_distance(const FlashQuery *query, float key)
{
	double norm = query->hash->norm * FLASH_NORM_UNIT;

	switch ((FlashMetric) query->terms.metric)
	{
		case FLASH_L2:
			return query->has_roots ? distance_of_roots(norm, key, query->rounding)
									: euclidean_distance(norm, key, query->rounding);
		case FLASH_COSINE:
			return norm > 0 ? FLASH_MAX(key - query->rounding, 0.0) : INFINITY;
		case FLASH_JACCARD:
			return key < 1 ? key * (1 - KEY_ROUNDING) : key;
		case FLASH_CONTAINMENT:
			return containment_key_distance(query->terms.unit, key);
		case FLASH_INNER_PRODUCT:
			return negated_product(norm, key, query->rounding);
		case FLASH_HAMMING:
			return key;
		case FLASH_L1:
			return key * FLASH_NORM_UNIT * (1 - KEY_ROUNDING - query->rounding);
		case FLASH_MAXSIM:
			return negated_product(norm, key, 0) * flash_hash_features(query->hash)->count;
	}
	__builtin_unreachable();
}

/* This never falls as the key grows.  A search would otherwise ask for a frontier that it has. */
double
flash_key_distance(const FlashQuery *query, float key)
{
	float unmatched = unmatched_key(query);
	double distance;

	if (isinf(key))
		return key;
	distance = rounded_distance(query, key);
	return key >= unmatched ? FLASH_MAX(distance, unmatched) : distance;
}

/* The nth float in ascending order, where zero is the 0th. */
static float
nth_float(int64_t n)
{
	union
	{
		uint32_t bits;
		float number;
	} nth = {.bits = (uint32_t) (n < 0 ? -n | 0x80000000 : n)};

	return nth.number;
}

float
flash_distance_key(const FlashQuery *query, double distance)
{
	int64_t high = 0x7f800000; /* infinity */
	int64_t low = flash_is_signed_metric(query->terms.metric) ? -high : 0;

	/* Bisection needs no inverse of each formula, and is right whatever they round. */
	while (low < high)
	{
		int64_t middle = low + (high - low) / 2;

		if (flash_key_distance(query, nth_float(middle)) >= distance)
			high = middle;
		else
			low = middle + 1;
	}
	return nth_float(low);
}

float
flash_limit_key(const FlashQuery *query, double distance)
{
	if (query->terms.metric == FLASH_COSINE && query->hash->norm == 0)
		return -INFINITY;
	if (!(distance < INFINITY))
		return FLT_MAX;
	return nextafterf(flash_distance_key(query, nextafter(distance, INFINITY)), -INFINITY);
}

double
flash_key_dissimilarity(const FlashQuery *query, float key, float min_norm, float max_norm)
{
	const double any = 2;
	double inverse = query->terms.inverse_norm;

	if (query->terms.unit == 0 || isinf(key))
		return any;

	switch ((FlashMetric) query->terms.metric)
	{
		case FLASH_L2:
		{
			/*
			 * The widest angle is that of a tangent from the origin to the ball around the query.
			 */
			double ratio = sqrt(fmax(0, 1.0 - key));

			ratio = fmin(fmax(ratio, min_norm * inverse), max_norm * inverse);
			return ratio > 0 ? fmax(0, (key - (ratio - 1) * (ratio - 1)) / (2 * ratio)) : any;
		}
		case FLASH_COSINE:
		case FLASH_JACCARD:
		case FLASH_HAMMING:
		case FLASH_L1:
			return key;
		case FLASH_CONTAINMENT:
			return containment_key_dissimilarity(query->terms.unit, key, max_norm);
		case FLASH_INNER_PRODUCT:
		case FLASH_MAXSIM:
			return key < 0 && max_norm > 0 ? fmax(0, 1.0 + key / max_norm) : any;
	}
	__builtin_unreachable();
}
