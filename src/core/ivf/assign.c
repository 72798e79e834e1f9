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

/* The rows that are scored together, and their results. */
typedef struct Block
{
	uint8_t levels[FLASH_SCORED_ROWS * FLASH_MAX_WIDTH];
	float factors[FLASH_SCORED_ROWS];
	uint32_t cells[FLASH_SCORED_ROWS];
	float margins[FLASH_SCORED_ROWS];
} Block;

/* For one row, the best two scores of each lane, and the tile of the first. */
typedef struct Leaders
{
	float best[FLASH_TILE_LANES];
	float second[FLASH_TILE_LANES];
	uint32_t found[FLASH_TILE_LANES];
} Leaders;

FLASH_INLINE uint32_t
first_best_cell(const Leaders *leaders)
{
	float top = leaders->best[0];
	uint32_t cell = UINT32_MAX;

#pragma omp simd reduction(max : top)
	for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		top = FLASH_MAX(top, leaders->best[lane]);
#pragma omp simd reduction(min : cell)
	for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		cell = FLASH_MIN(cell,
						 (leaders->found[lane] + lane) | -(uint32_t) (leaders->best[lane] < top));
	return cell;
}

FLASH_INLINE float
margin_of(const Leaders *leaders, uint32_t winner)
{
	float second = leaders->second[winner];

	for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		second = lane == winner ? second : FLASH_MAX(second, leaders->best[lane]);
	return leaders->best[winner] - second;
}

/* Each lane keeps its own best, so that only the last step compares across lanes. */
FLASH_INLINE void
assign_rows(const FlashPack *pack, bool has_terms, const float *biases, Block *block)
{
	Leaders rows[FLASH_SCORED_ROWS];

	for (size_t i = 0; i < (size_t) FLASH_SCORED_ROWS * FLASH_TILE_LANES; i++)
	{
		Leaders *row = &rows[i / FLASH_TILE_LANES];

		row->best[i % FLASH_TILE_LANES] = row->second[i % FLASH_TILE_LANES] = -INFINITY;
		row->found[i % FLASH_TILE_LANES] = 0;
	}
	for (uint32_t first = 0; first < pack->count; first += FLASH_TILE_LANES)
	{
		float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

		flash_pack_scores(pack, first, block->levels, FLASH_SCORED_ROWS, scores);
		for (size_t n = 0; n < FLASH_SCORED_ROWS; n++)
		{
			Leaders *row = &rows[n];

#pragma omp simd
			for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			{
				float score = has_terms ? scores[n][lane] * block->factors[n] + biases[first + lane]
										: scores[n][lane];
				float lesser = FLASH_MIN(score, row->best[lane]);
				uint32_t here = first & -(uint32_t) (score > row->best[lane]);

				if (has_terms)
					row->second[lane] = FLASH_MAX(row->second[lane], lesser);
				row->found[lane] = FLASH_MAX(row->found[lane], here);
				row->best[lane] = FLASH_MAX(row->best[lane], score);
			}
		}
	}

	for (size_t n = 0; n < FLASH_SCORED_ROWS; n++)
	{
		block->cells[n] = first_best_cell(&rows[n]);
		if (has_terms)
			block->margins[n] = margin_of(&rows[n], block->cells[n] % FLASH_TILE_LANES);
	}
}

FLASH_SIMD_VARIANTS(void, assign_by_cosine, (const FlashPack *pack, Block *block),
					assign_rows(pack, false, NULL, block))
FLASH_SIMD_VARIANTS(void, assign_by_terms,
					(const FlashPack *pack, const float *biases, Block *block),
					assign_rows(pack, true, biases, block))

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
	const FlashAssignTerms *terms = assignment->terms;
	Block block;

	for (size_t first = start; first < end; first += FLASH_SCORED_ROWS)
	{
		for (size_t i = 0; i < FLASH_SCORED_ROWS; i++)
		{
			const FlashHash *hash = nth_hash(assignment, first + i);
			const char *later = (const char *) nth_hash(assignment, first + FLASH_SCORED_ROWS + i);

			for (size_t offset = 0; offset < hash_size; offset += FLASH_CACHE_LINE)
				__builtin_prefetch(later + offset);
			flash_pack_row(hash, pack->width, block.levels + i * pack->width);
			block.factors[i] = terms != NULL ? flash_row_factor(hash, terms->inverse_unit) : 1;
		}

		if (terms == NULL)
			FLASH_SIMD_PICK(assign_by_cosine)(pack, &block);
		else
			FLASH_SIMD_PICK(assign_by_terms)(pack, terms->biases, &block);

		for (size_t i = 0; i < FLASH_SCORED_ROWS && first + i < end; i++)
		{
			assignment->cells[first + i] = block.cells[i];
			if (terms != NULL)
				assignment->margins[first + i] = block.margins[i];
		}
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
