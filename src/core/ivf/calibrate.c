/*
 * calibrate.c
 *	  Finds the neighbours of a few hundred queries in one pass, and takes quantiles of their
 *	  margin ratios.
 */
#include "core/ivf/calibrate.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "core/ivf/sample.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/radix_sort.h"
#include "core/util/random.h"
#include "core/util/sort.h"
#include "core/util/topk.h"

/* The queries are rows, then points halfway between two rows, then rows pushed aside. */
#define OWN_QUERIES 256
#define FIRST_ASIDE (OWN_QUERIES + 64)
#define QUERIES (FIRST_ASIDE + 64)
#define MAX_DRAWS 2

/*
 * The lengths of the pushes, used in turn: one of 45 degrees, and one that leaves little of the
 * row.
 */
#define PUSHES 2
static const float pushes[PUSHES] = {1, 8};

#define NEIGHBOURS 10
#define ROWS_PER_TASK 1024

/* Each thread takes over half a megabyte, for its Neighbours. */
#define MAX_THREADS 32

/* A row with this cosine is the query itself or a copy, and is in the query's cell anyway. */
#define SAME_COSINE 0.9995F

/* So many of the held-out rows may exceed the outer offset. */
#define OUTLYING_ROWS 3

/* The neighbours that one thread has found by one metric.  A candidate's 'bound' is its cosine. */
typedef struct Neighbours
{
	FlashTopK bests[FLASH_RANK_BANDS][QUERIES];
	FlashCandidate candidates[FLASH_RANK_BANDS][QUERIES][NEIGHBOURS];
	float limits[FLASH_RANK_BANDS][QUERIES]; /* those of the bests, side by side */
} Neighbours;

struct FlashCalibration
{
	FlashSegment *segment;
	FlashPack queries;
	uint8_t *levels; /* the same queries, as rows */
	float scales[QUERIES];
	float inverse_norms[QUERIES];
	int metrics;			/* all, or only the first */
	Neighbours *neighbours; /* for each thread, one for each of those */
	int threads;
	FlashWindow window; /* the rows that are being searched */
};

/* The rows that the queries are made of, and that the offsets are measured on. */
typedef struct HeldOut
{
	FlashSample sample;
	uint32_t count;
	uint32_t rows[FLASH_HELD_OUT_ROWS];
} HeldOut;

static const FlashHash *
held_out_hash(const HeldOut *held_out, uint32_t n)
{
	return flash_segment_hash(&held_out->sample.view, held_out->rows[n]);
}

/* Adds a random vector of this length, within the rows' dimensions, to a direction. */
static void
push_aside(const FlashShape *shape, uint32_t query, float length, float *direction)
{
	uint32_t width = flash_dense_width(shape);
	float step = length / sqrtf((float) shape->dimensions);
	float push[FLASH_MAX_WIDTH];

	memset(push, 0, width * sizeof(float));
	for (uint32_t i = 0; i < shape->dimensions; i++)
		push[i] = flash_mix32(query * FLASH_MAX_WIDTH + i) % 2 ? step : -step;
	flash_rotate(push, width, shape->seed);
	for (uint32_t i = 0; i < width; i++)
		direction[i] += push[i];
}

static uint32_t
count_draws(uint32_t query)
{
	return query < OWN_QUERIES || query >= FIRST_ASIDE ? 1 : MAX_DRAWS;
}

/*
 * Draws the rows for the queries, and returns copies of their hashes, MAX_DRAWS places for each
 * query.  They are read in ascending order, because the sample may not fit in memory.
 */
static char *
draw_hashes(const HeldOut *held_out)
{
	size_t size = flash_hash_size(&held_out->sample.view.header->shape);
	char *hashes = flash_alloc(size * QUERIES * MAX_DRAWS);
	FlashSortItem draws[QUERIES * MAX_DRAWS];
	size_t count = 0;

	for (uint32_t place = 0; place < QUERIES * MAX_DRAWS; place++)
		if (place % MAX_DRAWS < count_draws(place / MAX_DRAWS))
			draws[count++] = (FlashSortItem){flash_reduce(flash_mix32(place + 1), held_out->count),
											 .number = place};
	flash_radix_sort(draws, count);
	for (size_t n = 0; n < count; n++)
		memcpy(hashes + draws[n].number * size, held_out_hash(held_out, draws[n].key), size);
	return hashes;
}

static void
add_query(FlashCalibration *calibration, const char *hashes, uint32_t query)
{
	static const float origin[FLASH_MAX_WIDTH];
	const FlashSegment *segment = calibration->segment;
	uint32_t width = segment->pack.width;
	uint8_t *levels = calibration->levels + (size_t) query * width;
	float sum[FLASH_MAX_WIDTH];
	size_t size = flash_hash_size(&segment->header->shape);
	uint32_t draws = count_draws(query);
	float norm = FLT_MIN;
	float peak = 1e-20F;

	memset(sum, 0, width * sizeof(float));
	for (uint32_t draw = 0; draw < draws; draw++)
	{
		const FlashHash *hash = (const FlashHash *) (hashes + (query * MAX_DRAWS + draw) * size);
		float direction[FLASH_MAX_WIDTH];

		flash_dense_residual(hash, width, origin, direction);
		for (uint32_t i = 0; i < width; i++)
			sum[i] += direction[i];
		norm += hash->norm / (float) draws;
	}
	if (query >= FIRST_ASIDE)
		push_aside(&segment->header->shape, query, pushes[query % PUSHES], sum);
	calibration->inverse_norms[query] = 1 / norm;
	flash_pack_set(&calibration->queries, query, sum);

	for (uint32_t i = 0; i < width; i++)
		peak = FLASH_MAX(peak, fabsf(sum[i]));
	for (uint32_t i = 0; i < width; i++)
		levels[i] = (uint8_t) (flash_round(sum[i] / peak * INT8_MAX) + FLASH_ROW_BIAS);
	calibration->scales[query] = peak / INT8_MAX / sqrtf(flash_sum_squares(sum, width) + 1e-20F);
}

/* Offers a row to a tile of queries, in each band whose random sample includes the row. */
FLASH_INLINE void
offer_row(const FlashCalibration *calibration, Neighbours *neighbours, FlashMetric metric,
		  uint32_t row, uint32_t first, const float *scores)
{
	const FlashHash *hash = flash_segment_hash(calibration->segment, row);
	uint32_t random = flash_mix32(row);
	float keys[FLASH_TILE_LANES];

#pragma omp simd
	for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		keys[lane] = flash_key(&(FlashTerms){metric, 1, (calibration->inverse_norms + first)[lane]},
							   metric, 1 - scores[lane] * hash->scale, hash->norm);

	for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++, random /= FLASH_BAND_RATIO)
	{
		float *limits = neighbours->limits[band] + first;
		uint32_t within = 0;

#pragma omp simd reduction(| : within)
		for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			within |= (uint32_t) (keys[lane] <= limits[lane]) << lane;

		for (; within != 0; within &= within - 1)
		{
			int lane = __builtin_ctz(within);
			FlashTopK *best = &neighbours->bests[band][first + lane];

			if (scores[lane] * hash->scale < SAME_COSINE)
				flash_topk_offer(best,
								 (FlashCandidate){row, keys[lane], scores[lane] * hash->scale});
			limits[lane] = best->limit;
		}
		if (random % FLASH_BAND_RATIO != 0)
			break;
	}
}

/* Whether a row may be among the first band's neighbours of any query of a tile.  Few are. */
FLASH_INLINE bool
is_near(const FlashCalibration *calibration, const Neighbours *neighbours, int metrics,
		const FlashHash *hash, uint32_t first, const float *scores)
{
	int32_t any = 0;

#pragma omp simd reduction(| : any)
	for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
	{
#pragma GCC unroll 3
		for (int i = 0; i < metrics; i++)
		{
			FlashTerms terms = {FLASH_L2 + i, 1, (calibration->inverse_norms + first)[lane]};

			any |= -(flash_key(&terms, FLASH_L2 + i, 1 - scores[lane] * hash->scale, hash->norm) <=
					 (neighbours[i].limits[0] + first)[lane]);
		}
	}
	return any != 0;
}

FLASH_INLINE void
offer_rows(const FlashCalibration *calibration, Neighbours *neighbours, uint32_t start,
		   uint32_t count, uint32_t first, float (*scores)[FLASH_TILE_LANES])
{
	for (uint32_t i = 0; i < count; i++)
	{
		const FlashHash *hash = flash_segment_hash(calibration->segment, start + i);

		if (flash_mix32(start + i) % FLASH_BAND_RATIO != 0 &&
			!(calibration->metrics == 1
				  ? is_near(calibration, neighbours, 1, hash, first, scores[i])
				  : is_near(calibration, neighbours, FLASH_VECTOR_METRICS, hash, first, scores[i])))
			continue;
		offer_row(calibration, &neighbours[0], FLASH_L2, start + i, first, scores[i]);
		if (calibration->metrics == 1)
			continue;
		offer_row(calibration, &neighbours[1], FLASH_COSINE, start + i, first, scores[i]);
		offer_row(calibration, &neighbours[2], FLASH_INNER_PRODUCT, start + i, first, scores[i]);
	}
}

FLASH_SIMD_VARIANTS(void, offer_rows,
					(const FlashCalibration *calibration, Neighbours *neighbours, uint32_t start,
					 uint32_t count, uint32_t first, float (*scores)[FLASH_TILE_LANES]),
					offer_rows(calibration, neighbours, start, count, first, scores))

static void
search_some(void *argument, size_t task, int thread)
{
	const FlashCalibration *calibration = argument;
	const FlashSegment *segment = calibration->segment;
	uint32_t width = segment->pack.width;
	FlashWindow part = flash_nth_part(calibration->window, ROWS_PER_TASK, task);
	uint32_t end = flash_window_end(part);
	Neighbours *neighbours = calibration->neighbours + (size_t) thread * calibration->metrics;
	uint8_t rows[FLASH_SCORED_ROWS * FLASH_MAX_WIDTH];
	float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

	for (uint32_t start = part.first; start < end; start += FLASH_SCORED_ROWS)
	{
		for (uint32_t i = 0; i < FLASH_SCORED_ROWS; i++)
			flash_pack_row(flash_segment_hash(segment, FLASH_MIN(start + i, end - 1)), width,
						   rows + (size_t) i * width);

		for (uint32_t first = 0; first < QUERIES; first += FLASH_TILE_LANES)
		{
			flash_pack_scores(&calibration->queries, first, rows, FLASH_SCORED_ROWS, scores);
			FLASH_SIMD_PICK(offer_rows)
			(calibration, neighbours, start, FLASH_MIN(FLASH_SCORED_ROWS, end - start), first,
			 scores);
		}
	}
}

static void
clear_neighbours(Neighbours *neighbours)
{
	for (int band = 0; band < FLASH_RANK_BANDS; band++)
	{
		for (int query = 0; query < QUERIES; query++)
		{
			neighbours->bests[band][query] =
				(FlashTopK){NEIGHBOURS, 0, INFINITY, neighbours->candidates[band][query]};
			neighbours->limits[band][query] = INFINITY;
		}
	}
}

static void
merge_neighbours(Neighbours *neighbours, const Neighbours *other)
{
	for (int band = 0; band < FLASH_RANK_BANDS; band++)
		for (int query = 0; query < QUERIES; query++)
			flash_topk_merge(&neighbours->bests[band][query], &other->bests[band][query], 0);
}

/* The series that follow those of the bands. */
#define CHORD_SERIES FLASH_BANDS
#define ASIDE_SERIES (FLASH_BANDS + 1) /* one for each push */

/* The measurements of one quantity. */
typedef struct Series
{
	size_t count;
	float values[OWN_QUERIES * NEIGHBOURS];
} Series;

/*
 * Gives the values that a half, a quarter and so on of a series exceed.  If the series is too
 * short, it gives ratios that rule out no cell.
 */
static void
take_quantiles(Series *series, float *quantiles, int count)
{
	qsort(series->values, series->count, sizeof(float), flash_compare_floats);
	for (int level = 0; level < count; level++)
		quantiles[level] = series->count >= (size_t) 2 << FLASH_MARGIN_RATIO_LEVELS
							   ? series->values[series->count - 1 - (series->count >> (level + 1))]
							   : FLASH_MAX_MARGIN_RATIO;
}

/* Adds a query's ratios to each band's series.  A query between rows adds its chords too. */
static void
measure_query(const FlashCalibration *calibration, const Neighbours *neighbours, uint32_t query,
			  float *scores, Series *series)
{
	const FlashSegment *segment = calibration->segment;
	bool is_own = query < OWN_QUERIES;
	uint32_t other = query < FIRST_ASIDE ? FLASH_BETWEEN_BAND : ASIDE_SERIES + query % PUSHES;
	float top = flash_score_cells(
		segment, calibration->levels + (size_t) query * segment->pack.width, scores);

	for (uint32_t band = 0; band < (is_own ? FLASH_RANK_BANDS : 1); band++)
	{
		const FlashTopK *best = &neighbours->bests[band][query];
		Series *ratios = &series[is_own ? band : other];
		Series *chords = &series[CHORD_SERIES];

		for (size_t n = 0; n < best->count; n++)
		{
			float chord = sqrtf(2 - 2 * best->candidates[n].bound);
			float margin =
				top - scores[flash_row_cell(segment, (uint32_t) best->candidates[n].row)];

			ratios->values[ratios->count++] = margin * calibration->scales[query] / chord;
			if (!is_own && other == FLASH_BETWEEN_BAND)
				chords->values[chords->count++] = chord;
		}
	}
}

static FlashMarginRatios
measure(const FlashCalibration *calibration, const Neighbours *neighbours)
{
	float *scores = flash_alloc(calibration->segment->header->cells * sizeof(float));
	const Neighbours *by_cosine =
		&calibration->neighbours[calibration->metrics > 1 ? FLASH_COSINE - FLASH_L2 : 0];
	Series series[ASIDE_SERIES + PUSHES] = {{0}};
	float aside[FLASH_MARGIN_RATIO_LEVELS];
	FlashMarginRatios ratios;

	for (uint32_t query = 0; query < QUERIES; query++)
		measure_query(calibration, query < FIRST_ASIDE ? neighbours : by_cosine, query, scores,
					  series);
	for (uint32_t band = 0; band < FLASH_BANDS; band++)
		take_quantiles(&series[band], ratios.quantiles[band], FLASH_MARGIN_RATIO_LEVELS);
	take_quantiles(&series[CHORD_SERIES], &ratios.between_chord, 1);

	for (int push = 0; push < PUSHES; push++)
	{
		take_quantiles(&series[ASIDE_SERIES + push], aside, FLASH_MARGIN_RATIO_LEVELS);
		for (int level = 0; level < FLASH_MARGIN_RATIO_LEVELS; level++)
			ratios.quantiles[0][level] =
				fmaxf(ratios.quantiles[0][level], aside[level] * FLASH_ASIDE_MARGIN);
	}
	flash_free(scores);
	return ratios;
}

static float
offset_of(const FlashSegment *segment, const FlashHash *hash)
{
	float residual[FLASH_MAX_WIDTH];

	flash_dense_residual(hash, segment->pack.width, segment->mean, residual);
	return flash_sum_squares(residual, segment->pack.width);
}

static void
measure_offsets(FlashSegment *segment, const HeldOut *held_out)
{
	uint32_t count = held_out->count;
	float offsets[FLASH_HELD_OUT_ROWS];

	for (uint32_t n = 0; n < count; n++)
		offsets[n] = offset_of(segment, held_out_hash(held_out, n));
	qsort(offsets, count, sizeof(float), flash_compare_floats);
	segment->header->median_offset = offsets[count / 2];
	segment->header->outer_offset =
		offsets[count - 1 - OUTLYING_ROWS * count / FLASH_HELD_OUT_ROWS];
}

FlashCalibration *
flash_calibration_start(FlashSegment *segment, const FlashResources *resources)
{
	uint32_t width = segment->pack.width;
	int metrics = flash_norms_differ(segment->header) ? FLASH_VECTOR_METRICS : 1;
	size_t thread_size = metrics * sizeof(Neighbours);
	int threads = (int) FLASH_MIN(flash_afford_threads(resources, thread_size), MAX_THREADS);
	FlashCalibration *calibration = flash_alloc(sizeof(FlashCalibration));
	HeldOut held_out = {flash_sample(segment)};
	char *hashes;

	*calibration = (FlashCalibration){
		.segment = segment,
		.queries = {QUERIES, width, flash_alloc(flash_pack_size(QUERIES, width))},
		.levels = flash_alloc((size_t) QUERIES * width),
		.metrics = metrics,
		.neighbours = flash_alloc(threads * thread_size),
		.threads = threads,
	};
	for (int i = 0; i < threads * metrics; i++)
		clear_neighbours(&calibration->neighbours[i]);

	held_out.count =
		flash_draw_sample(&held_out.sample, FLASH_HELD_OUT, FLASH_HELD_OUT_ROWS, held_out.rows);
	hashes = draw_hashes(&held_out);
	for (uint32_t query = 0; query < QUERIES; query++)
		add_query(calibration, hashes, query);
	flash_free(hashes);
	measure_offsets(segment, &held_out);
	return calibration;
}

void
flash_calibration_add(FlashCalibration *calibration, FlashWindow window)
{
	calibration->window = window;
	flash_parallel_for(search_some, calibration, flash_count_parts(window, ROWS_PER_TASK),
					   calibration->threads);
}

void
flash_calibration_finish(FlashCalibration *calibration)
{
	FlashMarginRatios *ratios = calibration->segment->header->margin_ratios;
	Neighbours *neighbours = calibration->neighbours;
	int metrics = calibration->metrics;

	for (int i = metrics; i < calibration->threads * metrics; i++)
		merge_neighbours(&neighbours[i % metrics], &neighbours[i]);
	for (int i = 0; i < FLASH_VECTOR_METRICS; i++)
		ratios[i] = i < metrics ? measure(calibration, &neighbours[i]) : ratios[0];

	flash_free(neighbours);
	flash_free(calibration->levels);
	flash_free(calibration->queries.tiles);
	flash_free(calibration);
}

/* Beyond the measured quantiles, the ratio is extrapolated along the slope of the last three. */
float
flash_margin_ratio(const FlashMarginRatios *ratios, uint32_t band, double miss)
{
	const int last = FLASH_MARGIN_RATIO_LEVELS - 1;
	const float *known = ratios->quantiles[band];
	float level = (float) fmax(-log2(miss) - 1, 0);
	int below = (int) FLASH_MIN(level, (float) last);
	float slope =
		below < last ? known[below + 1] - known[below] : (known[last] - known[last - 3]) / 3;

	return known[below] + (level - (float) below) * slope;
}

/*
 * The factor is 1 + e^2, where e is the excess over the outer offset, in units of half the distance
 * from the median offset to the outer one.  The square makes the few ordinary queries that are just
 * beyond the outer offset cost next to nothing.
 */
float
flash_margin_ratio_factor(const FlashSegment *segment, const FlashHash *query)
{
	const FlashSegmentHeader *header = segment->header;
	float excess = offset_of(segment, query) - header->outer_offset;

	if (excess <= 0)
		return 1;
	excess /= (header->outer_offset - header->median_offset) / 2 + FLASH_SIMILARITY_ROUNDING;
	return FLASH_MIN(1 + excess * excess, FLASH_MAX_MARGIN_RATIO_FACTOR);
}

static FlashPruning
band_pruning(const FlashMarginRatios *ratios, uint32_t band, double miss)
{
	double share = miss * FLASH_CELLS_MISS_SHARE;

	/* Even a margin ratio of 0 leaves the cells that tie with the nearest. */
	float ratio = 1e-6F;

	if (miss <= 0)
		return (FlashPruning){0};
	for (uint32_t nearer = 0; nearer <= band; nearer++)
		ratio = fmaxf(ratio, flash_margin_ratio(ratios, nearer, share));
	return (FlashPruning){1 / ratio,
						  1 / fmaxf(ratio, flash_margin_ratio(ratios, FLASH_BETWEEN_BAND, share))};
}

FlashPruningRule
flash_pruning_rule(const FlashSegmentHeader *header, FlashMetric metric, double miss)
{
	const FlashMarginRatios *ratios = flash_margin_ratios(header, metric);
	FlashPruningRule rule = {.between_chord = ratios->between_chord};

	for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++)
	{
		rule.ranks[band] =
			band > 0 ? rule.ranks[band - 1] * FLASH_BAND_RATIO : FLASH_FIRST_BAND_RANK;
		rule.prunings[band] = band_pruning(ratios, band, miss);
	}
	return rule;
}
