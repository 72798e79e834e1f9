/*
 * near_copies.c
 *	  Measures a source against the rows that follow it in its segment, where their codes are alike.
 *
 * A segment's rows are sorted into cells, so a great number of near-copies fill whole cells and lie
 * next to each other.  A join would compare each of them with all the others.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "pg/join/near_copies.h"
#include "pg/join/rerank_batch.h"
#include "pg/join/temp_segment.h"

/* A segment is examined in windows of at least so many positions. */
#define MIN_WINDOW 64

/* The most pairs that are measured together.  No more neighbours than this are looked for. */
#define MAX_PAIRS (1 << 16)

typedef struct NearCopies
{
	FlashJoinInput *input;
	FlashInnerSegment *inner;
	FlashNeighbourSink sink;
	void *argument;
	uint32 k;

	/* The sources that wait to be measured, and k rows for each. */
	uint32 count;
	uint32 *positions;
	uint32 *others;
} NearCopies;

/* The codes of near-copies differ only in how their coordinates were rounded. */
static bool
are_alike(const FlashSegment *segment, uint32 a, uint32 b)
{
	uint32 width = flash_dense_width(&segment->header->shape);
	int8 buffers[2][FLASH_MAX_WIDTH];
	const int8 *x = flash_dense_levels(flash_segment_hash(segment, a), width, buffers[0]);
	const int8 *y = flash_dense_levels(flash_segment_hash(segment, b), width, buffers[1]);

	for (uint32 i = 0; i < width; i++)
		if (abs(x[i] - y[i]) > 1)
			return false;
	return true;
}

static int
compare_neighbours(const void *left, const void *right)
{
	const FlashNeighbour *a = left;
	const FlashNeighbour *b = right;

	if (a->distance != b->distance)
		return a->distance < b->distance ? -1 : 1;
	return (a->row > b->row) - (a->row < b->row);
}

static void
answer_if_tied(const NearCopies *state, uint32 number, const double *distances,
			   FlashNeighbour *neighbours)
{
	FlashJoinInput *input = state->input;
	uint32 position = state->positions[number];
	uint32 first = number * state->k;

	for (uint32 i = 0; i < state->k; i++)
	{
		neighbours[i] = (FlashNeighbour){distances[first + i], state->others[first + i]};
		if (!flash_ties_with_zero(&input->request, neighbours[i].distance) ||
			neighbours[i].distance > input->request.radius)
			return;
	}
	qsort(neighbours, state->k, sizeof(FlashNeighbour), compare_neighbours);
	state->sink(state->argument, &(FlashBatchQuery){.row = state->inner->rows[position]},
				neighbours, state->k);
	state->inner->roles[position] &= ~FLASH_SOURCE;
	input->sources--;
	flash_progress_slot_advance(input->progress, 1);
}

static void
measure_waiting(NearCopies *state)
{
	uint32 pairs = state->count * state->k;
	FlashSortItem *items = flash_alloc(pairs * sizeof(FlashSortItem));
	double *distances = flash_alloc(pairs * sizeof(double));
	FlashNeighbour *neighbours = flash_alloc(state->k * sizeof(FlashNeighbour));

	for (uint32 i = 0; i < pairs; i++)
		items[i] = (FlashSortItem){state->inner->rows[state->positions[i / state->k]],
								   state->others[i], i};
	flash_rerank_pairs(state->input, items, pairs, distances);
	for (uint32 number = 0; number < state->count; number++)
		answer_if_tied(state, number, distances, neighbours);

	state->count = 0;
	pfree(neighbours);
	pfree(distances);
	pfree(items);
}

/* Each source gets the next k findable rows of the window, which is read as a ring. */
static void
add_window(NearCopies *state, uint32 first, uint32 end)
{
	const FlashInnerSegment *inner = state->inner;

	if (flash_count_allowed(inner->allowed, first, end) <= state->k)
		return;
	for (uint32 position = first; position < end; position++)
	{
		uint32 *others = state->others + (size_t) state->count * state->k;
		uint32 other = position;

		if (!(inner->roles[position] & FLASH_SOURCE))
			continue;
		for (uint32 found = 0; found < state->k;)
		{
			other = other + 1 < end ? other + 1 : first;
			if (flash_is_allowed(inner->allowed, other))
				others[found++] = inner->rows[other];
		}
		state->positions[state->count++] = position;
		if ((state->count + 1) * state->k > MAX_PAIRS)
			measure_waiting(state);
	}
}

/* A window is long enough to have twice the findable rows that a source needs. */
static void
examine_segment(NearCopies *state)
{
	const FlashInnerSegment *inner = state->inner;
	uint64 size = Max(MIN_WINDOW, (uint64) 2 * (state->k + 1) * inner->count / inner->findable);
	uint64 windows = inner->count / size;

	for (uint64 window = 0; window < windows; window++)
	{
		const FlashSegment *segment = flash_get_segment(state->input, inner);
		uint32 first = window * inner->count / windows;
		uint32 end = (window + 1) * inner->count / windows;

		CHECK_FOR_INTERRUPTS();
		if (are_alike(segment, first, end - 1) &&
			are_alike(segment, first, first + (end - first) / 2))
			add_window(state, first, end);
	}
	if (state->count > 0)
		measure_waiting(state);
}

void
flash_answer_near_copies(FlashJoinInput *input, FlashNeighbourSink sink, void *argument)
{
	NearCopies state = {input, .sink = sink, .argument = argument, .k = input->request.k};

	if (input->reranker->type->kind != FLASH_DENSE || !flash_ties_with_zero(&input->request, 0) ||
		state.k > MAX_PAIRS || input->findable < FLASH_CROWDED_TIES)
		return;

	state.positions = flash_alloc(MAX_PAIRS * sizeof(uint32));
	state.others = flash_alloc(MAX_PAIRS * sizeof(uint32));
	for (state.inner = input->segments; state.inner < input->segments + input->segment_count;
		 state.inner++)
		if (state.inner->findable >= FLASH_CROWDED_TIES)
			examine_segment(&state);
	pfree(state.others);
	pfree(state.positions);
}
