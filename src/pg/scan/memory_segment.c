/*
 * memory_segment.c
 *	  Collects rows' hashes or features, and derives the rest of a segment from them.
 */
#include "postgres.h"

#include "core/build/derive.h"
#include "pg/rowset/rowset.h"
#include "pg/scan/memory_segment.h"

/* A feature's posting, and its share of the lists. */
#define LISTED_FEATURE_SIZE 5

/* A segment with features that is no larger is within the limits of flash_fits_segment(). */
#define MAX_SIZE_WITH_FEATURES ((size_t) 1 << 31)

struct FlashGathering
{
	FlashSegmentOptions options;
	bool has_features;
	size_t row_size;
	size_t max_size;
	size_t most_rows;
	uint32 count;
	char *rows;

	FlashFeatureTotals totals;
	size_t capacity; /* of 'features', in bytes */
	char *features;
};

FlashGathering *
flash_gathering_begin(const FlashMeta *meta, bool has_features, size_t most_rows, size_t memory)
{
	FlashGathering *gathering = palloc(sizeof(FlashGathering));
	FlashSegmentHeader empty = {.shape = meta->shape};
	size_t row_size = flash_segment_layout(&empty).row_size;
	size_t max_size = Max(memory, FLASH_BLOCK_ROWS * row_size);

	if (has_features)
		max_size = Min(max_size, MAX_SIZE_WITH_FEATURES);
	most_rows = Min(most_rows, max_size / row_size);
	most_rows =
		Min(most_rows, flash_has_lists(&empty) ? FLASH_MAX_LIST_ROWS : FLASH_MAX_TABLE_ROWS);

	*gathering = (FlashGathering){flash_segment_options(meta),
								  has_features,
								  row_size,
								  max_size,
								  most_rows,
								  .rows = flash_zeroed_array(most_rows, row_size),
								  .features = palloc(0)};
	gathering->options.columns = 0;
	return gathering;
}

bool
flash_gathering_is_full(const FlashGathering *gathering)
{
	size_t size = gathering->count * gathering->row_size + gathering->totals.size;

	/* Of the shapes with features, only that of large sets has no lists at all. */
	if (gathering->options.shape.kind != FLASH_SET)
		size += gathering->totals.count * LISTED_FEATURE_SIZE;
	return gathering->count == gathering->most_rows || size >= gathering->max_size;
}

static FlashRow *
add_row(FlashGathering *gathering, uint64 tag)
{
	FlashRow *row = (FlashRow *) (gathering->rows + gathering->count++ * gathering->row_size);

	row->slot = tag;
	return row;
}

FlashHash *
flash_gather_hash(FlashGathering *gathering, uint64 tag)
{
	return flash_row_hash(add_row(gathering, tag));
}

/* Any code is derived from the features later. */
void
flash_gather_features(FlashGathering *gathering, const FlashFeatures *features, uint64 tag)
{
	size_t start = gathering->totals.size;
	size_t size = flash_features_size(features);
	FlashRow *row = add_row(gathering, tag);

	row->features = flash_count_features(&gathering->totals, features);
	memcpy(flash_row_hash(row), features, sizeof(FlashFeatures));

	if (gathering->totals.size > gathering->capacity)
	{
		gathering->capacity = Max(gathering->totals.size, Min(2 * start, gathering->max_size));
		gathering->features = repalloc_huge(gathering->features, gathering->capacity);
	}
	memcpy(gathering->features + start, features, size);
	memset(gathering->features + start + size, 0, gathering->totals.size - start - size);
}

void
flash_gather_record(FlashGathering *gathering, const FlashSlot *slot, uint64 tag)
{
	const FlashShape *shape = &gathering->options.shape;

	if (gathering->has_features)
		flash_gather_features(gathering, slot->features, tag);
	else if (slot->features != NULL)
		flash_hash_from_features(shape, slot->features, flash_gather_hash(gathering, tag));
	else
		memcpy(flash_gather_hash(gathering, tag), slot->hash, flash_hash_size(shape));
}

FlashSegment *
flash_gathering_finish(FlashGathering *gathering, FlashResources resources, bool is_flat)
{
	FlashSegment *segment = palloc0(sizeof(FlashSegment));
	FlashSegmentHeader header =
		flash_plan_segment(&gathering->options, gathering->count, gathering->totals);
	size_t size;
	void *memory;

	if (is_flat)
	{
		header.tables = (FlashTables){0};
		header.cells = flash_family(&header.shape)->has_signatures ? 1 : 0;
		header.token_centroids = 0;
		header.lists = flash_has_lists(&header) ? header.lists : 0;
	}
	size = flash_segment_layout(&header).size;
	memory = (void *) TYPEALIGN(FLASH_CACHE_LINE, flash_zeroed_array(size + FLASH_CACHE_LINE, 1));

	memcpy(memory, &header, sizeof(header));
	flash_segment_open(segment, memory, size);
	memcpy(segment->rows, gathering->rows, gathering->count * gathering->row_size);
	memcpy(segment->features, gathering->features, gathering->totals.size);
	pfree(gathering->features);
	pfree(gathering->rows);
	pfree(gathering);

	resources.device = NULL;
	if (header.rows > 0)
		flash_segment_derive(segment, &resources);
	return segment;
}
