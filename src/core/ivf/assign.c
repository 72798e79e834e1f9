/*
 * assign.c
 *	  The assign stage on the CPU.
 */
#include "core/ivf/assign.h"

#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/*
 * A task has between these numbers of products.  A long one makes better use of the pack once that
 * is in its thread's cache, so tasks are as long as leaves each thread a few.
 */
#define MIN_TASK_PRODUCTS ((size_t) 4 << 20)
#define MAX_TASK_PRODUCTS ((size_t) 64 << 20)
#define TASKS_PER_THREAD 16

#define ROWS_PER_CHECK 65536

/* The assignments that no device has taken. */
typedef struct Work
{
	size_t count;
	const FlashAssignment *assignments[FLASH_MAX_ASSIGNMENTS];
	size_t task_rows[FLASH_MAX_ASSIGNMENTS];
	size_t first_tasks[FLASH_MAX_ASSIGNMENTS + 1];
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
assign_part(const FlashAssignment *assignment, size_t start, size_t count)
{
	const FlashPack *pack = &assignment->pack;
	size_t end = FLASH_MIN(assignment->count, start + count);
	size_t hash_size = flash_hash_size(&assignment->segment->header->shape);
	uint8_t rows[FLASH_SCORED_ROWS * FLASH_MAX_WIDTH];
	uint32_t cells[FLASH_SCORED_ROWS];

	for (size_t first = start; first < end; first += FLASH_SCORED_ROWS)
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

static void
assign_some(void *argument, size_t task, int thread)
{
	const Work *work = argument;
	size_t i = 0;

	while (task >= work->first_tasks[i + 1])
		i++;
	assign_part(work->assignments[i], (task - work->first_tasks[i]) * work->task_rows[i],
				work->task_rows[i]);
}

static size_t
row_products(const FlashAssignment *assignment)
{
	return (size_t) assignment->pack.count * assignment->pack.width;
}

void
flash_assign_several(const FlashAssignment *assignments, size_t count,
					 const FlashResources *resources)
{
	Work work = {0};
	size_t products = 0;

	for (const FlashAssignment *next = assignments; next < assignments + count; next++)
	{
		if (next->count == 0 ||
			(resources->device && resources->device->assign(next, resources->threads)))
			continue;
		work.assignments[work.count++] = next;
		products += next->count * row_products(next);
	}

	products /= (size_t) FLASH_MAX(resources->threads, 1) * TASKS_PER_THREAD;
	products = FLASH_MIN(FLASH_MAX(products, MIN_TASK_PRODUCTS), MAX_TASK_PRODUCTS);
	for (size_t i = 0; i < work.count; i++)
	{
		work.task_rows[i] =
			flash_round_up(products / row_products(work.assignments[i]) + 1, FLASH_SCORED_ROWS);
		work.first_tasks[i + 1] =
			work.first_tasks[i] + flash_divide_up(work.assignments[i]->count, work.task_rows[i]);
	}
	flash_parallel_for(assign_some, &work, work.first_tasks[work.count], resources->threads);
}

void
flash_assign(const FlashAssignment *assignment, const FlashResources *resources)
{
	flash_assign_several(assignment, 1, resources);
}

void
flash_list_by_cell(const FlashAssignment *assignment, uint32_t *starts, uint32_t *list)
{
	uint32_t cells = assignment->pack.count;

	memset(starts, 0, (cells + 1) * sizeof(uint32_t));
	for (uint32_t n = 0; n < assignment->count; n++)
		starts[assignment->cells[n]]++;
	for (uint32_t cell = 0; cell < cells; cell++)
		starts[cell + 1] += starts[cell];
	for (uint32_t n = assignment->count; n-- > 0;)
	{
		if (n % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		list[--starts[assignment->cells[n]]] = flash_assigned_row(assignment, n);
	}
}
