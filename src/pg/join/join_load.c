/*
 * join_load.c
 *	  Arranges a rowset's rows in the segments of a join's input.
 *
 * A row is looked for in its index's image, and then in the index pages.  If it is in neither, its
 * value is hashed again.  So are the rows of an index that cannot be used, or is not worth
 * reading.
 */
#include "postgres.h"

#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/common/compat.h"
#include "pg/compaction/compaction.h"
#include "pg/gpu/device.h"
#include "pg/join/join_load.h"
#include "pg/join/lazy_rows.h"
#include "pg/join/temp_segment.h"
#include "pg/rowset/slot_map.h"
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"
#include "pg/types/metric.h"

/* Hashing a row from the heap takes as long as reading so many records. */
#define RECORDS_PER_HASH 64

/* A segment's order is unrelated to that of the rowset, so each lookup would miss the cache. */
#define PREFETCH_ROWS 32

typedef struct Placement
{
	FlashJoinInput *input;
	bool *placed; /* for each row */
	FlashTempRows temp_rows;
} Placement;

static double
record_count(const FlashMeta *meta)
{
	return meta->shape.dimensions == 0 ? 0
									   : (double) (meta->blocks - 1) * flash_records_per_page(meta);
}

/*
 * Reads the metapages, and sets the recall to the greatest of the indexes'.  The search is exact
 * if all partitions together are small.
 */
static void
read_metas(FlashJoinInput *input)
{
	const FlashRowset *rowset = input->rowset;
	uint64 full_pages = 0;
	FlashMeta together;

	input->request.recall = 0;
	input->metas = palloc0(Max(rowset->leaf_count, 1) * sizeof(FlashMeta));
	for (uint32 i = 0; i < rowset->leaf_count; i++)
	{
		Relation index = rowset->leaves[i].index;

		PredicateLockRelation(index, rowset->snapshot);
		pgstat_count_index_scan(index);
		input->metas[i] = flash_read_meta(index);
		flash_ignore_dead_dimensions(index, &input->metas[i]);
		input->request.recall = Max(input->request.recall, flash_index_recall(index));
		full_pages += Max(input->metas[i].blocks, 2) - 2;
		if (record_count(&input->metas[i]) > record_count(&input->metas[input->largest_leaf]))
			input->largest_leaf = i;
	}

	together = input->metas[input->largest_leaf];
	together.blocks = (BlockNumber) Min(full_pages + 2, MaxBlockNumber);
	if (flash_is_small(&together))
		input->request.recall = 1;
}

static bool
has_input_shape(const FlashJoinInput *input, uint32 leaf)
{
	return memcmp(&input->metas[leaf].shape, flash_join_input_shape(input), sizeof(FlashShape)) ==
		   0;
}

/* The other leaves' rows go to temporary segments, which can be given features. */
static bool
all_keep_features(const FlashJoinInput *input)
{
	for (uint32 leaf = 0; leaf < input->rowset->leaf_count; leaf++)
		if (has_input_shape(input, leaf) && !input->metas[leaf].keeps_features)
			return false;
	return true;
}

static bool
is_worth_reading(const FlashJoinInput *input, uint32 number)
{
	const FlashLeaf *leaf = &input->rowset->leaves[number];
	const FlashMeta *meta = &input->metas[number];

	return flash_index_is_usable(leaf->index) && has_input_shape(input, number) &&
		   (double) leaf->count * RECORDS_PER_HASH >= record_count(meta);
}

/*
 * Takes the dimensions from a row if the indexes have none.  That happens if they were built after
 * the rows that the snapshot sees were deleted.
 */
static void
infer_dimensions(FlashJoinInput *input)
{
	FlashShape *shape = &input->metas[input->largest_leaf].shape;

	for (uint32 row = 0; row < input->rowset->count && shape->dimensions == 0; row++)
	{
		Datum datum = flash_row_value(input->values, row);

		if (datum != (Datum) 0)
			shape->dimensions = flash_join_input_read(input, datum).dimensions;
	}
}

static void
append_segment(FlashJoinInput *input, FlashInnerSegment inner)
{
	input->findable = (uint32) Min((uint64) input->findable + inner.findable, FLASH_NO_ROW);
	input->segments =
		repalloc(input->segments, (input->segment_count + 1) * sizeof(FlashInnerSegment));
	input->segments[input->segment_count++] = inner;
}

/* Adds a segment whose 'rows' are set, unless none of them takes part in the search. */
static void
add_segment(FlashJoinInput *input, FlashInnerSegment inner)
{
	const FlashMember *members = input->rowset->members;
	uint32 sources = 0;

	inner.allowed = flash_zeroed_array(flash_bitmap_size(inner.count), 1);
	inner.roles = flash_alloc(inner.count);
	for (uint32 position = 0; position < inner.count; position++)
	{
		uint32 row = inner.rows[position];
		uint8 roles = row == FLASH_NO_ROW ? 0 : members[row].roles;
		uint32 ahead = inner.rows[Min(position + PREFETCH_ROWS, inner.count - 1)];

		CHECK_FOR_INTERRUPTS();
		__builtin_prefetch(&members[ahead == FLASH_NO_ROW ? 0 : ahead]);
		inner.roles[position] = roles;
		flash_allow_position(&inner, position, roles & FLASH_FINDABLE);
		sources += (roles & FLASH_SOURCE) != 0;
		input->is_symmetric &= roles == 0 || roles == FLASH_BOTH_ROLES;
	}
	if (inner.findable == 0 && sources == 0)
		return;

	input->sources += sources;
	append_segment(input, inner);
}

static void
add_image_segment(FlashJoinInput *input, const FlashSlotMap *map, const FlashImage *image,
				  int number)
{
	const FlashSegment *segment = &image->mappings[number]->segment;
	FlashInnerSegment inner = {
		.count = segment->header->rows, .segment = segment, .mapping = image->mappings[number]};

	inner.rows = flash_alloc(inner.count * sizeof(uint32));
	for (uint32 first = 0; first < inner.count; first += PREFETCH_ROWS)
	{
		uint32 count = Min(PREFETCH_ROWS, inner.count - first);
		const FlashSlotEntry *found[PREFETCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = 0; i < count; i++)
		{
			__builtin_prefetch(
				flash_segment_row(segment, Min(first + i + PREFETCH_ROWS, inner.count - 1)));
			found[i] = flash_slot_map_find(map, flash_segment_row(segment, first + i)->slot);
			__builtin_prefetch(found[i]);
		}
		for (uint32 i = 0; i < count; i++)
			inner.rows[first + i] =
				found[i] && found[i]->segment == number ? found[i]->row : FLASH_NO_ROW;
	}
	flash_require_intact(inner.mapping);
	add_segment(input, inner);
}

/* Adding the newest records to the image costs less than one pass of many queries over them. */
static FlashImage
complete_image(const FlashJoinInput *input, uint32 leaf)
{
	Relation index = input->rowset->leaves[leaf].index;

	flash_complete_image(index, LOG);
	return flash_map_verified_image(index, &input->metas[leaf]);
}

/* Reads a leaf's index to find where each row is: in the image, or in a newer record. */
static void
place_by_records(Placement *placement, uint32 number)
{
	FlashJoinInput *input = placement->input;
	const FlashLeaf *leaf = &input->rowset->leaves[number];
	FlashImage image = complete_image(input, number);
	FlashSlotMap map = flash_slot_map_build(input->rowset, leaf, &input->metas[number], &image);

	for (int i = 0; i < image.count; i++)
		add_image_segment(input, &map, &image, i);

	for (BlockNumber block = 0; block < map.blocks; block++)
	{
		const FlashSlotEntry *first = &map.entries[map.starts[block]];

		CHECK_FOR_INTERRUPTS();
		for (const FlashSlotEntry *entry = first; entry < &map.entries[map.starts[block + 1]];
			 entry++)
		{
			if (entry->row == FLASH_NO_ROW)
				continue;
			if (entry->segment == FLASH_SLOT_NO_SEGMENT && !placement->placed[entry->row])
				flash_add_temp_row(&placement->temp_rows,
								   flash_slot_number(block, entry - first + FirstOffsetNumber),
								   entry->row);
			placement->placed[entry->row] = true;
		}
	}
	flash_slot_map_free(&map);
}

/* Every source becomes a query, so all their rows are checked at once. */
static void
check_all(FlashJoinInput *input, FlashInnerSegment *inner)
{
	FlashSortItem *items = flash_alloc(inner->count * sizeof(FlashSortItem));

	inner->roles = flash_alloc(inner->count);
	for (uint32 position = 0; position < inner->count; position++)
		items[position].number = position;
	flash_check_positions(input, inner, items,
						  flash_resolve_positions(input, inner, items, inner->count));
	for (uint32 position = 0; position < inner->count; position++)
		inner->roles[position] =
			inner->rows[position] == FLASH_NO_ROW ? 0 : input->rowset->lazy_roles;

	input->sources += inner->findable;
	pfree(inner->known);
	inner->known = NULL;
	pfree(items);
}

static void
load_leaf_lazily(FlashJoinInput *input, uint32 leaf, FlashTempRows *temp_rows)
{
	FlashImage image = complete_image(input, leaf);

	for (int i = 0; i < image.count; i++)
	{
		FlashInnerSegment inner = flash_lazy_segment(input, leaf, image.mappings[i]);

		if (input->rowset->lazy_roles & FLASH_SOURCE)
			check_all(input, &inner);
		if (inner.findable > 0)
			append_segment(input, inner);
		flash_progress_slot_advance(input->progress, inner.count);
	}
	flash_load_span(input, leaf, (FlashSpan){flash_image_end(&image), input->metas[leaf].sequence},
					temp_rows);
}

/* The records of an index of another shape only tell which rows it has. */
static void
load_other_shape(FlashJoinInput *input, uint32 leaf, FlashTempRows *temp_rows)
{
	size_t first = temp_rows->count;

	flash_load_span(input, leaf, (FlashSpan){0, input->metas[leaf].sequence}, temp_rows);
	for (size_t i = first; i < temp_rows->count; i++)
		temp_rows->rows[i].slot = 0;
}

static void
add_temp_segments(FlashJoinInput *input, const FlashTempRows *temp_rows)
{
	for (size_t first = 0, number = 0; first < temp_rows->count; number++)
	{
		FlashInnerSegment inner = {.temp_rows = temp_rows->rows + first,
								   .temp_count = Min(temp_rows->count - first, PG_UINT32_MAX)};
		const FlashSegment *segment =
			flash_build_temp_segment(input, &inner, number < FLASH_KEPT_TEMP_SEGMENTS);

		first += inner.temp_count;
		inner.count = segment->header->rows;
		inner.rows = flash_alloc(inner.count * sizeof(uint32));
		for (uint32 position = 0; position < inner.count; position++)
			inner.rows[position] = (uint32) flash_segment_row(segment, position)->slot;
		add_segment(input, inner);
	}
}

static int
compare_segments(const void *a, const void *b)
{
	uint32 left = ((const FlashInnerSegment *) a)->findable;
	uint32 right = ((const FlashInnerSegment *) b)->findable;

	return (left < right) - (left > right);
}

/* Sealing takes time for each page of the table, which a few rows should not have to spend. */
static bool
needs_tid_map(const FlashJoinInput *input)
{
	const FlashRowset *rowset = input->rowset;

	for (uint32 leaf = 0; leaf < rowset->leaf_count; leaf++)
		if ((double) rowset->count * RECORDS_PER_HASH >= record_count(&input->metas[leaf]))
			return true;
	return !rowset->is_distinct;
}

static void
place_rows(Placement *placement)
{
	FlashJoinInput *input = placement->input;
	FlashRowset *rowset = input->rowset;

	flash_rowset_seal(rowset);
	for (uint32 leaf = 0; leaf < rowset->leaf_count; leaf++)
	{
		if (is_worth_reading(input, leaf))
			place_by_records(placement, leaf);
		flash_progress_slot_advance(input->progress, rowset->leaves[leaf].count);
	}
	flash_rowset_forget_tids(rowset);
}

/* Loads a rowset that the executor has filled.  Returns the rows that no image has. */
static FlashTempRows
load_listed_rows(FlashJoinInput *input)
{
	FlashRowset *rowset = input->rowset;
	Placement placement = {
		input, flash_zeroed_array(rowset->count, sizeof(bool)), {.rows = palloc(0)}};

	flash_progress_slot_enter(input->progress, FLASH_PHASE_INDEX, rowset->count);
	if (needs_tid_map(input))
		place_rows(&placement);

	for (uint32 row = 0; row < rowset->count; row++)
		if (!placement.placed[row] && rowset->members[row].roles != 0)
			flash_add_temp_row(&placement.temp_rows, 0, row);
	pfree(placement.placed);
	return placement.temp_rows;
}

static FlashTempRows
load_lazily(FlashJoinInput *input)
{
	FlashTempRows temp_rows = {.rows = palloc(0)};

	for (uint32 leaf = 0; leaf < input->rowset->leaf_count; leaf++)
	{
		if (has_input_shape(input, leaf))
			load_leaf_lazily(input, leaf, &temp_rows);
		else if (input->metas[leaf].shape.dimensions != 0)
			load_other_shape(input, leaf, &temp_rows);
	}
	return temp_rows;
}

static void
load_segments(FlashJoinInput *input)
{
	FlashTempRows temp_rows =
		input->rowset->lazy_roles != 0 ? load_lazily(input) : load_listed_rows(input);

	add_temp_segments(input, &temp_rows);
	qsort(input->segments, input->segment_count, sizeof(FlashInnerSegment), compare_segments);
}

FlashJoinInput *
flash_join_input_open(FlashRowset *rowset, FlashSearchRequest request, FlashProgressSlot *progress)
{
	FlashJoinInput *input = palloc(sizeof(FlashJoinInput));

	*input = (FlashJoinInput){
		.rowset = rowset,
		.request = request,
		.reranker = flash_reranker_create(rowset->index),
		.progress = progress,
		.resources = flash_resources(),
		.is_symmetric = flash_is_symmetric_metric(request.metric),
		.segments = palloc(0),
		.transient_context = AllocSetContextCreate(CurrentMemoryContext, "flash temporary segment",
												   ALLOCSET_DEFAULT_SIZES),
	};
	flash_reranker_set_metric(input->reranker, request.metric,
							  get_opcode(flash_metric_operator(rowset->index, request.metric)));
	input->values = flash_value_cache_begin(rowset, input->reranker, input->resources.memory);

	read_metas(input);
	infer_dimensions(input);
	input->has_features = all_keep_features(input);

	/* Such estimates are the exact distances. */
	input->request.trusts_estimates |=
		flash_is_lossless(&(FlashShape){input->reranker->type->kind});
	if (flash_join_input_shape(input)->dimensions != 0)
		load_segments(input);
	return input;
}

void
flash_join_input_close(FlashJoinInput *input)
{
	flash_join_input_require_intact(input);
	flash_value_cache_end(input->values);
	flash_rowset_close(input->rowset);
}
