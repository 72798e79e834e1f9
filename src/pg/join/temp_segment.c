/*
 * temp_segment.c
 *	  Copies rows' hashes or features from the index pages, or computes them from the heap, and
 *	  builds a segment.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/join/temp_segment.h"
#include "pg/scan/memory_segment.h"

typedef struct Builder
{
	const FlashJoinInput *input;
	const FlashTempRow *next;
	const FlashTempRow *end;
	MemoryContext scratch;
	uint32 leaf; /* of the page that is being read */
	FlashGathering *gathering;
} Builder;

static bool
has_next(const Builder *builder)
{
	return builder->next < builder->end && !flash_gathering_is_full(builder->gathering);
}

static uint32
next_leaf(const Builder *builder)
{
	return builder->input->rowset->members[builder->next->row].leaf;
}

static void
copy_from_page(void *argument, const FlashSlot *slots, int count)
{
	Builder *builder = argument;

	for (int i = 0; i < count && has_next(builder); i++)
		if (slots[i].number == builder->next->slot && next_leaf(builder) == builder->leaf &&
			slots[i].hash != NULL)
			flash_gather_record(builder->gathering, &slots[i], builder->next++->row);
}

/* Copies the next rows of one index page.  They are visible, so VACUUM has left their records. */
static void
copy_records(Builder *builder)
{
	const FlashTempRow *first = builder->next;
	Relation index = builder->input->rowset->leaves[next_leaf(builder)].index;
	const FlashMeta *meta = &builder->input->metas[next_leaf(builder)];
	FlashReader reader = flash_reader(index, meta, (FlashSpan){0, meta->sequence});

	builder->leaf = next_leaf(builder);
	reader.wants_features = true;
	flash_visit_block(&reader, flash_slot_block(first->slot), copy_from_page, builder);
	if (builder->next == first)
		elog(ERROR, "index \"%s\" lost the record of a visible row",
			 RelationGetRelationName(index));
}

static void
hash_from_heap(Builder *builder)
{
	const FlashJoinInput *input = builder->input;
	uint32 row = builder->next++->row;
	Datum datum = flash_row_value(input->values, row);
	MemoryContext caller;
	FlashValue value;

	if (datum == (Datum) 0)
		return;
	caller = MemoryContextSwitchTo(builder->scratch);
	value = flash_join_input_read(input, datum);
	if (input->has_features)
		flash_gather_features(builder->gathering, flash_join_input_features(input, &value), row);
	else
		flash_hash(flash_join_input_shape(input), &value,
				   flash_gather_hash(builder->gathering, row));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(builder->scratch);
}

static FlashSegment *
build(const FlashJoinInput *input, FlashInnerSegment *inner, bool flat)
{
	Builder builder = {
		.input = input,
		.next = inner->temp_rows,
		.end = inner->temp_rows + inner->temp_count,
		.scratch =
			AllocSetContextCreate(CurrentMemoryContext, "flash row hash", ALLOCSET_DEFAULT_SIZES),
		.gathering = flash_gathering_begin(
			&input->metas[input->largest_leaf], input->has_features, inner->temp_count,
			input->resources.memory / (FLASH_KEPT_TEMP_SEGMENTS + 1)),
	};

	while (has_next(&builder))
	{
		if (builder.next->slot != 0)
			copy_records(&builder);
		else
			hash_from_heap(&builder);
	}
	inner->temp_count = builder.next - inner->temp_rows;
	MemoryContextDelete(builder.scratch);
	return flash_gathering_finish(builder.gathering, input->resources, flat);
}

const FlashSegment *
flash_build_temp_segment(FlashJoinInput *input, FlashInnerSegment *inner, bool is_kept)
{
	MemoryContext caller;

	if (is_kept)
	{
		inner->segment = build(input, inner, false);
		return inner->segment;
	}

	caller = MemoryContextSwitchTo(input->transient_context);
	MemoryContextReset(input->transient_context);
	input->transient_owner = NULL;
	input->transient_segment = build(input, inner, true);
	MemoryContextSwitchTo(caller);
	return input->transient_segment;
}

const FlashSegment *
flash_get_segment(FlashJoinInput *input, const FlashInnerSegment *inner)
{
	if (inner->mapping != NULL)
		flash_require_intact(inner->mapping);
	if (inner->segment)
		return inner->segment;

	if (inner != input->transient_owner)
	{
		FlashInnerSegment copy = *inner;

		(void) flash_build_temp_segment(input, &copy, false);
		input->transient_owner = inner;
	}
	return input->transient_segment;
}
