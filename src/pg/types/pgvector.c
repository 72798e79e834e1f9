/*
 * pgvector.c
 *	  How an index reads pgvector's types, for the extension flash_pgvector.
 *
 * The structs here mirror what pgvector stores.  Another version of pgvector might store something
 * else, so each value is checked for everything that the core assumes.
 *
 * pgvector's operators sum in single precision, in an order that the compiler and the processor
 * choose.  No code here could give the same bits, so a scan always calls the operators.  The
 * whole-table functions use the views, whose sums are in double precision.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"

#include "core/quantize/dense.h"
#include "core/values/distance.h"
#include "core/values/half.h"
#include "core/values/sparse.h"
#include "pg/common/compat.h"
#include "pg/types/pgvector.h"

/* pgvector's limit on the elements of a dense vector. */
#define MAX_NUMBERS 16000

/* A vector, whose elements are floats, or a halfvec, whose elements are IEEE 754 binary16. */
typedef struct StoredDense
{
	int32 vl_len_;
	int16 dimensions;
	int16 reserved;
	char elements[FLEXIBLE_ARRAY_MEMBER];
} StoredDense;

typedef struct StoredSparse
{
	int32 vl_len_;
	int32 dimensions;
	int32 count;
	int32 reserved;
	uint32 indices[FLEXIBLE_ARRAY_MEMBER]; /* from 0; as many floats follow */
} StoredSparse;

static_assert(sizeof(StoredDense) == 8 && sizeof(StoredSparse) == 16, "pgvector stores these");
static_assert(MAX_NUMBERS <= FLASH_MAX_WIDTH, "every vector can be indexed");

PG_FUNCTION_INFO_V1(flash_vector_support);
PG_FUNCTION_INFO_V1(flash_halfvec_support);
PG_FUNCTION_INFO_V1(flash_sparsevec_support);
PG_FUNCTION_INFO_V1(flash_vector_l1_support);
PG_FUNCTION_INFO_V1(flash_halfvec_l1_support);
PG_FUNCTION_INFO_V1(flash_sparsevec_l1_support);

static void
check_layout(bool is_known, const char *type, const void *stored)
{
	if (unlikely(!is_known))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("%s value of %zu bytes does not match its header", type,
					   (size_t) VARSIZE(stored)),
				errdetail("It is damaged, or from a version of pgvector that flash cannot read."));
}

static FlashValue
checked_finite(FlashValue value, const char *type)
{
	if (unlikely(!isfinite(flash_dense_dot(value.numbers, value.numbers, (int) value.count))))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("%s value has an element that is not finite", type));
	return value;
}

static const StoredDense *
open_dense(Datum datum, const char *type, size_t element_size)
{
	const StoredDense *stored = (const StoredDense *) PG_DETOAST_DATUM(datum);

	check_layout(VARSIZE(stored) >= sizeof(StoredDense) && stored->reserved == 0 &&
					 stored->dimensions >= 1 && stored->dimensions <= MAX_NUMBERS &&
					 VARSIZE(stored) == sizeof(StoredDense) + stored->dimensions * element_size,
				 type, stored);
	return stored;
}

FlashValue
flash_read_vector(Datum datum)
{
	const StoredDense *stored = open_dense(datum, "vector", sizeof(float));

	return checked_finite((FlashValue){.count = stored->dimensions,
									   .numbers = (const float *) stored->elements,
									   .dimensions = stored->dimensions},
						  "vector");
}

FlashValue
flash_read_halfvec(Datum datum)
{
	const StoredDense *stored = open_dense(datum, "halfvec", sizeof(uint16));
	uint32 count = stored->dimensions;
	float *numbers = palloc(count * sizeof(float));

	flash_widen_halves(stored->elements, count, numbers);
	return checked_finite((FlashValue){.count = count, .numbers = numbers, .dimensions = count},
						  "halfvec");
}

/*
 * The indices are only hashed, so any will do.  pgvector limits the non-zeros of a value that it
 * parses, but not of one that it casts from an array, so the limit here is that of flash_sparse.
 */
static FlashValue
read_sparsevec(Datum datum)
{
	const StoredSparse *stored = (const StoredSparse *) PG_DETOAST_DATUM(datum);
	const size_t entry_size = sizeof(uint32) + sizeof(float);

	check_layout(VARSIZE(stored) >= sizeof(StoredSparse) && stored->reserved == 0 &&
					 stored->dimensions >= 1 && stored->count >= 0 &&
					 stored->count <= stored->dimensions &&
					 VARSIZE(stored) == sizeof(StoredSparse) + stored->count * entry_size,
				 "sparsevec", stored);
	if (stored->count > FLASH_MAX_NONZEROS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("sparsevec has %d non-zero elements, more than the limit of %d",
					   stored->count, FLASH_MAX_NONZEROS));
	return checked_finite((FlashValue){.count = stored->count,
									   .numbers = (const float *) (stored->indices + stored->count),
									   .indices = stored->indices,
									   .dimensions = stored->dimensions},
						  "sparsevec");
}

/* pgvector's indices are below 2^31. */
static FlashValue
read_sparsevec_roots(Datum datum)
{
	FlashValue value = read_sparsevec(datum);
	uint32 *indices = palloc(value.count * sizeof(uint32));
	float *roots = palloc(value.count * sizeof(float));

	flash_sparse_roots(&(FlashSparse){0, value.count, value.indices, value.numbers}, indices,
					   roots);
	value.indices = indices;
	value.numbers = roots;
	return value;
}

static bool
view_vector(Datum datum, FlashExact *exact)
{
	const StoredDense *stored = open_dense(datum, "vector", sizeof(float));

	*exact = (FlashExact){.count = stored->dimensions, .numbers = (const float *) stored->elements};
	return true;
}

static bool
view_halfvec(Datum datum, FlashExact *exact)
{
	FlashValue value = flash_read_halfvec(datum);

	*exact = (FlashExact){.count = value.count, .numbers = value.numbers};
	return true;
}

static bool
view_sparsevec(Datum datum, FlashExact *exact)
{
	FlashValue value = read_sparsevec(datum);

	*exact = (FlashExact){value.count, sizeof(int32), value.indices, value.numbers,
						  flash_sparse_squares(value.numbers, value.count)};
	return true;
}

Datum
flash_vector_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_DENSE, flash_read_vector, view_vector, MAX_NUMBERS,
										 sizeof(float)};

	PG_RETURN_POINTER(&type);
}

Datum
flash_halfvec_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_DENSE, flash_read_halfvec, view_halfvec, MAX_NUMBERS,
										 sizeof(uint16)};

	PG_RETURN_POINTER(&type);
}

Datum
flash_sparsevec_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_SPARSE, read_sparsevec, view_sparsevec,
										 FLASH_MAX_NONZEROS};

	PG_RETURN_POINTER(&type);
}

Datum
flash_vector_l1_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_DENSE_L1, flash_read_vector, view_vector,
										 MAX_NUMBERS, sizeof(float)};

	PG_RETURN_POINTER(&type);
}

Datum
flash_halfvec_l1_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_DENSE_L1, flash_read_halfvec, view_halfvec,
										 MAX_NUMBERS, sizeof(uint16)};

	PG_RETURN_POINTER(&type);
}

Datum
flash_sparsevec_l1_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_SPARSE, read_sparsevec_roots, view_sparsevec,
										 FLASH_MAX_NONZEROS, .has_roots = true};

	PG_RETURN_POINTER(&type);
}
