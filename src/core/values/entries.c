/*
 * entries.c
 *	  Checks the entries of a sparse vector, and sorts them by index.
 */
#include "core/values/entries.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/sort.h"
#include "core/values/sparse.h"

#define SLICE_ENTRIES 65536

typedef union FloatBits
{
	float value;
	uint32_t bits;
} FloatBits;

/* Words are sorted as signed numbers, so an index from 0 is kept as its difference from this. */
#define MIDDLE_INDEX (FLASH_MAX_SPARSE_DIMENSIONS / 2)

static inline int64_t
make_word(int64_t offset, FloatBits value)
{
	return (offset - MIDDLE_INDEX) * (INT64_C(1) << 32) + value.bits;
}

/* The index, from 0. */
static inline int64_t
offset_of(int64_t word)
{
	return (word >> 32) + MIDDLE_INDEX;
}

bool
flash_entries_fail(FlashEntries *entries, FlashFault fault, int64_t subject)
{
	entries->fault = fault;
	snprintf(entries->subject, sizeof(entries->subject), "%" PRId64, subject);
	return false;
}

FlashEntries
flash_entries_begin(size_t most, int first_index)
{
	uint32_t capacity = most < FLASH_MAX_KEYS ? (uint32_t) most : FLASH_MAX_KEYS;

	return (FlashEntries){.words = flash_alloc((capacity + 1) * sizeof(int64_t)),
						  .capacity = capacity,
						  .first_index = first_index};
}

bool
flash_entries_set_dimensions(FlashEntries *entries, int64_t dimensions)
{
	if (dimensions < 1 || dimensions > FLASH_MAX_SPARSE_DIMENSIONS)
		return flash_entries_fail(entries, FLASH_FAULT_DIMENSIONS, dimensions);
	entries->dimensions = dimensions;
	return true;
}

bool
flash_entries_add(FlashEntries *entries, int64_t index, double value)
{
	FloatBits rounded = {.value = (float) value};

	if (index < entries->first_index || index - entries->first_index >= FLASH_MAX_SPARSE_DIMENSIONS)
		return flash_entries_fail(entries, FLASH_FAULT_INDEX_RANGE, index);
	if (!isfinite(value))
		return flash_entries_fail(entries, FLASH_FAULT_NOT_FINITE, index);
	if (isinf(rounded.value) || (rounded.value == 0 && value != 0))
		return flash_entries_fail(entries, FLASH_FAULT_VALUE_RANGE, index);
	if (value != 0 && ++entries->nonzeros > FLASH_MAX_NONZEROS)
		return flash_entries_fail(entries, FLASH_FAULT_NONZEROS, index);
	if (entries->count == entries->capacity)
		return flash_entries_fail(entries, FLASH_FAULT_ENTRIES, index);

	entries->words[entries->count++] = make_word(index - entries->first_index, rounded);
	if (entries->count % SLICE_ENTRIES == 0)
		flash_check_interrupts();
	return true;
}

bool
flash_entries_finish(FlashEntries *entries)
{
	flash_sort(entries->words, entries->count);
	for (uint32_t i = 0; i < entries->count; i++)
	{
		int64_t offset = offset_of(entries->words[i]);
		int64_t index = offset + entries->first_index;

		if (offset >= entries->dimensions)
			return flash_entries_fail(entries, FLASH_FAULT_INDEX_RANGE, index);
		if (i > 0 && offset == offset_of(entries->words[i - 1]))
			return flash_entries_fail(entries, FLASH_FAULT_INDEX_REPEATED, index);
	}
	return true;
}

void
flash_entries_write(const FlashEntries *entries, uint32_t *indices, float *values)
{
	for (uint32_t i = 0; i < entries->count; i++)
	{
		FloatBits entry = {.bits = (uint32_t) entries->words[i]};

		if (entry.value != 0)
		{
			*indices++ = (uint32_t) offset_of(entries->words[i]);
			*values++ = entry.value;
		}
	}
}

void
flash_entries_write_dense(const FlashEntries *entries, float *elements)
{
	for (uint32_t i = 0; i < entries->count; i++)
		elements[offset_of(entries->words[i])] =
			(FloatBits){.bits = (uint32_t) entries->words[i]}.value;
}

int64_t
flash_entries_last_index(const FlashEntries *entries)
{
	return offset_of(entries->words[entries->count - 1]) + entries->first_index;
}

bool
flash_entries_met_zero(const FlashEntries *entries)
{
	return entries->fault == FLASH_FAULT_INDEX_RANGE && strcmp(entries->subject, "0") == 0;
}
