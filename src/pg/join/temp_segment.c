/*
 * temp_segment.c
 *	  Copies rows' hashes or features from the index pages, or computes them from the heap, and
 *	  builds a segment.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/build/derive.h"
#include "pg/join/temp_segment.h"

/* A feature's posting, and its share of the lists. */
#define LISTED_FEATURE_SIZE 5

/* A segment with features that is no larger is within the limits of flash_fits_segment(). */
#define MAX_SIZE_WITH_FEATURES ((size_t) 1 << 31)

typedef struct Gathering
{
	const FlashJoinInput *input;
	const FlashTempRow *next;
	const FlashTempRow *end;
	MemoryContext scratch;
	size_t row_size;
	size_t max_size; /* of the segment; it ends with the first row that reaches this */
	uint32 leaf;	 /* of the page that is being read */
	uint32 count;
	char *rows;

	FlashFeatureTotals totals;
	size_t capacity; /* of 'features', in bytes */
	char *features;
} Gathering;

static uint32
next_leaf(const Gathering *gathering)
{
	return gathering->input->rowset->members[gathering->next->row].leaf;
}

static FlashRow *
add_row(Gathering *gathering)
{
	FlashRow *row = (FlashRow *) (gathering->rows + gathering->count++ * gathering->row_size);

	row->slot = gathering->next++->row;
	return row;
}

static bool
is_full(const Gathering *gathering)
{
	size_t size = gathering->count * gathering->row_size + gathering->totals.size;

	/* Of the shapes with features, only that of large sets has no lists at all. */
	if (flash_join_input_shape(gathering->input)->kind != FLASH_SET)
		size += gathering->totals.count * LISTED_FEATURE_SIZE;
	return size >= gathering->max_size;
}

/* Adds the next row to a segment with features.  Any code is derived from those later. */
static void
add_features(Gathering *gathering, const FlashFeatures *features)
{
	size_t start = gathering->totals.size;
	size_t size = flash_features_size(features);
	FlashRow *row = add_row(gathering);

	row->features = flash_count_features(&gathering->totals, features);
	memcpy(flash_row_hash(row), features, sizeof(FlashFeatures));

	if (gathering->totals.size > gathering->capacity)
	{
		gathering->capacity = Max(gathering->totals.size, Min(2 * start, gathering->max_size));
		gathering->features = repalloc_huge(gathering->features, gathering->capacity);
	}
	memcpy(gathering->features + start, features, size);
	memset(gathering->features + start + size, 0, gathering->totals.size - start - size);
	if (is_full(gathering))
		gathering->end = gathering->next;
}

static void
add_record(Gathering *gathering, const FlashSlot *slot)
{
	const FlashShape *shape = flash_join_input_shape(gathering->input);

	if (gathering->input->has_features)
		add_features(gathering, slot->features);
	else if (slot->features != NULL)
		flash_hash_from_features(shape, slot->features, flash_row_hash(add_row(gathering)));
	else
		memcpy(flash_row_hash(add_row(gathering)), slot->hash, flash_hash_size(shape));
}

static void
copy_from_page(void *argument, const FlashSlot *slots, int count)
{
	Gathering *gathering = argument;

	for (int i = 0; i < count && gathering->next < gathering->end; i++)
		if (slots[i].number == gathering->next->slot && next_leaf(gathering) == gathering->leaf &&
			slots[i].hash != NULL)
			add_record(gathering, &slots[i]);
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
	if (input->has_features)
		add_features(gathering, flash_join_input_features(input, &value));
	else
		flash_hash(flash_join_input_shape(input), &value, flash_row_hash(add_row(gathering)));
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
		header.lists = flash_has_lists(&header) ? header.lists : 0;
	}
	size = flash_segment_layout(&header).size;
	memory = (void *) TYPEALIGN(FLASH_CACHE_LINE, flash_zeroed_array(size + FLASH_CACHE_LINE, 1));

	memcpy(memory, &header, sizeof(header));
	flash_segment_open(segment, memory, size);
	memcpy(segment->rows, gathering->rows, gathering->count * gathering->row_size);
	memcpy(segment->features, gathering->features, gathering->totals.size);
	resources.device = NULL;
	if (gathering->count > 0)
		flash_segment_derive(segment, &resources);
	return segment;
}

/* Sets a gathering's sizes, and returns the most rows that it may take. */
static size_t
limit_size(Gathering *gathering)
{
	const FlashJoinInput *input = gathering->input;
	FlashSegmentHeader empty = {.shape = *flash_join_input_shape(input)};

	gathering->row_size = flash_segment_layout(&empty).row_size;
	gathering->max_size = Max(input->resources.memory / (FLASH_KEPT_TEMP_SEGMENTS + 1),
							  FLASH_BLOCK_ROWS * gathering->row_size);
	if (input->has_features)
		gathering->max_size = Min(gathering->max_size, MAX_SIZE_WITH_FEATURES);
	return Min(gathering->max_size / gathering->row_size,
			   flash_has_lists(&empty) ? FLASH_MAX_LIST_ROWS : FLASH_MAX_TABLE_ROWS);
}

static FlashSegment *
build(const FlashJoinInput *input, FlashInnerSegment *inner, bool flat)
{
	Gathering gathering = {
		.input = input,
		.next = inner->temp_rows,
		.scratch =
			AllocSetContextCreate(CurrentMemoryContext, "flash row hash", ALLOCSET_DEFAULT_SIZES),
		.features = palloc(0),
	};
	size_t most = limit_size(&gathering);
	FlashSegment *segment;

	most = Min(most, inner->temp_count);
	gathering.end = gathering.next + most;
	gathering.rows = flash_zeroed_array(most, gathering.row_size);
	while (gathering.next < gathering.end)
	{
		if (gathering.next->slot != 0)
			copy_records(&gathering);
		else
			hash_from_heap(&gathering);
	}
	inner->temp_count = gathering.end - inner->temp_rows;
	MemoryContextDelete(gathering.scratch);

	segment = derive(&gathering, flat);
	pfree(gathering.features);
	pfree(gathering.rows);
	return segment;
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
