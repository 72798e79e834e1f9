/*
 * key_merge.h
 *	  Finds the keys that a row's features share with a query, by merging the two lists with SIMD.
 *
 * This is several times faster than a lookup of each key, but it needs AVX2, and keys that can be
 * narrowed to 32 bits by subtracting a base.  All of it may run on a thread.
 */
#ifndef FLASH_QUANTIZE_KEY_MERGE_H
#define FLASH_QUANTIZE_KEY_MERGE_H

#include "core/quantize/features.h"

/* A query's narrow keys are followed by this many of UINT32_MAX, which is no narrow key. */
#define FLASH_MERGE_PADDING 32

/* A row's keys are merged this many at a time. */
#define FLASH_MERGE_CHUNK 256

typedef struct FlashNarrowKeys
{
	uint64_t base;
	uint32_t count;
	const uint32_t *keys; /* NULL if the query cannot be merged */
} FlashNarrowKeys;

/* Receives the positions of some shared keys in the query and in the row, in ascending order. */
typedef void (*FlashSharedKeySink)(void *argument, const uint32_t *in_query, const uint32_t *in_row,
								   uint32_t count);

/* The keys ascend as signed numbers.  'room' is for FLASH_MERGE_PADDING more than there are. */
extern FlashNarrowKeys flash_narrow_keys(const uint64_t *keys, uint32_t count, uint32_t *room);

/*
 * Counts the shared keys, and passes them to the sink unless that is NULL.  Returns false if the
 * row cannot be merged, or not quickly.  The sink may have got some of the keys even then.
 */
extern bool flash_merge_keys(const FlashNarrowKeys *query, const FlashFeatures *row,
							 FlashSharedKeySink sink, void *argument, uint32_t *shared);

#endif /* FLASH_QUANTIZE_KEY_MERGE_H */
