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

static size_t
operand_size(const FlashShape *shape, uint32_t count)
{
	return flash_key_table_size(count);
}

static size_t
features_room(const FlashValue *value)
{
	return flash_features_room(value->count);
}

const FlashFamily flash_sparse_features_family = {
	.name = "sparse vectors",
	.max_dimensions = FLASH_MAX_SHAPE_DIMENSIONS,
	.hash_bits = 1,
	.first_wanted = FIRST_WANTED,
	.operand_size = operand_size,
	.features_room = features_room,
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
	.operand_size = operand_size,
	.features_room = features_room,
	.hash = encode,
	.prepare = prepare,
	.bound_codes = flash_bound_features,
};
