/*
 * features_family.c
 *	  The functions for the shapes that have inverted lists, in which a value's hash is its
 * features.
 */
#include "core/quantize/family.h"
#include "core/quantize/overlap.h"

/* The candidates that are enough for LIMIT 10, even if a row or two are dead. */
#define FIRST_WANTED 12

static void
encode(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	(void) flash_encode_features(flash_value_kind(shape), value, (FlashFeatures *) hash);
}

static void
prepare(FlashQuery *query, const FlashValue *value)
{
	encode(&query->shape, value, query->hash);
	flash_fill_key_table(query->operand, flash_hash_features(query->hash));
}

/* The head is all that has a fixed size. */
static size_t
no_size(const FlashShape *shape)
{
	return 0;
}

const FlashFamily flash_sparse_features_family = {
	.name = "sparse vectors",
	.max_dimensions = FLASH_MAX_SHAPE_DIMENSIONS,
	.hash_bits = 1,
	.first_wanted = FIRST_WANTED,
	.code_size = no_size,
	.hash = encode,
	.prepare = prepare,
	.bound_codes = flash_bound_features,
};

const FlashFamily flash_set_features_family = {
	.name = "sets",
	.max_dimensions = FLASH_SET_BINS,
	.has_fixed_dimensions = true,
	.hash_bits = 1,
	.first_wanted = FIRST_WANTED,
	.code_size = no_size,
	.hash = encode,
	.prepare = prepare,
	.bound_codes = flash_bound_features,
};
