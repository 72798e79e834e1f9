/*
 * top.c
 *	  Checks a sketch's list of heavy keys against its matrix.
 */
#include "core/sketch/top.h"

#include <math.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/numeric.h"

#define COLUMNS_PER_KEY 3

/* Returns the residuals.  One is negative where several keys that are overestimated collide. */
static FlashMatrix
take_out(const FlashMatrix *matrix, const FlashHeavyKey *keys, uint32_t count)
{
	FlashMatrix residuals = flash_matrix_create(matrix->width, matrix->depth);

	memcpy(residuals.counters, matrix->counters, flash_matrix_count(matrix) * sizeof(int64_t));
	for (const FlashHeavyKey *key = keys; key < keys + count; key++)
	{
		for (uint32_t row = 0; row < matrix->depth; row++)
		{
			int64_t *residual = &residuals.counters[flash_matrix_place(matrix, key->hash, row)];

			if (__builtin_sub_overflow(*residual, key->estimate, residual))
				*residual = INT64_MIN;
		}
	}
	return residuals;
}

/* What is left of a key's estimate in the row where the other listed keys take least from it. */
static int64_t
own_count(const FlashMatrix *residuals, const FlashHeavyKey *key)
{
	int64_t greatest = INT64_MIN;

	for (uint32_t row = 0; row < residuals->depth; row++)
	{
		int64_t residual = residuals->counters[flash_matrix_place(residuals, key->hash, row)];

		greatest = FLASH_MAX(greatest, residual);
	}
	return key->estimate + FLASH_MIN(greatest, 0);
}

/* Treats only the first 'listed' keys as listed.  Sets 'rest' to the greatest residual. */
static FlashTop
check_keys(const FlashSummary *summary, uint32_t listed)
{
	const FlashHeavyKey *keys = summary->heavy.keys;
	FlashMatrix residuals = take_out(&summary->matrix, keys, listed);
	size_t counters = flash_matrix_count(&residuals);
	FlashTop top = {0};
	double sum = 0;

	for (size_t i = 0; i < counters; i++)
	{
		top.rest = FLASH_MAX(top.rest, residuals.counters[i]);
		sum += (double) FLASH_MAX(residuals.counters[i], 0);
	}
	for (; top.count < listed; top.count++)
	{
		int64_t own = own_count(&residuals, &keys[top.count]);

		if (own <= top.rest || (double) own <= M_E * sum / (double) counters)
			break;
	}
	flash_free(residuals.counters);
	return top;
}

FlashTop
flash_summary_top(const FlashSummary *summary)
{
	const FlashHeavy *list = &summary->heavy;
	uint32_t listed = FLASH_MIN(list->count, summary->matrix.width / COLUMNS_PER_KEY);
	FlashTop top = check_keys(summary, listed);

	if (listed < list->count && flash_heavy_has_room(list))
	{
		FlashTop whole = check_keys(summary, list->count);

		if (whole.rest == 0 && whole.count >= top.count)
			top = whole;
	}
	if (top.count < list->count)
		top.rest = FLASH_MAX(top.rest, list->keys[top.count].estimate);
	return top;
}
