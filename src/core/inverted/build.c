/*
 * build.c
 *	  Sorts the rows by their norms, and their features into lists, by counting.
 *
 * The lists are counted while the rows are assigned their places, and filled once the rows have
 * them.  Both are done in the segment itself, so a build needs no memory that grows with the
 * features.  Each thread reads all features, and takes those of its own range of lists.
 */
#include "core/inverted/build.h"

#include "core/inverted/lists.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* Rows are sorted by the upper bits of their norms, which leaves them within 1% of their order. */
#define NORM_SHIFT 16
#define NORM_GROUPS (1U << (31 - NORM_SHIFT))

/* Interrupts are checked after about so many features. */
#define SLICE_FEATURES ((size_t) 1 << 20)

/* More threads would spend most of their time on features that are not theirs. */
#define MAX_THREADS 8

/* Features are entered in batches, so that their cache misses overlap. */
#define BATCH_SIZE 256
#define PREFETCHED_ROWS 8

/* Covers the rounding of a stored norm. */
#define LEVEL_ROUNDING 1e-6

typedef struct Builder
{
	FlashSegment *segment;
	FlashListScheme scheme;
	uint32_t threads;
	bool is_filling;   /* if not, the lists are being counted */
	FlashWindow slice; /* the rows that are being entered */
} Builder;

typedef struct Entry
{
	FlashList *list;
	uint32_t posting;
	uint16_t weight; /* from flash_pack_max_weight() */
} Entry;

/* One thread's part of the work. */
typedef struct Batch
{
	const Builder *builder;
	uint32_t first_list;
	uint32_t list_count;
	uint32_t count;
	Entry entries[BATCH_SIZE + FLASH_KEY_CHUNK];
} Batch;

/* While a list is counted, 'end' is its length.  While it is filled, that is its next position. */
static void
flush_batch(Batch *batch)
{
	const Builder *builder = batch->builder;
	uint32_t *postings = builder->segment->postings;
	Entry *end = batch->entries + batch->count;

	for (const Entry *entry = batch->entries; entry < end; entry++)
		__builtin_prefetch(entry->list, 1);
	if (builder->is_filling)
		for (const Entry *entry = batch->entries; entry < end; entry++)
			__builtin_prefetch(&postings[entry->list->end], 1);

	for (const Entry *entry = batch->entries; entry < end; entry++)
	{
		FlashList *list = entry->list;

		if (builder->is_filling)
			postings[list->end] = entry->posting;
		list->end++;
		list->max_weight = FLASH_MAX(list->max_weight, entry->weight);
		list->max_level = FLASH_MAX(list->max_level, (uint8_t) entry->posting);
	}
	batch->count = 0;
}

static inline void
add_entry(Batch *batch, uint32_t list, uint32_t posting, uint16_t weight)
{
	batch->entries[batch->count] = (Entry){&batch->builder->segment->lists[list], posting, weight};
	batch->count += list - batch->first_list < batch->list_count;
}

static void
enter_row(Batch *batch, uint32_t row)
{
	const FlashSegment *segment = batch->builder->segment;
	const FlashFeatures *features = flash_segment_features(segment, row);
	FlashListScheme scheme = batch->builder->scheme;
	FlashFeatureReader reader = flash_feature_reader(features);
	bool has_weights = flash_has_weights(segment->header);
	double norm = has_weights ? flash_features_norm(features) : 0;
	double scale = norm > 0 ? FLASH_LEVELS * (1 + LEVEL_ROUNDING) / norm : 0;

	while (reader.next < reader.count)
	{
		uint64_t keys[FLASH_KEY_CHUNK];
		uint32_t first = reader.next;
		uint32_t count = flash_read_keys_chunk(&reader, keys);

		for (uint32_t i = 0; i < count && has_weights; i++)
		{
			float weight = flash_feature_weight(&reader, first + i);
			uint32_t level = (uint32_t) FLASH_MIN(fabsf(weight) * scale, FLASH_LEVELS - 1);

			add_entry(batch, flash_index_list(&scheme, keys[i], weight),
					  row << FLASH_LEVEL_BITS | level, flash_pack_max_weight(fabsf(weight)));
		}
		for (uint32_t i = 0; i < count && !has_weights; i++)
		{
			FlashListKey key = flash_element_list(&scheme, keys[i]);

			add_entry(batch, key.list, row << FLASH_LEVEL_BITS | key.fingerprint, 0);
		}
		if (batch->count >= BATCH_SIZE)
			flush_batch(batch);
	}
}

static void
enter_slice(void *argument, size_t task, int thread)
{
	const Builder *builder = argument;
	uint32_t share = flash_divide_up(builder->scheme.lists, builder->threads);
	uint32_t end = flash_window_end(builder->slice);
	Batch batch;

	batch.builder = builder;
	batch.first_list = task * share;
	batch.list_count = share;
	batch.count = 0;
	for (uint32_t row = builder->slice.first; row < end; row++)
	{
		if (row + PREFETCHED_ROWS < end)
			flash_prefetch_features(builder->segment, row + PREFETCHED_ROWS);
		enter_row(&batch, row);
	}
	flush_batch(&batch);
}

static void
enter_rows(Builder *builder, FlashWindow window)
{
	const FlashSegmentHeader *header = builder->segment->header;
	size_t rows = SLICE_FEATURES * header->rows / (header->features.count + header->rows) + 1;

	for (size_t n = 0; n < flash_count_parts(window, rows); n++)
	{
		builder->slice = flash_nth_part(window, rows, n);
		flash_parallel_for(enter_slice, builder, builder->threads, (int) builder->threads);
		flash_check_interrupts();
	}
}

static void *
start_lists(FlashSegment *segment, const FlashResources *resources)
{
	const FlashSegmentHeader *header = segment->header;
	Builder *builder = flash_alloc(sizeof(Builder));
	bool is_small = header->features.count < SLICE_FEATURES;

	*builder = (Builder){segment, flash_list_scheme(header),
						 is_small ? 1 : FLASH_MIN(resources->threads, MAX_THREADS)};
	return builder;
}

static void
assign_rows(void *state, FlashWindow window, uint32_t *groups)
{
	Builder *builder = state;

	for (uint32_t i = 0; i < window.count; i++)
		groups[i] = (flash_float_bits(flash_segment_norm(builder->segment, window.first + i)) >>
					 NORM_SHIFT) %
					NORM_GROUPS;
	enter_rows(builder, window);
}

/* Turns the lists' lengths into their starts. */
static void
begin_filling(Builder *builder)
{
	FlashList *lists = builder->segment->lists;

	for (uint32_t list = 0, start = 0; list < builder->scheme.lists; list++)
	{
		uint32_t length = lists[list].end;

		if (list % SLICE_FEATURES == 0)
			flash_check_interrupts();
		lists[list] = (FlashList){start};
		start += length;
	}
	builder->is_filling = true;
}

static void
add_rows(void *state, FlashWindow window)
{
	Builder *builder = state;

	if (!builder->is_filling)
		begin_filling(builder);
	enter_rows(builder, window);

	for (uint32_t row = window.first; row < flash_window_end(window); row++)
	{
		FlashNormRange *range = &builder->segment->norm_ranges[row / FLASH_LIST_WINDOW];
		float norm = flash_segment_norm(builder->segment, row);

		range->min = row % FLASH_LIST_WINDOW == 0 ? norm : FLASH_MIN(range->min, norm);
		range->max = FLASH_MAX(range->max, norm);
	}
}

const FlashBuilder flash_inverted_builder = {
	.start = start_lists,
	.groups = NORM_GROUPS,
	.assign = assign_rows,
	.add = add_rows,
	.finish = flash_free,
};
