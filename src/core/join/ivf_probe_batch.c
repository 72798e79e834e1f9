/*
 * ivf_probe_batch.c
 *	  Scores a join's queries against the centroids, and marks the cells that each of them probes.
 *
 * probe_round.h decides which cells those are.  The scores are computed again in each round,
 * because those of a whole block of queries would not fit in any cache.
 */
#include "core/join/ivf_probe_batch.h"

#include <string.h>

#include "core/util/host.h"
#include "core/util/parallel.h"

#define QUERIES_PER_TASK 32

/* A cache line of words. */
#define CELLS_PER_TASK 16

/* A thread's working space has the scores and the unpacked codes of FLASH_SCORED_ROWS queries. */
static size_t
space_size(const FlashTiling *tiling)
{
	const FlashPack *pack = &tiling->segment->pack;

	return FLASH_SCORED_ROWS * (pack->count * sizeof(float) + pack->width);
}

FlashProbeBatch
flash_probe_batch_begin(const FlashTiling *tiling, int threads)
{
	uint32_t cells = tiling->segment->header->cells;
	size_t words = flash_divide_up(tiling->count, QUERIES_PER_TASK);

	return (FlashProbeBatch){
		.tiling = tiling,
		.rounds = cells > 1 ? FLASH_ROUNDS : 1,
		.words = words,
		.cell_queries = flash_alloc(cells * words * sizeof(uint32_t)),
		.totals = flash_alloc(cells * sizeof(uint32_t)),
		.marks = flash_alloc(cells * words * sizeof(uint32_t)),
		.plans = flash_alloc(tiling->count * sizeof(FlashProbeRound)),
		.spaces = flash_alloc(threads * space_size(tiling)),
	};
}

void
flash_probe_batch_free(FlashProbeBatch *probes)
{
	flash_free(probes->cell_queries);
	flash_free(probes->totals);
	flash_free(probes->marks);
	flash_free(probes->plans);
	flash_free(probes->spaces);
}

/* Takes the cells in descending order of score until there are enough.  Ties are taken together. */
FLASH_INLINE FlashProbeRound
first_plan(const FlashTiling *tiling, const float *scores)
{
	const FlashSegment *segment = tiling->segment;
	uint32_t cells = segment->header->cells;
	float top = -INFINITY;
	float floor = INFINITY;
	uint32_t rows = 0;
	uint32_t passed = 0;

	for (int i = 0; flash_first_round_is_short(&tiling->params, i, passed); i++)
	{
		floor = flash_greatest_below(scores, cells, floor);
		top = FLASH_MAX(top, floor);
		for (size_t cell = 0; cell < cells; cell++)
		{
			uint32_t mask = -(uint32_t) (scores[cell] == floor);

			rows += (segment->cells[cell + 1].first_row - segment->cells[cell].first_row) & mask;
			passed += tiling->passed[cell] & mask;
		}
	}
	return flash_first_probe_round(&tiling->params, top, floor, rows, passed);
}

/* Plans one query's round, and sets its bit in the word of each cell that it probes. */
FLASH_INLINE void
probe_query(const FlashProbeBatch *probes, size_t number, const float *scores, uint32_t *words)
{
	const FlashTiling *tiling = probes->tiling;
	const FlashTileQuery *query = &tiling->queries[number];
	const FlashCell *cells = tiling->segment->cells;
	size_t count = tiling->segment->header->cells;
	FlashProbeRound plan =
		probes->round == 0 ? first_plan(tiling, scores)
						   : flash_next_probe_round(&tiling->params, query, probes->plans[number],
													probes->round, scores, 1, cells, count);

	probes->plans[number] = plan;
	for (size_t first = 0; first < count; first += FLASH_TILE_LANES)
	{
		uint32_t bits = 0;

#pragma omp simd reduction(| : bits)
		for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			bits |= (uint32_t) flash_is_in_round(&plan, scores[first + lane]) << lane;

		for (; bits != 0; bits &= bits - 1)
		{
			size_t cell = first + __builtin_ctz(bits);
			bool visits =
				flash_probes_cell(&tiling->params, query, &plan, scores[cell], cells[cell]);

			words[cell] |= (uint32_t) visits << number % QUERIES_PER_TASK;
		}
	}
}

FLASH_SIMD_VARIANTS(void, probe_query,
					(const FlashProbeBatch *probes, size_t number, const float *scores,
					 uint32_t *words),
					probe_query(probes, number, scores, words))

static void
probe_some(void *argument, size_t task, int thread)
{
	const FlashProbeBatch *probes = argument;
	const FlashTiling *tiling = probes->tiling;
	const FlashPack *pack = &tiling->segment->pack;
	size_t cells = pack->count;
	size_t end = FLASH_MIN(tiling->count, (task + 1) * QUERIES_PER_TASK);
	float *scores = (float *) (probes->spaces + thread * space_size(tiling));
	uint32_t *words = probes->marks + task * cells;
	uint8_t *levels = (uint8_t *) (scores + FLASH_SCORED_ROWS * cells);

	memset(words, 0, cells * sizeof(uint32_t));
	for (size_t first = task * QUERIES_PER_TASK; first < end; first += FLASH_SCORED_ROWS)
	{
		for (size_t i = 0; i < FLASH_SCORED_ROWS; i++)
			flash_pack_row(tiling->hashes[FLASH_MIN(first + i, end - 1)], pack->width,
						   levels + i * pack->width);
		for (uint32_t cell = 0; cell < cells; cell += FLASH_TILE_LANES)
		{
			float tile[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

			flash_pack_scores(pack, cell, levels, FLASH_SCORED_ROWS, tile);
			for (size_t i = 0; i < FLASH_SCORED_ROWS; i++)
				memcpy(scores + i * cells + cell, tile[i], sizeof(tile[i]));
		}
		for (size_t i = 0; i < FLASH_SCORED_ROWS && first + i < end; i++)
			FLASH_SIMD_PICK(probe_query)(probes, first + i, scores + i * cells, words);
	}
}

FLASH_INLINE void
transpose_marks(const FlashProbeBatch *probes, size_t first_cell)
{
	size_t cells = probes->tiling->segment->header->cells;

	for (size_t cell = first_cell; cell < FLASH_MIN(cells, first_cell + CELLS_PER_TASK); cell++)
	{
		uint32_t total = 0;

		for (size_t word = 0; word < probes->words; word++)
		{
			uint32_t bits = probes->marks[word * cells + cell];

			probes->cell_queries[cell * probes->words + word] = bits;
			total += __builtin_popcount(bits);
		}
		probes->totals[cell] = total;
	}
}

FLASH_SIMD_VARIANTS(void, transpose_marks, (void *probes, size_t task, int thread),
					transpose_marks(probes, task *CELLS_PER_TASK))

bool
flash_ivf_probe_batch(FlashProbeBatch *probes, int threads)
{
	if (probes->round == probes->rounds)
		return false;

	if (probes->rounds > 1)
	{
		flash_parallel_for(probe_some, probes, probes->words, threads);
		flash_parallel_for(FLASH_SIMD_PICK(transpose_marks), probes,
						   flash_divide_up(probes->tiling->segment->header->cells, CELLS_PER_TASK),
						   threads);
	}
	else
	{
		probes->totals[0] = probes->tiling->count;
		memset(probes->cell_queries, 0xFF, probes->words * sizeof(uint32_t));
		probes->cell_queries[probes->words - 1] >>=
			probes->words * QUERIES_PER_TASK - probes->tiling->count;
	}
	probes->round++;
	return true;
}
