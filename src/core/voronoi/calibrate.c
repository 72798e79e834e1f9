/*
 * calibrate.c
 *	  Finds the neighbours of some rows among all rows, and takes quantiles of their margin ratios.
 */
#include "core/voronoi/calibrate.h"

#include <stdlib.h>

#include "core/ivf/calibrate.h"
#include "core/ivf/sample.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"
#include "core/util/sort.h"
#include "core/voronoi/centres.h"

#define QUERIES 512
#define NEIGHBOURS 10

/* So many queries with the farthest neighbours or centres are also measured by themselves. */
#define FAR_QUERIES (QUERIES / 4)

/*
 * A band reaches as far as the neighbours of all but a hundredth of its queries.  Those may be a
 * few outliers, so it reaches at most REACH_FACTOR times as far as the neighbours of all but a
 * tenth.
 */
#define REACH_FACTOR 1.25F

/* The share of the allowed misses that cells may cause.  The rest allows for a small sample. */
#define MISS_SHARE 0.75

/* All queries read so many bytes of rows in turn, which therefore stay in the cache. */
#define BYTES_PER_STEP ((size_t) 512 << 10)
#define QUERIES_PER_TASK 16

/* The neighbours of one query in one metric: among all rows, a tenth of them, and a hundredth. */
typedef struct Neighbours
{
	FlashTopK bands[FLASH_RANK_BANDS];
	FlashCandidate candidates[FLASH_RANK_BANDS][NEIGHBOURS];
} Neighbours;

struct FlashVoronoiCalibration
{
	FlashSegment *segment;
	int threads;
	uint32_t metric_count;
	FlashMetric metrics[FLASH_CELL_METRICS];
	FlashWindow step;

	FlashSegment queries; /* a view of the copied rows */
	Neighbours neighbours[FLASH_CELL_METRICS][QUERIES];
};

/* What one query tells about a band. */
typedef struct Trial
{
	float reach; /* the key of its last neighbour */
	float least; /* the distance of its nearest centre */
	uint32_t count;
	float ratios[NEIGHBOURS];
} Trial;

FlashVoronoiCalibration *
flash_voronoi_calibration_start(FlashSegment *segment, const FlashResources *resources)
{
	FlashVoronoiCalibration *calibration = flash_alloc(sizeof(FlashVoronoiCalibration));
	FlashSample sample = flash_sample(segment);
	uint32_t rows[QUERIES];

	calibration->segment = segment;
	calibration->threads = resources->threads;
	calibration->metric_count = flash_cell_metrics(&segment->header->shape, calibration->metrics);
	calibration->queries = *segment;
	calibration->queries.rows = flash_alloc(QUERIES * segment->layout.row_size);

	(void) flash_draw_sample(&sample, FLASH_HELD_OUT, QUERIES, rows);
	for (uint32_t query = 0; query < QUERIES; query++)
	{
		memcpy(flash_segment_row(&calibration->queries, query),
			   flash_segment_row(segment, rows[query]), segment->layout.row_size);
		for (uint32_t metric = 0; metric < FLASH_CELL_METRICS; metric++)
		{
			Neighbours *own = &calibration->neighbours[metric][query];

			for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++)
				own->bands[band] = (FlashTopK){NEIGHBOURS, 0, INFINITY, own->candidates[band]};
		}
	}
	return calibration;
}

static FlashRequest
nth_request(const FlashVoronoiCalibration *calibration, uint32_t metric, size_t number,
			FlashRowQuery *own)
{
	return flash_request_of_hash(calibration->segment,
								 flash_segment_hash(&calibration->queries, number),
								 calibration->metrics[metric], own);
}

/* The last band that a row is in.  It is in each with a tenth of its chance for the one before. */
static uint32_t
last_band(uint32_t row)
{
	uint32_t draw = flash_mix32(row + 1);
	uint32_t band = 0;

	for (uint32_t most = UINT32_MAX / FLASH_BAND_RATIO; band + 1 < FLASH_RANK_BANDS && draw <= most;
		 most /= FLASH_BAND_RATIO)
		band++;
	return band;
}

/* A row finds itself and its copies in its own cell, which tells nothing. */
static void
offer_row(Neighbours *neighbours, const FlashRequest *request, uint32_t row, float key)
{
	const FlashQuery *query = request->query;
	uint32_t last = last_band(row);

	if (key > neighbours->bands[last].limit ||
		memcmp(flash_segment_hash(request->segment, row), query->hash,
			   flash_hash_size(&query->shape)) == 0)
		return;
	key = flash_refined_key(query, request->segment, row, key);
	for (uint32_t band = 0; band <= last && key > 0; band++)
		flash_topk_offer(&neighbours->bands[band], (FlashCandidate){row, key});
}

static void
search_step(FlashVoronoiCalibration *calibration, uint32_t metric, size_t number)
{
	Neighbours *neighbours = &calibration->neighbours[metric][number];
	uint32_t end = flash_window_end(calibration->step);
	FlashRowQuery own;
	FlashRequest request = nth_request(calibration, metric, number, &own);

	for (uint32_t first = calibration->step.first; first < end; first += FLASH_BLOCK_ROWS)
	{
		float limit = neighbours->bands[FLASH_RANK_BANDS - 1].limit;
		float keys[FLASH_BLOCK_ROWS];

		for (uint32_t rest = flash_key_block(&request, first / FLASH_BLOCK_ROWS,
											 FLASH_MIN(end - first, FLASH_BLOCK_ROWS), limit, keys);
			 rest != 0; rest &= rest - 1)
			offer_row(neighbours, &request, first + __builtin_ctz(rest), keys[__builtin_ctz(rest)]);
	}
}

static void
search_some(void *argument, size_t task, int thread)
{
	FlashVoronoiCalibration *calibration = argument;

	for (uint32_t metric = 0; metric < calibration->metric_count; metric++)
		for (size_t number = task * QUERIES_PER_TASK; number < (task + 1) * QUERIES_PER_TASK;
			 number++)
			search_step(calibration, metric, number);
}

void
flash_voronoi_calibration_add(FlashVoronoiCalibration *calibration, FlashWindow window)
{
	size_t blocks = BYTES_PER_STEP / flash_scan_size(calibration->segment, FLASH_BLOCK_ROWS) + 1;

	for (size_t n = 0; n < flash_count_parts(window, blocks * FLASH_BLOCK_ROWS); n++)
	{
		calibration->step = flash_nth_part(window, blocks * FLASH_BLOCK_ROWS, n);
		flash_parallel_for(search_some, calibration, QUERIES / QUERIES_PER_TASK,
						   calibration->threads);
	}
}

/* Cells at one distance share their mean place. */
static float
place_of(const float *distances, uint32_t cells, float distance)
{
	uint32_t twice = 1;

	for (uint32_t cell = 0; cell < cells; cell++)
		twice += (distances[cell] < distance) + (distances[cell] <= distance);
	return (float) twice / 2;
}

static Trial
try_band(const FlashSegment *segment, const FlashTopK *band, const float *distances, float least)
{
	Trial trial = {.least = least, .count = band->count};

	for (uint32_t n = 0; n < trial.count; n++)
	{
		const FlashCandidate *neighbour = &band->candidates[n];
		float distance = distances[flash_row_cell(segment, (uint32_t) neighbour->row)];
		float weight = flash_cell_weight(place_of(distances, segment->header->cells, distance));

		trial.ratios[n] = (distance - least) * weight / sqrtf(neighbour->key);
		trial.reach = FLASH_MAX(trial.reach, neighbour->key);
	}
	return trial;
}

/* Raises the quantiles to those of these trials.  A share 2^-(n + 1) is above the nth. */
static void
raise_quantiles(const Trial *trials, uint32_t trial_count, float *quantiles)
{
	float ratios[QUERIES * NEIGHBOURS];
	size_t count = 0;

	for (const Trial *trial = trials; trial < trials + trial_count; count += trial++->count)
		memcpy(ratios + count, trial->ratios, trial->count * sizeof(float));
	qsort(ratios, count, sizeof(float), flash_compare_floats);
	for (uint32_t level = 0; level < FLASH_MARGIN_RATIO_LEVELS && count > 0; level++)
		quantiles[level] = FLASH_MAX(quantiles[level], ratios[count - 1 - (count >> (level + 1))]);
}

/* The farthest come first.  Ties are broken by the other fields, so any sort gives one result. */
static int
compare_trials(const void *a, const void *b)
{
	int order = flash_compare_floats(&((const Trial *) b)->reach, &((const Trial *) a)->reach);

	return order != 0 ? order : memcmp(a, b, sizeof(Trial));
}

static int
compare_trials_by_centre(const void *a, const void *b)
{
	int order = flash_compare_floats(&((const Trial *) b)->least, &((const Trial *) a)->least);

	return order != 0 ? order : compare_trials(a, b);
}

/* The reach that follows from one distance for each query.  This sorts the array. */
static float
reach_of(float *reached)
{
	qsort(reached, QUERIES, sizeof(float), flash_compare_floats);
	return FLASH_MIN(reached[QUERIES - 1 - QUERIES / 100],
					 reached[QUERIES - 1 - QUERIES / 10] * REACH_FACTOR);
}

static void
measure(FlashVoronoiCalibration *calibration, uint32_t metric, float *distances,
		Trial (*trials)[QUERIES])
{
	FlashSegmentHeader *header = calibration->segment->header;
	float reached[QUERIES];
	uint32_t *listed = flash_alloc(header->cells * sizeof(uint32_t));

	for (uint32_t number = 0; number < QUERIES; number++)
	{
		FlashRowQuery own;
		FlashRequest request = nth_request(calibration, metric, number, &own);
		FlashCentreDistances measured;

		flash_check_interrupts();
		flash_measure_centres(&measured, &request, distances, listed);
		(void) flash_list_centres(&measured, INFINITY);
		reached[number] = distances[flash_nearest_centre(&measured)];
		for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++)
			trials[band][number] =
				try_band(calibration->segment, &calibration->neighbours[metric][number].bands[band],
						 distances, reached[number]);
	}
	flash_free(listed);
	header->centre_reach = reach_of(reached);

	for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++)
	{
		float *quantiles = header->margin_ratios[metric].quantiles[band];

		qsort(trials[band], QUERIES, sizeof(Trial), compare_trials_by_centre);
		raise_quantiles(trials[band], FAR_QUERIES, quantiles);
		qsort(trials[band], QUERIES, sizeof(Trial), compare_trials);
		raise_quantiles(trials[band], QUERIES, quantiles);
		raise_quantiles(trials[band], FAR_QUERIES, quantiles);
		for (uint32_t number = 0; number < QUERIES; number++)
			reached[number] = trials[band][number].reach;
		header->reaches[metric][band] = reach_of(reached);
	}
}

void
flash_voronoi_calibration_finish(FlashVoronoiCalibration *calibration)
{
	float *distances = flash_alloc(calibration->segment->header->cells * sizeof(float));
	Trial(*trials)[QUERIES] = flash_alloc(sizeof(Trial[FLASH_RANK_BANDS][QUERIES]));

	for (uint32_t metric = 0; metric < calibration->metric_count; metric++)
		measure(calibration, metric, distances, trials);
	flash_free(trials);
	flash_free(distances);
	flash_free(calibration->queries.rows);
	flash_free(calibration);
}

float
flash_voronoi_ratio(const FlashSegmentHeader *header, const FlashQuery *query, float least,
					float rank, float limit)
{
	uint32_t metric = query->terms.metric == FLASH_JACCARD;
	float most_rank = 2 * NEIGHBOURS;
	float ratio = 0;

	if (least > header->centre_reach * (query->terms.metric == FLASH_JACCARD ? 1 : REACH_FACTOR))
		return INFINITY;
	for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++, most_rank *= FLASH_BAND_RATIO)
	{
		ratio = fmaxf(ratio, flash_margin_ratio(&header->margin_ratios[metric], band,
												query->miss * MISS_SHARE));
		if (rank <= most_rank && limit <= header->reaches[metric][band] &&
			(band > 0 || least <= header->centre_reach))
			return ratio;
	}
	return INFINITY;
}
