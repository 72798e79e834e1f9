/*
 * centres.c
 *	  Compares a query with the centres, 32 at a time.
 */
#include "core/voronoi/centres.h"

#include "core/structure/grid_scan.h"
#include "core/util/least.h"

/* How often the bound from a grid code holds, when rows are compared to build the cells. */
#define BUILD_RECALL 0.98

uint32_t
flash_cell_metrics(const FlashShape *shape, FlashMetric *metrics)
{
	metrics[0] = flash_has_bit_blocks(shape) ? FLASH_HAMMING : FLASH_L1;
	metrics[1] = FLASH_JACCARD;
	return flash_has_bit_blocks(shape) ? 2 : 1;
}

static FlashMetric
centre_metric(const FlashShape *shape)
{
	FlashMetric metrics[FLASH_CELL_METRICS];

	(void) flash_cell_metrics(shape, metrics);
	return metrics[0];
}

FlashSegment
flash_centres(const FlashSegment *segment)
{
	FlashSegment centres = *segment;

	centres.rows = (char *) segment->centroids;
	centres.blocks = segment->pack.tiles;
	return centres;
}

FlashRequest
flash_request_of_hash(const FlashSegment *segment, const FlashHash *hash, FlashMetric metric,
					  FlashRowQuery *own)
{
	FlashRequest request = {segment, &own->query};

	flash_query_of_hash(&own->query, &segment->header->shape, hash, metric, BUILD_RECALL,
						own->operand);
	own->query.terms.spread = 0;
	flash_use_grid(&request, own->grid_query);
	return request;
}

/* An L1 key is the dissimilarity itself. */
float
flash_refined_key(const FlashQuery *query, const FlashSegment *segment, uint32_t row, float key)
{
	const FlashHash *hash = flash_segment_hash(segment, row);

	if (flash_has_grid(segment->header))
		flash_family(&query->shape)->bound_codes(query, &hash, 1, &key);
	return key;
}

uint32_t
flash_key_block(const FlashRequest *request, size_t block, uint32_t count, float limit, float *keys)
{
	const FlashSegment *segment = request->segment;
	const FlashQuery *query = request->query;
	uint32_t rows = UINT32_MAX >> (FLASH_BLOCK_ROWS - count);
	int32_t most;

	if (request->grid_query != NULL)
		return flash_key_grid_block(request->grid_query, flash_dense_width(&query->shape),
									flash_grid_block(segment, block), rows, limit, keys);

	most = flash_most_differing(query->terms.metric, limit,
								query->terms.unit + segment->header->max_norm);
	return flash_key_bit_block(query, flash_bit_block(segment, block), most, limit, keys) & rows;
}

void
flash_measure_centres(FlashCentreDistances *measured, const FlashRequest *request, float *distances,
					  uint32_t *listed)
{
	FlashRequest own = {&measured->centres, &measured->query, .grid_query = request->grid_query};
	size_t blocks = request->segment->header->cells / FLASH_BLOCK_ROWS;

	*measured =
		(FlashCentreDistances){flash_centres(request->segment), *request->query, distances, listed};
	measured->query.terms.metric = centre_metric(&request->query->shape);
	measured->query.terms.spread = 0;
	if (own.grid_query == NULL)
		flash_count_bit_blocks(own.query, flash_bit_block(own.segment, 0), blocks, distances);
	else
		for (size_t block = 0; block < blocks; block++)
			(void) flash_key_block(&own, block, FLASH_BLOCK_ROWS, INFINITY,
								   distances + block * FLASH_BLOCK_ROWS);
}

static float
refine_centre(const FlashCentreDistances *measured, uint32_t cell)
{
	float *distance = &measured->distances[cell];

	if (*distance < INFINITY)
		*distance = flash_refined_key(&measured->query, &measured->centres, cell, *distance);
	return *distance;
}

uint32_t
flash_list_centres(const FlashCentreDistances *measured, float greatest)
{
	uint32_t count = flash_list_within(measured->distances, measured->centres.header->cells,
									   greatest, measured->listed);
	uint32_t kept = 0;

	if (!flash_has_grid(measured->centres.header))
		return count;
	for (uint32_t i = 0; i < count; i++)
		if (refine_centre(measured, measured->listed[i]) <= greatest)
			measured->listed[kept++] = measured->listed[i];
	return kept;
}

uint32_t
flash_nearest_centre(const FlashCentreDistances *measured)
{
	const float *distances = measured->distances;
	uint32_t nearest = flash_least_place(distances, measured->centres.header->cells);

	if (flash_has_grid(measured->centres.header))
		for (uint32_t i = flash_list_centres(measured, refine_centre(measured, nearest)); i > 0;
			 i--)
			if (distances[measured->listed[i - 1]] <= distances[nearest])
				nearest = measured->listed[i - 1];
	return nearest;
}

uint32_t
flash_cell_of_hash(const FlashSegment *segment, const FlashHash *hash)
{
	FlashRowQuery own;
	FlashRequest request =
		flash_request_of_hash(segment, hash, centre_metric(&segment->header->shape), &own);
	FlashCentreDistances measured;
	float distances[FLASH_MAX_CENTRES];
	uint32_t listed[FLASH_MAX_CENTRES];

	flash_measure_centres(&measured, &request, distances, listed);
	return flash_nearest_centre(&measured);
}
