/*
 * tile.c
 *	  Joins dense vectors cell by cell, so that a row is read once for all queries that probe it.
 *
 * In each round, the rows of a cell and the queries that probe it are divided into tiles, and each
 * tile is one thread's task.  The thread packs the tile's queries into panels, and multiplies every
 * strip of its rows with every panel (product.h).
 */
#include <stdlib.h>
#include <string.h>

#include "core/join/ivf_probe_batch.h"
#include "core/join/product.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* A tile's panels fit the second-level cache, except that there is always room for 32 queries. */
#define PANELS_SIZE ((size_t) 192 << 10)
#define MIN_TILE_QUERIES 32
#define MAX_TILE_QUERIES 512

/* A tile with this many multiplications takes about 3 ms. */
#define PRODUCTS_PER_TILE ((size_t) 1 << 28)

#define MAX_TILES 4096

/* A range of a cell's rows, and the queries in a range of the words of its cell_queries. */
typedef struct Tile
{
	uint32_t cell;
	uint32_t first_word;
	uint32_t end_word;
	uint32_t first_row;
	uint32_t end_row;
	uint32_t cost;
} Tile;

typedef struct Tiler
{
	const FlashTiling *tiling;
	FlashProbeBatch probes;
	int threads;
	size_t words; /* in a code */
	size_t panel_size;
	size_t max_queries;
	size_t space_size;
	char *spaces; /* for each thread, panels and the words of a strip */
	size_t count;
	Tile tiles[MAX_TILES];
} Tiler;

/* One thread's view of its tile. */
typedef struct Work
{
	const Tiler *tiler;
	char *panels;
	uint32_t query_count;
	uint32_t first_row; /* the first that any of the queries may find */
	uint32_t numbers[MAX_TILE_QUERIES];
	uint32_t rows[FLASH_STRIP_ROWS];
	FlashStrip strip;
} Work;

static FlashPanel *
panel_of(const Work *work, size_t index)
{
	return (FlashPanel *) (work->panels + index / FLASH_PANEL_LANES * work->tiler->panel_size);
}

/* Updates a query's threshold in its panel from its current limit. */
static void
set_threshold(const Work *work, size_t index)
{
	const FlashTiling *tiling = work->tiler->tiling;
	const FlashTileQuery *query = &tiling->queries[work->numbers[index]];
	FlashThreshold threshold =
		flash_tile_query_threshold(&tiling->params, &query->terms, flash_tile_query_limit(query));
	FlashPanel *panel = panel_of(work, index);

	panel->by_norm[index % FLASH_PANEL_LANES] = threshold.by_norm;
	panel->by_inverse_norm[index % FLASH_PANEL_LANES] = threshold.by_inverse_norm;
	panel->fixed[index % FLASH_PANEL_LANES] = threshold.fixed;
}

/* Lists the tile's queries and packs them.  Unused lanes get a threshold that no score reaches. */
static void
fill_panels(Work *work, const Tile *tile)
{
	const FlashTiling *tiling = work->tiler->tiling;
	const FlashProbeBatch *probes = &work->tiler->probes;
	const uint32_t *words = probes->cell_queries + tile->cell * probes->words;

	for (uint32_t word = tile->first_word; word < tile->end_word; word++)
	{
		for (uint32_t bits = words[word]; bits != 0; bits &= bits - 1)
		{
			uint32_t number = word * 32 + __builtin_ctz(bits);

			__builtin_prefetch(tiling->hashes[number]->code);
			work->numbers[work->query_count] = number;
			work->query_count += tiling->queries[number].first_row < tile->end_row;
			work->first_row = FLASH_MIN(work->first_row, tiling->queries[number].first_row);
		}
	}

	for (uint32_t i = 0; i < work->query_count; i++)
	{
		flash_panel_set(panel_of(work, i), i % FLASH_PANEL_LANES, tiling->hashes[work->numbers[i]],
						tiling->params.width);
		set_threshold(work, i);
	}
	for (uint32_t i = work->query_count; i % FLASH_PANEL_LANES != 0; i++)
	{
		FlashPanel *panel = panel_of(work, i);

		panel->by_norm[i % FLASH_PANEL_LANES] = panel->by_inverse_norm[i % FLASH_PANEL_LANES] = 0;
		panel->fixed[i % FLASH_PANEL_LANES] = INFINITY;
	}
}

/* Multiplies the strip with every panel, and offers the rows that reach their thresholds. */
static void
run_strip(Work *work, uint32_t rows)
{
	FlashStrip *strip = &work->strip;

	for (uint32_t first = 0; first < work->query_count; first += FLASH_PANEL_LANES)
	{
		uint32_t lanes = (1U << FLASH_MIN(work->query_count - first, FLASH_PANEL_LANES)) - 1;
		uint32_t raised = 0;

		if (!flash_multiply(panel_of(work, first), strip, work->tiler->words))
			continue;
		for (uint32_t row = 0; row < rows; row++)
		{
			for (uint32_t bits = strip->reached[row] & lanes; bits != 0; bits &= bits - 1)
			{
				int lane = __builtin_ctz(bits);

				raised |=
					(uint32_t) flash_tiling_offer(work->tiler->tiling, work->numbers[first + lane],
												  work->rows[row], strip->scores[row][lane])
					<< lane;
			}
		}
		for (; raised != 0; raised &= raised - 1)
			set_threshold(work, first + __builtin_ctz(raised));
	}
}

static void
run_tile(void *argument, size_t task, int thread)
{
	const Tiler *tiler = argument;
	const FlashTiling *tiling = tiler->tiling;
	const Tile *tile = &tiler->tiles[task];
	char *space = tiler->spaces + thread * tiler->space_size;
	Work work = {tiler, space + -(uintptr_t) space % FLASH_CACHE_LINE, .first_row = UINT32_MAX};
	uint32_t rows = 0;

	work.strip.words = (uint32_t *) panel_of(&work, tiler->max_queries);
	fill_panels(&work, tile);
	for (uint32_t row = FLASH_MAX(tile->first_row, work.first_row); row < tile->end_row; row++)
	{
		const FlashHash *hash = flash_segment_hash(tiling->segment, row);

		if (!flash_is_allowed(tiling->allowed, row))
			continue;
		for (size_t i = 0; i < FLASH_MIN(tiling->segment->layout.row_size, 1024);
			 i += FLASH_CACHE_LINE)
			__builtin_prefetch(
				(const char *) flash_segment_row(tiling->segment, row + FLASH_STRIP_ROWS) + i);

		flash_strip_set(&work.strip, rows, hash, tiling->params.width);
		work.strip.thresholds[rows] = flash_row_threshold(&tiling->params, hash);
		work.rows[rows++] = row;
		if (rows == FLASH_STRIP_ROWS)
		{
			run_strip(&work, rows);
			rows = 0;
		}
	}
	if (rows > 0)
		run_strip(&work, rows);
}

static int
compare_costs(const void *a, const void *b)
{
	uint32_t left = ((const Tile *) a)->cost;
	uint32_t right = ((const Tile *) b)->cost;

	return (left < right) - (left > right);
}

/* Runs the costliest tiles first, so that all threads finish at about the same time. */
static void
run_tiles(Tiler *tiler)
{
	if (tiler->threads > 1)
		qsort(tiler->tiles, tiler->count, sizeof(Tile), compare_costs);
	flash_parallel_for(run_tile, tiler, tiler->count, tiler->threads);
	tiler->count = 0;
}

/* Splits a tile by rows until no part takes too long. */
static void
add_tiles(Tiler *tiler, Tile whole, size_t query_count)
{
	size_t products = FLASH_MAX(query_count, FLASH_PANEL_LANES) * tiler->tiling->params.width;
	uint32_t step = (uint32_t) flash_round_up(PRODUCTS_PER_TILE / products, FLASH_STRIP_ROWS);

	for (Tile tile = whole; tile.first_row < whole.end_row; tile.first_row += step)
	{
		tile.end_row = FLASH_MIN(whole.end_row, tile.first_row + step);
		tile.cost =
			(uint32_t) ((tile.end_row - tile.first_row) * (query_count + FLASH_PANEL_LANES));
		tiler->tiles[tiler->count++] = tile;
		if (tiler->count == MAX_TILES)
			run_tiles(tiler);
	}
}

/* Splits a cell's queries into groups whose panels fit the cache. */
static void
add_cell(Tiler *tiler, uint32_t cell)
{
	const FlashCell *cells = tiler->tiling->segment->cells;
	const uint32_t *words = tiler->probes.cell_queries + cell * tiler->probes.words;
	Tile tile = {cell, 0, 0, cells[cell].first_row, cells[cell + 1].first_row};
	size_t query_count = 0;

	if (tiler->probes.totals[cell] <= tiler->max_queries)
	{
		tile.end_word = (uint32_t) tiler->probes.words;
		query_count = tiler->probes.totals[cell];
	}
	for (; tile.end_word < tiler->probes.words; tile.end_word++)
	{
		int more = words[tile.end_word] != 0 ? __builtin_popcount(words[tile.end_word]) : 0;

		if (query_count + more > tiler->max_queries)
		{
			add_tiles(tiler, tile, query_count);
			tile.first_word = tile.end_word;
			query_count = 0;
		}
		query_count += more;
	}
	if (query_count > 0)
		add_tiles(tiler, tile, query_count);
}

void
flash_tile_cells(FlashTiling *tiling, int threads)
{
	Tiler *tiler = flash_alloc(sizeof(Tiler));
	size_t words = flash_expanded_words(tiling->params.width);
	size_t panel_size = sizeof(FlashPanel) + words * FLASH_PANEL_LANES * sizeof(uint32_t);
	size_t fitting = FLASH_MAX(PANELS_SIZE / panel_size * FLASH_PANEL_LANES, MIN_TILE_QUERIES);

	tiler->tiling = tiling;
	tiler->probes = flash_probe_batch_begin(tiling, threads);
	tiler->threads = threads;
	tiler->words = words;
	tiler->panel_size = panel_size;
	tiler->max_queries = FLASH_MIN(fitting, MAX_TILE_QUERIES);
	tiler->space_size = tiler->max_queries / FLASH_PANEL_LANES * panel_size +
						FLASH_STRIP_ROWS * words * sizeof(uint32_t) + FLASH_CACHE_LINE;
	tiler->spaces =
		memset(flash_alloc(threads * tiler->space_size), 0, threads * tiler->space_size);
	tiler->count = 0;

	while (flash_ivf_probe_batch(&tiler->probes, threads))
	{
		for (uint32_t cell = 0; cell < tiling->segment->header->cells; cell++)
			if (tiling->passed[cell] > 0)
				add_cell(tiler, cell);
		run_tiles(tiler);
	}

	flash_probe_batch_free(&tiler->probes);
	flash_free(tiler->spaces);
	flash_free(tiler);
}
