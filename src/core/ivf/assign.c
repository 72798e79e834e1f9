/*
 * assign.c
 *	  The assign stage on the CPU.
 */
#include "core/ivf/assign.h"

#include "core/quantize/dense.h"
#include "core/util/parallel.h"

/* A task has about this many products. */
#define TASK_PRODUCTS (4 << 20)

typedef struct Work
{
	const FlashAssignment *assignment;
	size_t task_rows;
} Work;

/* Each lane keeps its own best, so that only the last step compares across lanes. */
FLASH_INLINE void
assign_rows(const FlashPack *pack, const uint8_t *rows, uint32_t *cells)
{
	float best[FLASH_SCORED_ROWS][FLASH_TILE_LANES];
	uint32_t found[FLASH_SCORED_ROWS][FLASH_TILE_LANES] = {{0}};

	flash_pack_scores(pack, 0, rows, FLASH_SCORED_ROWS, best);
	for (uint32_t first = FLASH_TILE_LANES; first < pack->count; first += FLASH_TILE_LANES)
	{
		float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

		flash_pack_scores(pack, first, rows, FLASH_SCORED_ROWS, scores);
		for (size_t row = 0; row < FLASH_SCORED_ROWS; row++)
		{
#pragma omp simd
			for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			{
				uint32_t here = first & -(uint32_t) (scores[row][lane] > best[row][lane]);

				found[row][lane] = FLASH_MAX(found[row][lane], here);
				best[row][lane] = FLASH_MAX(best[row][lane], scores[row][lane]);
			}
		}
	}

	for (size_t row = 0; row < FLASH_SCORED_ROWS; row++)
	{
		float top = best[row][0];
		uint32_t cell = UINT32_MAX;

#pragma omp simd reduction(max : top)
		for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			top = FLASH_MAX(top, best[row][lane]);
#pragma omp simd reduction(min : cell)
		for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			cell = FLASH_MIN(cell, (found[row][lane] + lane) | -(uint32_t) (best[row][lane] < top));
		cells[row] = cell;
	}
}

FLASH_SIMD_VARIANTS(void, assign_rows,
					(const FlashPack *pack, const uint8_t *rows, uint32_t *cells),
					assign_rows(pack, rows, cells))

static const FlashHash *
nth_hash(const FlashAssignment *assignment, size_t n)
{
	return flash_segment_hash(assignment->segment,
							  flash_assigned_row(assignment, FLASH_MIN(n, assignment->count - 1)));
}

static void
assign_some(void *argument, size_t task, int thread)
{
	const Work *work = argument;
	const FlashAssignment *assignment = work->assignment;
	const FlashPack *pack = &assignment->pack;
	size_t end = FLASH_MIN(assignment->count, (task + 1) * work->task_rows);
	size_t hash_size = flash_hash_size(&assignment->segment->header->shape);
	uint8_t rows[FLASH_SCORED_ROWS * FLASH_MAX_WIDTH];
	uint32_t cells[FLASH_SCORED_ROWS];

	for (size_t first = task * work->task_rows; first < end; first += FLASH_SCORED_ROWS)
	{
		for (size_t i = 0; i < FLASH_SCORED_ROWS; i++)
		{
			const char *later = (const char *) nth_hash(assignment, first + FLASH_SCORED_ROWS + i);

			for (size_t offset = 0; offset < hash_size; offset += FLASH_CACHE_LINE)
				__builtin_prefetch(later + offset);
			flash_pack_row(nth_hash(assignment, first + i), pack->width, rows + i * pack->width);
		}
		FLASH_SIMD_PICK(assign_rows)(pack, rows, cells);
		for (size_t i = 0; i < FLASH_SCORED_ROWS && first + i < end; i++)
			assignment->cells[first + i] = cells[i];
	}
}

void
flash_assign(const FlashAssignment *assignment, const FlashResources *resources)
{
	size_t rows = TASK_PRODUCTS / ((size_t) assignment->pack.count * assignment->pack.width) + 1;
	Work work = {assignment, flash_round_up(rows, FLASH_SCORED_ROWS)};

	if (assignment->count == 0 ||
		(resources->device && resources->device->assign(assignment, resources->threads)))
		return;
	flash_parallel_for(assign_some, &work, flash_divide_up(assignment->count, work.task_rows),
					   resources->threads);
}
