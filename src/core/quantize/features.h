/*
 * features.h
 *	  The compact form of a sparse vector or a set, in which nothing is lost.
 *
 * A feature is an index of a sparse vector with its weight, or an element of a set.  The index or
 * the element is its key.  These parts follow the head, with no padding:
 *
 *	  weights   floats: one for each feature, or else a palette of the few that differ
 *	  choices   with a palette, 4 bits for each feature; the first is in a byte's low half
 *	  first     the first key, zigzag-coded, in 'first_size' bytes, the least significant first
 *	  gaps      each further key minus the one before it, minus 1, in 'gap_bits' bits
 *
 * A multi-vector row is stored and read in the same way, so it has the same head.  But its features
 * are the codes of its vectors, which multivector.h describes.
 *
 * Stored records depend on all of this, so it can never change.  All of it may run on a thread.
 */
#ifndef FLASH_QUANTIZE_FEATURES_H
#define FLASH_QUANTIZE_FEATURES_H

#include <stdbool.h>

#include "core/quantize/hash.h"
#include "core/quantize/rotation.h"
#include "core/util/numeric.h"

/* A palette has from 1 to FLASH_MAX_PALETTE weights.  These are the other values of 'palette'. */
#define FLASH_MAX_PALETTE 16
#define FLASH_NO_WEIGHTS 0
#define FLASH_VECTOR_CODES 254
#define FLASH_NO_PALETTE 255

/* A gap of more bits than this takes 64, so that one load of a word always has a whole gap. */
#define FLASH_MAX_PACKED_BITS 56

/* Keys are decoded this many at a time. */
#define FLASH_KEY_CHUNK 128

/* It begins like a FlashHash, and is one in the shapes that have inverted lists. */
typedef struct FlashFeatures
{
	float norm; /* as in the value's hash */
	uint32_t count;
	uint8_t palette;
	uint8_t first_size;
	uint8_t gap_bits;
	uint8_t groups; /* with FLASH_VECTOR_CODES, a code's width over FLASH_GROUP; otherwise zero */
	uint8_t bytes[];
} FlashFeatures;

static_assert(sizeof(FlashFeatures) == sizeof(FlashHash), "FlashFeatures is stored");

/* Reads features from the first to the last.  It has a copy of the head. */
typedef struct FlashFeatureReader
{
	uint32_t count;
	uint32_t next;
	uint32_t gap_bits;
	uint64_t key; /* the last one that was read, or else the first */
	const float *weights;
	const uint8_t *choices; /* NULL if there is no palette */
	const uint8_t *gaps;
} FlashFeatureReader;

/* The most bytes that the features of a value with this count take. */
static inline size_t
flash_features_room(uint32_t count)
{
	return sizeof(FlashFeatures) + count * (sizeof(float) + sizeof(uint64_t));
}

/* 'features' has flash_features_room(), and is aligned to 4 bytes.  Returns the size. */
extern size_t flash_encode_features(FlashKind kind, const FlashValue *value,
									FlashFeatures *features);

/* The result points into 'room', which has 8 bytes for each feature and is aligned to 8. */
extern FlashValue flash_decode_features(const FlashShape *shape, const FlashFeatures *features,
										void *room);

/* Whether the head is one that a value of this shape can have. */
extern bool flash_features_are_valid(const FlashShape *shape, const FlashFeatures *features);

static inline const FlashFeatures *
flash_hash_features(const FlashHash *hash)
{
	return (const FlashFeatures *) hash;
}

static inline const FlashHash *
flash_features_hash(const FlashFeatures *features)
{
	return (const FlashHash *) features;
}

/* The bytes of the weights and the choices. */
static inline size_t
flash_weights_size(uint32_t palette, size_t count)
{
	if (palette == FLASH_NO_PALETTE)
		return count * sizeof(float);
	return palette == FLASH_NO_WEIGHTS ? 0 : palette * sizeof(float) + (count + 1) / 2;
}

/* The bytes that follow the head of a multi-vector row. */
static inline size_t
flash_vector_codes_size(size_t count, size_t width)
{
	return sizeof(float) + count * (sizeof(float) + width);
}

/* The size, with the head.  Only the head is read. */
static inline size_t
flash_features_size(const FlashFeatures *features)
{
	size_t gaps = features->count - (features->count > 0);

	if (features->palette == FLASH_VECTOR_CODES)
		return sizeof(FlashFeatures) +
			   flash_vector_codes_size(features->count, (size_t) features->groups * FLASH_GROUP);
	return sizeof(FlashFeatures) + flash_weights_size(features->palette, features->count) +
		   features->first_size + (gaps * features->gap_bits + 7) / 8;
}

static inline bool
flash_features_are_equal(const FlashFeatures *a, const FlashFeatures *b)
{
	return flash_features_size(a) == flash_features_size(b) &&
		   memcmp(a, b, flash_features_size(a)) == 0;
}

/* The 8 bytes before an address.  The head is longer, so no load leaves the features. */
FLASH_INLINE uint64_t
flash_word_before(const uint8_t *end)
{
	uint64_t word;

	memcpy(&word, end - sizeof(word), sizeof(word));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	word = __builtin_bswap64(word);
#endif
	return word;
}

FLASH_INLINE FlashFeatureReader
flash_feature_reader(const FlashFeatures *features)
{
	FlashFeatures head = *features;
	const uint8_t *gaps =
		features->bytes + flash_weights_size(head.palette, head.count) + head.first_size;
	uint64_t first =
		head.first_size > 0 ? flash_word_before(gaps) >> (64 - 8 * head.first_size) : 0;

	return (FlashFeatureReader){
		.count = head.count,
		.gap_bits = head.gap_bits,
		.key = first >> 1 ^ -(first & 1),
		.weights = (const float *) features->bytes,
		.choices = head.palette == FLASH_NO_PALETTE || head.palette == FLASH_NO_WEIGHTS
					   ? NULL
					   : features->bytes + head.palette * sizeof(float),
		.gaps = gaps,
	};
}

/* Reads the next FLASH_KEY_CHUNK keys, or as many as are left, and returns their number. */
FLASH_INLINE uint32_t
flash_read_keys_chunk(FlashFeatureReader *reader, uint64_t *restrict keys)
{
	uint32_t count = FLASH_MIN(reader->count - reader->next, FLASH_KEY_CHUNK);
	uint32_t bits = reader->gap_bits;
	uint64_t mask = bits > 0 ? UINT64_MAX >> (64 - bits) : 0;
	uint64_t key = reader->key;
	uint32_t i = 0;

	if (reader->next == 0 && count > 0)
		keys[i++] = key;
	for (size_t end = (size_t) (reader->next + i) * bits; i < count; i++, end += bits)
	{
		uint64_t word = flash_word_before(reader->gaps + (end + 7) / 8);
		uint32_t later_bits = -end % 8;

		key += (word >> (64 - later_bits - bits) % 64 & mask) + 1;
		keys[i] = key;
	}
	reader->key = key;
	reader->next += count;
	return count;
}

/* The weight of a sparse vector's nth feature. */
FLASH_INLINE float
flash_feature_weight(const FlashFeatureReader *reader, uint32_t n)
{
	return reader->weights[reader->choices ? reader->choices[n / 2] >> n % 2 * 4 & 0x0F : n];
}

/*
 * The norm of a sparse vector, not in FLASH_NORM_UNIT.  The head has it to a float's precision,
 * unless it is too small for a float.
 */
extern double flash_features_norm(const FlashFeatures *features);

#endif /* FLASH_QUANTIZE_FEATURES_H */
