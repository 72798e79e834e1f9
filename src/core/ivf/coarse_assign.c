/*
 * coarse_assign.c
 *	  Learns the coarse cells, finds by trial how many cells each needs, and assigns its rows among
 *	  those.
 */
#include "core/ivf/coarse_assign.h"

#include <string.h>

#include "core/ivf/arrange.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"

#define CELLS_PER_COARSE_CELL 16

/* With fewer cells, coarse cells would save less than they cost. */
#define MIN_CELLS 256

/* A coarse cell gets enough cells that only a few of these trial rows miss their best ... */
#define TRIAL_ROWS 2048
#define TRIAL_MISSES 16

/* ... but no more than this.  Rows with little structure reach it at about two million. */
#define MAX_COARSE_CELL_CELLS 2048

typedef struct CoarseCells
{
	const FlashTraining *training;
	FlashPack pack;
	uint32_t *starts; /* of their rows in a list */
	float *scores;	  /* of one coarse cell with each cell */
} CoarseCells;

static FlashPack
create_pack(uint32_t count, uint32_t width)
{
	return (FlashPack){count, width, flash_alloc(flash_pack_size(count, width))};
}

static void
score_cells(const CoarseCells *coarse, uint32_t coarse_cell)
{
	uint8_t row[FLASH_MAX_WIDTH];

	flash_check_interrupts();
	flash_pack_get(&coarse->pack, coarse_cell, row);
	flash_score_cells(coarse->training->segment, row, coarse->scores);
}

/* Assigns rows to the coarse cells, and lists them in that order. */
static void
list_by_coarse_cell(const CoarseCells *coarse, FlashAssignment assignment, uint32_t *list)
{
	assignment.pack = coarse->pack;
	flash_assign(&assignment, coarse->training->resources);
	flash_list_by_cell(&assignment, coarse->starts, list);
}

/* The number of cells nearest to a coarse cell that its rows must be compared with. */
static uint32_t
count_needed_cells(const CoarseCells *coarse)
{
	const FlashTraining *training = coarse->training;
	uint32_t *const *scratch = training->scratch;
	FlashAssignment trial = {training->segment, training->segment->pack, 0, scratch[0], scratch[1]};
	uint32_t tiles = trial.pack.count / FLASH_TILE_LANES;
	uint32_t *needs = flash_alloc(tiles * sizeof(uint32_t)); /* a histogram over the rows */
	uint32_t misses = 0;

	trial.count = flash_draw_sample(trial.segment, TRIAL_ROWS, UINT32_MAX, scratch[0]);
	list_by_coarse_cell(coarse, trial, scratch[2]);
	trial.rows = scratch[2];
	flash_assign(&trial, training->resources);

	memset(needs, 0, tiles * sizeof(uint32_t));
	for (uint32_t coarse_cell = 0; coarse_cell < coarse->pack.count; coarse_cell++)
	{
		score_cells(coarse, coarse_cell);
		for (uint32_t n = coarse->starts[coarse_cell]; n < coarse->starts[coarse_cell + 1]; n++)
		{
			uint32_t nearer = 0;

			for (uint32_t cell = 0; cell < trial.pack.count; cell++)
				nearer += coarse->scores[cell] > coarse->scores[trial.cells[n]];
			needs[nearer / FLASH_TILE_LANES]++;
		}
	}
	while (tiles > 1 && (misses += needs[tiles - 1]) <= TRIAL_MISSES)
		tiles--;
	flash_free(needs);
	return FLASH_MIN(tiles * FLASH_TILE_LANES, MAX_COARSE_CELL_CELLS);
}

/* Fills the assignment's pack with the cells nearest to a coarse cell, and runs it. */
static void
assign_coarse_cell(const CoarseCells *coarse, uint32_t coarse_cell,
				   const FlashAssignment *assignment)
{
	const FlashPack *cells = &assignment->segment->pack;
	FlashTopK nearest;

	score_cells(coarse, coarse_cell);
	flash_topk_init(&nearest, assignment->pack.count, INFINITY);
	for (uint32_t cell = 0; cell < cells->count; cell++)
		flash_topk_offer(&nearest, (FlashCandidate){cell, -coarse->scores[cell]});
	for (uint32_t n = 0; n < assignment->pack.count; n++)
		flash_pack_copy(cells, (uint32_t) nearest.candidates[n].row, &assignment->pack, n);

	flash_assign(assignment, coarse->training->resources);
	for (uint32_t n = 0; n < assignment->count; n++)
		assignment->cells[n] = (uint32_t) nearest.candidates[assignment->cells[n]].row;
	flash_free(nearest.candidates);
}

/* Returns false, with nothing assigned, if comparing each row with all cells is no slower. */
static bool
assign_by_coarse_cells(const FlashTraining *training, FlashAssignment *all)
{
	uint32_t cells = all->pack.count;
	uint32_t count = (uint32_t) flash_round_up(cells / CELLS_PER_COARSE_CELL, FLASH_TILE_LANES);
	CoarseCells coarse = {training, create_pack(count, all->pack.width),
						  flash_alloc((count + 1) * sizeof(uint32_t)),
						  flash_alloc(cells * sizeof(float))};
	FlashAssignment part = *all;

	flash_learn_centroids(training, coarse.pack, NULL);
	part.pack = create_pack(count_needed_cells(&coarse), all->pack.width);

	/* Reading each row twice, and out of order, costs about as much as the coarse pass again. */
	if (part.pack.count + 2 * count < cells)
	{
		list_by_coarse_cell(&coarse, *all, training->scratch[0]);
		all->rows = training->scratch[0];
		for (uint32_t coarse_cell = 0; coarse_cell < count; coarse_cell++)
		{
			part.count = coarse.starts[coarse_cell + 1] - coarse.starts[coarse_cell];
			part.rows = all->rows + coarse.starts[coarse_cell];
			part.cells = all->cells + coarse.starts[coarse_cell];
			assign_coarse_cell(&coarse, coarse_cell, &part);
		}
	}
	flash_free(part.pack.tiles);
	flash_free(coarse.scores);
	flash_free(coarse.starts);
	flash_free(coarse.pack.tiles);
	return all->rows != NULL;
}

FlashAssignment
flash_assign_all(const FlashTraining *training)
{
	const FlashSegment *segment = training->segment;
	FlashAssignment all = {segment, segment->pack, segment->header->rows, NULL,
						   training->scratch[1]};

	if (all.pack.count < MIN_CELLS || !assign_by_coarse_cells(training, &all))
		flash_assign(&all, training->resources);
	return all;
}
