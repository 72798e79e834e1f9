/*
 * filter.h
 *	  Conditions on a row's filter keys.
 *
 * A filter key is an unsigned 64-bit number that stands for the value of a filter column.  The host
 * chooses the keys so that a condition on a column is a list of ranges of them.  All of this may
 * run on a thread.
 */
#ifndef FLASH_SEGMENT_FILTER_H
#define FLASH_SEGMENT_FILTER_H

#include <stdbool.h>
#include <stdint.h>

#define FLASH_MAX_COLUMNS 8

/* Both ends are included. */
typedef struct FlashFilterKeyRange
{
	uint64_t least;
	uint64_t most;
} FlashFilterKeyRange;

typedef struct FlashCondition
{
	uint32_t column; /* among the filter columns, from 0 */
	bool takes_null;
	uint32_t count;
	const FlashFilterKeyRange *ranges; /* ascending and disjoint */
} FlashCondition;

/* A row passes if it meets every condition.  There is at most one for each column. */
typedef struct FlashFilter
{
	uint32_t count;
	FlashCondition conditions[FLASH_MAX_COLUMNS];
} FlashFilter;

/* Bit i of 'nulls' is set if column i is NULL. */
extern bool flash_filter_passes(const FlashFilter *filter, uint32_t nulls,
								const uint64_t *filter_keys);

#endif /* FLASH_SEGMENT_FILTER_H */
