/*
 * partition_build.c
 *	  Computes the keys of each row's parts, and then sorts each table by bucket.
 *
 * Until a table is sorted, its entries hold the keys of its class's rows, in the order of the rows.
 */
#include "core/lsh/partition_build.h"

#include "core/lsh/partition.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

#define ROWS_PER_TASK 256
#define ROWS_PER_CHECK 65536

/* The keys of so many rows fill a cache line of each table, and are written together. */
#define ROWS_AT_ONCE 16

struct FlashPartitionBuilder
{
	const FlashSegment *segment;
	const FlashResources *resources;
	FlashClassTables classes[FLASH_SIZE_CLASSES];
	uint32_t *members[FLASH_SIZE_CLASSES]; /* the rows of each class */
	uint32_t added[FLASH_SIZE_CLASSES];

	/* What the threads work on. */
	uint32_t size_class;
	FlashWindow places; /* among its members */
	uint32_t *keys;		/* room for one table's, for each thread */
};

/* FLASH_SIZE_CLASSES for a row that has none. */
static uint32_t
row_class(const FlashSegment *segment, uint32_t row)
{
	float size = flash_segment_norm(segment, row);

	if (row % ROWS_PER_CHECK == 0)
		flash_check_interrupts();
	return size <= FLASH_MAX_CLASS_SIZE ? flash_size_class((uint32_t) size) : FLASH_SIZE_CLASSES;
}

void
flash_partition_survey(const FlashSegment *segment, FlashWindow window)
{
	for (uint32_t row = window.first; row < flash_window_end(window); row++)
	{
		uint32_t size_class = row_class(segment, row);

		if (size_class < FLASH_SIZE_CLASSES)
			segment->partition[size_class]++;
	}
}

FlashPartitionBuilder *
flash_partition_start(const FlashSegment *segment, const FlashResources *resources)
{
	FlashPartitionBuilder *builder = flash_alloc(sizeof(FlashPartitionBuilder));

	*builder = (FlashPartitionBuilder){segment, resources};
	flash_locate_classes(segment, builder->classes);
	builder->members[0] = flash_alloc(segment->header->rows * sizeof(uint32_t));
	for (uint32_t i = 1; i < FLASH_SIZE_CLASSES; i++)
		builder->members[i] = builder->members[i - 1] + builder->classes[i - 1].rows;
	return builder;
}

static void
key_rows(void *argument, size_t task, int thread)
{
	const FlashPartitionBuilder *builder = argument;
	const FlashSegment *segment = builder->segment;
	const FlashClassTables *tables = &builder->classes[builder->size_class];
	const uint32_t *members = builder->members[builder->size_class];
	FlashWindow all = flash_nth_part(builder->places, ROWS_PER_TASK, task);
	uint32_t keys[ROWS_AT_ONCE][FLASH_MAX_PARTS];

	for (size_t n = 0; n < flash_count_parts(all, ROWS_AT_ONCE); n++)
	{
		FlashWindow some = flash_nth_part(all, ROWS_AT_ONCE, n);

		for (uint32_t i = 0; i < some.count; i++)
			flash_prefetch_features(segment, members[some.first + i]);
		for (uint32_t i = 0; i < some.count; i++)
			flash_part_keys(&segment->header->shape,
							flash_segment_features(segment, members[some.first + i]), tables->parts,
							keys[i]);
		for (uint32_t part = 0; part < tables->parts; part++)
			for (uint32_t i = 0; i < some.count; i++)
				flash_part_entries(tables, part)[some.first + i] = keys[i][part];
	}
}

void
flash_partition_add(FlashPartitionBuilder *builder, FlashWindow window)
{
	uint32_t before[FLASH_SIZE_CLASSES];

	memcpy(before, builder->added, sizeof(before));
	for (uint32_t row = window.first; row < flash_window_end(window); row++)
	{
		uint32_t size_class = row_class(builder->segment, row);

		if (size_class < FLASH_SIZE_CLASSES)
			builder->members[size_class][builder->added[size_class]++] = row;
	}

	for (uint32_t i = 0; i < FLASH_SIZE_CLASSES; i++)
	{
		builder->size_class = i;
		builder->places = (FlashWindow){before[i], builder->added[i] - before[i]};
		flash_parallel_for(key_rows, builder, flash_count_parts(builder->places, ROWS_PER_TASK),
						   builder->resources->threads);
	}
}

/* A counting sort, which fills each bucket from its end and so leaves its start behind. */
static void
sort_table(void *argument, size_t part, int thread)
{
	const FlashPartitionBuilder *builder = argument;
	FlashClassTables tables = builder->classes[builder->size_class];
	const uint32_t *members = builder->members[builder->size_class];
	uint32_t bits = flash_fingerprint_bits(builder->segment->header);
	uint32_t *starts = flash_part_starts(&tables, part);
	uint32_t *entries = flash_part_entries(&tables, part);
	uint32_t *keys = builder->keys + (size_t) thread * tables.rows;

	memcpy(keys, entries, tables.rows * sizeof(uint32_t));
	for (uint32_t i = 0; i < tables.rows; i++)
		starts[flash_reduce(keys[i], tables.buckets)]++;
	for (uint32_t bucket = 0; bucket < tables.buckets; bucket++)
		starts[bucket + 1] += starts[bucket];
	for (uint32_t i = tables.rows; i-- > 0;)
		entries[--starts[flash_reduce(keys[i], tables.buckets)]] =
			members[i] << bits | (keys[i] & ((1U << bits) - 1));
}

void
flash_partition_finish(FlashPartitionBuilder *builder)
{
	for (uint32_t i = 0; i < FLASH_SIZE_CLASSES; i++)
	{
		size_t size = builder->classes[i].rows * sizeof(uint32_t);
		uint32_t threads;

		if (size == 0)
			continue;
		threads = flash_afford_threads(builder->resources, size);
		builder->size_class = i;
		builder->keys = flash_alloc(threads * size);
		flash_parallel_for(sort_table, builder, builder->classes[i].parts, (int) threads);
		flash_free(builder->keys);
	}
	flash_free(builder->members[0]);
	flash_free(builder);
}
