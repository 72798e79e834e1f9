/*
 * summary_check.c
 *	  The checks that a sketch must pass when it is read from bytes, from text or from an array.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/sketch/summary_format.h"

bool
flash_flaw(FlashFlaw *flaw, FlashFlawKind kind, const char *format, ...)
{
	va_list arguments;

	flaw->kind = kind;
	va_start(arguments, format);
	vsnprintf(flaw->detail, sizeof(flaw->detail), format, arguments);
	va_end(arguments);
	return false;
}

bool
flash_summary_check_version(int64_t version, FlashFlaw *flaw)
{
	return version == FLASH_SKETCH_VERSION ||
		   flash_flaw(flaw, FLASH_FLAW_VERSION,
					  "Its format has version %" PRId64 ", but this library reads version %d.",
					  version, FLASH_SKETCH_VERSION);
}

bool
flash_summary_begin(FlashSummary *summary, int64_t width, int64_t depth, uint64_t seed,
					FlashFlaw *flaw)
{
	if (!flash_matrix_is_allowed(width, depth))
		return flash_flaw(flaw, width < 1 || depth < 1 ? FLASH_FLAW_DAMAGE : FLASH_FLAW_SIZE,
						  "Its width is %" PRId64 " and its depth is %" PRId64 ".", width, depth);
	*summary = flash_summary_create(width, depth, seed);
	return true;
}

static bool
has_size_of_type(FlashHeavyKey key, FlashKeyType type)
{
	switch (type)
	{
		case FLASH_KEY_NUMBER:
			return key.size > 0 && (key.bytes[0] != 0 || key.size == 1 + sizeof(int64_t));
		case FLASH_KEY_TEXT:
		case FLASH_KEY_BPCHAR:
		case FLASH_KEY_BYTEA:
			return true;
		case FLASH_KEY_BOOLEAN:
			return key.size == 1;
		case FLASH_KEY_FLOAT4:
		case FLASH_KEY_DATE:
			return key.size == 4;
		case FLASH_KEY_FLOAT8:
		case FLASH_KEY_TIME:
		case FLASH_KEY_TIMESTAMP:
		case FLASH_KEY_TIMESTAMPTZ:
			return key.size == 8;
		case FLASH_KEY_UUID:
			return key.size == 16;
		case FLASH_KEY_INET:
			return key.size == 1 + 4 || key.size == 1 + 16;
		default:
			return false;
	}
}

/* Only a key that is cut comes with its hash. */
bool
flash_summary_restore_key(FlashSummary *summary, FlashHeavyKey key, FlashFlaw *flaw)
{
	FlashHeavy *list = &summary->heavy;

	if (key.size > FLASH_HEAVY_KEY_SIZE || (key.is_cut && key.size < FLASH_HEAVY_KEY_SIZE) ||
		!has_size_of_type(key, summary->key_type))
		return flash_flaw(flaw, FLASH_FLAW_DAMAGE, "Key %u is not a key of type %s.",
						  list->count + 1, flash_key_type_names[summary->key_type]);
	if (list->count == FLASH_HEAVY_KEYS || list->bytes + key.size > FLASH_HEAVY_BYTES)
		return flash_flaw(flaw, FLASH_FLAW_DAMAGE, "It lists more than %d keys or %d bytes.",
						  FLASH_HEAVY_KEYS, FLASH_HEAVY_BYTES);
	if (!key.is_cut)
		key.hash = flash_hash_bytes(key.bytes, key.size, summary->seed);
	if (flash_heavy_has(list, key.hash))
		return flash_flaw(flaw, FLASH_FLAW_DAMAGE, "Key %u is repeated.", list->count + 1);
	flash_heavy_insert(list, key);
	return true;
}

/* Finds the sum of the positive weights that a row implies. */
static bool
sum_row(const FlashSummary *summary, uint32_t row, int64_t *added, FlashFlaw *flaw)
{
	const int64_t *counters = summary->matrix.counters + (size_t) row * summary->matrix.width;
	int64_t allowance = summary->taken;
	int64_t sum = 0;
	bool overflows = false;

	for (uint32_t i = 0; i < summary->matrix.width; i++)
	{
		if (counters[i] >= 0)
			overflows |= __builtin_add_overflow(sum, counters[i], &sum);
		else if ((allowance += counters[i]) < 0)
			return flash_flaw(flaw, FLASH_FLAW_DAMAGE, "Counter %u of row %u is below zero.", i + 1,
							  row + 1);
	}
	if (overflows || __builtin_add_overflow(sum, allowance, added))
		return flash_flaw(flaw, FLASH_FLAW_DAMAGE, "The sum of row %u is out of range.", row + 1);
	return true;
}

bool
flash_summary_verify(FlashSummary *summary, FlashFlaw *flaw)
{
	if (summary->taken < 0)
		return flash_flaw(flaw, FLASH_FLAW_DAMAGE, "The weight taken back is below zero.");
	for (uint32_t row = 0; row < summary->matrix.depth; row++)
	{
		int64_t added = 0;

		if (!sum_row(summary, row, &added, flaw))
			return false;
		if (row > 0 && added != summary->added)
			return flash_flaw(flaw, FLASH_FLAW_DAMAGE,
							  "Row %u sums to %" PRId64 ", but row 1 to %" PRId64 ".", row + 1,
							  added - summary->taken, summary->added - summary->taken);
		summary->added = added;
	}
	flash_summary_flush(summary);
	return true;
}

uint32_t
flash_summary_listed(const FlashSummary *summary)
{
	uint32_t count = summary->heavy.count;

	while (summary->taken == 0 && count > 0 && summary->heavy.keys[count - 1].estimate <= 0)
		count--;
	return count;
}
