/*
 * block_join.c
 *	  Joins blocks of questions with pieces, and asks again where a consumer needs more.
 *
 * A block goes to one piece after another, the largest first, so that the limits which that sets
 * leave little to find in the others.  The next block's first join runs on the device meanwhile.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/join/block_join.h"
#include "pg/types/column.h"

/* Enough to fill a device, and few enough that most of a long run overlaps with it. */
#define USUAL_BLOCK_SIZE 32768

/* A join within a narrow radius costs little more than its pass over the rows, so it takes more. */
#define RADIUS_BLOCKS 4

/* The matches of a question whose rows are asked for ahead of time. */
#define PREFETCHED_MATCHES 16

/* How much more is wanted of each further round. */
#define GROWTH 4

/* Some of a block's questions, put to one piece. */
typedef struct Round
{
	uint32 piece;
	uint32 wanted;
	uint32 count;
	uint32 *numbers;
	bool is_repeat;
	uint32 findable; /* in the piece, when the join was begun */
} Round;

typedef struct QuestionBlock
{
	MemoryContext context;
	uint32 count;
	FlashBatchQuery *questions;
	Round first;
	FlashPendingJoin *joining; /* of the first round, if that has been begun */
} QuestionBlock;

typedef struct SourceSupply
{
	FlashSupply supply;
	FlashPlace next;
} SourceSupply;

/* Two blocks are under way at a time. */
static size_t
block_memory(const FlashBlockJoin *block_join)
{
	return block_join->input->resources.memory / 2;
}

static uint32
join_size(const FlashBlockJoin *block_join, const FlashPiece *piece, uint32 wanted)
{
	const FlashSegment *segment = flash_piece_segment(block_join->input, piece);

	return Max(1, flash_join_block_size(segment, wanted, block_memory(block_join)));
}

static uint32
first_wanted(const FlashBlockJoin *block_join, const FlashPiece *piece)
{
	return Max(1, Min(block_join->wanted, piece->findable));
}

uint32
flash_block_join_block_size(const FlashBlockJoin *block_join)
{
	const FlashJoinInput *input = block_join->input;
	const FlashPiece *piece = input->pieces;
	size_t each = sizeof(FlashBatchQuery) + sizeof(FlashJoinQuery) + block_join->question_size;
	uint32 most = Max(USUAL_BLOCK_SIZE, block_join->kept > 0 ? 0 : input->findable / RADIUS_BLOCKS);
	size_t fit;

	if (input->piece_count > 0)
		each += flash_hash_size(flash_join_input_shape(input));
	fit = Max(1, block_memory(block_join) / each);
	if (input->piece_count > 0 && piece->segment != NULL)
		fit = Min(fit, join_size(block_join, piece, first_wanted(block_join, piece)));
	return (uint32) Min(most, fit);
}

static Round
first_round(const FlashBlockJoin *block_join, QuestionBlock *block, uint32 number)
{
	const FlashPiece *piece = &block_join->input->pieces[number];
	Round round = {number, first_wanted(block_join, piece), 0,
				   palloc(block->count * sizeof(uint32))};

	for (uint32 i = 0; i < block->count && piece->findable > 0; i++)
	{
		block->questions[i].seen = -INFINITY;
		if (!block_join->looks_ahead || block->questions[i].place.piece <= number)
			round.numbers[round.count++] = i;
	}
	return round;
}

static FlashPendingJoin *
begin_join(const FlashBlockJoin *block_join, const QuestionBlock *block, Round *round)
{
	FlashJoinInput *input = block_join->input;
	const FlashPiece *piece = &input->pieces[round->piece];
	FlashJoinQuery *queries = palloc(round->count * sizeof(FlashJoinQuery));
	FlashResources *resources = palloc(sizeof(FlashResources));
	FlashJoin join = {
		.segment = flash_piece_segment(input, piece),
		.allowed = piece->findable < piece->count ? piece->allowed : NULL,
		.metric = input->terms.metric,
		.recall = input->recall,
		.rounding = input->terms.exact
						? flash_column_rounding(input->rowset->index, flash_join_input_shape(input),
												input->recall)
						: 0,
		.trusts_estimates = !input->terms.exact,
		.looks_ahead = block_join->looks_ahead,
		.wanted = round->wanted,
		.kept = Min(block_join->kept, round->wanted),
		.count = round->count,
		.queries = queries,
	};

	/* Rows are struck out meanwhile.  Where some were, others near them may be as well. */
	round->findable = piece->findable;
	if (piece->known != NULL && join.allowed != NULL)
	{
		size_t size = flash_divide_up(piece->count, 32) * sizeof(uint32);

		join.allowed = memcpy(flash_alloc(size), piece->allowed, size);
		join.kept = round->is_repeat ? 0 : join.kept;
	}

	for (uint32 i = 0; i < round->count; i++)
	{
		const FlashBatchQuery *question = &block->questions[round->numbers[i]];
		bool is_here = question->row != FLASH_NO_ROW && question->place.piece == round->piece;

		queries[i] = (FlashJoinQuery){
			question->hash, is_here ? question->place.position : FLASH_NO_ROW, question->limit};
	}

	/* The service knows only the segments that are files. */
	*resources = input->resources;
	if (piece->loose != NULL)
		resources->device = NULL;
	return flash_join_begin(&join, resources);
}

/* Asks memory for the numbers of one question's matches, and for the TIDs of the one before. */
static void
prefetch_rows(const FlashJoinInput *input, const FlashPiece *piece, const FlashMatches *matches,
			  uint32 question)
{
	const size_t *starts = &matches->starts[question];

	for (size_t i = starts[0]; i < Min(starts[1], starts[0] + PREFETCHED_MATCHES); i++)
		__builtin_prefetch(&piece->rows[matches->matches[i].row]);
	if (input->terms.exact)
		for (size_t i = starts[-1]; i < Min(starts[0], starts[-1] + PREFETCHED_MATCHES); i++)
			__builtin_prefetch(&input->rowset->members[piece->rows[matches->matches[i].row]]);
}

/* Adds the questions that need more to 'again', whose numbers may overlay those already read. */
static void
consume_matches(FlashBlockJoin *block_join, QuestionBlock *block, const Round *round,
				const FlashMatches *matches, Round *again)
{
	FlashJoinInput *input = block_join->input;
	FlashPiece *piece = &input->pieces[round->piece];
	FlashBlockReply *replies = flash_alloc(round->count * sizeof(FlashBlockReply));

	for (uint32 i = 0; i < round->count; i++)
	{
		FlashBatchQuery *question = &block->questions[round->numbers[i]];
		bool has_more = round->wanted < round->findable && matches->frontiers[i] <= question->limit;

		replies[i] = (FlashBlockReply){.question = question,
									   .number = round->numbers[i],
									   .piece = piece,
									   .matches = matches->matches + matches->starts[i],
									   .count = matches->starts[i + 1] - matches->starts[i],
									   .frontier = has_more ? matches->frontiers[i] : INFINITY};
	}
	if (block_join->study)
		block_join->study(block_join, replies, round->count);

	for (uint32 i = 0; i < round->count; i++)
	{
		const FlashBlockReply *reply = &replies[i];

		CHECK_FOR_INTERRUPTS();
		if (block_join->study == NULL && i + 2 < round->count)
			prefetch_rows(input, piece, matches, i + 2);
		flash_aim_at_row(input->values, reply->question->row);
		if (!block_join->consume(block_join, reply) && reply->frontier < INFINITY)
			again->numbers[again->count++] = reply->number;
		reply->question->seen = reply->frontier;
	}
	pfree(replies);
}

static Round
next_round(const FlashBlockJoin *block_join, const Round *round)
{
	uint32 most = Max(1, block_join->input->pieces[round->piece].findable);

	return (Round){round->piece, Min((uint64) round->wanted * GROWTH, most), 0, round->numbers,
				   true};
}

/* Runs a round, in as many joins as memory demands, and then those that follow from it. */
static void
run_rounds(FlashBlockJoin *block_join, QuestionBlock *block, Round round)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash join", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	while (round.count > 0)
	{
		uint32 size = join_size(block_join, &block_join->input->pieces[round.piece], round.wanted);
		Round again = next_round(block_join, &round);

		for (size_t first = 0; first < round.count; first += size)
		{
			Round part = {round.piece, round.wanted, Min(size, round.count - first),
						  round.numbers + first, round.is_repeat};
			FlashMatches matches = flash_join_finish(begin_join(block_join, block, &part));

			consume_matches(block_join, block, &part, &matches, &again);
			MemoryContextReset(context);
		}
		round = again;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	pfree(round.numbers);
}

static void
begin_block(FlashBlockJoin *block_join, FlashSupply *supply, QuestionBlock *block, uint32 size)
{
	FlashJoinInput *input = block_join->input;

	MemoryContextReset(block->context);
	MemoryContextSwitchTo(block->context);
	block->questions = palloc(size * sizeof(FlashBatchQuery));
	block->count = supply->next(supply, input, block->questions, size);
	block->joining = NULL;
	for (uint32 i = 0; i < block->count; i++)
		block->questions[i].limit = input->terms.max_distance;

	if (input->piece_count == 0 || input->pieces[0].segment == NULL)
		return;
	block->first = first_round(block_join, block, 0);
	if (block->first.count > 0)
		block->joining = begin_join(block_join, block, &block->first);
}

static void
finish_block(FlashBlockJoin *block_join, QuestionBlock *block, const FlashMatches *first_matches)
{
	uint32 piece = 0;

	if (first_matches->starts != NULL)
	{
		Round again = next_round(block_join, &block->first);

		consume_matches(block_join, block, &block->first, first_matches, &again);
		run_rounds(block_join, block, again);
		piece++;
	}
	for (; piece < block_join->input->piece_count; piece++)
		run_rounds(block_join, block, first_round(block_join, block, piece));

	if (block_join->conclude)
		block_join->conclude(block_join, block->questions, block->count);
	flash_progress_slot_advance(block_join->input->gauge, block->count);
}

void
flash_block_join_run(FlashBlockJoin *block_join, FlashSupply *supply)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 size = flash_block_join_block_size(block_join);
	QuestionBlock blocks[2];

	for (int i = 0; i < 2; i++)
		blocks[i].context = AllocSetContextCreate(caller, "flash block", ALLOCSET_DEFAULT_SIZES);

	begin_block(block_join, supply, &blocks[0], size);
	for (int turn = 0; blocks[turn].count > 0; turn = !turn)
	{
		QuestionBlock *block = &blocks[turn];
		FlashMatches matches = {0};

		MemoryContextSwitchTo(block->context);
		if (block->joining != NULL)
			matches = flash_join_finish(block->joining);
		begin_block(block_join, supply, &blocks[!turn], size);

		MemoryContextSwitchTo(block->context);
		finish_block(block_join, block, &matches);
	}

	MemoryContextSwitchTo(caller);
	for (int i = 0; i < 2; i++)
		MemoryContextDelete(blocks[i].context);
}

FlashBatchQuery
flash_row_question(FlashJoinInput *input, FlashPlace place)
{
	const FlashPiece *piece = &input->pieces[place.piece];
	const FlashHash *hash = flash_segment_hash(flash_piece_segment(input, piece), place.position);

	if (piece->segment == NULL)
	{
		size_t size = flash_hash_size(flash_join_input_shape(input));

		hash = memcpy(palloc(size), hash, size);
	}
	return (FlashBatchQuery){.hash = hash, .row = piece->rows[place.position], .place = place};
}

static uint32
next_sources(FlashSupply *supply, FlashJoinInput *input, FlashBatchQuery *questions, uint32 most)
{
	FlashPlace *next = &((SourceSupply *) supply)->next;
	uint32 count = 0;

	for (; next->piece < input->piece_count; *next = (FlashPlace){next->piece + 1, 0})
	{
		const FlashPiece *piece = &input->pieces[next->piece];

		for (; next->position < piece->count; next->position++)
		{
			CHECK_FOR_INTERRUPTS();
			if (count == most)
				return count;
			if (piece->roles[next->position] & FLASH_SOURCE)
				questions[count++] = flash_row_question(input, *next);
		}
	}
	return count;
}

FlashSupply *
flash_supply_sources(void)
{
	SourceSupply *sources = palloc0(sizeof(SourceSupply));

	sources->supply.next = next_sources;
	return &sources->supply;
}
