/*
 * arrange.c
 *	  A counting sort, and a permutation that threads apply in place.
 *
 * Rows move along the cycles of the permutation.  Setting aside every 64th row cuts those into
 * chains, which share no place.  The few cycles that have no such row are left to one thread.
 */
#include "core/ivf/arrange.h"

#include <string.h>

#include "core/util/host.h"
#include "core/util/parallel.h"

#define ROWS_PER_CHECK 65536

/* A task follows this many chains in turn, so that their cache misses overlap. */
#define CHAINS_AT_ONCE 8
#define CHAINS_PER_TASK 64

typedef struct Move
{
	const FlashSegment *segment;
	uint32_t *sources; /* a place that has its row is its own source */
	char *spare;
	size_t chains;
} Move;

void
flash_list_by_cell(const FlashAssignment *assignment, uint32_t *starts, uint32_t *list)
{
	uint32_t cells = assignment->pack.count;

	memset(starts, 0, (cells + 1) * sizeof(uint32_t));
	for (uint32_t n = 0; n < assignment->count; n++)
		starts[assignment->cells[n]]++;
	for (uint32_t cell = 0; cell < cells; cell++)
		starts[cell + 1] += starts[cell];
	for (uint32_t n = assignment->count; n-- > 0;)
	{
		if (n % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		list[--starts[assignment->cells[n]]] = flash_assigned_row(assignment, n);
	}
}

static void
set_aside(void *argument, size_t task, int thread)
{
	const Move *move = argument;
	size_t size = move->segment->layout.row_size;
	size_t end = FLASH_MIN(move->chains, (task + 1) * CHAINS_PER_TASK);

	for (size_t chain = task * CHAINS_PER_TASK; chain < end; chain++)
		memcpy(move->spare + chain * size,
			   flash_segment_row(move->segment, chain * FLASH_SPARE_ROW_RATIO), size);
}

/* Fills a place, and returns its source, which is the next to be filled unless it was set aside. */
static uint32_t
fill_place(const Move *move, uint32_t place)
{
	size_t size = move->segment->layout.row_size;
	uint32_t source = move->sources[place];

	memcpy(flash_segment_row(move->segment, place),
		   source % FLASH_SPARE_ROW_RATIO == 0 ? move->spare + source / FLASH_SPARE_ROW_RATIO * size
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
			places[count++] = (uint32_t) (next++ * FLASH_SPARE_ROW_RATIO);
		for (size_t i = 0; i < count; i++)
		{
			uint32_t source = fill_place(move, places[i]);

			if (source % FLASH_SPARE_ROW_RATIO == 0)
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
flash_move_rows(const FlashSegment *segment, uint32_t *sources, char *spare, int threads)
{
	uint32_t rows = segment->header->rows;
	Move move = {segment, sources, spare, flash_divide_up(rows, FLASH_SPARE_ROW_RATIO)};
	size_t tasks = flash_divide_up(move.chains, CHAINS_PER_TASK);

	flash_parallel_for(set_aside, &move, tasks, threads);
	flash_parallel_for(follow_chains, &move, tasks, threads);
	for (uint32_t place = 0; place < rows; place++)
		if (sources[place] != place)
			follow_cycle(&move, place);
}
