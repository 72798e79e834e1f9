/*
 * features.c
 *	  Encodes and decodes the features of sparse vectors and sets.
 */
#include "core/quantize/features.h"

#include <float.h>

#include "core/values/distance.h"
#include "core/values/sparse.h"

static inline uint64_t
nth_key(FlashKind kind, const FlashValue *value, uint32_t n)
{
	return kind == FLASH_SET ? value->elements[n] : value->indices[n];
}

static inline uint64_t
gap_before(FlashKind kind, const FlashValue *value, uint32_t n)
{
	return nth_key(kind, value, n) - nth_key(kind, value, n - 1) - 1;
}

static uint32_t
bit_length(uint64_t word)
{
	return word > 0 ? 64 - __builtin_clzll(word) : 0;
}

static inline uint32_t
palette_position(const float *palette, uint32_t size, float weight)
{
	uint32_t position = 0;

	while (position < size && flash_float_bits(palette[position]) != flash_float_bits(weight))
		position++;
	return position;
}

/* Lists the weights that differ, and returns their number if a palette would save space. */
static uint8_t
choose_palette(const FlashValue *value, float *palette)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < value->count; i++)
	{
		if (palette_position(palette, size, value->numbers[i]) < size)
			continue;
		if (size == FLASH_MAX_PALETTE)
			return FLASH_NO_PALETTE;
		palette[size++] = value->numbers[i];
	}
	return flash_weights_size(size, value->count) < value->count * sizeof(float) ? (uint8_t) size
																				 : FLASH_NO_PALETTE;
}

static void
encode_weights(const FlashValue *value, FlashFeatures *features)
{
	float palette[FLASH_MAX_PALETTE];
	uint8_t *choices;

	features->norm = flash_stored_norm(
		sqrt(flash_dense_dot(value->numbers, value->numbers, (int) value->count)));
	features->palette = choose_palette(value, palette);
	if (features->palette == FLASH_NO_PALETTE)
	{
		if (value->count > 0)
			memcpy(features->bytes, value->numbers, value->count * sizeof(float));
		return;
	}

	memcpy(features->bytes, palette, features->palette * sizeof(float));
	choices =
		memset(features->bytes + features->palette * sizeof(float), 0, (value->count + 1) / 2);
	for (uint32_t i = 0; i < value->count; i++)
		choices[i / 2] |= palette_position(palette, features->palette, value->numbers[i])
						  << i % 2 * 4;
}

static void
encode_keys(FlashKind kind, const FlashValue *value, FlashFeatures *features, uint8_t *next)
{
	uint64_t first = nth_key(kind, value, 0);
	uint64_t all_gaps = 0;
	uint64_t pending = 0;
	uint32_t pending_bits = 0;
	uint32_t bits;

	for (first = first << 1 ^ -(first >> 63); first > 0; first >>= 8)
	{
		*next++ = (uint8_t) first;
		features->first_size++;
	}

	for (uint32_t i = 1; i < value->count; i++)
		all_gaps |= gap_before(kind, value, i);
	bits = bit_length(all_gaps) > FLASH_MAX_PACKED_BITS ? 64 : bit_length(all_gaps);
	features->gap_bits = (uint8_t) bits;

	for (uint32_t i = 1; i < value->count; i++)
	{
		pending |= gap_before(kind, value, i) << pending_bits;
		for (pending_bits += bits; pending_bits >= 8; pending_bits -= 8, pending >>= 8)
			*next++ = (uint8_t) pending;
	}
	if (pending_bits > 0)
		*next = (uint8_t) pending;
}

size_t
flash_encode_features(FlashKind kind, const FlashValue *value, FlashFeatures *features)
{
	*features = (FlashFeatures){(float) value->count, value->count, FLASH_NO_WEIGHTS};
	if (kind == FLASH_SPARSE)
		encode_weights(value, features);
	if (value->count > 0)
		encode_keys(kind, value, features,
					features->bytes + flash_weights_size(features->palette, value->count));
	return flash_features_size(features);
}

FlashValue
flash_decode_features(const FlashShape *shape, const FlashFeatures *features, void *room)
{
	FlashFeatureReader reader = flash_feature_reader(features);
	FlashValue value = {.count = reader.count, .dimensions = shape->dimensions};
	uint32_t *indices = room;
	float *numbers = (float *) (indices + reader.count);

	if (features->palette == FLASH_NO_WEIGHTS)
	{
		while (reader.next < reader.count)
			(void) flash_read_keys_chunk(&reader, (uint64_t *) room + reader.next);
		value.elements = room;
		return value;
	}

	while (reader.next < reader.count)
	{
		uint64_t keys[FLASH_KEY_CHUNK];
		uint32_t first = reader.next;
		uint32_t count = flash_read_keys_chunk(&reader, keys);

		for (uint32_t i = 0; i < count; i++)
		{
			indices[first + i] = (uint32_t) keys[i];
			numbers[first + i] = flash_feature_weight(&reader, first + i);
		}
	}
	value.indices = indices;
	value.numbers = numbers;
	return value;
}

static bool
has_valid_weights(FlashKind kind, const FlashFeatures *features)
{
	if (kind == FLASH_SET)
		return features->palette == FLASH_NO_WEIGHTS && features->count <= FLASH_MAX_SET_SIZE &&
			   features->norm == (float) features->count;
	return features->count <= FLASH_MAX_NONZEROS &&
		   (features->palette == FLASH_NO_PALETTE ||
			(features->palette > 0 && features->palette <= FLASH_MAX_PALETTE));
}

bool
flash_features_are_valid(const FlashShape *shape, const FlashFeatures *features)
{
	if (!(features->norm >= 0 && features->norm <= FLT_MAX))
		return false;
	if (shape->kind == FLASH_MULTIVECTOR)
		return features->palette == FLASH_VECTOR_CODES && features->count > 0 &&
			   features->count <= FLASH_MAX_VECTORS && features->first_size == 0 &&
			   features->gap_bits == 0 &&
			   features->groups == flash_divide_up(shape->dimensions, FLASH_GROUP);
	return has_valid_weights(flash_value_kind(shape), features) &&
		   features->first_size <= sizeof(uint64_t) && features->groups == 0 &&
		   (features->gap_bits <= FLASH_MAX_PACKED_BITS || features->gap_bits == 64);
}

double
flash_features_norm(const FlashFeatures *features)
{
	FlashFeatureReader reader;
	double squares = 0;

	if (features->norm != FLT_MIN)
		return features->norm * FLASH_NORM_UNIT;

	reader = flash_feature_reader(features);
	for (uint32_t i = 0; i < reader.count; i++)
		squares += (double) flash_feature_weight(&reader, i) * flash_feature_weight(&reader, i);
	return sqrt(squares);
}
