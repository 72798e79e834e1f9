/*
 * coarse_assign.c
 *	  Learns the coarse cells, finds by trial how many cells each needs, and assigns its rows among
 *	  those.
 */
#include "core/ivf/coarse_assign.h"

#include <string.h>

#include "core/ivf/assign.h"
#include "core/ivf/kmeans.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define CELLS_PER_COARSE_CELL 16

/* With fewer cells, coarse cells would save less than they cost. */
#define MIN_CELLS 256

/* A coarse cell gets enough cells that only a few of these trial rows miss their best ... */
#define TRIAL_ROWS 2048
#define TRIAL_MISSES 16

/* ... but no more than this.  Rows with little structure reach it at about two million. */
#define MAX_COARSE_CELL_CELLS 2048

/* The packs of the cells near some coarse cells take at most this share of the memory. */
#define PACKS_SHARE 4
#define TILES_PER_TASK 16

struct FlashAssigner
{
	const FlashSegment *segment;
	const FlashResources *resources;
	FlashPack coarse;
	uint32_t *starts; /* of each coarse cell's rows in a list */
	uint32_t near_count;
	uint32_t *near_cells; /* so many for each coarse cell, or NULL if coarse cells are not used */
};

/* Consecutive coarse cells, whose rows are assigned together. */
typedef struct Group
{
	const FlashAssigner *assigner;
	uint32_t first;
	uint32_t count;
	FlashAssignment parts[FLASH_MAX_ASSIGNMENTS];
	uint32_t *cells; /* of the window's rows */
} Group;

static FlashPack
create_pack(uint32_t count, uint32_t width)
{
	return (FlashPack){count, width, flash_alloc(flash_pack_size(count, width))};
}

static uint32_t *
near_cells(const FlashAssigner *assigner, size_t coarse_cell)
{
	return assigner->near_cells + coarse_cell * assigner->near_count;
}

static void
score_cells(const FlashAssigner *assigner, uint32_t coarse_cell, float *scores)
{
	uint8_t row[FLASH_MAX_WIDTH];

	flash_check_interrupts();
	flash_pack_get(&assigner->coarse, coarse_cell, row);
	flash_score_cells(assigner->segment, row, scores);
}

/* Assigns rows to the coarse cells, and lists their positions in the assignment in that order. */
static void
list_by_coarse_cell(const FlashAssigner *assigner, FlashAssignment assignment, uint32_t *list)
{
	assignment.pack = assigner->coarse;
	flash_assign(&assignment, assigner->resources);
	assignment.rows = NULL;
	flash_list_by_cell(&assignment, assigner->starts, list);
}

/* The number of cells nearest to a coarse cell that its rows must be compared with. */
static uint32_t
count_needed_cells(const FlashAssigner *assigner, const FlashSample *sample, float *scores)
{
	uint32_t rows[TRIAL_ROWS];
	uint32_t cells[TRIAL_ROWS];
	uint32_t list[TRIAL_ROWS];
	FlashAssignment trial = {&sample->view, assigner->segment->pack, 0, rows, cells};
	uint32_t tiles = trial.pack.count / FLASH_TILE_LANES;
	uint32_t *needs = flash_alloc(tiles * sizeof(uint32_t)); /* a histogram over the rows */
	uint32_t misses = 0;

	trial.count = flash_draw_sample(sample, FLASH_HELD_OUT, TRIAL_ROWS, rows);
	list_by_coarse_cell(assigner, trial, list);
	flash_assign(&trial, assigner->resources);

	memset(needs, 0, tiles * sizeof(uint32_t));
	for (uint32_t coarse_cell = 0; coarse_cell < assigner->coarse.count; coarse_cell++)
	{
		score_cells(assigner, coarse_cell, scores);
		for (uint32_t n = assigner->starts[coarse_cell]; n < assigner->starts[coarse_cell + 1]; n++)
		{
			uint32_t nearer = 0;

			for (uint32_t cell = 0; cell < trial.pack.count; cell++)
				nearer += scores[cell] > scores[cells[list[n]]];
			needs[nearer / FLASH_TILE_LANES]++;
		}
	}
	while (tiles > 1 && (misses += needs[tiles - 1]) <= TRIAL_MISSES)
		tiles--;
	flash_free(needs);
	return FLASH_MIN(tiles * FLASH_TILE_LANES, MAX_COARSE_CELL_CELLS);
}

static void
find_near_cells(FlashAssigner *assigner, float *scores)
{
	assigner->near_cells =
		flash_alloc((size_t) assigner->coarse.count * assigner->near_count * sizeof(uint32_t));
	for (uint32_t coarse_cell = 0; coarse_cell < assigner->coarse.count; coarse_cell++)
	{
		FlashTopK nearest;

		score_cells(assigner, coarse_cell, scores);
		flash_topk_init(&nearest, assigner->near_count, INFINITY);
		for (uint32_t cell = 0; cell < assigner->segment->pack.count; cell++)
			flash_topk_offer(&nearest, (FlashCandidate){cell, -scores[cell]});
		for (uint32_t n = 0; n < assigner->near_count; n++)
			near_cells(assigner, coarse_cell)[n] = (uint32_t) nearest.candidates[n].row;
		flash_free(nearest.candidates);
	}
}

FlashAssigner *
flash_assigner_create(const FlashSegment *segment, const FlashResources *resources)
{
	uint32_t cells = segment->pack.count;
	uint32_t count = (uint32_t) flash_round_up(cells / CELLS_PER_COARSE_CELL, FLASH_TILE_LANES);
	FlashAssigner *assigner = flash_alloc(sizeof(FlashAssigner));
	FlashSample sample = flash_sample(segment);
	float *scores;

	*assigner = (FlashAssigner){segment, resources, create_pack(count, segment->pack.width),
								flash_alloc((count + 1) * sizeof(uint32_t))};
	if (cells < MIN_CELLS)
		return assigner;

	scores = flash_alloc(cells * sizeof(float));
	flash_learn_centroids(&sample, resources, assigner->coarse, NULL);
	assigner->near_count = count_needed_cells(assigner, &sample, scores);

	/* Reading each row twice, and out of order, costs about as much as the coarse pass again. */
	if (assigner->near_count + 2 * count < cells)
		find_near_cells(assigner, scores);
	flash_free(scores);
	return assigner;
}

void
flash_assigner_free(FlashAssigner *assigner)
{
	if (assigner->near_cells != NULL)
		flash_free(assigner->near_cells);
	flash_free(assigner->starts);
	flash_free(assigner->coarse.tiles);
	flash_free(assigner);
}

static size_t
tasks_per_pack(const FlashAssigner *assigner)
{
	return flash_divide_up(assigner->near_count / FLASH_TILE_LANES, TILES_PER_TASK);
}

/* Copies some of the cells near a coarse cell to its pack. */
static void
fill_pack(void *argument, size_t task, int thread)
{
	const Group *group = argument;
	const FlashAssigner *assigner = group->assigner;
	size_t number = task / tasks_per_pack(assigner);
	const FlashAssignment *part = &group->parts[number];
	const uint32_t *near = near_cells(assigner, group->first + number);
	FlashWindow lanes =
		flash_nth_part((FlashWindow){0, assigner->near_count},
					   (size_t) TILES_PER_TASK * FLASH_TILE_LANES, task % tasks_per_pack(assigner));

	for (uint32_t n = lanes.first; n < flash_window_end(lanes) && part->count > 0; n++)
		flash_pack_copy(&assigner->segment->pack, near[n], &part->pack, n);
}

/* Turns positions in a coarse cell's pack into cells, and puts those in the order of the rows. */
static void
report_cells(void *argument, size_t task, int thread)
{
	const Group *group = argument;
	const FlashAssignment *part = &group->parts[task];
	const uint32_t *near = near_cells(group->assigner, group->first + task);

	for (uint32_t n = 0; n < part->count; n++)
		group->cells[part->rows[n]] = near[part->cells[n]];
}

/* Assigns the rows that 'listed' has in the order of their coarse cells. */
static void
assign_groups(Group *group, const FlashAssignment *listed)
{
	const FlashAssigner *assigner = group->assigner;
	const FlashResources *resources = assigner->resources;
	const uint32_t *starts = assigner->starts;
	FlashPack pack = {assigner->near_count, assigner->coarse.width};
	size_t size = flash_pack_size(pack.count, pack.width);
	size_t most =
		FLASH_MIN(FLASH_MAX(resources->memory / PACKS_SHARE / size, 1), FLASH_MAX_ASSIGNMENTS);
	char *tiles = flash_alloc(most * size);

	for (; group->first < assigner->coarse.count; group->first += group->count)
	{
		group->count = FLASH_MIN(most, assigner->coarse.count - group->first);
		for (uint32_t i = 0; i < group->count; i++)
		{
			uint32_t start = starts[group->first + i];

			pack.tiles = tiles + i * size;
			group->parts[i] =
				(FlashAssignment){listed->segment, pack, starts[group->first + i + 1] - start,
								  listed->rows + start, listed->cells + start};
		}
		flash_parallel_for(fill_pack, group, group->count * tasks_per_pack(assigner),
						   resources->threads);
		flash_assign_several(group->parts, group->count, resources);
		flash_parallel_for(report_cells, group, group->count, resources->threads);
	}
	flash_free(tiles);
}

void
flash_assign_window(FlashAssigner *assigner, FlashWindow window, uint32_t *cells)
{
	FlashSegment view = flash_window_view(assigner->segment, window);
	FlashAssignment all = {&view, view.pack, window.count, NULL, cells};
	uint32_t *list;

	if (assigner->near_cells == NULL)
	{
		flash_assign(&all, assigner->resources);
		return;
	}

	list = flash_alloc((size_t) 2 * window.count * sizeof(uint32_t));
	list_by_coarse_cell(assigner, all, list);
	all.rows = list;
	all.cells = list + window.count;
	assign_groups(&(Group){assigner, .cells = cells}, &all);
	flash_free(list);
}
