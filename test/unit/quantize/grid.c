/*
 * grid.c
 *	  The bounds of grid codes hold as often as the recall says, and rule out most far rows.
 */
#include <string.h>

#include "core/quantize/family.h"
#include "core/quantize/grid.h"
#include "core/util/host.h"
#include "core/util/simd.h"
#include "core/values/distance.h"
#include "support/unit.h"

#define GRIDS 40

typedef enum Form
{
	NORMAL,
	WITH_OUTLIER,
	FAR_FROM_ZERO,
	TWO_VALUES, /* the axes' errors would add up, if all had one shift */
	UNEVEN_AXES,
	ANY_SCALE,
	FORMS
} Form;

typedef struct Tally
{
	double pairs;
	double failures;
	double share; /* the sum of the bounds over the distances */
} Tally;

static double
draw_number(Form form, size_t row, size_t axis)
{
	switch (form)
	{
		case WITH_OUTLIER:
			return unit_normal() * (row == 1 ? 1e30 : 1);
		case FAR_FROM_ZERO:
			return axis % 2 == 0 ? 1 << 20 : (double) (unit_random() % 4 << 13);
		case TWO_VALUES:
			return row % 4 == 0 ? (double) (unit_random() % 256) : (double) (100 + row % 2 * 3);
		case UNEVEN_AXES:
			return unit_normal() * pow(10, -(double) (axis % 7));
		case ANY_SCALE:
			return unit_normal() * pow(10, 2.5 * (double) row - 41);
		default:
			return unit_normal();
	}
}

/* Every instruction set must give the same keys. */
static void
key_rows(const FlashGridQuery *query, const FlashShape *shape, const FlashGridBlock *block,
		 float *keys)
{
	FlashSimd fastest = flash_simd;
	uint32_t width = flash_dense_width(shape);
	uint32_t rows = unit_sparse_bits();
	float some[FLASH_BLOCK_ROWS];
	uint32_t within;

	flash_simd = FLASH_SIMD_PLAIN;
	CHECK(flash_key_grid_block(query, width, block, UINT32_MAX, INFINITY, keys) == UINT32_MAX);
	flash_simd = fastest;
	within = flash_key_grid_block(query, width, block, rows, keys[0], some);
	for (size_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		CHECK(within >> i & 1 ? some[i] == keys[i] && keys[i] <= keys[0]
							  : !(rows >> i & 1) || keys[i] > keys[0]);
}

static void
try_grid(uint32_t dimensions, Form form, double recall, Tally *tally)
{
	static float numbers[FLASH_BLOCK_ROWS][FLASH_MAX_WIDTH];
	FlashShape shape = {FLASH_DENSE_L1, dimensions, unit_random()};
	FlashGrid *grid = flash_alloc(flash_grid_size(&shape));
	FlashGridBlock *block = flash_alloc(flash_grid_block_size(&shape));
	FlashGridQuery *own = flash_alloc(flash_grid_query_size(&shape));
	const FlashHash *hashes[FLASH_BLOCK_ROWS];
	size_t asked = unit_random() % 8 * 4 + 2;
	float keys[FLASH_BLOCK_ROWS];
	FlashQuery query;

	for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
	{
		for (size_t i = 0; i < dimensions; i++)
			numbers[row][i] = (float) draw_number(form, row, i);
		hashes[row] = flash_make_hash(&shape, &(FlashValue){dimensions, numbers[row]});
	}
	flash_learn_grid(&shape, hashes, FLASH_BLOCK_ROWS, grid);
	for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
		flash_set_grid_code(block, row, &shape, grid, hashes[row]);

	flash_query_prepare(&query, &shape, &(FlashValue){dimensions, numbers[asked]}, FLASH_L1,
						recall);
	flash_grid_query_prepare(own, grid, &query);
	key_rows(own, &shape, block, keys);
	for (size_t row = 0; row < FLASH_BLOCK_ROWS; row++)
	{
		double distance = flash_dense_l1(numbers[row], numbers[asked], (int) dimensions);
		double least = flash_key_distance(&query, keys[row]);

		tally->pairs++;
		tally->failures += least > distance;
		tally->share += distance > 0 ? least / distance : 1;
	}
}

int
main(void)
{
	static const uint32_t sizes[] = {1, 5, 128, 700, 9000};

	for (size_t i = 0; i < LENGTH(sizes); i++)
		for (Form form = 0; form < FORMS; form++)
		{
			Tally usual = {0};
			Tally exact = {0};

			for (int n = 0; n < (sizes[i] < 1000 ? GRIDS : 1); n++)
			{
				try_grid(sizes[i], form, 0.95, &usual);
				try_grid(sizes[i], form, 1, &exact);
			}
			CHECK_EQUAL(exact.failures, 0);
			CHECK_THAT(usual.failures <= 0.05 * usual.pairs,
					   "form %d of %u dimensions fails %g times", form, sizes[i], usual.failures);
			if (form <= WITH_OUTLIER && sizes[i] >= 128 && sizes[i] < 1000)
				CHECK_THAT(usual.share > 0.9 * usual.pairs, "form %d of %u dimensions reaches %g",
						   form, sizes[i], usual.share / usual.pairs);
		}
	return unit_finish();
}
