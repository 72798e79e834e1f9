/*
 * train.c
 *	  Learns the centres by Lloyd's algorithm on samples of the rows, and assigns all rows to them.
 */
#include "core/voronoi/train.h"

#include "core/ivf/assign.h"
#include "core/ivf/sample.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/voronoi/calibrate.h"
#include "core/voronoi/centres.h"

/* A task compares rows with about so many bytes of centres. */
#define BYTES_PER_TASK ((size_t) 16 << 20)

#define GRID_ROWS 128

typedef struct Training
{
	FlashSegment *segment;
	FlashSegment centres;
	const FlashResources *resources;
	FlashVoronoiCalibration *calibration;

	FlashAssignment assignment; /* the one under way */
	size_t task_rows;
	uint32_t *starts; /* these two have its rows cell by cell */
	uint32_t *list;
} Training;

static void
assign_some(void *argument, size_t task, int thread)
{
	const Training *training = argument;
	const FlashAssignment *assignment = &training->assignment;
	FlashWindow part =
		flash_nth_part((FlashWindow){0, assignment->count}, training->task_rows, task);

	for (uint32_t n = part.first; n < flash_window_end(part); n++)
		assignment->cells[n] = flash_cell_of_hash(
			training->segment,
			flash_segment_hash(assignment->segment, flash_assigned_row(assignment, n)));
}

static void
assign(Training *training)
{
	flash_parallel_for(assign_some, training,
					   flash_divide_up(training->assignment.count, training->task_rows),
					   training->resources->threads);
}

/* Moves the centres of one block.  One that has got no row stays where it is. */
static void
move_centres(void *argument, size_t block, int thread)
{
	const Training *training = argument;
	const FlashShape *shape = &training->segment->header->shape;

	for (uint32_t cell = block * FLASH_BLOCK_ROWS; cell < (block + 1) * FLASH_BLOCK_ROWS; cell++)
	{
		const uint32_t *rows = training->list + training->starts[cell];
		size_t members = training->starts[cell + 1] - training->starts[cell];
		uint32_t count = FLASH_MIN(members, FLASH_MAX_CENTRED);
		const FlashHash *hashes[FLASH_MAX_CENTRED];

		if (count == 0)
			continue;
		for (uint32_t n = 0; n < count; n++)
			hashes[n] = flash_segment_hash(training->segment, rows[n * members / count]);
		flash_family(shape)->find_centre(shape, hashes, count,
										 flash_segment_hash(&training->centres, cell));
		flash_copy_to_block(&training->centres, cell);
	}
}

static void
end_round(Training *training)
{
	flash_list_by_cell(&training->assignment, training->starts, training->list);
	flash_parallel_for(move_centres, training, training->segment->header->cells / FLASH_BLOCK_ROWS,
					   training->resources->threads);
}

static void
learn_centres(Training *training)
{
	const FlashSegment *segment = training->segment;
	FlashAssignment *drawn = &training->assignment;
	FlashSample sample = flash_sample(segment);
	uint32_t cells = segment->header->cells;
	uint32_t wanted = flash_round_rows(segment->header, cells);
	uint32_t *rows = flash_alloc(wanted * sizeof(uint32_t));

	*drawn = (FlashAssignment){segment, {cells}, 0, rows, flash_alloc(wanted * sizeof(uint32_t))};
	training->starts = flash_alloc((cells + 1) * sizeof(uint32_t));
	training->list = flash_alloc(wanted * sizeof(uint32_t));

	/* Each cell starts from one row. */
	drawn->count = flash_draw_sample(&sample, FLASH_ROUNDS + 1, cells, rows);
	for (uint32_t cell = 0; cell < drawn->count; cell++)
		drawn->cells[cell] = cell;
	end_round(training);

	for (uint32_t round = 1; round <= FLASH_ROUNDS; round++)
	{
		drawn->count = flash_draw_sample(&sample, round, wanted, rows);
		assign(training);
		end_round(training);
	}

	flash_free(training->list);
	flash_free(training->starts);
	flash_free(drawn->cells);
	flash_free(rows);
}

static void
learn_grid(const FlashSegment *segment)
{
	FlashSample sample = flash_sample(segment);
	uint32_t rows[GRID_ROWS];
	const FlashHash *hashes[GRID_ROWS];
	uint32_t count = flash_draw_sample(&sample, 1, GRID_ROWS, rows);

	for (uint32_t n = 0; n < count; n++)
		hashes[n] = flash_segment_hash(segment, rows[n]);
	flash_learn_grid(&segment->header->shape, hashes, count, flash_segment_grid(segment));
}

static void *
start_cells(FlashSegment *segment, const FlashResources *resources)
{
	Training *training = flash_alloc(sizeof(Training));

	*training = (Training){
		segment, flash_centres(segment), resources,
		.task_rows = BYTES_PER_TASK / flash_scan_size(segment, segment->header->cells) + 1};
	if (flash_has_grid(segment->header))
		learn_grid(segment);
	learn_centres(training);
	training->calibration = flash_voronoi_calibration_start(segment, resources);
	segment->cells[segment->header->cells].first_row = segment->header->rows;
	return training;
}

static void
assign_rows(void *state, FlashWindow window, uint32_t *cells)
{
	Training *training = state;
	FlashSegment view = flash_window_view(training->segment, window);

	training->assignment = (FlashAssignment){&view, .count = window.count, .cells = cells};
	assign(training);
	training->assignment = (FlashAssignment){0};
}

static void
add_rows(void *state, FlashWindow window)
{
	flash_voronoi_calibration_add(((Training *) state)->calibration, window);
}

static void
finish_cells(void *state)
{
	flash_voronoi_calibration_finish(((Training *) state)->calibration);
	flash_free(state);
}

const FlashBuilder flash_voronoi_builder = {
	.start = start_cells, .assign = assign_rows, .add = add_rows, .finish = finish_cells};
