/*
 * calibrate.c
 *	  Finds the neighbours of a few hundred queries in one pass, and takes quantiles of their
 *strays.
 */
#include "core/calibrate.h"

#include <stdlib.h>
#include <string.h>

#include "core/best.h"
#include "core/dense.h"
#include "core/host.h"
#include "core/parallel.h"

/* The first queries are rows.  The others lie halfway between two rows. */
#define OWN_QUERIES 256
#define QUERIES (OWN_QUERIES + 64)

#define NEIGHBOURS 10
#define ROWS_PER_TASK 1024

/* A row with this cosine is the query itself, or a copy, which has the query's cell anyway. */
#define SAME_COSINE 0.9995F

/* The neighbours that one thread has found.  Keys are cosines, negated. */
typedef struct Finds
{
	FlashBest bests[FLASH_RANK_BANDS][QUERIES];
	FlashCandidate candidates[FLASH_RANK_BANDS][QUERIES][NEIGHBOURS];
	float floors[FLASH_RANK_BANDS][QUERIES]; /* the cosine that is needed to get in */
} Finds;

typedef struct Calibration
{
	const FlashSegment *segment;
	FlashPack queries;
	uint8_t *levels; /* the same queries, as rows */
	float scales[QUERIES];
	Finds *finds;
} Calibration;

static void
add_query(Calibration *calibration, uint32_t query)
{
	static const float origin[FLASH_MAX_WIDTH];
	const FlashSegment *segment = calibration->segment;
	uint32_t width = segment->pack.width;
	uint8_t *levels = calibration->levels + (size_t) query * width;
	float sum[FLASH_MAX_WIDTH];
	float peak = 1e-20F;

	memset(sum, 0, width * sizeof(float));
	for (uint32_t draw = 0; draw < (query < OWN_QUERIES ? 1 : 2); draw++)
	{
		uint32_t row = flash_reduce(flash_mix32(2 * query + draw + 1), segment->header->rows);
		float direction[FLASH_MAX_WIDTH];

		flash_dense_residual(flash_segment_hash(segment, row), width, origin, direction);
		for (uint32_t i = 0; i < width; i++)
			sum[i] += direction[i];
	}
	flash_pack_set(&calibration->queries, query, sum);

	for (uint32_t i = 0; i < width; i++)
		peak = FLASH_MAX(peak, fabsf(sum[i]));
	for (uint32_t i = 0; i < width; i++)
		levels[i] = (uint8_t) (flash_round(sum[i] / peak * INT8_MAX) + FLASH_ROW_BIAS);
	calibration->scales[query] = peak / INT8_MAX / sqrtf(flash_sum_squares(sum, width) + 1e-20F);
}

static void
offer_row(Finds *finds, uint32_t row, uint32_t first, const float *scores, float scale)
{
	uint32_t luck = flash_mix32(row);

	for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++, luck /= FLASH_BAND_RATIO)
	{
		float *floors = finds->floors[band] + first;
		uint32_t any = 0;

#pragma omp simd reduction(| : any)
		for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			any |= scores[lane] * scale >= floors[lane];

		for (uint32_t lane = 0; lane < FLASH_TILE_LANES && any; lane++)
		{
			FlashBest *best = &finds->bests[band][first + lane];

			if (scores[lane] * scale >= floors[lane] && scores[lane] * scale < SAME_COSINE)
			{
				flash_best_offer(best, (FlashCandidate){row, -scores[lane] * scale});
				floors[lane] = -best->limit;
			}
		}
		if (luck % FLASH_BAND_RATIO != 0)
			break;
	}
}

static void
search_some(void *argument, size_t task, int thread)
{
	const Calibration *calibration = argument;
	const FlashSegment *segment = calibration->segment;
	uint32_t width = segment->pack.width;
	uint32_t end = FLASH_MIN(segment->header->rows, (task + 1) * ROWS_PER_TASK);
	uint8_t rows[FLASH_SCORED_ROWS * FLASH_MAX_WIDTH];
	float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

	for (uint32_t start = task * ROWS_PER_TASK; start < end; start += FLASH_SCORED_ROWS)
	{
		for (uint32_t i = 0; i < FLASH_SCORED_ROWS; i++)
			flash_pack_row(flash_segment_hash(segment, FLASH_MIN(start + i, end - 1)), width,
						   rows + (size_t) i * width);

		for (uint32_t first = 0; first < QUERIES; first += FLASH_TILE_LANES)
		{
			flash_pack_scores(&calibration->queries, first, rows, FLASH_SCORED_ROWS, scores);
			for (uint32_t i = 0; i < FLASH_SCORED_ROWS && start + i < end; i++)
				offer_row(&calibration->finds[thread], start + i, first, scores[i],
						  flash_segment_hash(segment, start + i)->scale);
		}
	}
}

/* Leaves all threads' neighbours in the first Finds. */
static void
find_neighbours(Calibration *calibration, int threads)
{
	Finds *finds = calibration->finds;

	for (int i = 0; i < threads * FLASH_RANK_BANDS * QUERIES; i++)
	{
		Finds *own = &finds[i / QUERIES / FLASH_RANK_BANDS];
		int band = i / QUERIES % FLASH_RANK_BANDS;

		own->bests[band][i % QUERIES] =
			(FlashBest){NEIGHBOURS, 0, INFINITY, own->candidates[band][i % QUERIES]};
		own->floors[band][i % QUERIES] = -INFINITY;
	}

	flash_parallel_for(search_some, calibration,
					   flash_divide_up(calibration->segment->header->rows, ROWS_PER_TASK), threads);

	for (int i = FLASH_RANK_BANDS * QUERIES; i < threads * FLASH_RANK_BANDS * QUERIES; i++)
	{
		int band = i / QUERIES % FLASH_RANK_BANDS;
		const FlashBest *other = &finds[i / QUERIES / FLASH_RANK_BANDS].bests[band][i % QUERIES];

		for (size_t n = 0; n < other->count; n++)
			flash_best_offer(&finds->bests[band][i % QUERIES], other->candidates[n]);
	}
}

/* Measurements of one kind. */
typedef struct Series
{
	size_t count;
	float values[OWN_QUERIES * NEIGHBOURS];
} Series;

static int
compare_floats(const void *a, const void *b)
{
	return (*(const float *) a > *(const float *) b) - (*(const float *) a < *(const float *) b);
}

/* Gives the values that a half, a quarter and so on exceed.  With too few, no cell is ruled out. */
static void
take_quantiles(Series *series, float *quantiles, int count)
{
	qsort(series->values, series->count, sizeof(float), compare_floats);
	for (int level = 0; level < count; level++)
		quantiles[level] = series->count >= (size_t) 2 << FLASH_STRAY_LEVELS
							   ? series->values[series->count - 1 - (series->count >> (level + 1))]
							   : FLASH_MAX_STRAY;
}

/* Adds a query's strays to each band's, and if it lies between rows, its chords to the last series.
 */
static void
measure_query(const Calibration *calibration, uint32_t query, float *scores, Series *series)
{
	const FlashSegment *segment = calibration->segment;
	bool is_own = query < OWN_QUERIES;
	float top = flash_score_cells(
		segment, calibration->levels + (size_t) query * segment->pack.width, scores);

	for (uint32_t band = 0; band < (is_own ? FLASH_RANK_BANDS : 1); band++)
	{
		const FlashBest *best = &calibration->finds->bests[band][query];
		Series *strays = &series[is_own ? band : FLASH_BETWEEN_BAND];
		Series *chords = &series[FLASH_BANDS];

		for (size_t n = 0; n < best->count; n++)
		{
			float chord = sqrtf(2 + 2 * best->candidates[n].key);
			float lag = top - scores[flash_row_cell(segment, (uint32_t) best->candidates[n].row)];

			strays->values[strays->count++] = lag * calibration->scales[query] / chord;
			if (!is_own)
				chords->values[chords->count++] = chord;
		}
	}
}

void
flash_calibrate(FlashSegment *segment, int threads)
{
	FlashSegmentHeader *header = segment->header;
	uint32_t width = segment->pack.width;
	Calibration calibration = {
		.segment = segment,
		.queries = {QUERIES, width, flash_alloc(flash_pack_size(QUERIES, width))},
		.levels = flash_alloc((size_t) QUERIES * width),
		.finds = flash_alloc(threads * sizeof(Finds)),
	};
	float *scores = flash_alloc(header->cells * sizeof(float));
	Series series[FLASH_BANDS + 1] = {{0}};

	for (uint32_t query = 0; query < QUERIES; query++)
		add_query(&calibration, query);
	find_neighbours(&calibration, threads);
	for (uint32_t query = 0; query < QUERIES; query++)
		measure_query(&calibration, query, scores, series);

	for (uint32_t band = 0; band < FLASH_BANDS; band++)
		take_quantiles(&series[band], header->strays[band], FLASH_STRAY_LEVELS);
	take_quantiles(&series[FLASH_BANDS], &header->between_chord, 1);

	flash_free(scores);
	flash_free(calibration.finds);
	flash_free(calibration.levels);
	flash_free(calibration.queries.tiles);
}

/* Beyond what was measured, each halving of the misses is taken to cost as much as the last few. */
float
flash_stray(const FlashSegmentHeader *header, uint32_t band, double miss)
{
	const int last = FLASH_STRAY_LEVELS - 1;
	const float *strays = header->strays[band];
	float level = (float) fmax(-log2(miss) - 1, 0);
	int below = (int) FLASH_MIN(level, (float) last);
	float slope =
		below < last ? strays[below + 1] - strays[below] : (strays[last] - strays[last - 3]) / 3;

	return strays[below] + (level - (float) below) * slope;
}
