/*
 * temp_segment.c
 *	  Copies rows' hashes from the index pages, or computes them from the heap, and builds a
 *	  segment.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/build/derive.h"
#include "pg/join/temp_segment.h"

typedef struct Gathering
{
	const FlashJoinInput *input;
	const FlashTempRow *next;
	const FlashTempRow *end;
	MemoryContext scratch;
	size_t hash_size;
	size_t row_size;
	uint32 leaf; /* of the page that is being read */
	uint32 count;
	char *rows;
	FlashFeatureTotals totals;
	StringInfoData features; /* of the rows, if the shape has inverted lists */
} Gathering;

static uint32
next_leaf(const Gathering *gathering)
{
	return gathering->input->rowset->members[gathering->next->row].leaf;
}

/* Adds the next row.  'features' is NULL, or the same as the hash. */
static void
add_row(Gathering *gathering, const FlashHash *hash, const FlashFeatures *features)
{
	const FlashShape *shape = flash_join_input_shape(gathering->input);
	FlashRow *row = (FlashRow *) (gathering->rows + gathering->count++ * gathering->row_size);

	row->slot = gathering->next++->row;
	if (features != NULL && !flash_is_list_shape(shape))
	{
		flash_hash_from_features(shape, features, flash_row_hash(row));
		return;
	}

	memcpy(flash_row_hash(row), hash, gathering->hash_size);
	if (flash_is_list_shape(shape))
	{
		row->features = flash_count_features(&gathering->totals, flash_hash_features(hash));
		appendBinaryStringInfo(&gathering->features, (const char *) hash,
							   (int) flash_size_of_hash(shape, hash));
		while (gathering->features.len % FLASH_FEATURES_ALIGNMENT != 0)
			appendStringInfoChar(&gathering->features, 0);
	}
}

static void
copy_from_page(void *argument, const FlashSlot *slots, int count)
{
	Gathering *gathering = argument;

	for (int i = 0; i < count && gathering->next < gathering->end; i++)
		if (slots[i].number == gathering->next->slot && next_leaf(gathering) == gathering->leaf &&
			slots[i].hash != NULL)
			add_row(gathering, slots[i].hash, slots[i].features);
}

/* Copies the next rows of one index page.  They are visible, so VACUUM has left their records. */
static void
copy_records(Gathering *gathering)
{
	const FlashTempRow *first = gathering->next;
	Relation index = gathering->input->rowset->leaves[next_leaf(gathering)].index;
	const FlashMeta *meta = &gathering->input->metas[next_leaf(gathering)];
	FlashReader reader = flash_reader(index, meta, (FlashSpan){0, meta->sequence});

	gathering->leaf = next_leaf(gathering);
	reader.wants_features = true;
	flash_visit_block(&reader, flash_slot_block(first->slot), copy_from_page, gathering);
	if (gathering->next == first)
		elog(ERROR, "index \"%s\" lost the record of a visible row",
			 RelationGetRelationName(index));
}

static void
hash_from_heap(Gathering *gathering)
{
	const FlashJoinInput *input = gathering->input;
	Datum datum = flash_row_value(input->values, gathering->next->row);
	MemoryContext caller;
	FlashValue value;

	if (datum == (Datum) 0)
	{
		gathering->next++;
		return;
	}
	caller = MemoryContextSwitchTo(gathering->scratch);
	value = flash_join_input_read(input, datum);
	add_row(gathering, flash_make_hash(flash_join_input_shape(input), &value), NULL);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(gathering->scratch);
}

static FlashSegment *
derive(const Gathering *gathering, bool flat)
{
	const FlashJoinInput *input = gathering->input;
	FlashSegmentOptions options = flash_segment_options(&input->metas[input->largest_leaf]);
	FlashResources resources = input->resources;
	FlashSegment *segment = palloc0(sizeof(FlashSegment));
	FlashSegmentHeader header;
	size_t size;
	void *memory;

	options.columns = 0;
	header = flash_plan_segment(&options, gathering->count, gathering->totals);
	if (flat)
	{
		header.tables = (FlashTables){0};
		header.cells = Min(header.cells, 1);
	}
	size = flash_segment_layout(&header).size;
	memory = (void *) TYPEALIGN(FLASH_CACHE_LINE, flash_zeroed_array(size + FLASH_CACHE_LINE, 1));

	memcpy(memory, &header, sizeof(header));
	flash_segment_open(segment, memory, size);
	memcpy(segment->rows, gathering->rows, gathering->count * gathering->row_size);
	memcpy(segment->features, gathering->features.data, gathering->totals.size);
	resources.device = NULL;
	if (gathering->count > 0)
		flash_segment_derive(segment, &resources);
	return segment;
}

FlashSegment *
flash_temp_segment(const FlashJoinInput *input, const FlashInnerSegment *inner, bool flat)
{
	FlashSegmentHeader empty = {.shape = *flash_join_input_shape(input)};
	Gathering gathering = {
		.input = input,
		.next = inner->temp_rows,
		.end = inner->temp_rows + inner->temp_count,
		.scratch =
			AllocSetContextCreate(CurrentMemoryContext, "flash row hash", ALLOCSET_DEFAULT_SIZES),
		.hash_size = flash_hash_size(&empty.shape),
		.row_size = flash_segment_layout(&empty).row_size,
	};
	FlashSegment *segment;

	gathering.rows = flash_zeroed_array(inner->temp_count, gathering.row_size);
	initStringInfo(&gathering.features);
	while (gathering.next < gathering.end)
	{
		if (gathering.next->slot != 0)
			copy_records(&gathering);
		else
			hash_from_heap(&gathering);
	}

	segment = derive(&gathering, flat);
	pfree(gathering.features.data);
	pfree(gathering.rows);
	MemoryContextDelete(gathering.scratch);
	return segment;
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
		MemoryContext caller = MemoryContextSwitchTo(input->transient_context);

		MemoryContextReset(input->transient_context);
		input->transient_segment = flash_temp_segment(input, inner, true);
		input->transient_owner = inner;
		MemoryContextSwitchTo(caller);
	}
	return input->transient_segment;
}
