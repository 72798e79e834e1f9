/*
 * centres.c
 *	  Compares a query with the centres, 32 at a time.
 */
#include "core/voronoi/centres.h"

uint32_t
flash_cell_metrics(const FlashShape *shape, FlashMetric *metrics)
{
	metrics[0] = flash_has_bit_blocks(shape) ? FLASH_HAMMING : FLASH_L1;
	metrics[1] = FLASH_JACCARD;
	return flash_has_bit_blocks(shape) ? 2 : 1;
}

FlashSegment
flash_centres(const FlashSegment *segment)
{
	FlashSegment centres = *segment;

	centres.rows = (char *) segment->centroids;
	centres.blocks = segment->pack.tiles;
	return centres;
}

void
flash_note_centre(const FlashSegment *centres, uint32_t cell)
{
	const FlashShape *shape = &centres->header->shape;

	if (flash_has_bit_blocks(shape))
		flash_set_block_bits(flash_bit_block(centres, cell / FLASH_BLOCK_ROWS),
							 cell % FLASH_BLOCK_ROWS, shape, flash_segment_hash(centres, cell));
}

uint32_t
flash_key_rows(const FlashQuery *query, const FlashSegment *segment, size_t block, uint32_t count,
			   float limit, float *keys)
{
	const FlashHash *hashes[FLASH_BLOCK_ROWS];
	uint32_t within = 0;

	if (flash_has_bit_blocks(&query->shape))
	{
		int32_t most = flash_most_differing(query->terms.metric, limit,
											query->terms.unit + segment->header->max_norm);

		return flash_key_bit_block(query, flash_bit_block(segment, block), most, limit, keys) &
			   UINT32_MAX >> (FLASH_BLOCK_ROWS - count);
	}

	/* An L1 key is the dissimilarity itself. */
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		hashes[i] = flash_row_hash(
			flash_segment_row(segment, block * FLASH_BLOCK_ROWS + (i < count ? i : 0)));
	flash_family(&query->shape)->bound_codes(query, hashes, count, keys);
	for (uint32_t i = 0; i < count; i++)
		within |= (uint32_t) (keys[i] <= limit) << i;
	return within;
}

/* The same query, in the cells' metric and with estimates instead of bounds. */
static FlashQuery
query_for_centres(const FlashQuery *query)
{
	FlashMetric metrics[FLASH_CELL_METRICS];
	FlashQuery own = *query;

	(void) flash_cell_metrics(&query->shape, metrics);
	own.terms.metric = metrics[0];
	own.terms.spread = 0;
	return own;
}

void
flash_measure_centres(const FlashSegment *centres, const FlashQuery *query, float *distances)
{
	FlashQuery own = query_for_centres(query);

	for (size_t block = 0; block < centres->header->cells / FLASH_BLOCK_ROWS; block++)
		(void) flash_key_rows(&own, centres, block, FLASH_BLOCK_ROWS, INFINITY,
							  distances + block * FLASH_BLOCK_ROWS);
}

uint32_t
flash_nearest_centre(const FlashSegment *centres, const FlashHash *hash)
{
	FlashMetric metrics[FLASH_CELL_METRICS];
	FlashCentreOperand operand;
	FlashQuery query;
	float least = INFINITY;
	uint32_t nearest = 0;

	(void) flash_cell_metrics(&centres->header->shape, metrics);
	flash_query_of_hash(&query, &centres->header->shape, hash, metrics[0], 1, &operand);
	query = query_for_centres(&query);
	for (size_t block = 0; block < centres->header->cells / FLASH_BLOCK_ROWS; block++)
	{
		float keys[FLASH_BLOCK_ROWS];

		for (uint32_t rest = flash_key_rows(&query, centres, block, FLASH_BLOCK_ROWS, least, keys);
			 rest != 0; rest &= rest - 1)
		{
			uint32_t lane = __builtin_ctz(rest);

			if (keys[lane] < least)
			{
				least = keys[lane];
				nearest = block * FLASH_BLOCK_ROWS + lane;
			}
		}
	}
	return nearest;
}
