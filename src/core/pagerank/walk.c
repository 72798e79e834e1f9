/*
 * walk.c
 *	  Walks on the CPU.
 *
 * A step waits for memory twice, so each thread leads a party of walkers, who take turns.  A party
 * counts in bytes of its own, which stay in the cache, and carries what overflows to its group's
 * board.  With few groups, several parties share one.
 */
#include "core/pagerank/walk.h"

#include <stdatomic.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/parallel.h"

#define PARTY_WALKERS 128
#define SLICE_TURNS (1 << 12)
#define SLICE_NODES ((size_t) 1 << 20)

/* Fewer visits than this are not worth a thread. */
#define LEAST_PARTY_VISITS 1e5

/* A byte that overflows carries this much and keeps as much.  So a lesser one has never carried. */
#define CARRY 128

/* Counters are read in blocks, most of which can be passed over. */
#define BLOCK_NODES 64

/* All boards together take no more, unless there is only one. */
#define BOARD_MEMORY ((size_t) 1 << 30)

typedef struct Party
{
	FlashWalker walkers[PARTY_WALKERS];
	uint32_t active; /* these come first */
	uint64_t visits;
	uint8_t *counts;
} Party;

typedef struct Board
{
	FlashCourse course;
	uint32_t group;
	Party *parties;
	_Atomic uint64_t *carried;
	FlashVisits *best; /* once it is full, a heap with the worst on top */
	size_t best_count;
} Board;

/* The groups that are walked for at once.  Counters are all zero from one round to the next. */
typedef struct Round
{
	const FlashWalks *walks;
	Board *boards;
	size_t board_count;
	size_t parties_each;
	size_t padded_nodes;
	size_t first_node; /* of the slice that is being read */
} Round;

uint64_t
flash_survival(double reset)
{
	return reset < 1 ? -(uint64_t) ceil(reset * 0x1p64) : 0;
}

double
flash_expected_visits(const FlashWalkTerms *terms)
{
	return (double) terms->walks * 0x1p64 / ((double) ~terms->survival + 1);
}

static void *
alloc_zeros(size_t size)
{
	char *memory = flash_alloc(size);

	for (size_t done = 0; done < size; done += SLICE_NODES)
	{
		flash_check_interrupts();
		memset(memory + done, 0, FLASH_MIN(size - done, SLICE_NODES));
	}
	return memory;
}

static uint32_t
drop_finished(FlashWalker *walkers, uint32_t active)
{
	for (uint32_t i = active; i-- > 0;)
		if (walkers[i].walk == walkers[i].end)
			walkers[i] = walkers[--active];
	return active;
}

static void
lead_party(void *argument, size_t task, int thread)
{
	const Round *round = argument;
	const Board *board = &round->boards[task / round->parties_each];
	const FlashCourse course = board->course;
	Party *home = &board->parties[task % round->parties_each];
	Party party = *home;

	for (int turn = 0; turn < SLICE_TURNS && party.active > 0; turn++)
	{
		const uint32_t *slots[PARTY_WALKERS];
		FlashWalker *movers[PARTY_WALKERS];
		uint32_t moving = 0;
		bool has_finisher = false;

		for (uint32_t i = 0; i < party.active; i++)
		{
			FlashWalker *walker = &party.walkers[i];

			if (++party.counts[walker->node] == 0)
			{
				party.counts[walker->node] = CARRY;
				board->carried[walker->node] += CARRY;
			}
			if (flash_walker_leave(walker, &course, &slots[moving]))
			{
				__builtin_prefetch(slots[moving]);
				__builtin_prefetch(slots[moving] + course.width - 1);
				movers[moving++] = walker;
			}
			else
				has_finisher |= walker->walk == walker->end;
		}
		for (uint32_t i = 0; i < moving; i++)
		{
			flash_walker_land(movers[i], slots[i], course.width);
			__builtin_prefetch(&course.firsts[movers[i]->node]);
			__builtin_prefetch(&party.counts[movers[i]->node]);
		}

		party.visits += party.active;
		if (has_finisher)
			party.active = drop_finished(party.walkers, party.active);
	}
	*home = party;
}

static void
sift_down(FlashVisits *heap, size_t count, size_t place)
{
	FlashVisits moved = heap[place];

	for (size_t child; (child = 2 * place + 1) < count; place = child)
	{
		child += child + 1 < count && flash_compare_visits(&heap[child + 1], &heap[child]) > 0;
		if (flash_compare_visits(&heap[child], &moved) < 0)
			break;
		heap[place] = heap[child];
	}
	heap[place] = moved;
}

/* What a node must exceed to be among the best.  Nodes come in order, so a tie is lost. */
static uint64_t
bar_of(const Board *board, size_t top)
{
	return board->best_count < top ? 0 : board->best[0].count;
}

static void
admit(Board *board, size_t top, FlashVisits visits)
{
	if (board->best_count == top)
	{
		board->best[0] = visits;
		sift_down(board->best, top, 0);
		return;
	}
	board->best[board->best_count++] = visits;
	if (board->best_count == top)
		for (size_t place = top / 2; place-- > 0;)
			sift_down(board->best, top, place);
}

static void
read_block(const Round *round, Board *board, size_t first)
{
	size_t top = round->walks->top;
	uint32_t sums[BLOCK_NODES] = {0};
	uint32_t most = 0;

	for (size_t i = 0; i < round->parties_each; i++)
	{
		uint8_t *counts = board->parties[i].counts + first;

		for (size_t j = 0; j < BLOCK_NODES; j++)
			sums[j] += counts[j];
		memset(counts, 0, BLOCK_NODES);
	}
	for (size_t j = 0; j < BLOCK_NODES; j++)
		most = FLASH_MAX(most, sums[j]);
	if (most < CARRY && most <= bar_of(board, top))
		return;

	for (size_t j = 0; j < BLOCK_NODES; j++)
	{
		uint64_t count = sums[j];

		if (count >= CARRY)
			count += atomic_exchange(&board->carried[first + j], 0);
		if (count > bar_of(board, top))
			admit(board, top, (FlashVisits){count, (uint32_t) (first + j), board->group});
	}
}

static void
read_board(void *argument, size_t task, int thread)
{
	const Round *round = argument;
	size_t end = FLASH_MIN(round->first_node + SLICE_NODES, round->padded_nodes);
	Board board = round->boards[task];

	for (size_t first = round->first_node; first < end; first += BLOCK_NODES)
		read_block(round, &board, first);
	round->boards[task] = board;
}

static void
set_out(const Round *round, Board *board, uint32_t group, FlashVisits *best)
{
	const FlashWalks *walks = round->walks;

	board->course =
		flash_course(&walks->terms, walks->edges, walks->starts, walks->group_ids, group);
	board->group = group;
	board->best = best;
	board->best_count = 0;
	for (size_t i = 0; i < round->parties_each; i++)
	{
		Party *party = &board->parties[i];

		for (size_t j = 0; j < PARTY_WALKERS; j++)
			party->walkers[j] =
				flash_walker(&board->course, walks->terms.walks, j * round->parties_each + i,
							 round->parties_each * PARTY_WALKERS);
		party->active = drop_finished(party->walkers, PARTY_WALKERS);
		party->visits = 0;
	}
}

static bool
is_under_way(const Round *round)
{
	for (size_t i = 0; i < round->board_count; i++)
		for (size_t j = 0; j < round->parties_each; j++)
			if (round->boards[i].parties[j].active > 0)
				return true;
	return false;
}

static void
run_round(Round *round, FlashWalks *walks, size_t done, int threads)
{
	for (size_t i = 0; i < round->board_count; i++)
		set_out(round, &round->boards[i], (uint32_t) (walks->first_group + done + i),
				walks->found + walks->found_count + i * walks->top);

	while (is_under_way(round))
		flash_parallel_for(lead_party, round, round->board_count * round->parties_each, threads);
	for (round->first_node = 0; round->first_node < round->padded_nodes;
		 round->first_node += SLICE_NODES)
		flash_parallel_for(read_board, round, round->board_count, threads);

	for (size_t i = 0; i < round->board_count; i++)
	{
		const Board *board = &round->boards[i];

		memmove(walks->found + walks->found_count, board->best,
				board->best_count * sizeof(FlashVisits));
		walks->found_count += board->best_count;
		walks->totals[done + i] = 0;
		for (size_t j = 0; j < round->parties_each; j++)
			walks->totals[done + i] += board->parties[j].visits;
	}
}

void
flash_walk(FlashWalks *walks, int threads)
{
	size_t nodes = flash_round_up(walks->terms.edges.rows, BLOCK_NODES);
	size_t affordable = FLASH_MAX(BOARD_MEMORY / (nodes * sizeof(uint64_t)), 1);
	size_t boards = FLASH_MIN(FLASH_MIN(walks->groups, affordable), (size_t) threads);
	size_t spare_threads = threads / boards;
	size_t parties_each = (size_t) fmin(
		ceil(flash_expected_visits(&walks->terms) / LEAST_PARTY_VISITS), (double) spare_threads);
	Party *parties = flash_alloc(boards * parties_each * sizeof(Party));
	uint8_t *counts = alloc_zeros(boards * parties_each * nodes);
	_Atomic uint64_t *carried = alloc_zeros(boards * nodes * sizeof(uint64_t));
	Round round = {walks, flash_alloc(boards * sizeof(Board)), boards, parties_each, nodes};

	for (size_t i = 0; i < boards * parties_each; i++)
		parties[i].counts = counts + i * nodes;
	for (size_t i = 0; i < boards; i++)
		round.boards[i] =
			(Board){.parties = parties + i * parties_each, .carried = carried + i * nodes};

	walks->found_count = 0;
	for (size_t done = 0; done < walks->groups; done += boards)
	{
		round.board_count = FLASH_MIN(boards, walks->groups - done);
		run_round(&round, walks, done, threads);
	}

	flash_free(round.boards);
	flash_free((void *) carried);
	flash_free(counts);
	flash_free(parties);
}
