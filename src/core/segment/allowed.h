/*
 * allowed.h
 *	  The rows of a segment that a search or a join may return.
 *
 * Every restriction reaches a search structure in this one form, and is read as a bitmap, one word
 * for each block of 32 rows.  Dead rows, a policy or another index supply a stored bitmap.  The
 * words for conditions on filter columns are computed as they are read, because a search of cells
 * reads only a small part of a segment.
 *
 * The functions that do not allocate may run on a thread.
 */
#ifndef FLASH_SEGMENT_ALLOWED_H
#define FLASH_SEGMENT_ALLOWED_H

#include "core/segment/range_filter.h"

/* A row is allowed if both parts allow it.  A part that is NULL allows every row. */
typedef struct FlashAllowedRows
{
	const uint32_t *bitmap; /* bit r % 32 of word r / 32 is set if row r is allowed */
	const FlashRangeFilter *range_filter;
} FlashAllowedRows;

static_assert(FLASH_BLOCK_ROWS == 32, "a block has one word of a bitmap");

/* The rows that pass a filter, which may be NULL.  The range filter comes from flash_alloc(). */
static inline FlashAllowedRows
flash_allowed_by_filter(const FlashSegment *segment, const FlashFilter *filter)
{
	return (FlashAllowedRows){NULL, flash_make_range_filter(segment, filter)};
}

static inline bool
flash_is_restricted(const FlashAllowedRows *allowed)
{
	return allowed->bitmap != NULL || allowed->range_filter != NULL;
}

/* The word for one block.  Its bits beyond the segment's last row mean nothing. */
static inline uint32_t
flash_allowed_block(const FlashAllowedRows *allowed, const FlashSegment *segment, size_t block)
{
	uint32_t rows = allowed->bitmap ? allowed->bitmap[block] : UINT32_MAX;

	if (allowed->range_filter && rows != 0)
		rows &= flash_range_filter_block(allowed->range_filter, segment, block);
	return rows;
}

/* Tests one bit of a stored bitmap, which may be NULL. */
static inline bool
flash_is_allowed(const uint32_t *bitmap, uint32_t row)
{
	return bitmap == NULL || (bitmap[row / 32] >> row % 32 & 1) != 0;
}

static inline void
flash_set_allowed(uint32_t *bitmap, uint32_t row, bool allowed)
{
	bitmap[row / 32] = (bitmap[row / 32] & ~(1U << row % 32)) | (uint32_t) allowed << row % 32;
}

/* The bytes of a stored bitmap for so many rows. */
static inline size_t
flash_bitmap_size(size_t rows)
{
	return (rows + 31) / 32 * sizeof(uint32_t);
}

static inline bool
flash_allowed_row(const FlashAllowedRows *allowed, const FlashSegment *segment, uint32_t row)
{
	return flash_is_allowed(allowed->bitmap, row) &&
		   flash_range_filter_row(allowed->range_filter, segment, row);
}

/* Counts the rows from 'first' up to 'end' that a stored bitmap allows.  It may be NULL. */
extern uint32_t flash_count_allowed(const uint32_t *bitmap, uint32_t first, uint32_t end);

/* Counts the blocks that those rows overlap and whose words are not 0.  The bitmap may be NULL. */
extern uint32_t flash_count_allowed_blocks(const uint32_t *bitmap, uint32_t first, uint32_t end);

/* The first of those rows that a stored bitmap allows, or else 'end'.  The bitmap may be NULL. */
extern uint32_t flash_first_allowed(const uint32_t *bitmap, uint32_t first, uint32_t end);

/* An upper bound on the number of allowed rows: the count of the narrowest restriction. */
extern uint32_t flash_most_allowed(const FlashAllowedRows *allowed, const FlashSegment *segment);

/* Computes every word, for a caller that reads each many times.  Uses flash_alloc(). */
extern uint32_t *flash_store_allowed(const FlashAllowedRows *allowed, const FlashSegment *segment);

#endif /* FLASH_SEGMENT_ALLOWED_H */
