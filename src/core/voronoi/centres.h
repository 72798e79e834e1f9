/*
 * centres.h
 *	  The centres of Voronoi cells, and the distances to them.  All of this may run on a thread.
 *
 * The centres are laid out like a segment's rows, with blocks of their own.  Whatever a query's
 * metric, the distance to a centre is in the first of flash_cell_metrics().  A block gives that
 * distance for bit vectors, and for others a lower bound, which is refined only where it matters.
 */
#ifndef FLASH_VORONOI_CENTRES_H
#define FLASH_VORONOI_CENTRES_H

#include "core/structure/request.h"

#define FLASH_MAX_CENTRES 8192

/* A query that is made from a hash, with room for its operand and its grid code. */
typedef struct FlashRowQuery
{
	FlashQuery query;
	uint64_t operand[FLASH_MAX_WIDTH * sizeof(int16_t) / sizeof(uint64_t)];
	uint64_t grid_query[(sizeof(FlashGridQuery) + FLASH_MAX_WIDTH) / sizeof(uint64_t)];
} FlashRowQuery;

/* A query's distances to the centres. */
typedef struct FlashCentreDistances
{
	FlashSegment centres;
	FlashQuery query;
	float *distances; /* a caller may set one to infinity, to leave its centre out */
	uint32_t *listed;
} FlashCentreDistances;

/* The metrics that a shape's values have.  Returns their number. */
extern uint32_t flash_cell_metrics(const FlashShape *shape, FlashMetric *metrics);

/* The segment, but with the centres as its rows.  Their number is its cells. */
extern FlashSegment flash_centres(const FlashSegment *segment);

/* A request to compare a hash with a segment's rows by estimates.  It points into 'own'. */
extern FlashRequest flash_request_of_hash(const FlashSegment *segment, const FlashHash *hash,
										  FlashMetric metric, FlashRowQuery *own);

/* Gives a row's key from its code, where that of a block is only a bound. */
extern float flash_refined_key(const FlashQuery *query, const FlashSegment *segment, uint32_t row,
							   float key);

/*
 * Returns a bit for each of the first 'count' rows of a block that may be within the limit, and
 * gives the keys that the block has for those.
 */
extern uint32_t flash_key_block(const FlashRequest *request, size_t block, uint32_t count,
								float limit, float *keys);

/* Each array has room for all the cells of the request's segment. */
extern void flash_measure_centres(FlashCentreDistances *measured, const FlashRequest *request,
								  float *distances, uint32_t *listed);

/* Lists the centres within a distance, refines their distances, and returns their number. */
extern uint32_t flash_list_centres(const FlashCentreDistances *measured, float greatest);

/* The first of the nearest centres.  Its distance is refined. */
extern uint32_t flash_nearest_centre(const FlashCentreDistances *measured);

/* The cell that a row with this hash is in. */
extern uint32_t flash_cell_of_hash(const FlashSegment *segment, const FlashHash *hash);

#endif /* FLASH_VORONOI_CENTRES_H */
