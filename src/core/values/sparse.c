/*
 * sparse.c
 *	  Exact distances between sparse vectors, from their inner product and their norms.
 */
#include "core/values/sparse.h"

#include <math.h>

#include "core/util/host.h"

/* Entries that are looked up before those found are multiplied, so that neither loop branches. */
#define BLOCK 256

/* A squared distance below this share of the squared norms has lost too many bits to cancelling. */
#define CANCELLATION (1.0 / 256)

/* In the order of flash_sparse_dot(), so that the two are equal for a vector and itself. */
double
flash_sparse_squares(const float *values, uint32_t count)
{
	double sum = 0;

	for (uint32_t i = 0; i < count; i++)
		sum += (double) values[i] * values[i];
	return sum;
}

FlashPreparedSparse
flash_sparse_prepare(const FlashSparse *vector, bool roomy)
{
	FlashPreparedSparse prepared = {.vector = *vector};
	int64_t *keys = flash_alloc((vector->count + 1) * sizeof(int64_t));

	for (uint32_t i = 0; i < vector->count; i++)
		keys[i] = vector->indices[i];
	prepared.static_set = flash_static_set_build(keys, vector->count, roomy);
	flash_free(keys);

	prepared.values = flash_alloc((vector->count + 1) * sizeof(float));
	for (uint32_t place = 0; place < vector->count; place++)
		prepared.values[place] = vector->values[prepared.static_set.positions[place]];
	return prepared;
}

double
flash_sparse_dot(const FlashPreparedSparse *a, const FlashSparse *b)
{
	const FlashStaticSet static_set = a->static_set;
	uint32_t places[BLOCK] = {0};
	float factors[BLOCK] = {0};
	double sum = 0;

	if (static_set.count == 0)
		return 0;

	for (uint32_t start = 0; start < b->count; start += BLOCK)
	{
		uint32_t end = b->count - start < BLOCK ? b->count : start + BLOCK;
		size_t found = 0;

		for (size_t i = start; i < end; i++)
		{
			int64_t key = b->indices[i];

			places[found] = flash_static_set_place(&static_set, key);
			factors[found] = b->values[i];
			found += static_set.keys[places[found]] == key;
		}
		for (size_t i = 0; i < found; i++)
			sum += (double) a->values[places[i]] * factors[i];
	}
	return sum;
}

/* The sum of the absolute differences, or of their squares. */
static double
sum_differences(const FlashSparse *a, const FlashSparse *b, bool is_squared)
{
	double sum = 0;

	for (uint32_t i = 0, j = 0; i < a->count || j < b->count;)
	{
		int64_t in_a = i < a->count ? a->indices[i] : FLASH_MAX_SPARSE_DIMENSIONS;
		int64_t in_b = j < b->count ? b->indices[j] : FLASH_MAX_SPARSE_DIMENSIONS;
		double x = in_a <= in_b ? a->values[i++] : 0;
		double y = in_b <= in_a ? b->values[j++] : 0;

		sum += is_squared ? (x - y) * (x - y) : fabs(x - y);
	}
	return sum;
}

double
flash_sparse_l1(const FlashSparse *a, const FlashSparse *b)
{
	return sum_differences(a, b, false);
}

void
flash_sparse_roots(const FlashSparse *vector, uint32_t *indices, float *roots)
{
	for (uint32_t i = 0; i < vector->count; i++)
	{
		indices[i] = 2 * vector->indices[i] + (vector->values[i] < 0);
		roots[i] = sqrtf(fabsf(vector->values[i]));
	}
}

bool
flash_sparse_l2_cancels(const FlashSparse *a, const FlashSparse *b, double dot)
{
	double squares = a->squares + b->squares;

	return squares - 2 * dot < CANCELLATION * squares;
}

double
flash_sparse_l2_by_dot(const FlashSparse *a, const FlashSparse *b, double dot)
{
	return sqrt(flash_sparse_l2_cancels(a, b, dot) ? sum_differences(a, b, true)
												   : a->squares + b->squares - 2 * dot);
}

double
flash_sparse_cosine_by_dot(const FlashSparse *a, const FlashSparse *b, double dot)
{
	double similarity;

	if (a->count == 0 || b->count == 0)
		return NAN;

	/* The root of the product, so that a vector's cosine with itself is exactly 1. */
	similarity = dot / sqrt(a->squares * b->squares);
	return similarity > 1 ? 0 : similarity < -1 ? 2 : 1 - similarity;
}

double
flash_sparse_l2(const FlashPreparedSparse *a, const FlashSparse *b)
{
	return flash_sparse_l2_by_dot(&a->vector, b, flash_sparse_dot(a, b));
}

double
flash_sparse_cosine(const FlashPreparedSparse *a, const FlashSparse *b)
{
	return flash_sparse_cosine_by_dot(&a->vector, b, flash_sparse_dot(a, b));
}
