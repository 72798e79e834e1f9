/*
 * exact.c
 *	  Exact distances between two values, by merging their sorted keys with SIMD.
 *
 * Each step loads a register of keys from each list, and compares all pairs.  The list whose last
 * loaded key is smaller then advances, without a branch.
 */
#include "core/values/exact.h"

#include "core/util/parallel.h"
#include "core/values/distance.h"
#include "core/values/hamming.h"
#include "core/values/sparse.h"

#define VECTOR_SIZE 32
#define NARROW_LANES (VECTOR_SIZE / sizeof(int32_t))

typedef int32_t Narrow __attribute__((vector_size(VECTOR_SIZE), aligned(4), may_alias));
typedef int64_t Wide __attribute__((vector_size(VECTOR_SIZE), aligned(8), may_alias));
typedef float Numbers __attribute__((vector_size(VECTOR_SIZE), aligned(4), may_alias));

/* Advances by 'step' keys in the list whose next 'step' keys end first, or in both. */
#define ADVANCE(x, i, y, j, step)                                                                  \
	do                                                                                             \
	{                                                                                              \
		int64_t x_last = (x)[(i) + (step) -1];                                                     \
		int64_t y_last = (y)[(j) + (step) -1];                                                     \
                                                                                                   \
		(i) += (size_t) (x_last <= y_last) * (step);                                               \
		(j) += (size_t) (y_last <= x_last) * (step);                                               \
	} while (0)

#define DEFINE_COUNT_SHARED(name, Key, Vector)                                                     \
	FLASH_INLINE uint32_t name(const FlashExact *a, const FlashExact *b)                           \
	{                                                                                              \
		const size_t lanes = sizeof(Vector) / sizeof(Key);                                         \
		const Key *x = a->keys;                                                                    \
		const Key *y = b->keys;                                                                    \
		Vector hits = {0};                                                                         \
		uint32_t shared = 0;                                                                       \
		size_t i = 0;                                                                              \
		size_t j = 0;                                                                              \
                                                                                                   \
		while (i + lanes <= a->count && j + lanes <= b->count)                                     \
		{                                                                                          \
			for (size_t lane = 0; lane < lanes; lane++)                                            \
				hits -= *(const Vector *) (x + i) == y[j + lane];                                  \
			ADVANCE(x, i, y, j, lanes);                                                            \
		}                                                                                          \
		while (i < a->count && j < b->count)                                                       \
		{                                                                                          \
			shared += x[i] == y[j];                                                                \
			ADVANCE(x, i, y, j, 1);                                                                \
		}                                                                                          \
		for (size_t lane = 0; lane < lanes; lane++)                                                \
			shared += (uint32_t) hits[lane];                                                       \
		return shared;                                                                             \
	}

DEFINE_COUNT_SHARED(count_narrow, int32_t, Narrow)
DEFINE_COUNT_SHARED(count_wide, int64_t, Wide)

/* Adds in the order of the indices.  A lane without a match adds 0, which changes no sum. */
FLASH_INLINE double
sparse_dot(const FlashExact *a, const FlashExact *b)
{
	const uint32_t *x = a->keys;
	const uint32_t *y = b->keys;
	double sum = 0;
	size_t i = 0;
	size_t j = 0;

	while (i + NARROW_LANES <= a->count && j + NARROW_LANES <= b->count)
	{
		Narrow numbers = *(const Narrow *) (b->numbers + j);
		Narrow matched = {0};

		for (size_t lane = 0; lane < NARROW_LANES; lane++)
			matched |= (*(const Narrow *) (x + i) == (int32_t) y[j + lane]) & numbers[lane];
		for (size_t lane = 0; lane < NARROW_LANES; lane++)
			sum += (double) a->numbers[i + lane] * ((Numbers) matched)[lane];
		ADVANCE(x, i, y, j, NARROW_LANES);
	}
	while (i < a->count && j < b->count)
	{
		if (x[i] == y[j])
			sum += (double) a->numbers[i] * b->numbers[j];
		ADVANCE(x, i, y, j, 1);
	}
	return sum;
}

FLASH_SIMD_VARIANTS(uint32_t, count_shared, (const FlashExact *a, const FlashExact *b),
					return a->key_size == sizeof(int32_t) ? count_narrow(a, b) : count_wide(a, b))
FLASH_SIMD_VARIANTS(double, sparse_dot, (const FlashExact *a, const FlashExact *b),
					return sparse_dot(a, b))

static double
sparse_distance(FlashMetric metric, const FlashExact *a, const FlashExact *b)
{
	FlashSparse x = {0, a->count, a->keys, a->numbers, a->squares};
	FlashSparse y = {0, b->count, b->keys, b->numbers, b->squares};
	double dot;

	if (metric == FLASH_L1)
		return flash_sparse_l1(&x, &y);
	dot = FLASH_SIMD_PICK(sparse_dot)(a, b);
	if (metric == FLASH_L2)
		return flash_sparse_l2_by_dot(&x, &y, dot);
	return metric == FLASH_COSINE ? flash_sparse_cosine_by_dot(&x, &y, dot) : 0 - dot;
}

static double
greatest_product(const FlashExact *row, const float *vector)
{
	double greatest = -INFINITY;

	for (size_t start = 0; start < row->count; start += row->dimensions)
	{
		double product = flash_dense_dot(row->numbers + start, vector, (int) row->dimensions);

		greatest = FLASH_MAX(greatest, product);
	}
	return greatest;
}

static double
maxsim_distance(const FlashExact *row, const FlashExact *query)
{
	double distance = 0;

	for (size_t start = 0; start < query->count; start += query->dimensions)
	{
		flash_check_interrupts_if_alone();
		distance -= greatest_product(row, query->numbers + start);
	}
	return distance;
}

double
flash_exact_distance(FlashMetric metric, const FlashExact *a, const FlashExact *b)
{
	int dimensions = (int) FLASH_MIN(a->count, b->count);

	if (a->key_size == sizeof(uint8_t))
		return flash_bits_distance(metric, a->keys, b->keys, (size_t) dimensions);
	if (metric == FLASH_MAXSIM)
		return maxsim_distance(a, b);
	if (metric == FLASH_JACCARD)
		return flash_jaccard_distance(a->count, b->count, FLASH_SIMD_PICK(count_shared)(a, b));
	if (metric == FLASH_CONTAINMENT)
		return flash_containment_distance(b->count, FLASH_SIMD_PICK(count_shared)(a, b));
	if (a->key_size > 0)
		return sparse_distance(metric, a, b);
	if (metric == FLASH_L1)
		return flash_dense_l1(a->numbers, b->numbers, dimensions);
	if (metric == FLASH_L2)
		return flash_dense_l2(a->numbers, b->numbers, dimensions);
	if (metric == FLASH_COSINE)
		return flash_dense_cosine(a->numbers, b->numbers, dimensions);
	return 0 - flash_dense_dot(a->numbers, b->numbers, dimensions);
}
