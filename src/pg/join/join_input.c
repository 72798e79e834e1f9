/*
 * join_input.c
 *	  Changes the allowed rows of a join's input, and checks its files and the shapes of values.
 */
#include "postgres.h"

#include "pg/join/join_input.h"

void
flash_allow_position(FlashInnerSegment *inner, uint32 position, bool allowed)
{
	if (flash_is_allowed(inner->allowed, position) == allowed)
		return;
	flash_set_allowed(inner->allowed, position, allowed);
	inner->findable += allowed ? 1 : -1;
}

void
flash_join_input_require_intact(const FlashJoinInput *input)
{
	for (uint32 i = 0; i < input->segment_count; i++)
		if (input->segments[i].mapping != NULL)
			flash_require_intact(input->segments[i].mapping);
}

void
flash_add_temp_row(FlashTempRows *temp_rows, uint64 slot, uint32 row)
{
	if (temp_rows->count == temp_rows->capacity)
	{
		temp_rows->capacity = 2 * temp_rows->capacity + 1;
		temp_rows->rows =
			repalloc_huge(temp_rows->rows, temp_rows->capacity * sizeof(FlashTempRow));
	}
	temp_rows->rows[temp_rows->count++] = (FlashTempRow){slot, row};
}

FlashValue
flash_join_input_read(const FlashJoinInput *input, Datum datum)
{
	Relation index = input->rowset->leaves[input->largest_leaf].index;
	FlashValue value = input->reranker->type->read(datum);

	flash_check_shape(index, flash_join_input_shape(input), &value);
	return value;
}

const FlashFeatures *
flash_join_input_features(const FlashJoinInput *input, const FlashValue *value)
{
	FlashShape shape = flash_features_shape(*flash_join_input_shape(input));

	return flash_hash_features(flash_make_hash(&shape, value));
}
