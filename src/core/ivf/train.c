/*
 * train.c
 *	  Learns the centroids, assigns all rows to them, and sorts the rows.
 */
#include "core/ivf/train.h"

#include <string.h>

#include "core/ivf/arrange.h"
#include "core/ivf/coarse_assign.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"

/* The cells number this times sqrt(rows), which balances choosing cells against scanning them. */
#define CELLS_PER_ROOT 1.5

/* For fewer bytes of signatures than this, training would take longer than it could save. */
#define MIN_AUTO_BYTES ((size_t) 512 << 10)
#define MIN_ROWS 1024

uint32_t
flash_plan_cells(const FlashSegmentOptions *options, uint32_t rows)
{
	size_t bytes = rows / FLASH_BLOCK_ROWS * flash_block_size(flash_dense_width(&options->shape));

	if (flash_uses_tables(options) || rows < MIN_ROWS ||
		(options->buckets == FLASH_BUCKETS_AUTO && bytes < MIN_AUTO_BYTES))
		return 1;
	return (uint32_t) flash_round_up((size_t) (CELLS_PER_ROOT * sqrt(rows)), FLASH_TILE_LANES);
}

static void
make_cells(FlashSegment *segment, const FlashTraining *training)
{
	uint32_t cells = segment->header->cells;
	uint32_t *starts = flash_alloc((cells + 1) * sizeof(uint32_t));
	uint32_t *sources = training->scratch[2];
	FlashAssignment all;

	flash_learn_centroids(training, segment->pack, segment->centroids);
	all = flash_assign_all(training);
	flash_list_by_cell(&all, starts, sources);
	for (uint32_t cell = 0; cell < cells; cell++)
		segment->cells[cell].first_row = starts[cell];
	flash_free(starts);
	flash_move_rows(segment, sources, (char *) (sources + segment->header->rows),
					training->resources->threads);
}

/*
 * The blocks are not written yet, and have 24 bytes or more for each row.  That is room for the
 * scratch arrays and the spare rows, so the memory that training takes does not grow with the rows.
 */
void
flash_train(FlashSegment *segment, const FlashResources *resources)
{
	const FlashSegmentHeader *header = segment->header;
	FlashTraining training = {segment, resources};
	size_t used = FLASH_SCRATCH_ARRAYS * sizeof(uint32_t) * header->rows +
				  flash_divide_up(header->rows, FLASH_SPARE_ROW_RATIO) * segment->layout.row_size;

	for (size_t i = 0; i < FLASH_SCRATCH_ARRAYS; i++)
		training.scratch[i] = (uint32_t *) segment->blocks + i * header->rows;

	make_cells(segment, &training);
	memset(segment->blocks, 0,
		   FLASH_MIN(used, segment->layout.reservoirs - segment->layout.blocks));
}
