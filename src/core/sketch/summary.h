/*
 * summary.h
 *	  A whole sketch in memory: its matrix, its heavy keys, and the adds that are pending.
 *
 * The same adds must give the same matrix, or the same error, in any order and however they are
 * divided among sketches that are then merged.  So a counter may be negative until all adds are in.
 * Overflow is judged by the sums of the positive and of the negative weights, which only grow, and
 * which bound every counter.
 */
#ifndef FLASH_SKETCH_SUMMARY_H
#define FLASH_SKETCH_SUMMARY_H

#include "core/sketch/heavy.h"

/* What a sketch's keys are, and their bytes.  These numbers are stored. */
typedef enum FlashKeyType
{
	FLASH_KEY_UNKNOWN,	   /* nothing has been added yet */
	FLASH_KEY_NUMBER,	   /* a zero byte and an int64; or else the shortest decimal form */
	FLASH_KEY_TEXT,		   /* UTF-8 */
	FLASH_KEY_BYTEA,	   /* as they are */
	FLASH_KEY_BOOLEAN,	   /* 0 or 1 */
	FLASH_KEY_FLOAT4,	   /* IEEE 754, with one zero and one NaN */
	FLASH_KEY_FLOAT8,	   /* likewise */
	FLASH_KEY_UUID,		   /* as they are */
	FLASH_KEY_DATE,		   /* days since 2000, as an int32 */
	FLASH_KEY_TIME,		   /* microseconds since midnight, as an int64 */
	FLASH_KEY_TIMESTAMP,   /* microseconds since 2000, as an int64 */
	FLASH_KEY_TIMESTAMPTZ, /* likewise, in UTC */
	FLASH_KEY_INET,		   /* the mask's length, and the 4 or 16 bytes of the address */
	FLASH_KEY_BPCHAR,	   /* UTF-8, without trailing spaces */
	FLASH_KEY_TYPES
} FlashKeyType;

/* Sketches of these two types can be merged, and the sum has text. */
static inline bool
flash_key_is_string(FlashKeyType type)
{
	return type == FLASH_KEY_TEXT || type == FLASH_KEY_BPCHAR;
}

/* Does the work of flash_matrix_add(). */
typedef void (*FlashAdder)(const FlashMatrix *matrix, const FlashAdd *adds, size_t count);

typedef struct FlashPending
{
	FlashAdd *adds;
	uint16_t *sizes; /* of each key, but at most one more than the list would keep */
	uint8_t *bytes;	 /* the keys, end to end */
	size_t count;
	size_t capacity;
	size_t used; /* of the bytes */
	size_t room;
} FlashPending;

typedef struct FlashSummary
{
	FlashKeyType key_type;
	uint64_t seed;
	int64_t added; /* the sum of the positive weights */
	int64_t taken; /* that of the negative ones, negated */
	FlashAdder adder;

	/* The matrix and the heavy keys are out of date while there are pending adds. */
	FlashMatrix matrix;
	FlashHeavy heavy;
	FlashPending pending;
} FlashSummary;

/* The shape must pass flash_matrix_is_allowed().  The adder starts as flash_matrix_add(). */
extern FlashSummary flash_summary_create(uint32_t width, uint32_t depth, uint64_t seed);
extern void flash_summary_free(FlashSummary *summary);

/* Returns false, and changes nothing, if the weights overflow. */
extern bool flash_summary_add(FlashSummary *summary, const uint8_t *key, size_t size,
							  int64_t weight);

/* Applies the pending adds, and prunes the list.  The sketch can then be read, and added to. */
extern void flash_summary_flush(FlashSummary *summary);

/* 'other' is flushed, and fits in shape, seed and key type.  Returns false if weights overflow. */
extern bool flash_summary_merge(FlashSummary *summary, const FlashSummary *other);

/* Subtracts 'taken' from 'added' in a flushed sketch.  Returns false if a counter is negative. */
extern bool flash_summary_settle(FlashSummary *summary);

#endif /* FLASH_SKETCH_SUMMARY_H */
