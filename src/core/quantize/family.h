/*
 * family.h
 *	  The table of what differs between the kinds of value.
 *
 * A kind's entry in the table is called its family.  All functions of an entry but 'prepare' may
 * run on a thread.  kernels/quantize/family.cl is the devices' counterpart.
 *
 * A family leaves out the members of what it does not have: LSH tables, the tiles of a join, or
 * Voronoi cells.
 */
#ifndef FLASH_QUANTIZE_FAMILY_H
#define FLASH_QUANTIZE_FAMILY_H

#include <stdbool.h>

#include "core/quantize/features.h"
#include "core/quantize/query.h"
#include "core/quantize/table_keys.h"

#define FLASH_MAX_CENTRED UINT8_MAX

typedef struct FlashFamily
{
	const char *name; /* in the plural, for messages */

	/* If the dimensions are fixed, every value has the maximum, and users see none. */
	uint32_t max_dimensions;
	bool has_fixed_dimensions;

	/* Whether a segment keeps signatures that are shorter than the codes, to scan them first. */
	bool has_signatures;

	/* Whether a code is a string of symbols, which agree or differ, and not of coordinates. */
	bool has_symbols;

	/* Whether every hash is all of its value. */
	bool is_lossless;

	/* The bits that one hash adds to a table's key. */
	uint32_t hash_bits;

	/* The number of candidates that is enough for most queries with LIMIT 10. */
	uint32_t first_wanted;

	/* The candidates that a join asks for at first, beyond 1.5 k.  Looser bounds need more. */
	uint32_t join_extra_wanted;

	/* The defaults of the index's options of these names. */
	uint32_t tables;
	uint32_t reservoir_size;

	size_t (*code_size)(const FlashShape *shape);
	uint32_t (*code_width)(const FlashShape *shape); /* its symbols or coordinates */
	size_t (*operand_size)(const FlashShape *shape, uint32_t count); /* the value's count */
	size_t (*features_room)(const FlashValue *value); /* only if its hashes are features */
	void (*hash)(const FlashShape *shape, const FlashValue *value, FlashHash *hash);

	/* Fills in the query's hash, direction and operand, and the terms that go with them. */
	void (*prepare)(FlashQuery *query, const FlashValue *value);

	/* Bounds the dissimilarity to the query from below, for up to FLASH_BLOCK_ROWS hashes. */
	void (*bound_codes)(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
						float *dissimilarities);

	/* Gives a hash's key in each LSH table.  'direction' is a query's, or else NULL. */
	void (*table_keys)(const FlashKeyScheme *scheme, const FlashHash *hash, const float *direction,
					   FlashTableKeys *keys);

	/* Gives the chance that a row at this dissimilarity differs in each hash of each key. */
	void (*flip_chances)(const FlashKeyScheme *scheme, const FlashTableKeys *query,
						 double dissimilarity, float *chances);

	/* Widens the estimates of a join, whose query is only a code, into bounds that seldom fail. */
	void (*widen_join_bounds)(FlashTerms *terms, uint32_t width, float norm, double miss,
							  double deviations);

	/* For symbols: the mean share in which two codes agree at this dissimilarity. */
	double (*expected_agreement)(double dissimilarity);

	/* As 'prepare', from the query's hash alone.  A join then searches for one query at a time. */
	void (*prepare_hash)(FlashQuery *query);

	/* For Voronoi cells: gives a hash that is near all of from 1 to FLASH_MAX_CENTRED hashes. */
	void (*find_centre)(const FlashShape *shape, const FlashHash *const *hashes, uint32_t count,
						FlashHash *centre);

	/* The operator's distance between two values, or NaN unless their hashes are all of them. */
	double (*measure)(const FlashShape *shape, FlashMetric metric, const FlashHash *row,
					  const FlashHash *query);
} FlashFamily;

extern const FlashFamily flash_dense_family;
extern const FlashFamily flash_sparse_family;
extern const FlashFamily flash_set_family;
extern const FlashFamily flash_sparse_features_family;
extern const FlashFamily flash_set_features_family;
extern const FlashFamily flash_bits_family;
extern const FlashFamily flash_scalar_family;
extern const FlashFamily flash_multivector_family;

static inline bool
flash_is_valid_kind(uint32_t kind)
{
	return kind >= FLASH_DENSE && kind < FLASH_KINDS;
}

static inline const FlashFamily *
flash_family(const FlashShape *shape)
{
	static const FlashFamily *const families[] = {
		[FLASH_DENSE] = &flash_dense_family,
		[FLASH_SPARSE] = &flash_sparse_family,
		[FLASH_SET] = &flash_set_family,
		[FLASH_SPARSE_FEATURES] = &flash_sparse_features_family,
		[FLASH_SET_FEATURES] = &flash_set_features_family,
		[FLASH_BITS] = &flash_bits_family,
		[FLASH_DENSE_L1] = &flash_scalar_family,
		[FLASH_MULTIVECTOR] = &flash_multivector_family,
	};

	return families[shape->kind];
}

static inline bool
flash_is_lossless(const FlashShape *shape)
{
	return flash_family(shape)->is_lossless;
}

static inline uint32_t
flash_code_width(const FlashShape *shape)
{
	return flash_family(shape)->code_width(shape);
}

/*
 * The size of a hash with its code, which is a multiple of 16 bytes.  If hashes are features, it is
 * that of the head alone.
 */
extern size_t flash_hash_size(const FlashShape *shape);

/* These two hold for any shape: the bytes that hashing a value may take, and that a hash has. */
static inline size_t
flash_hash_room(const FlashShape *shape, const FlashValue *value)
{
	return flash_hashes_are_features(shape) ? flash_family(shape)->features_room(value)
											: flash_hash_size(shape);
}

static inline size_t
flash_size_of_hash(const FlashShape *shape, const FlashHash *hash)
{
	return flash_hashes_are_features(shape) ? flash_features_size(flash_hash_features(hash))
											: flash_hash_size(shape);
}

/* 'hash' has flash_hash_room().  May run on a thread. */
extern void flash_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash);

/* The same, in memory from flash_alloc(). */
extern FlashHash *flash_make_hash(const FlashShape *shape, const FlashValue *value);

/* Gives the hash that the features' value has in a shape without inverted lists. */
extern void flash_hash_from_features(const FlashShape *shape, const FlashFeatures *features,
									 FlashHash *hash);

extern void flash_hash_batch(const FlashBatch *batch, int threads);

/* The number of standard errors by which bounds are widened at a recall. */
extern double flash_deviations(const FlashShape *shape, double recall);

/* The query's arrays come from flash_alloc(), and do not point into the value. */
extern void flash_query_prepare(FlashQuery *query, const FlashShape *shape, const FlashValue *value,
								FlashMetric metric, double recall);

/* The bytes of the operand of a query that has this hash. */
extern size_t flash_operand_size(const FlashShape *shape, const FlashHash *hash);

/*
 * Prepares a query from its hash, if the family has 'prepare_hash'.  The query points to the hash
 * and to the operand, which is aligned to 8 bytes.  May run on a thread.
 */
extern void flash_query_of_hash(FlashQuery *query, const FlashShape *shape, const FlashHash *hash,
								FlashMetric metric, double recall, void *operand);

/* Sets 'features' in a query of an LSH shape.  Call it after setting 'rounding'. */
extern void flash_query_add_features(FlashQuery *query, const FlashValue *value);

#endif /* FLASH_QUANTIZE_FAMILY_H */
