/*
 * entries.h
 *	  Collects and checks the entries of a sparse vector, whatever form they arrive in.
 *
 * Entries may come in any order, and may be zero.  A function that returns false has described
 * the fault in the collection, which is then of no further use.
 */
#ifndef FLASH_VALUES_ENTRIES_H
#define FLASH_VALUES_ENTRIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum FlashFault
{
	FLASH_FAULT_SYNTAX = 1,
	FLASH_FAULT_DIMENSIONS,
	FLASH_FAULT_INDEX_RANGE,
	FLASH_FAULT_INDEX_REPEATED,
	FLASH_FAULT_VALUE_RANGE,
	FLASH_FAULT_NOT_FINITE,
	FLASH_FAULT_NONZEROS,
	FLASH_FAULT_ENTRIES
} FlashFault;

typedef struct FlashEntries
{
	int64_t *words; /* they sort by index, and have a value's bits in their lower half */
	uint32_t capacity;
	uint32_t count;
	uint32_t nonzeros;
	int64_t dimensions; /* 0 until known */
	int first_index;	/* 0 or 1 */

	FlashFault fault;
	char subject[48];	  /* the index or dimensions at fault, or the syntax that was expected */
	const char *position; /* of a fault of syntax, in the text */
} FlashEntries;

/* No more than 'most' entries may be added.  The memory is from flash_alloc(). */
extern FlashEntries flash_entries_begin(size_t most, int first_index);

extern bool flash_entries_set_dimensions(FlashEntries *entries, int64_t dimensions);

/* The index is from first_index.  The value is rounded to a float. */
extern bool flash_entries_add(FlashEntries *entries, int64_t index, double value);

/* Sorts the entries and checks their indices, once the dimensions are set. */
extern bool flash_entries_finish(FlashEntries *entries);

/* Writes the non-zeros of a finished collection, with indices from 0. */
extern void flash_entries_write(const FlashEntries *entries, uint32_t *indices, float *values);

/* Writes each entry of a finished collection at its place among the vector's elements. */
extern void flash_entries_write_dense(const FlashEntries *entries, float *elements);

/* The greatest index of a finished collection that is not empty. */
extern int64_t flash_entries_last_index(const FlashEntries *entries);

/* Whether the fault is an index of 0 where they count from 1. */
extern bool flash_entries_met_zero(const FlashEntries *entries);

/* Describes a fault whose subject is a number, and returns false. */
extern bool flash_entries_fail(FlashEntries *entries, FlashFault fault, int64_t subject);

#endif /* FLASH_VALUES_ENTRIES_H */
