/*
 * derive.c
 *	  Builds a segment's cells, signatures, tables and columns.
 *
 * Until a table is filled, its entries hold the offers that it will be filled from.  So the only
 * memory that a build needs beside the segment is a copy of one table's offers for each thread.
 */
#include "core/build/derive.h"

#include <string.h>

#include "core/ivf/calibrate.h"
#include "core/ivf/train.h"
#include "core/lsh/probe.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define ROWS_PER_TASK 256

/* About what each thread of flash_calibrate() takes. */
#define CALIBRATION_SIZE ((size_t) 640 << 10)

typedef struct Extremes
{
	float min_norm;
	float max_norm;
	float max_error;
} Extremes;

typedef struct Derivation
{
	FlashSegment *segment;
	uint32_t salts[FLASH_MAX_TABLES];
	Extremes *extremes; /* one for each thread */
	uint32_t *offers;	/* a table's worth for each thread */
	uint32_t first_table;
} Derivation;

FlashSegmentHeader
flash_segment_header(const FlashSegmentOptions *recipe, uint32_t rows)
{
	return (FlashSegmentHeader){
		.magic = FLASH_SEGMENT_MAGIC,
		.rows = rows,
		.shape = recipe->shape,
		.tables = flash_plan_tables(&recipe->shape, &recipe->tables,
									flash_uses_tables(recipe) ? rows : 0),
		.cells = flash_family(&recipe->shape)->has_signatures ? flash_plan_cells(recipe, rows) : 0,
		.columns = recipe->columns,
	};
}

/* The threads that there is memory for, if each takes so much.  One works whatever it takes. */
static uint32_t
afford_threads(const FlashResources *resources, size_t size)
{
	return (uint32_t) FLASH_MAX(1,
								FLASH_MIN((size_t) resources->threads, resources->memory / size));
}

FLASH_INLINE void
sign_row(const FlashSegment *segment, size_t row)
{
	const FlashHash *hash = flash_segment_hash(segment, row);
	const float *centre = flash_cell_centroid(segment, flash_row_cell(segment, (uint32_t) row));
	FlashBlock *block = flash_segment_block(segment, row / FLASH_BLOCK_ROWS);
	size_t lane = row % FLASH_BLOCK_ROWS;
	uint32_t width = segment->pack.width;
	float residual[FLASH_MAX_WIDTH];
	float magnitudes[32] = {0};
	float offsets[32] = {0};
	float squares;

	flash_dense_residual(hash, width, centre, residual);
	for (size_t start = 0; start < width; start += 32)
	{
		uint32_t signs = flash_sign_bits(residual + start);

#pragma omp simd
		for (size_t i = 0; i < 32; i++)
		{
			float shift = centre[start + i] - segment->mean[start + i];

			magnitudes[i] += fabsf(residual[start + i]);
			offsets[i] += residual[start + i] > 0 ? shift : -shift;
		}
		for (size_t byte = 0; byte < sizeof(signs); byte++)
			block->signs[start / 8 + byte][lane] = (uint8_t) (signs >> 8 * byte);
	}
	for (size_t half = 16; half > 0; half /= 2)
	{
		for (size_t i = 0; i < half; i++)
		{
			magnitudes[i] += magnitudes[i + half];
			offsets[i] += offsets[i + half];
		}
	}

	squares = flash_sum_squares(residual, width);
	block->gain[lane] = magnitudes[0] > 0 ? squares / magnitudes[0] : 0;
	block->offset[lane] = offsets[0] * block->gain[lane];
	block->radius[lane] = sqrtf(squares);
	block->norm[lane] = hash->norm;
}

FLASH_SIMD_VARIANTS(void, sign_row, (const FlashSegment *segment, size_t row),
					sign_row(segment, row))

static void
offer_row(const Derivation *derivation, size_t row)
{
	const FlashSegment *segment = derivation->segment;
	const FlashTables *tables = &segment->header->tables;
	FlashTableKeys spelling;

	flash_family(&segment->header->shape)
		->spell(segment, flash_segment_hash(segment, row), NULL, &spelling);
	for (uint32_t table = 0; table < tables->count; table++)
	{
		uint32_t keys[FLASH_MAX_INSERT_PROBES];

		flash_probe_keys(tables, &spelling, table, tables->insert_probes, keys);
		flash_probe_reservoirs(tables, derivation->salts[table], keys, tables->insert_probes,
							   flash_table_entries(segment, table) + row * tables->insert_probes);
	}
}

static void
widen(Extremes *extremes, Extremes other)
{
	extremes->min_norm = FLASH_MIN(extremes->min_norm, other.min_norm);
	extremes->max_norm = FLASH_MAX(extremes->max_norm, other.max_norm);
	extremes->max_error = FLASH_MAX(extremes->max_error, other.max_error);
}

static void
derive_rows(void *argument, size_t task, int thread)
{
	const Derivation *derivation = argument;
	const FlashSegment *segment = derivation->segment;
	size_t end = FLASH_MIN(segment->header->rows, (task + 1) * ROWS_PER_TASK);
	Extremes extremes = derivation->extremes[thread];

	for (size_t row = task * ROWS_PER_TASK; row < end; row++)
	{
		const FlashHash *hash = flash_segment_hash(segment, row);

		widen(&extremes, (Extremes){hash->norm, hash->norm, hash->error});
		if (segment->layout.block_size > 0)
			FLASH_SIMD_PICK(sign_row)(segment, row);
		if (segment->header->tables.count > 0)
			offer_row(derivation, row);
	}
	derivation->extremes[thread] = extremes;
}

/* Moves a table's offers out of the way of its entries. */
static FlashFill
prepare_fill(const Derivation *derivation, uint32_t table, int thread)
{
	const FlashSegment *segment = derivation->segment;
	uint32_t *offers = derivation->offers + thread * segment->layout.table_entries;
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
	const Derivation *derivation = argument;
	FlashFill fill = prepare_fill(derivation, derivation->first_table + (uint32_t) task, thread);

	flash_fill(&fill);
}

static void
fill_tables(Derivation *derivation, const FlashResources *resources)
{
	uint32_t tables = derivation->segment->header->tables.count;
	size_t size = derivation->segment->layout.table_entries * sizeof(uint32_t);
	uint32_t threads = afford_threads(resources, size);

	derivation->offers = flash_alloc(threads * size);
	for (; resources->device && derivation->first_table < tables; derivation->first_table++)
	{
		FlashFill fill = prepare_fill(derivation, derivation->first_table, 0);

		if (!resources->device->fill(&fill))
			break;
	}

	/* A table is a long task, so interrupts are checked after one for each thread. */
	for (; derivation->first_table < tables; derivation->first_table += threads)
		flash_parallel_for(fill_table, derivation,
						   FLASH_MIN(threads, tables - derivation->first_table), (int) threads);
	flash_free(derivation->offers);
}

static void
weigh_cells(FlashSegment *segment)
{
	for (FlashCell *cell = segment->cells; cell < segment->cells + segment->header->cells; cell++)
	{
		float *radius = &segment->radii[cell - segment->cells];

		*radius = 0;
		cell->length = sqrtf(flash_sum_squares(flash_cell_centroid(segment, cell - segment->cells),
											   segment->pack.width));
		for (uint32_t row = cell->first_row; row < cell[1].first_row; row++)
		{
			const FlashBlock *block = flash_segment_block(segment, row / FLASH_BLOCK_ROWS);
			float weight = block->norm[row % FLASH_BLOCK_ROWS];

			*radius = FLASH_MAX(*radius, block->radius[row % FLASH_BLOCK_ROWS]);
			cell->min_norm = row == cell->first_row ? weight : FLASH_MIN(cell->min_norm, weight);
			cell->max_norm = FLASH_MAX(cell->max_norm, weight);
		}
	}
}

void
flash_segment_derive(FlashSegment *segment, const FlashResources *resources)
{
	FlashSegmentHeader *header = segment->header;
	Derivation derivation = {.segment = segment};
	Extremes all = {.min_norm = INFINITY};

	if (segment->layout.block_size > 0)
		flash_train(segment, resources);
	for (uint32_t table = 0; table < header->tables.count; table++)
		derivation.salts[table] = flash_table_salt(&header->shape, table);

	derivation.extremes = flash_alloc(resources->threads * sizeof(Extremes));
	for (int thread = 0; thread < resources->threads; thread++)
		derivation.extremes[thread] = all;
	flash_parallel_for(derive_rows, &derivation, flash_divide_up(header->rows, ROWS_PER_TASK),
					   resources->threads);
	for (int thread = 0; thread < resources->threads; thread++)
		widen(&all, derivation.extremes[thread]);
	flash_free(derivation.extremes);

	header->min_norm = all.min_norm;
	header->max_norm = all.max_norm;
	header->max_error = all.max_error;
	if (header->tables.count > 0)
		fill_tables(&derivation, resources);
	if (header->cells > 1)
	{
		weigh_cells(segment);
		flash_calibrate(segment, (int) afford_threads(resources, CALIBRATION_SIZE));
	}
	flash_order_filter_keys(segment);
}
