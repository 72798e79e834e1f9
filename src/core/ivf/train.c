/*
 * train.c
 *	  Learns the centroids, assigns the rows to them, and measures and calibrates the cells.
 */
#include "core/ivf/train.h"

#include "core/ivf/calibrate.h"
#include "core/ivf/coarse_assign.h"
#include "core/ivf/kmeans.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"

/* The cells number this times sqrt(rows), which balances choosing cells against scanning them. */
#define CELLS_PER_ROOT 1.5

/* For fewer bytes of signatures than this, training would take longer than it could save. */
#define MIN_AUTO_BYTES ((size_t) 512 << 10)
#define MIN_ROWS 1024

typedef struct Builder
{
	FlashSegment *segment;
	FlashAssigner *assigner;
	FlashCalibration *calibration;
} Builder;

uint32_t
flash_plan_cells(const FlashSegmentOptions *options, uint32_t rows)
{
	size_t bytes = rows / FLASH_BLOCK_ROWS * flash_block_size(flash_dense_width(&options->shape));

	if (flash_uses_tables(options) || rows < MIN_ROWS ||
		(options->buckets == FLASH_BUCKETS_AUTO && bytes < MIN_AUTO_BYTES))
		return 1;
	return (uint32_t) flash_round_up((size_t) (CELLS_PER_ROOT * sqrt(rows)), FLASH_TILE_LANES);
}

void
flash_train(FlashSegment *segment, const FlashResources *resources)
{
	FlashSample sample = flash_sample(segment);

	flash_learn_centroids(&sample, resources, segment->pack, segment->centroids);
	for (uint32_t cell = 0; cell < segment->header->cells; cell++)
		segment->cells[cell].length =
			sqrtf(flash_sum_squares(flash_cell_centroid(segment, cell), segment->pack.width));
}

static void *
start_cells(FlashSegment *segment, const FlashResources *resources)
{
	Builder *builder = flash_alloc(sizeof(Builder));

	flash_train(segment, resources);
	builder->segment = segment;
	builder->assigner = flash_assigner_create(segment, resources);
	builder->calibration = flash_calibration_start(segment, resources);
	return builder;
}

static void
assign_rows(void *state, FlashWindow window, uint32_t *cells)
{
	flash_assign_window(((Builder *) state)->assigner, window, cells);
}

/* Widens the radii and the ranges of norms of the window's cells to take in its rows. */
static void
measure_cells(FlashSegment *segment, FlashWindow window)
{
	uint32_t number = flash_row_cell(segment, window.first);

	for (uint32_t row = window.first; row < flash_window_end(window); number++)
	{
		FlashCell *cell = &segment->cells[number];
		uint32_t end = FLASH_MIN(cell[1].first_row, flash_window_end(window));
		float radius = segment->radii[number];
		float min_norm = row == cell->first_row && row < end ? INFINITY : cell->min_norm;
		float max_norm = cell->max_norm;

		flash_check_interrupts();
		for (; row < end; row++)
		{
			const FlashBlock *block = flash_segment_block(segment, row / FLASH_BLOCK_ROWS);

			radius = FLASH_MAX(radius, flash_block_radius(block, row % FLASH_BLOCK_ROWS));
			min_norm = FLASH_MIN(min_norm, block->norm[row % FLASH_BLOCK_ROWS]);
			max_norm = FLASH_MAX(max_norm, block->norm[row % FLASH_BLOCK_ROWS]);
		}
		segment->radii[number] = radius;
		cell->min_norm = min_norm;
		cell->max_norm = max_norm;
	}
}

static void
add_rows(void *state, FlashWindow window)
{
	Builder *builder = state;

	measure_cells(builder->segment, window);
	flash_calibration_add(builder->calibration, window);
}

static void
finish_cells(void *state)
{
	Builder *builder = state;

	flash_calibration_finish(builder->calibration);
	flash_assigner_free(builder->assigner);
	flash_free(builder);
}

const FlashBuilder flash_ivf_builder = {
	.start = start_cells, .assign = assign_rows, .add = add_rows, .finish = finish_cells};
