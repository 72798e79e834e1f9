/*
 * nearest_centroid.c
 *	  Bounds the error of a code's scores, and measures the centroids that it leaves in doubt.
 */
#include "core/ivf/nearest_centroid.h"

#include "core/quantize/dense.h"
#include "core/quantize/family.h"
#include "core/util/host.h"
#include "core/values/distance.h"

/* How far a pack's direction is from the true one, in a little worse than the usual case. */
#define PACK_ERROR 0.016F

/* The difference between two scores is allowed at least so many standard deviations of error. */
#define DEVIATIONS 4

static float *
vector_of(const FlashCentroids *centroids, size_t cell)
{
	return centroids->vectors + cell * centroids->clusters.shape.dimensions;
}

void
flash_centre_value(const FlashExact *value, FlashMetric metric, const float *origin, float *centred)
{
	double factor = 1;

	if (metric == FLASH_COSINE)
	{
		double squares = flash_dense_dot(value->numbers, value->numbers, (int) value->count);

		factor = squares > 0 ? 1 / sqrt(squares) : 0;
	}
	for (uint32_t i = 0; i < value->count; i++)
	{
		double difference = value->numbers[i] * factor - (origin != NULL ? origin[i] : 0);

		centred[i] = (float) FLASH_MAX(-FLT_MAX, FLASH_MIN(difference, FLT_MAX));
	}
}

static void
make_vector(FlashCentroids *centroids, uint32_t cell)
{
	uint32_t dimensions = centroids->clusters.shape.dimensions;
	float *vector = vector_of(centroids, cell);
	FlashExact value = {.count = dimensions, .numbers = vector};
	float centred[FLASH_MAX_WIDTH];

	flash_get_centroid(&centroids->clusters, cell, vector);
	for (uint32_t i = 0; centroids->origin != NULL && i < dimensions; i++)
		vector[i] += centroids->origin[i];
	flash_centre_value(&value, centroids->metric, NULL, vector);

	/* Rows in opposite directions may have no mean direction.  Any is then as near as another. */
	if (centroids->metric == FLASH_COSINE && flash_dense_dot(vector, vector, (int) dimensions) == 0)
		vector[0] = 1;

	flash_centre_value(&value, centroids->metric, centroids->origin, centred);
	flash_set_centroid(&centroids->clusters, cell, centred);
}

FlashCentroids
flash_centroids_create(FlashClusters clusters, FlashMetric metric, const float *origin,
					   double recall)
{
	FlashCentroids centroids = {
		clusters,
		metric,
		recall == 1,
		origin,
		flash_alloc(sizeof(float) * clusters.count * clusters.shape.dimensions),
		INFINITY};

	for (uint32_t cell = 0; cell < clusters.count; cell++)
	{
		flash_check_interrupts();
		make_vector(&centroids, cell);
		centroids.least_length = FLASH_MIN(centroids.least_length, clusters.lengths[cell]);
		centroids.greatest_length = FLASH_MAX(centroids.greatest_length, clusters.lengths[cell]);
	}
	return centroids;
}

/*
 * By how much the nearest centroid's score may fall short of another's.  The errors of the code and
 * of the pack point in random directions, so their first-order effect shrinks with the width.  By
 * the triangle inequality, a centroid that is longer than 'longest' cannot be the nearest.
 */
static float
score_slack(const FlashCentroids *centroids, const FlashHash *hash)
{
	const FlashClusters *clusters = &centroids->clusters;
	float norm = clusters->terms.inverse_unit > 0 ? hash->norm * clusters->terms.inverse_unit : 1;
	float longest = FLASH_MIN(centroids->greatest_length, 2 * norm + centroids->least_length);
	float error = hash->error + PACK_ERROR;

	if (centroids->measures_all || norm >= FLASH_MAX_ROW_NORM)
		return INFINITY;
	return longest * (norm * error * (DEVIATIONS / sqrtf((float) clusters->pack.width) + error) +
					  longest * DEVIATIONS * FLT_EPSILON);
}

bool
flash_is_clear_margin(const FlashCentroids *centroids, const FlashHash *hash, float margin)
{
	return margin > score_slack(centroids, hash);
}

static double
distance_from(const FlashCentroids *centroids, const FlashExact *value, uint32_t cell)
{
	FlashExact centroid = {.count = value->count, .numbers = vector_of(centroids, cell)};

	return flash_exact_distance(centroids->metric, value, &centroid);
}

void
flash_hash_centred(const FlashShape *shape, const FlashExact *value, FlashMetric metric,
				   const float *origin, FlashHash *hash)
{
	FlashValue given = {value->count, value->numbers, .dimensions = value->count};
	float centred[FLASH_MAX_WIDTH];

	if (origin != NULL)
	{
		flash_centre_value(value, metric, origin, centred);
		given.numbers = centred;
	}
	flash_hash(shape, &given, hash);
}

/* A centroid is measured if its score is within the slack of the best one so far. */
static uint32_t
search_centroids(const FlashCentroids *centroids, const FlashExact *value, double *distance)
{
	const FlashClusters *clusters = &centroids->clusters;
	_Alignas(FlashHash) char room[sizeof(FlashHash) + FLASH_MAX_CODE_SIZE];
	FlashHash *hash = (FlashHash *) room;
	uint8_t row[FLASH_MAX_WIDTH];
	uint32_t nearest = 0;
	float best = -INFINITY;
	float factor;
	float slack;

	flash_hash_centred(&clusters->shape, value, centroids->metric, centroids->origin, hash);
	flash_pack_row(hash, clusters->pack.width, row);
	factor = flash_row_factor(hash, clusters->terms.inverse_unit);
	slack = score_slack(centroids, hash);

	*distance = INFINITY;
	for (uint32_t first = 0; first < clusters->count; first += FLASH_TILE_LANES)
	{
		float scores[FLASH_TILE_LANES];

		flash_pack_scores(&clusters->pack, first, row, 1, &scores);
		for (uint32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
		{
			scores[lane] = scores[lane] * factor + clusters->terms.biases[first + lane];
			best = FLASH_MAX(best, scores[lane]);
		}
		for (uint32_t cell = first; cell < FLASH_MIN(first + FLASH_TILE_LANES, clusters->count);
			 cell++)
		{
			double measured = scores[cell - first] >= best - slack
								  ? distance_from(centroids, value, cell)
								  : INFINITY;

			nearest = measured < *distance ? cell : nearest;
			*distance = FLASH_MIN(measured, *distance);
		}
	}
	return nearest;
}

uint32_t
flash_nearest_centroid(const FlashCentroids *centroids, const FlashExact *value, uint32_t cell,
					   double *distance)
{
	if (cell == FLASH_NO_CELL)
		return search_centroids(centroids, value, distance);
	*distance = distance_from(centroids, value, cell);
	return cell;
}
