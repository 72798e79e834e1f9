/*
 * lists.h
 *	  What the inverted lists of a segment contain.
 *
 * There is no dictionary.  A feature's key is hashed to one of the lists, so a list may also have
 * the rows of other features.  Those can only raise a row's score, which is an upper bound anyway.
 * The positive and the negative weights of one index have separate lists, because only a product of
 * like signs raises an inner product.
 *
 * A list has its postings in the order of the rows.  A posting is a row number, followed by 8 bits.
 * For a vector, those are the level: the weight's share of the row's norm is at most
 * (level + 1) / FLASH_LEVELS.  For a set they are a fingerprint, which tells most other elements
 * of the list from the one that is wanted.
 *
 * The rows are sorted by their norms, nearly, and are searched a window at a time.  The norms in a
 * window are then so close that a limit on the distance becomes a limit on the score.
 */
#ifndef FLASH_INVERTED_LISTS_H
#define FLASH_INVERTED_LISTS_H

#include "core/segment/segment.h"
#include "core/util/random.h"

#define FLASH_LEVEL_BITS 8
#define FLASH_LEVELS (1U << FLASH_LEVEL_BITS)

static_assert(FLASH_MAX_LIST_ROWS == 1U << (32 - FLASH_LEVEL_BITS), "a posting has 32 bits");

/* Where a feature's postings are. */
typedef struct FlashListKey
{
	uint32_t list;
	uint32_t fingerprint;
} FlashListKey;

/* All that finding a feature's list needs. */
typedef struct FlashListScheme
{
	uint32_t lists;
	bool is_direct; /* there is a list for each index and sign, so nothing is hashed */
	uint64_t salt;
} FlashListScheme;

static inline bool
flash_has_weights(const FlashSegmentHeader *header)
{
	return header->shape.kind == FLASH_SPARSE_FEATURES || header->shape.kind == FLASH_SPARSE;
}

static inline FlashListScheme
flash_list_scheme(const FlashSegmentHeader *header)
{
	return (FlashListScheme){header->lists,
							 flash_has_weights(header) &&
								 header->lists == 2 * (uint64_t) header->shape.dimensions,
							 flash_element_salt(header->shape.seed)};
}

static inline FlashListKey
flash_element_list(const FlashListScheme *scheme, uint64_t element)
{
	uint64_t hashed = flash_hash_element(element, scheme->salt);

	return (FlashListKey){flash_reduce(hashed >> 32, scheme->lists), hashed % FLASH_LEVELS};
}

static inline uint32_t
flash_index_list(const FlashListScheme *scheme, uint64_t index, float weight)
{
	uint64_t signed_index = 2 * index + (weight < 0);

	return scheme->is_direct && signed_index < scheme->lists
			   ? (uint32_t) signed_index
			   : flash_element_list(scheme, signed_index).list;
}

static inline uint32_t
flash_posting_row(uint32_t posting)
{
	return posting >> FLASH_LEVEL_BITS;
}

/* A FlashList has the upper half of a float's bits. */
static inline uint16_t
flash_pack_max_weight(float magnitude)
{
	return (uint16_t) ((flash_float_bits(magnitude) + UINT16_MAX) >> 16);
}

static inline float
flash_list_max_weight(const FlashList *list)
{
	return flash_float_from_bits((uint32_t) list->max_weight << 16);
}

#endif /* FLASH_INVERTED_LISTS_H */
