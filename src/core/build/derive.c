/*
 * derive.c
 *	  Builds what every segment has, and lets the segment's search structure build its own part.
 */
#include "core/build/derive.h"

#include <string.h>

#include "core/build/filter_columns.h"
#include "core/build/tid_map_build.h"
#include "core/ivf/kmeans.h"
#include "core/quantize/dense.h"
#include "core/segment/extreme_rows.h"
#include "core/structure/registry.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define ROWS_PER_TASK 256

typedef struct Extremes
{
	float min_norm;
	float max_norm;
	float max_error;
} Extremes;

typedef struct Derivation
{
	FlashSegment *segment;
	Extremes *extremes; /* one for each thread */
} Derivation;

FlashSegmentHeader
flash_segment_header(const FlashSegmentOptions *options, uint32_t rows)
{
	FlashSegmentHeader header = {
		.magic = FLASH_SEGMENT_MAGIC,
		.rows = rows,
		.shape = options->shape,
		.cells = flash_family(&options->shape)->has_signatures ? 1 : 0,
		.columns = options->columns,
	};

	flash_plan_structure(options, &header);
	return header;
}

/* Writes a row's signature, and the numbers that go with it, into its block. */
FLASH_INLINE void
sign_row(const FlashSegment *segment, size_t row)
{
	const FlashHash *hash = flash_segment_hash(segment, row);
	const float *centroid = flash_cell_centroid(segment, flash_row_cell(segment, (uint32_t) row));
	FlashBlock *block = flash_segment_block(segment, row / FLASH_BLOCK_ROWS);
	size_t lane = row % FLASH_BLOCK_ROWS;
	uint32_t width = segment->pack.width;
	float residual[FLASH_MAX_WIDTH];
	float magnitudes[32] = {0};
	float offsets[32] = {0};
	float squares;

	flash_dense_residual(hash, width, centroid, residual);
	for (size_t start = 0; start < width; start += 32)
	{
		uint32_t signs = flash_sign_bits(residual + start);

#pragma omp simd
		for (size_t i = 0; i < 32; i++)
		{
			float shift = centroid[start + i] - segment->mean[start + i];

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
		if (flash_has_signatures(segment))
			FLASH_SIMD_PICK(sign_row)(segment, row);
	}
	derivation->extremes[thread] = extremes;
}

/* Computes the signatures, if the kind of value has any, and the header's extremes. */
static void
derive_all_rows(FlashSegment *segment, int threads)
{
	FlashSegmentHeader *header = segment->header;
	Derivation derivation = {segment, flash_alloc(threads * sizeof(Extremes))};
	Extremes all = {.min_norm = INFINITY};

	for (int thread = 0; thread < threads; thread++)
		derivation.extremes[thread] = all;
	flash_parallel_for(derive_rows, &derivation, flash_divide_up(header->rows, ROWS_PER_TASK),
					   threads);
	for (int thread = 0; thread < threads; thread++)
		widen(&all, derivation.extremes[thread]);
	flash_free(derivation.extremes);

	header->min_norm = all.min_norm;
	header->max_norm = all.max_norm;
	header->max_error = all.max_error;
}

/*
 * Puts all rows in the first cell, with their mean as its centroid.  Any point would do, but the
 * nearer it is to the rows, the more the signs of their residuals tell.
 */
static void
start_one_cell(FlashSegment *segment)
{
	flash_learn_mean(segment, segment->mean);
	memcpy(flash_cell_centroid(segment, 0), segment->mean, segment->pack.width * sizeof(float));
	segment->cells[segment->header->cells].first_row = segment->header->rows;
}

void
flash_segment_derive(FlashSegment *segment, const FlashResources *resources)
{
	const FlashStructure *structure = flash_structure(segment->header);

	if (flash_has_signatures(segment))
		start_one_cell(segment);
	if (structure->arrange)
		structure->arrange(segment, resources);
	derive_all_rows(segment, resources->threads);
	if (structure->build)
		structure->build(segment, resources);
	flash_order_filter_keys(segment);
	if (segment->header->directories.has_tid_map)
		flash_build_tid_map(segment, resources->threads);
	flash_list_extreme_rows(segment);
}
