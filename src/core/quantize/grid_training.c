/*
 * grid_training.c
 *	  Chooses the step and the origins of a grid.
 *
 * A smaller step gives tighter bounds, until too much of the rows lies beyond the levels.  The step
 * is the least at which three rows in four lose no more by that than the deviation of a sum.  So a
 * few outliers do not affect it.
 */
#include <stdlib.h>

#include "core/quantize/grid.h"
#include "core/quantize/scalar.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "core/util/sort.h"

#define BISECTIONS 12
#define LEAST_STEP 0x1p-112

/* With a step of at least this share of its origin, a shift keeps 10 bits in a float. */
#define LEAST_STEP_SHARE 0x1p-13

typedef struct Axis
{
	float least;
	float median;
	float most;
} Axis;

typedef struct Sample
{
	size_t count;
	size_t width;
	float *numbers; /* row after row */
	Axis *axes;
} Sample;

static void
describe_axes(const Sample *sample)
{
	float *sorted = flash_alloc(sample->count * sizeof(float));

	for (size_t i = 0; i < sample->width; i++)
	{
		for (size_t row = 0; row < sample->count; row++)
			sorted[row] = sample->numbers[row * sample->width + i] + 0.0F;
		qsort(sorted, sample->count, sizeof(float), flash_compare_floats);
		sample->axes[i] = (Axis){sorted[0], sorted[sample->count / 2], sorted[sample->count - 1]};
	}
	flash_free(sorted);
}

/* The levels lie around the median, as far as that leaves none of them unused. */
static double
start_of_levels(Axis axis, double span)
{
	return fmax(fmin(axis.median - span / 2, axis.most - span), axis.least);
}

static bool
covers_most_rows(const Sample *sample, double step, uint32_t dimensions)
{
	double span = (FLASH_GRID_LEVELS - 1) * step;
	size_t covered = 0;

	for (size_t row = 0; row < sample->count; row++)
	{
		double loss = 0;

		for (size_t i = 0; i < dimensions; i++)
		{
			double offset =
				sample->numbers[row * sample->width + i] - start_of_levels(sample->axes[i], span);

			loss += FLASH_MAX(FLASH_MAX(-offset, offset - span), 0);
		}
		covered += loss <= step * sqrt(dimensions) / 2;
	}
	return 4 * covered >= 3 * sample->count;
}

static float
choose_step(const Sample *sample, uint32_t dimensions)
{
	double low = LEAST_STEP;
	double high = 0;

	for (const Axis *axis = sample->axes; axis < sample->axes + dimensions; axis++)
	{
		low = fmax(low, fabsf(axis->median) * LEAST_STEP_SHARE);
		high = fmax(high, ((double) axis->most - axis->least) / (FLASH_GRID_LEVELS - 1));
	}
	high = fmax(high, low);
	for (int i = 0; i < BISECTIONS; i++)
	{
		double middle = sqrt(low * high);

		*(covers_most_rows(sample, middle, dimensions) ? &high : &low) = middle;
	}
	return (float) high;
}

void
flash_learn_grid(const FlashShape *shape, const FlashHash *const *hashes, uint32_t count,
				 FlashGrid *grid)
{
	size_t width = flash_dense_width(shape);
	Sample sample = {count, width, flash_alloc(count * width * sizeof(float)),
					 flash_alloc(width * sizeof(Axis))};

	for (size_t row = 0; row < count; row++)
		flash_scalar_decode(shape, hashes[row], sample.numbers + row * width);
	describe_axes(&sample);

	grid->step = choose_step(&sample, shape->dimensions);
	for (size_t i = 0; i < width; i++)
	{
		double shift = (double) (flash_mix64(flash_mix64(shape->seed) + i) >> 40) * 0x1p-24;

		grid->origins[i] =
			(float) (start_of_levels(sample.axes[i], (FLASH_GRID_LEVELS - 1.0) * grid->step) -
					 shift * grid->step);
	}
	flash_free(sample.axes);
	flash_free(sample.numbers);
}
