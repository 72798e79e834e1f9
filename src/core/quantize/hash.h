/*
 * hash.h
 *	  Values, and the hashes that an index keeps of them.
 *
 * A hash is a value's norm and a code, which is a quantised form of its direction or its elements.
 * It has a fixed size, except in the shapes that have inverted lists and in that of multi-vector
 * rows.  There it is the value's features; see features.h.
 */
#ifndef FLASH_QUANTIZE_HASH_H
#define FLASH_QUANTIZE_HASH_H

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The kinds of value, by how they are hashed.  Stored in the metapage. */
typedef enum FlashKind
{
	FLASH_DENSE = 1,
	FLASH_SPARSE,
	FLASH_SET,
	FLASH_SPARSE_FEATURES, /* these two are the two before, as inverted lists hash them */
	FLASH_SET_FEATURES,
	FLASH_BITS,
	FLASH_DENSE_L1,
	FLASH_MULTIVECTOR
} FlashKind;

/* The length of an array that is indexed by FlashKind. */
#define FLASH_KINDS (FLASH_MULTIVECTOR + 1)

/* The dimensions of every set. */
#define FLASH_SET_BINS 1024

/* The bits in the code of every sparse vector. */
#define FLASH_PROJECTIONS 4096

/* Rows are stored, and compared with a query, in blocks of this many. */
#define FLASH_BLOCK_ROWS 32

/* The most vectors in a multi-vector row, and the most dimensions of each. */
#define FLASH_MAX_VECTORS 8192
#define FLASH_MAX_MULTIVECTOR_WIDTH 4096

/* The greatest size that a float holds exactly. */
#define FLASH_MAX_SET_SIZE (1U << 24)

/*
 * The most dimensions in the shape of a sparse vector.  One that has more is indexed as if it had
 * these, since its hash depends only on its indices and its values.
 */
#define FLASH_MAX_SHAPE_DIMENSIONS INT32_MAX

/* All that decides how a value is hashed.  Stored in the metapage. */
typedef struct FlashShape
{
	uint32_t kind; /* a FlashKind */
	uint32_t dimensions;
	uint64_t seed;
} FlashShape;

static_assert(sizeof(FlashShape) == 16, "FlashShape is stored");

static inline bool
flash_is_list_shape(const FlashShape *shape)
{
	return shape->kind == FLASH_SPARSE_FEATURES || shape->kind == FLASH_SET_FEATURES;
}

static inline bool
flash_hashes_are_features(const FlashShape *shape)
{
	return flash_is_list_shape(shape) || shape->kind == FLASH_MULTIVECTOR;
}

/* Whether a value of this kind is one dense vector. */
static inline bool
flash_is_dense_kind(FlashKind kind)
{
	return kind == FLASH_DENSE || kind == FLASH_DENSE_L1;
}

/* Whether values of this kind can have inverted lists. */
static inline bool
flash_is_listable_kind(FlashKind kind)
{
	return kind == FLASH_SPARSE || kind == FLASH_SET;
}

/* The kind of a shape's values, which is that of its column. */
static inline FlashKind
flash_value_kind(const FlashShape *shape)
{
	if (!flash_is_list_shape(shape))
		return (FlashKind) shape->kind;
	return shape->kind == FLASH_SET_FEATURES ? FLASH_SET : FLASH_SPARSE;
}

/* The shape in which the hashes of the same values are features, if there is one. */
static inline FlashShape
flash_features_shape(FlashShape shape)
{
	if (flash_is_listable_kind(shape.kind))
		shape.kind = shape.kind == FLASH_SET ? FLASH_SET_FEATURES : FLASH_SPARSE_FEATURES;
	return shape;
}

/* A column's value, already checked: its numbers are finite, and it has the index's shape. */
typedef struct FlashValue
{
	uint32_t count;			  /* of its numbers, its elements, its bits or its vectors */
	const float *numbers;	  /* of a vector, or of several end to end */
	const uint32_t *indices;  /* of a sparse vector's numbers, from 0 */
	const uint64_t *elements; /* of a set, each once */
	uint32_t dimensions;
	const uint8_t *bits; /* of a bit vector; those that fill up its last byte are zero */
} FlashValue;

/*
 * A vector's norm is stored in this unit, in which the norm of any floats fits a float.  The norm
 * of a set is its size, and that of a bit vector is the number of its ones.
 */
#define FLASH_NORM_UNIT 65536.0

/* Only a zero vector gets 0.  A norm that is too small for a float gets the least normal one. */
static inline float
flash_stored_norm(double norm)
{
	return norm > 0 ? (float) fmax(norm / FLASH_NORM_UNIT, FLT_MIN) : 0;
}

/*
 * What a record keeps of a value: its norm exactly, and its direction roughly.  dense.h,
 * projection.h and minhash.h describe the codes.  A set has no scale, and only a dense vector has
 * an error.  bits.h and scalar.h describe two codes that are not of a direction.
 */
typedef struct FlashHash
{
	float norm;	 /* 0 only for a zero vector or an empty set */
	float scale; /* the code times this is a unit vector ... */
	float error; /* ... at most this far from the value's direction */
	uint8_t code[];
} FlashHash;

static_assert(sizeof(FlashHash) == 12, "FlashHash is stored");

/* Values to be hashed together, in a shape whose hashes have a fixed size. */
typedef struct FlashBatch
{
	FlashShape shape;
	size_t count;
	const FlashValue *values;
	char *hashes; /* receives 'count' hashes, end to end */
} FlashBatch;

#endif /* FLASH_QUANTIZE_HASH_H */
