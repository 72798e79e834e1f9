/*
 * train.c
 *	  Rounds of assigning a sample and moving the centres; then all rows are assigned and sorted.
 */
#include "core/train.h"

#include <string.h>

#include "core/assign.h"
#include "core/dense.h"
#include "core/host.h"

/* This many times the square root of the rows balances choosing cells against scanning them. */
#define CELLS_PER_ROOT 1.5

#define SAMPLE_PER_CELL 32
#define MEAN_SAMPLE 4096
#define ROUNDS 6

/* Training fewer signatures than this would take longer than it could save. */
#define MIN_AUTO_BYTES ((size_t) 512 << 10)
#define MIN_ROWS 1024

#define ROWS_PER_CHECK 4096

uint32_t
flash_plan_cells(const FlashRecipe *recipe, uint32_t rows)
{
	size_t bytes = rows / FLASH_BLOCK_ROWS * flash_block_size(flash_dense_width(&recipe->shape));

	if (flash_uses_tables(recipe) || rows < MIN_ROWS ||
		(recipe->buckets == FLASH_BUCKETS_AUTO && bytes < MIN_AUTO_BYTES))
		return 1;
	return (uint32_t) flash_round_up((size_t) (CELLS_PER_ROOT * sqrt(rows)), FLASH_TILE_LANES);
}

/* The nth of 'count' rows that are spread over the segment, but in step with no pattern in it. */
static uint32_t
sample_row(const FlashSegment *segment, uint32_t n, uint32_t count)
{
	uint64_t rows = segment->header->rows;

	return (uint32_t) ((n * rows + flash_reduce(flash_mix32(n), (uint32_t) rows)) / count);
}

/* Makes a mean of n - 1 directions the mean of n. */
static void
add_to_mean(const FlashSegment *segment, uint32_t row, uint32_t n, float *mean)
{
	uint32_t width = segment->pack.width;
	float share = 1 / (float) n;
	float residual[FLASH_MAX_WIDTH];

	flash_dense_residual(flash_segment_hash(segment, row), width, mean, residual);
	for (size_t i = 0; i < width; i++)
		mean[i] += residual[i] * share;
}

/* A cell that got no row starts again from a row of the sample, which has over ROUNDS for each. */
static void
move_centres(const FlashSegment *segment, const FlashAssignment *sample, uint32_t *sizes,
			 uint32_t round)
{
	uint32_t cells = segment->header->cells;

	memset(sizes, 0, cells * sizeof(uint32_t));
	for (uint32_t n = 0; n < sample->count && round > 0; n++)
	{
		if (n % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		add_to_mean(segment, sample->rows[n], ++sizes[sample->cells[n]],
					flash_cell_centre(segment, sample->cells[n]));
	}

	for (uint32_t cell = 0; cell < cells; cell++)
	{
		uint32_t n = (uint32_t) ((uint64_t) cell * sample->count / cells + round);

		if (sizes[cell] == 0)
			add_to_mean(segment, sample->rows[n], 1, flash_cell_centre(segment, cell));
		flash_pack_set(&segment->pack, cell, flash_cell_centre(segment, cell));
	}
}

static void
learn_centres(const FlashSegment *segment, uint32_t *scratch, const FlashResources *resources)
{
	const FlashSegmentHeader *header = segment->header;
	uint32_t count = FLASH_MIN(header->rows, header->cells * SAMPLE_PER_CELL);
	uint32_t *rows = flash_alloc(count * sizeof(uint32_t));
	uint32_t *sizes = flash_alloc(header->cells * sizeof(uint32_t));
	FlashAssignment sample = {segment, count, rows, scratch};

	for (uint32_t n = 0; n < count; n++)
		rows[n] = sample_row(segment, n, count);
	for (uint32_t round = 0; round <= ROUNDS; round++)
	{
		if (round > 0)
			flash_assign(&sample, resources->threads);
		move_centres(segment, &sample, sizes, round);
	}
	flash_free(sizes);
	flash_free(rows);
}

/* Sets the cells' first rows, and turns each row's cell into the place that it is to have. */
static void
place_rows(const FlashSegment *segment, uint32_t *places)
{
	FlashCell *cells = segment->cells;
	uint32_t rows = segment->header->rows;

	for (uint32_t row = 0; row < rows; row++)
		cells[places[row]].first_row++;
	for (uint32_t cell = 1; cell < segment->header->cells; cell++)
		cells[cell].first_row += cells[cell - 1].first_row;
	for (uint32_t row = rows; row-- > 0;)
		places[row] = --cells[places[row]].first_row;
}

/* Follows each cycle of the permutation, so that the rows need no second copy. */
static void
move_rows(const FlashSegment *segment, uint32_t *places)
{
	size_t size = segment->layout.row_size;
	char *spare = flash_alloc(2 * size);
	size_t moves = 0;

	for (uint32_t start = 0; start < segment->header->rows; start++)
	{
		uint32_t place = places[start];

		if (place == start)
			continue;
		memcpy(spare + moves % 2 * size, flash_segment_row(segment, start), size);
		for (places[start] = start;; place = places[start])
		{
			uint32_t next = places[place];

			for (size_t offset = 0; offset < size; offset += FLASH_CACHE_LINE)
				__builtin_prefetch((char *) flash_segment_row(segment, next) + offset);
			memcpy(spare + (moves + 1) % 2 * size, flash_segment_row(segment, place), size);
			memcpy(flash_segment_row(segment, place), spare + moves % 2 * size, size);
			if (++moves % ROWS_PER_CHECK == 0)
				flash_check_interrupts();
			places[place] = place;
			if (place == start)
				break;
			places[start] = next;
		}
	}
	flash_free(spare);
}

void
flash_train(FlashSegment *segment, const FlashResources *resources)
{
	const FlashSegmentHeader *header = segment->header;
	uint32_t count = FLASH_MIN(header->rows, MEAN_SAMPLE);
	FlashAssignment all = {segment, header->rows};

	/* Any point would do, but the nearer it is to the rows, the more their signs tell. */
	for (uint32_t n = 0; n < count; n++)
		add_to_mean(segment, sample_row(segment, n, count), n + 1, segment->mean);

	segment->cells[header->cells].first_row = header->rows;
	if (header->cells == 1)
	{
		memcpy(flash_cell_centre(segment, 0), segment->mean, segment->pack.width * sizeof(float));
		return;
	}

	all.cells = flash_alloc(header->rows * sizeof(uint32_t));
	learn_centres(segment, all.cells, resources);
	flash_assign(&all, resources->threads);
	place_rows(segment, all.cells);
	move_rows(segment, all.cells);
	flash_free(all.cells);
}
