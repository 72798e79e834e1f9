/*
 * sample.c
 *	  Lays out the copies of the sampled rows, makes them, and draws from them.
 */
#include "core/ivf/sample.h"

#include "core/util/parallel.h"
#include "core/util/random.h"

/* Each round draws a tenth of the rows, within these limits.  Fewer make uneven cells. */
#define SAMPLED_RATIO 10
#define LEAST_PER_CENTROID 16
#define MOST_PER_CENTROID 32

/* Rows that take no more than this are read where they lie. */
#define SMALL_SIZE ((size_t) 32 << 20)

#define ROWS_PER_TASK 4096

typedef struct Renewal
{
	const FlashSample *sample;
	uint32_t first_round;
} Renewal;

uint32_t
flash_round_rows(const FlashSegmentHeader *header, uint32_t centroids)
{
	return FLASH_MIN(FLASH_MAX(header->rows / SAMPLED_RATIO, centroids * LEAST_PER_CENTROID),
					 centroids * MOST_PER_CENTROID);
}

static FlashSample
own_rows(const FlashSegment *segment)
{
	return (FlashSample){segment, *segment,
						 .round_rows = flash_round_rows(segment->header, segment->header->cells)};
}

FlashSample
flash_sample(const FlashSegment *segment)
{
	const FlashSegmentHeader *header = segment->header;
	const FlashLayout *layout = &segment->layout;
	FlashSample sample = own_rows(segment);

	/* A last block that is not full is left out, since its other lanes must stay zero. */
	size_t room = header->rows / FLASH_BLOCK_ROWS * layout->block_size / layout->row_size;

	if (!flash_has_signatures(segment) || header->rows * layout->row_size <= SMALL_SIZE ||
		room <= FLASH_HELD_OUT_ROWS)
		return sample;

	sample.view.rows = segment->blocks;
	sample.is_copy = true;
	sample.round_rows = FLASH_MIN(sample.round_rows, room - FLASH_HELD_OUT_ROWS);
	if (flash_has_cells(header))
		sample.rounds = FLASH_MIN((room - FLASH_HELD_OUT_ROWS) / sample.round_rows, FLASH_ROUNDS);
	return sample;
}

FlashSample
flash_sample_for_rounds(const FlashSample *sample, uint32_t wanted)
{
	return wanted <= sample->round_rows ? *sample : own_rows(sample->segment);
}

/* The view's rows that a round draws from. */
static FlashWindow
round_window(const FlashSample *sample, uint32_t round)
{
	if (!sample->is_copy)
		return (FlashWindow){0, sample->view.header->rows};
	if (round == FLASH_HELD_OUT)
		return (FlashWindow){0, FLASH_HELD_OUT_ROWS};
	return (FlashWindow){FLASH_HELD_OUT_ROWS + (round - 1) % sample->rounds * sample->round_rows,
						 sample->round_rows};
}

/* Divides so many rows evenly into 'count' strata, and draws one from the nth. */
static uint32_t
draw_row(uint64_t rows, uint32_t count, uint32_t round, uint32_t n)
{
	uint32_t first = (uint32_t) (n * rows / count);
	uint32_t end = (uint32_t) ((n + 1) * rows / count);

	return first + flash_reduce(flash_mix32(n + flash_mix32(round)), end - first);
}

static void
copy_round(const FlashSample *sample, uint32_t round, FlashWindow window)
{
	const FlashSegment *segment = sample->segment;
	uint32_t rows = segment->header->rows;
	FlashWindow copies = round_window(sample, round);

	for (uint32_t n = (uint64_t) window.first * copies.count / rows; n < copies.count; n++)
	{
		uint32_t row = draw_row(rows, copies.count, round, n);

		if (row >= flash_window_end(window))
			break;
		if (row >= window.first)
			memcpy(flash_segment_row(&sample->view, copies.first + n),
				   flash_segment_row(segment, row), segment->layout.row_size);
	}
}

void
flash_copy_to_sample(const FlashSample *sample, FlashWindow window)
{
	for (uint32_t round = FLASH_HELD_OUT; round <= sample->rounds && sample->is_copy; round++)
		copy_round(sample, round, window);
}

static void
renew_rows(void *argument, size_t task, int thread)
{
	const Renewal *renewal = argument;
	const FlashSample *sample = renewal->sample;
	FlashWindow all = {0, sample->segment->header->rows};
	uint32_t last = FLASH_MIN(renewal->first_round + sample->rounds - 1, FLASH_ROUNDS);

	for (uint32_t round = renewal->first_round; round <= last; round++)
		copy_round(sample, round, flash_nth_part(all, ROWS_PER_TASK, task));
}

void
flash_renew_sample(const FlashSample *sample, uint32_t round, int threads)
{
	if (sample->is_copy && round > sample->rounds && (round - 1) % sample->rounds == 0)
		flash_parallel_for(renew_rows, &(Renewal){sample, round},
						   flash_divide_up(sample->segment->header->rows, ROWS_PER_TASK), threads);
}

uint32_t
flash_draw_sample(const FlashSample *sample, uint32_t round, uint32_t wanted, uint32_t *rows)
{
	FlashWindow from = round_window(sample, round);
	uint32_t count = FLASH_MIN(wanted, from.count);

	for (uint32_t n = 0; n < count; n++)
		rows[n] = from.first + draw_row(from.count, count, round, n);
	return count;
}
