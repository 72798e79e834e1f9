/*
 * build.c
 *	  Offers each row to a reservoir of each table, and then fills the tables one by one.
 *
 * Until a table is filled, its entries hold the offers that it will be filled from.  So the only
 * memory that the tables need beside the segment is a copy of one table's offers for each thread.
 */
#include "core/lsh/build.h"

#include <string.h>

#include "core/lsh/fill.h"
#include "core/lsh/partition_build.h"
#include "core/lsh/probe.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define ROWS_PER_TASK 256

typedef struct Builder
{
	FlashSegment *segment;
	const FlashResources *resources;
	FlashWindow window; /* the rows that are being offered */
	uint32_t salts[FLASH_MAX_TABLES];
	uint32_t *offers;				  /* room for one table's, for each thread */
	uint32_t first_table;			  /* the first that is not filled yet */
	FlashPartitionBuilder *partition; /* NULL if the segment has none */
} Builder;

static void
offer_rows(void *argument, size_t task, int thread)
{
	const Builder *builder = argument;
	const FlashSegment *segment = builder->segment;
	const FlashTables *tables = &segment->header->tables;
	FlashWindow part = flash_nth_part(builder->window, ROWS_PER_TASK, task);
	uint32_t probes[FLASH_MAX_INSERT_PROBES];
	FlashTableKeys keys;

	for (size_t row = part.first; row < flash_window_end(part); row++)
	{
		flash_table_keys(segment, flash_segment_hash(segment, row), NULL, &keys);
		for (uint32_t table = 0; table < tables->count; table++)
		{
			uint32_t *offers = flash_table_entries(segment, table) + row * tables->insert_probes;

			flash_probe_keys(tables, &keys, table, tables->insert_probes, probes);
			flash_probe_reservoirs(tables, builder->salts[table], probes, tables->insert_probes,
								   offers);
		}
	}
}

/* Moves a table's offers out of the way of its entries. */
static FlashFill
prepare_fill(const Builder *builder, uint32_t table, int thread)
{
	const FlashSegment *segment = builder->segment;
	uint32_t *offers = builder->offers + thread * segment->layout.table_entries;
	FlashFill fill = {
		.tables = segment->header->tables,
		.rows = segment->header->rows,
		.order = flash_random(segment->header->shape.seed, FLASH_STREAM_RESERVOIR, table),
		.offers = offers,
		.reservoirs = flash_table_reservoirs(segment, table),
		.entries = flash_table_entries(segment, table),
	};

	memcpy(offers, fill.entries, segment->layout.table_entries * sizeof(uint32_t));
	return fill;
}

static void
fill_table(void *argument, size_t task, int thread)
{
	const Builder *builder = argument;
	FlashFill fill = prepare_fill(builder, builder->first_table + (uint32_t) task, thread);

	flash_fill(&fill);
}

static void
fill_tables(Builder *builder, const FlashResources *resources)
{
	uint32_t tables = builder->segment->header->tables.count;
	size_t size = builder->segment->layout.table_entries * sizeof(uint32_t);
	uint32_t threads = flash_afford_threads(resources, size);

	builder->offers = flash_alloc(threads * size);
	for (; resources->device && builder->first_table < tables; builder->first_table++)
	{
		FlashFill fill = prepare_fill(builder, builder->first_table, 0);

		if (!resources->device->fill(&fill))
			break;
	}

	/* A table is a long task, so interrupts are checked after one for each thread. */
	for (; builder->first_table < tables; builder->first_table += threads)
		flash_parallel_for(fill_table, builder, FLASH_MIN(threads, tables - builder->first_table),
						   (int) threads);
	flash_free(builder->offers);
}

static void
survey_rows(const FlashSegment *segment, FlashWindow window)
{
	if (flash_has_partition(segment->header))
		flash_partition_survey(segment, window);
}

static void *
start_tables(FlashSegment *segment, const FlashResources *resources)
{
	const FlashSegmentHeader *header = segment->header;
	Builder *builder = flash_alloc(sizeof(Builder));

	*builder = (Builder){segment, resources};
	for (uint32_t table = 0; table < header->tables.count; table++)
		builder->salts[table] = flash_table_salt(&header->shape, table);
	if (flash_has_partition(header))
		builder->partition = flash_partition_start(segment, resources);
	return builder;
}

static void
add_rows(void *state, FlashWindow window)
{
	Builder *builder = state;

	builder->window = window;
	flash_parallel_for(offer_rows, builder, flash_count_parts(window, ROWS_PER_TASK),
					   builder->resources->threads);
	if (builder->partition != NULL)
		flash_partition_add(builder->partition, window);
}

static void
finish_tables(void *state)
{
	Builder *builder = state;

	if (builder->partition != NULL)
		flash_partition_finish(builder->partition);
	fill_tables(builder, builder->resources);
	flash_free(builder);
}

const FlashBuilder flash_lsh_builder = {
	.survey = survey_rows, .start = start_tables, .add = add_rows, .finish = finish_tables};
