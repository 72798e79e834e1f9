/*
 * distance.c
 *	  Exact distances between dense vectors.
 *
 * Terms are summed in 16 lanes, as four quads, and the lanes are added up as a tree.  That fixes
 * the order of the additions whatever the width of the registers, and keeps several in flight.
 */
#include "core/values/distance.h"

#include <math.h>
#include <stdint.h>

#include "core/util/simd.h"

/* Always a constant, so that each distance compiles to a loop of its own. */
typedef enum Kind
{
	KIND_L1,
	KIND_L2,
	KIND_DOT,
	KIND_COSINE
} Kind;

/* The compiler maps these four lanes to whatever registers the instruction set has. */
typedef double Quad __attribute__((vector_size(4 * sizeof(double))));
typedef int64_t QuadBits __attribute__((vector_size(sizeof(Quad))));

typedef struct Sums
{
	Quad ab;
	Quad aa; /* the squared norms, for KIND_COSINE only */
	Quad bb;
} Sums;

#define ADD_LANES(quad) (((quad)[0] + (quad)[2]) + ((quad)[1] + (quad)[3]))

FLASH_INLINE void
accumulate(Kind kind, Sums *sums, const float *a, const float *b)
{
	Quad x = {a[0], a[1], a[2], a[3]};
	Quad y = {b[0], b[1], b[2], b[3]};

	if (kind == KIND_L1)
		sums->ab += (Quad) ((QuadBits) (x - y) & INT64_MAX); /* clears the signs */
	else
		sums->ab += kind == KIND_L2 ? (x - y) * (x - y) : x * y;
	if (kind == KIND_COSINE)
	{
		sums->aa += x * x;
		sums->bb += y * y;
	}
}

FLASH_INLINE double
measure(Kind kind, const float *a, const float *b, int dimensions)
{
	/* Not an array, which the compiler would clear in memory. */
	Sums s0 = {0};
	Sums s1 = {0};
	Sums s2 = {0};
	Sums s3 = {0};

	for (; dimensions >= 16; dimensions -= 16, a += 16, b += 16)
	{
		accumulate(kind, &s0, a, b);
		accumulate(kind, &s1, a + 4, b + 4);
		accumulate(kind, &s2, a + 8, b + 8);
		accumulate(kind, &s3, a + 12, b + 12);
	}
	for (; dimensions >= 4; dimensions -= 4, a += 4, b += 4)
		accumulate(kind, &s0, a, b);
	for (; dimensions > 0; dimensions--, a++, b++)
		accumulate(kind, &s1, (float[4]){*a}, (float[4]){*b});

	Quad ab = (s0.ab + s1.ab) + (s2.ab + s3.ab);
	Quad aa = (s0.aa + s1.aa) + (s2.aa + s3.aa);
	Quad bb = (s0.bb + s1.bb) + (s2.bb + s3.bb);

	/* The root of the product, so that a vector's cosine with itself is exactly 1. */
	if (kind == KIND_COSINE)
		return ADD_LANES(ab) / sqrt(ADD_LANES(aa) * ADD_LANES(bb));
	return ADD_LANES(ab);
}

FLASH_SIMD_VARIANTS(double, l1, (const float *a, const float *b, int dimensions),
					return measure(KIND_L1, a, b, dimensions))
FLASH_SIMD_VARIANTS(double, squared_l2, (const float *a, const float *b, int dimensions),
					return measure(KIND_L2, a, b, dimensions))
FLASH_SIMD_VARIANTS(double, dot, (const float *a, const float *b, int dimensions),
					return measure(KIND_DOT, a, b, dimensions))
FLASH_SIMD_VARIANTS(double, cosine, (const float *a, const float *b, int dimensions),
					return measure(KIND_COSINE, a, b, dimensions))

double
flash_dense_l1(const float *a, const float *b, int dimensions)
{
	return FLASH_SIMD_PICK(l1)(a, b, dimensions);
}

double
flash_dense_l2(const float *a, const float *b, int dimensions)
{
	return sqrt(FLASH_SIMD_PICK(squared_l2)(a, b, dimensions));
}

double
flash_dense_dot(const float *a, const float *b, int dimensions)
{
	return FLASH_SIMD_PICK(dot)(a, b, dimensions);
}

double
flash_dense_cosine(const float *a, const float *b, int dimensions)
{
	double similarity = FLASH_SIMD_PICK(cosine)(a, b, dimensions);

	/* Rounding can carry it just past either end.  NaN fails both tests. */
	if (similarity > 1)
		return 0;
	if (similarity < -1)
		return 2;
	return 1 - similarity;
}
