/*
 * depth.c
 *	  The two rules for the depth of a search.
 */
#include "core/plaid/depth.h"

#include <float.h>
#include <math.h>

#include "core/util/host.h"
#include "core/util/numeric.h"

/*
 * On ColBERTv2's vectors, the factor f misses about 0.2 * f^-3.6 of the top 10.  This allows for
 * twice as many.
 */
#define MISS_AT_ONE 0.4
#define MISS_EXPONENT 3.6
#define MIN_FACTOR 1.1

/* The share of the allowed misses that the line may predict. */
#define PREDICTED_SHARE 0.5

/* The places that are not refined are summed in ranges, each this many times as far as the last. */
#define RANGE_RATIO 1.2

/* The line and the top k get better with depth, so the line asks for at most this many times more.
 */
#define MAX_GROWTH 2

typedef struct Line
{
	double slope;
	double intercept;
	double deviation;
} Line;

/* Of a large k, a few rows may be at any depth: half as many as may be missed. */
static size_t
depth_by_places(const FlashTopK *places, double miss)
{
	double factor = fmax(pow(MISS_AT_ONE / miss, 1 / MISS_EXPONENT), MIN_FACTOR);
	FlashTopK deepest;
	size_t depth;

	flash_topk_init(&deepest, (size_t) ((double) places->count * miss / 2) + 1, INFINITY);
	for (size_t i = 0; i < places->count; i++)
		flash_topk_offer(&deepest, (FlashCandidate){i, -(float) places->candidates[i].row});
	depth = deepest.count > 0 ? (size_t) (factor * (1 - deepest.limit)) : 0;
	flash_free(deepest.candidates);
	return depth;
}

/*
 * The slope is by least squares.  The first rows are often unlike the rest, so the line passes
 * through the mean of the later half, and has the deviation of that.
 */
static Line
fit_line(const FlashCandidate *rows, size_t count)
{
	const FlashCandidate *end = rows + count;
	const FlashCandidate *middle = rows + count / 2;
	double later = (double) (end - middle);
	double mean = 0;
	double products = 0;
	double squares = DBL_MIN;
	Line line = {0};

	for (const FlashCandidate *row = rows; row < end; row++)
		mean += row->bound / (double) count;
	for (const FlashCandidate *row = rows; row < end; row++)
	{
		products += (row->bound - mean) * ((double) row->key - rows->key);
		squares += (row->bound - mean) * (row->bound - mean);
	}
	line.slope = fmax(products / squares, 0);

	for (const FlashCandidate *row = middle; row < end; row++)
		line.intercept += (row->key - line.slope * row->bound) / later;
	for (const FlashCandidate *row = middle; row < end; row++)
		line.deviation += pow(row->key - line.slope * row->bound - line.intercept, 2) / later;
	line.deviation = sqrt(line.deviation);
	return line;
}

/* Beyond the listed rows, estimates are taken to go on rising with the logarithm of the place. */
static double
estimate_at(const FlashTopK *listed, double place)
{
	double last = listed->candidates[listed->count - 1].bound;

	if (place < (double) listed->count)
		return listed->candidates[(size_t) place].bound;
	return last + (last - listed->candidates[listed->count / 2].bound) *
					  log2(place / (double) listed->count);
}

static size_t
depth_by_line(const FlashRanking *ranking, double limit, double misses)
{
	const FlashTopK *listed = &ranking->listed;
	Line line = fit_line(listed->candidates, ranking->depth);
	double end = (double) (flash_topk_is_full(listed) ? ranking->rows : listed->count);

	while (end > (double) ranking->depth)
	{
		double first = fmax(end / RANGE_RATIO, (double) ranking->depth);
		double gap = line.intercept + line.slope * estimate_at(listed, (first + end) / 2) - limit;

		/* A row that only ties with the limit is not missed.  Its chance is then no number. */
		misses -= (end - first) * fmax(erfc(gap / line.deviation / M_SQRT2) / 2, 0);
		if (misses < 0)
			break;
		end = first;
	}
	return (size_t) fmin(ceil(end), (double) ranking->depth * MAX_GROWTH);
}

size_t
flash_needed_depth(const FlashRanking *ranking, float limit, double miss)
{
	const FlashTopK *places = &ranking->places;
	double misses = PREDICTED_SHARE * miss * (double) places->count;
	size_t by_places = depth_by_places(places, miss);

	if (by_places > ranking->depth)
		return by_places;
	return depth_by_line(ranking, FLASH_MIN(limit, places->limit), misses);
}
