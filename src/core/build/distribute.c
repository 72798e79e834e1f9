/*
 * distribute.c
 *	  A distribution sort in place, as in American flag sort.
 *
 * The rows are divided into ranges, and each range has a cursor, before which it has only rows that
 * belong to it.  A row moves to the cursor of its range, which then advances, and the row that was
 * there moves on in turn.  One thread traces that path through the array of places alone, for at
 * most a window's worth of rows at a time.  All threads then shift the rows along it.
 */
#include "core/build/distribute.h"

#include "core/build/fault_in.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define STEPS_PER_TASK 1024
#define STEPS_PER_CHECK 65536

/* The processor's own prefetching cannot follow so many streams. */
#define PREFETCHED_STEPS 8
#define PREFETCHED_PLACES 32

typedef struct Distribution
{
	const FlashSegment *segment;
	uint32_t *places;
	int threads;
	const FlashObserver *observer;

	FlashWindow whole; /* the rows that are being divided into ranges */
	uint32_t range_rows;
	FlashWindow *rest; /* of each range, from its cursor on */
	uint32_t *passed;  /* where each cursor was before the path */

	uint32_t *path; /* the row at each step moves to the next, and the last to the first */
	uint32_t steps;
	uint32_t max_steps;
	char *spare; /* a row for each task */
} Distribution;

/*
 * Traces a path, and moves the places along it.  It starts at the last row of a range's rest, and
 * ends when that is the only place left for the row in hand.  If it is cut short, the row in hand
 * goes there too, but stays part of the rest.
 */
static void
trace_path(Distribution *distribution, FlashWindow *origin)
{
	uint32_t *places = distribution->places;
	uint32_t *path = distribution->path;
	uint32_t first = distribution->whole.first;
	uint32_t last = flash_window_end(distribution->whole) - 1;
	uint32_t range_rows = distribution->range_rows;
	uint32_t max_steps = distribution->max_steps;
	uint32_t steps = 1;
	uint32_t in_hand;

	path[0] = origin->first + --origin->count;
	in_hand = places[path[0]];
	for (;; steps++)
	{
		FlashWindow *rest = &distribution->rest[(in_hand - first) / range_rows];
		uint32_t row = rest->first;
		uint32_t displaced;

		if (rest->count == 0)
			break;
		if (steps == max_steps)
		{
			origin->count++;
			break;
		}
		if (steps % STEPS_PER_CHECK == 0)
			flash_check_interrupts();

		*rest = (FlashWindow){row + 1, rest->count - 1};
		__builtin_prefetch(&places[FLASH_MIN(row + PREFETCHED_PLACES, last)], 1);
		path[steps] = row;
		displaced = places[row];
		places[row] = in_hand;
		in_hand = displaced;
	}
	places[path[0]] = in_hand;
	distribution->steps = steps;
}

/* The rows of a range that are on the path. */
static FlashWindow
passed_rows(const Distribution *distribution, size_t range)
{
	uint32_t first = distribution->passed[range];

	return (FlashWindow){first, distribution->rest[range].first - first};
}

static void
fault_in_range(void *argument, size_t range, int thread)
{
	const Distribution *distribution = argument;

	flash_fault_in(distribution->segment, passed_rows(distribution, range));
}

static void *
row_at(const Distribution *distribution, size_t step)
{
	return flash_segment_row(distribution->segment, distribution->path[step]);
}

/* Copies the row that moves to a task's first step, which another task will overwrite. */
static void
set_aside(void *argument, size_t task, int thread)
{
	const Distribution *distribution = argument;
	size_t size = distribution->segment->layout.row_size;

	memcpy(distribution->spare + task * size,
		   row_at(distribution, (task > 0 ? task * STEPS_PER_TASK : distribution->steps) - 1),
		   size);
}

static void
shift_rows(void *argument, size_t task, int thread)
{
	const Distribution *distribution = argument;
	size_t size = distribution->segment->layout.row_size;
	FlashWindow steps = flash_nth_part((FlashWindow){0, distribution->steps}, STEPS_PER_TASK, task);

	for (size_t step = flash_window_end(steps) - 1; step > steps.first; step--)
	{
		const char *later = row_at(distribution, step - FLASH_MIN(step, PREFETCHED_STEPS));

		for (size_t offset = 0; offset < size; offset += FLASH_CACHE_LINE)
			__builtin_prefetch(later + offset, 1);
		memcpy(row_at(distribution, step), row_at(distribution, step - 1), size);
	}
	memcpy(row_at(distribution, steps.first), distribution->spare + task * size, size);
}

static void
move_some_rows(Distribution *distribution, size_t ranges, FlashWindow *origin)
{
	size_t tasks;

	for (size_t range = 0; range < ranges; range++)
		distribution->passed[range] = distribution->rest[range].first;
	trace_path(distribution, origin);

	tasks = flash_divide_up(distribution->steps, STEPS_PER_TASK);
	flash_parallel_for(fault_in_range, distribution, ranges, distribution->threads);
	flash_parallel_for(set_aside, distribution, tasks, 1);
	flash_parallel_for(shift_rows, distribution, tasks, distribution->threads);
	for (size_t range = 0; range < ranges; range++)
		flash_leave_rows(distribution->observer, FLASH_PASS_DISTRIBUTE,
						 passed_rows(distribution, range));
}

static void
divide(Distribution *distribution, FlashWindow whole, uint32_t range_rows)
{
	size_t ranges = flash_count_parts(whole, range_rows);

	distribution->whole = whole;
	distribution->range_rows = range_rows;
	for (size_t range = 0; range < ranges; range++)
		distribution->rest[range] = flash_nth_part(whole, range_rows, range);

	/* Once the other ranges have their rows, so has the last. */
	for (size_t range = 0; range < ranges - 1; range++)
		while (distribution->rest[range].count > 0)
			move_some_rows(distribution, ranges, &distribution->rest[range]);
}

void
flash_distribute_rows(const FlashSegment *segment, uint32_t *places, FlashDistributionLimits limits,
					  const FlashObserver *observer)
{
	uint32_t window_rows = limits.window_rows;
	uint32_t streams = limits.streams;
	FlashWindow all = {0, segment->header->rows};
	size_t row_size = segment->layout.row_size;
	size_t ranges = FLASH_MIN(flash_count_parts(all, window_rows), streams);
	size_t max_steps = FLASH_MIN(window_rows, ranges * FLASH_HUGE_PAGE_SIZE / row_size) + 1;
	size_t range_rows = window_rows;
	Distribution distribution = {
		.segment = segment,
		.places = places,
		.threads = limits.threads,
		.observer = observer,
		.rest = flash_alloc(ranges * sizeof(FlashWindow)),
		.passed = flash_alloc(ranges * sizeof(uint32_t)),
		.path = flash_alloc(max_steps * sizeof(uint32_t)),
		.max_steps = max_steps,
		.spare = flash_alloc(flash_divide_up(max_steps, STEPS_PER_TASK) * row_size),
	};

	flash_begin_pass(observer, FLASH_PASS_DISTRIBUTE);
	while (range_rows * streams < all.count)
		range_rows *= streams;
	for (; range_rows >= window_rows; range_rows /= streams)
		for (size_t n = 0; n < flash_count_parts(all, range_rows * streams); n++)
			divide(&distribution, flash_nth_part(all, range_rows * streams, n), range_rows);

	flash_free(distribution.spare);
	flash_free(distribution.path);
	flash_free(distribution.passed);
	flash_free(distribution.rest);
}
