/*
 * symbol_tile.c
 *	  Joins codes of symbols in tiles, each of which is a group of queries and a range of rows.
 *
 * A tile is one thread's task, and bitslice.h scores it.  If the queries are themselves rows, the
 * score of two of them is computed once and offered to both.
 */
#include <string.h>

#include "core/join/bitslice.h"
#include "core/join/tiling.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define CODE_SIZE FLASH_SLICED_CODE_SIZE

/* A task that compares this many pairs of symbols takes about 4 ms. */
#define SYMBOLS_PER_TASK (1U << 31)

/* With fewer queries than this, each is compared with each row directly. */
#define MIN_QUERIES 24

typedef struct Slicer
{
	const FlashTiling *tiling;
	uint32_t lanes; /* the queries in a group */
	uint32_t task_rows;
	size_t parts; /* the tasks that share a group */
	bool is_symmetric;
	uint16_t *floors;	  /* the least score that can be within each query's limit */
	FlashSlices **slices; /* for each thread */
} Slicer;

/* One thread's view of its tile. */
typedef struct Work
{
	FlashSliceBatch batch;
	const Slicer *slicer;
	FlashSlices *slices;
	uint32_t first; /* of its queries */
	uint32_t rows[FLASH_SLICE_BATCH_ROWS];
	uint32_t row_queries[FLASH_SLICE_BATCH_ROWS]; /* the query that each row is, or FLASH_NO_ROW */
} Work;

/* Otherwise they have FLASH_SYMBOL_BITS. */
FLASH_INLINE bool
has_one_bit_symbols(const FlashJoinParams *params)
{
	return params->width == CODE_SIZE * 8;
}

FLASH_INLINE int
agreement(const FlashJoinParams *params, const uint8_t *a, const uint8_t *b)
{
	uint8_t lanes[32] = {0};
	int equal = 0;

	if (has_one_bit_symbols(params))
	{
		for (size_t i = 0; i < CODE_SIZE; i += sizeof(uint64_t))
		{
			uint64_t words[2];

			memcpy(&words[0], a + i, sizeof(uint64_t));
			memcpy(&words[1], b + i, sizeof(uint64_t));
			equal += __builtin_popcountll(~(words[0] ^ words[1]));
		}
		return equal;
	}

	for (size_t i = 0; i < CODE_SIZE; i += sizeof(lanes))
	{
		for (size_t lane = 0; lane < sizeof(lanes); lane++)
		{
			uint8_t difference = a[i + lane] ^ b[i + lane];

			lanes[lane] +=
				(uint8_t) ((difference & 0x0F) == 0) + (uint8_t) ((difference & 0xF0) == 0);
		}
	}
	for (size_t lane = 0; lane < sizeof(lanes); lane++)
		equal += lanes[lane];
	return equal;
}

FLASH_SIMD_VARIANTS(int, agreement,
					(const FlashJoinParams *params, const uint8_t *a, const uint8_t *b),
					return agreement(params, a, b))

int
flash_agreement(const FlashJoinParams *params, const FlashHash *a, const FlashHash *b)
{
	return FLASH_SIMD_PICK(agreement)(params, a->code, b->code);
}

static inline uint32_t
floor_of(const Slicer *slicer, size_t number)
{
	return __atomic_load_n(&slicer->floors[number], __ATOMIC_RELAXED);
}

/* If two threads race, the lower floor may be stored last.  That costs only time. */
static void
set_floor(const Slicer *slicer, size_t number)
{
	const FlashTileQuery *query = &slicer->tiling->queries[number];

	__atomic_store_n(
		&slicer->floors[number],
		flash_least_score(&slicer->tiling->params, &query->terms, flash_tile_query_limit(query)),
		__ATOMIC_RELAXED);
}

static void
offer(const Slicer *slicer, uint32_t number, uint32_t row, uint32_t score)
{
	const FlashTileQuery *query = &slicer->tiling->queries[number];
	float limit = flash_tile_query_limit(query);

	if (score >= floor_of(slicer, number) &&
		flash_tiling_offer(slicer->tiling, number, row, (int) score) &&
		flash_tile_query_limit(query) < limit)
		set_floor(slicer, number);
}

static void
offer_hit(const FlashSliceBatch *batch, uint32_t i, uint32_t lane, uint32_t score)
{
	const Work *work = (const Work *) batch;
	const Slicer *slicer = work->slicer;

	offer(slicer, work->first + lane, work->rows[i], score);
	if (work->row_queries[i] != FLASH_NO_ROW)
		offer(slicer, work->row_queries[i], slicer->tiling->queries[work->first + lane].source,
			  score);
}

static void
run_batch(Work *work)
{
	const Slicer *slicer = work->slicer;
	FlashSliceBatch *batch = &work->batch;

	for (uint32_t lane = 0; lane < batch->query_count; lane++)
		batch->query_floors[lane] = (uint16_t) floor_of(slicer, work->first + lane);
	for (uint32_t i = 0; i < batch->row_count; i++)
	{
		uint32_t number = work->row_queries[i];

		batch->codes[i] = flash_segment_hash(slicer->tiling->segment, work->rows[i])->code;
		batch->row_floors[i] =
			number != FLASH_NO_ROW ? (uint16_t) floor_of(slicer, number) : UINT16_MAX;
	}
	flash_score_slices(work->slices, batch);
	batch->row_count = 0;
}

/* The first query of a symmetric join whose source is at least this row, or else their number. */
static uint32_t
query_from(const FlashTiling *tiling, uint32_t row)
{
	uint32_t low = 0;

	for (uint32_t high = tiling->count; low < high;)
	{
		uint32_t middle = low + (high - low) / 2;

		if (tiling->queries[middle].source < row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
run_task(void *argument, size_t task, int thread)
{
	const Slicer *slicer = argument;
	const FlashTiling *tiling = slicer->tiling;
	uint32_t first = (uint32_t) (task / slicer->parts) * slicer->lanes;
	uint32_t end = FLASH_MIN(first + slicer->lanes, tiling->count);
	uint32_t start = (uint32_t) (task % slicer->parts) * slicer->task_rows;
	uint32_t end_row = FLASH_MIN(start + slicer->task_rows, tiling->segment->header->rows);
	uint32_t first_row = UINT32_MAX;
	uint32_t next = slicer->is_symmetric ? query_from(tiling, start) : tiling->count;
	Work work = {{tiling->hashes + first, end - first, .hit = offer_hit},
				 slicer,
				 slicer->slices[thread],
				 first};

	for (size_t number = first; number < end; number++)
		first_row = FLASH_MIN(first_row, tiling->queries[number].first_row);

	for (uint32_t row = FLASH_MAX(start, first_row); row < end_row; row++)
	{
		uint32_t row_query =
			next < tiling->count && tiling->queries[next].source == row ? next++ : FLASH_NO_ROW;

		if (row_query < first || !flash_is_allowed(tiling->allowed, row))
			continue;
		if (tiling->count < MIN_QUERIES)
		{
			for (uint32_t number = 0; number < tiling->count; number++)
				offer(slicer, number, row,
					  flash_agreement(&tiling->params, tiling->hashes[number],
									  flash_segment_hash(tiling->segment, row)));
			continue;
		}

		work.row_queries[work.batch.row_count] = row_query >= end ? row_query : FLASH_NO_ROW;
		work.rows[work.batch.row_count++] = row;
		if (work.batch.row_count == FLASH_SLICE_BATCH_ROWS)
			run_batch(&work);
	}
	if (work.batch.row_count > 0)
		run_batch(&work);
}

/* Whether the queries are allowed rows in ascending order, each of which may find any other. */
static bool
is_symmetric(const FlashTiling *tiling)
{
	for (size_t i = 0; i < tiling->count; i++)
	{
		const FlashTileQuery *query = &tiling->queries[i];

		if (query->source >= tiling->segment->header->rows || query->first_row > 0 ||
			!flash_is_allowed(tiling->allowed, query->source) ||
			(i > 0 && query->source <= query[-1].source))
			return false;
	}
	return true;
}

void
flash_tile_symbols(FlashTiling *tiling, int threads)
{
	Slicer slicer = {
		.tiling = tiling,
		.lanes = flash_slice_lanes(tiling->count),
		.is_symmetric = is_symmetric(tiling),
		.floors = flash_alloc(tiling->count * sizeof(uint16_t)),
		.slices = flash_alloc(threads * sizeof(FlashSlices *)),
	};

	slicer.task_rows = SYMBOLS_PER_TASK / slicer.lanes / tiling->params.width;
	slicer.parts = flash_divide_up(tiling->segment->header->rows, slicer.task_rows);
	for (size_t number = 0; number < tiling->count; number++)
		set_floor(&slicer, number);
	for (int thread = 0; thread < threads; thread++)
		slicer.slices[thread] = flash_make_slices(tiling->params.width, slicer.lanes);

	flash_parallel_for(run_task, &slicer,
					   flash_divide_up(tiling->count, slicer.lanes) * slicer.parts, threads);

	for (int thread = 0; thread < threads; thread++)
		flash_free(slicer.slices[thread]);
	flash_free(slicer.slices);
	flash_free(slicer.floors);
}
