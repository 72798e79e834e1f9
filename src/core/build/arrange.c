/*
 * arrange.c
 *	  A permutation that threads apply in place.
 *
 * Rows move along the cycles of the permutation.  Setting aside every 64th row cuts those into
 * chains, which share no place.  The few cycles that have no such row are left to one thread.
 */
#include "core/build/arrange.h"

#include <string.h>

#include "core/build/fault_in.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define SPARE_ROW_RATIO 64

/* A task follows this many chains in turn, so that their cache misses overlap. */
#define CHAINS_AT_ONCE 8
#define CHAINS_PER_TASK 64

/* Rows are numbered from the window's first. */
typedef struct Move
{
	const FlashSegment *segment;
	FlashWindow window;
	const uint32_t *places;
	uint32_t *sources; /* a place that has its row is its own source */
	char *spare;
	size_t chains;
} Move;

static size_t
page_rows(const Move *move)
{
	return FLASH_HUGE_PAGE_SIZE / move->segment->layout.row_size;
}

static void
prepare_rows(void *argument, size_t task, int thread)
{
	const Move *move = argument;
	uint32_t first = move->window.first;
	FlashWindow part = flash_nth_part((FlashWindow){0, move->window.count}, page_rows(move), task);

	flash_fault_in(move->segment, part);
	for (uint32_t row = part.first; row < flash_window_end(part); row++)
		move->sources[move->places[first + row] - first] = row;
}

static void
set_aside(void *argument, size_t task, int thread)
{
	const Move *move = argument;
	size_t size = move->segment->layout.row_size;
	size_t end = FLASH_MIN(move->chains, (task + 1) * CHAINS_PER_TASK);

	for (size_t chain = task * CHAINS_PER_TASK; chain < end; chain++)
		memcpy(move->spare + chain * size,
			   flash_segment_row(move->segment, chain * SPARE_ROW_RATIO), size);
}

/* Fills a place, and returns its source, which is the next to be filled unless it was set aside. */
static uint32_t
fill_place(const Move *move, uint32_t place)
{
	size_t size = move->segment->layout.row_size;
	uint32_t source = move->sources[place];

	memcpy(flash_segment_row(move->segment, place),
		   source % SPARE_ROW_RATIO == 0 ? move->spare + source / SPARE_ROW_RATIO * size
										 : (char *) flash_segment_row(move->segment, source),
		   size);
	move->sources[place] = place;
	return source;
}

static void
prefetch_source(const Move *move, uint32_t place)
{
	uint32_t source = move->sources[place];

	__builtin_prefetch(&move->sources[source]);
	for (size_t offset = 0; offset < move->segment->layout.row_size; offset += FLASH_CACHE_LINE)
		__builtin_prefetch((char *) flash_segment_row(move->segment, source) + offset);
}

static void
follow_chains(void *argument, size_t task, int thread)
{
	const Move *move = argument;
	size_t next = task * CHAINS_PER_TASK;
	size_t end = FLASH_MIN(move->chains, next + CHAINS_PER_TASK);
	uint32_t places[CHAINS_AT_ONCE];
	size_t count = 0;

	while (next < end || count > 0)
	{
		size_t going_on = 0;

		while (next < end && count < CHAINS_AT_ONCE)
			places[count++] = (uint32_t) (next++ * SPARE_ROW_RATIO);
		for (size_t i = 0; i < count; i++)
		{
			uint32_t source = fill_place(move, places[i]);

			if (source % SPARE_ROW_RATIO == 0)
				continue;
			prefetch_source(move, source);
			places[going_on++] = source;
		}
		count = going_on;
	}
}

static void
follow_cycle(const Move *move, uint32_t start)
{
	size_t size = move->segment->layout.row_size;
	uint32_t place = start;

	memcpy(move->spare, flash_segment_row(move->segment, start), size);
	while (move->sources[place] != start)
	{
		flash_check_interrupts();
		place = fill_place(move, place);
	}
	memcpy(flash_segment_row(move->segment, place), move->spare, size);
	move->sources[place] = place;
}

void
flash_arrange_rows(const FlashSegment *segment, FlashWindow window, const uint32_t *places,
				   int threads)
{
	FlashSegment view = flash_window_view(segment, window);
	size_t chains = flash_divide_up(window.count, SPARE_ROW_RATIO);
	size_t tasks = flash_divide_up(chains, CHAINS_PER_TASK);
	Move move = {
		.segment = &view,
		.window = window,
		.places = places,
		.sources = flash_alloc(window.count * sizeof(uint32_t)),
		.spare = flash_alloc(chains * segment->layout.row_size),
		.chains = chains,
	};

	flash_parallel_for(prepare_rows, &move, flash_count_parts(window, page_rows(&move)), threads);
	flash_parallel_for(set_aside, &move, tasks, threads);
	flash_parallel_for(follow_chains, &move, tasks, threads);
	for (uint32_t place = 0; place < window.count; place++)
		if (move.sources[place] != place)
			follow_cycle(&move, place);
	flash_free(move.spare);
	flash_free(move.sources);
}
