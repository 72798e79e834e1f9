/*
 * pack.c
 *	  Scores are cosines, and the same on every instruction set, alone or in company.
 */
#include <string.h>

#include "core/quantize/dense.h"
#include "core/quantize/pack.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define DIRECTIONS (2 * FLASH_TILE_LANES)

/* The rows are also the first directions.  The last direction is zero. */
static void
test_cosines(uint32_t dimensions)
{
	static const float origin[FLASH_MAX_WIDTH];
	Cloud cloud = cloud_create(DIRECTIONS, dimensions, 4, 0.6);
	uint32_t width = flash_dense_width(&cloud.shape);
	FlashPack pack = {DIRECTIONS, width, flash_alloc(flash_pack_size(DIRECTIONS, width))};
	uint8_t *rows = flash_alloc((size_t) DIRECTIONS * width);
	float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

	cloud_index(&cloud, (FlashTableOptions){.count = 1});
	for (uint32_t n = 0; n < DIRECTIONS; n++)
	{
		float direction[FLASH_MAX_WIDTH];

		flash_dense_residual(flash_segment_hash(&cloud.segment, n), width, origin, direction);
		flash_pack_set(&pack, n, n < DIRECTIONS - 1 ? direction : origin);
		flash_pack_row(flash_segment_hash(&cloud.segment, n), width, rows + (size_t) n * width);
	}

	for (uint32_t first = 0; first < DIRECTIONS; first += FLASH_TILE_LANES)
	{
		flash_pack_scores(&pack, first, rows, FLASH_SCORED_ROWS, scores);
		for (uint32_t row = 0; row < FLASH_SCORED_ROWS; row++)
		{
			for (uint32_t n = first; n < first + FLASH_TILE_LANES; n++)
			{
				double cosine = 1 - cloud_distance(&cloud, row, cloud_row(&cloud, n), FLASH_COSINE);

				CHECK_NEAR(scores[row][n - first] * flash_segment_hash(&cloud.segment, row)->scale,
						   n < DIRECTIONS - 1 ? cosine : 0,
						   flash_dense_is_packed(width) ? 0.05 : 0.01);
			}
		}
	}
	flash_free(rows);
	flash_free(pack.tiles);
	cloud_free(&cloud);
}

/* The first rows and directions are all of one extreme, which gives the greatest sums. */
static void
test_instruction_sets(uint32_t width)
{
	FlashPack pack = {FLASH_TILE_LANES, width,
					  flash_alloc(flash_pack_size(FLASH_TILE_LANES, width))};
	uint8_t *rows = flash_alloc((size_t) FLASH_SCORED_ROWS * width);
	float expected[FLASH_SCORED_ROWS][FLASH_TILE_LANES];
	float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];
	FlashSimd best = flash_simd;

	for (uint32_t n = 0; n < FLASH_TILE_LANES; n++)
	{
		float direction[FLASH_MAX_WIDTH];

		for (size_t i = 0; i < width; i++)
		{
			direction[i] = n < 2 ? 1 - 2 * (float) n : (float) unit_normal();
			rows[(size_t) n * width + i] = n < 2 ? UINT8_MAX : (uint8_t) unit_random();
		}
		flash_pack_set(&pack, n, direction);
	}

	flash_simd = FLASH_SIMD_PLAIN;
	flash_pack_scores(&pack, 0, rows, FLASH_SCORED_ROWS, expected);
	CHECK_NEAR(expected[0][1], -INT8_MAX * sqrt(width), 0.1);
	for (; flash_simd <= best; flash_simd++)
	{
		flash_pack_scores(&pack, 0, rows, FLASH_SCORED_ROWS, scores);
		CHECK(unit_checksum(scores, sizeof(scores)) == unit_checksum(expected, sizeof(expected)));

		memset(scores, 0, sizeof(scores));
		for (size_t row = 0; row < FLASH_SCORED_ROWS; row++)
			flash_pack_scores(&pack, 0, rows + row * width, 1, scores + row);
		CHECK(unit_checksum(scores, sizeof(scores)) == unit_checksum(expected, sizeof(expected)));
	}
	flash_simd = best;
	flash_free(rows);
	flash_free(pack.tiles);
}

int
main(void)
{
	static const uint32_t dimensions[] = {2, 64, 200, FLASH_MAX_WIDTH};

	for (size_t i = 0; i < LENGTH(dimensions); i++)
	{
		test_cosines(dimensions[i]);
		test_instruction_sets((uint32_t) flash_round_up(dimensions[i], FLASH_GROUP));
	}
	return unit_finish();
}
