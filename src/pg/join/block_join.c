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
	FlashQuestion *questions;
	Round first;
	FlashJoining *joining; /* of the first round, if that has been begun */
} QuestionBlock;

typedef struct SourceSupply
{
	FlashSupply supply;
	FlashPlace next;
} SourceSupply;

/* Two blocks are under way at a time. */
static size_t
block_memory(const FlashSurvey *survey)
{
	return survey->corpus->resources.memory / 2;
}

static uint32
join_size(const FlashSurvey *survey, const FlashPiece *piece, uint32 wanted)
{
	const FlashSegment *segment = flash_piece_segment(survey->corpus, piece);

	return Max(1, flash_join_block_size(segment, wanted, block_memory(survey)));
}

static uint32
first_wanted(const FlashSurvey *survey, const FlashPiece *piece)
{
	return Max(1, Min(survey->wanted, piece->findable));
}

uint32
flash_survey_block_size(const FlashSurvey *survey)
{
	const FlashCorpus *corpus = survey->corpus;
	const FlashPiece *piece = corpus->pieces;
	size_t each = sizeof(FlashQuestion) + sizeof(FlashJoinQuery) + survey->question_size;
	uint32 most = Max(USUAL_BLOCK_SIZE, survey->kept > 0 ? 0 : corpus->findable / RADIUS_BLOCKS);
	size_t fit;

	if (corpus->piece_count > 0)
		each += flash_hash_size(flash_corpus_shape(corpus));
	fit = Max(1, block_memory(survey) / each);
	if (corpus->piece_count > 0 && piece->segment != NULL)
		fit = Min(fit, join_size(survey, piece, first_wanted(survey, piece)));
	return (uint32) Min(most, fit);
}

static Round
first_round(const FlashSurvey *survey, QuestionBlock *block, uint32 number)
{
	const FlashPiece *piece = &survey->corpus->pieces[number];
	Round round = {number, first_wanted(survey, piece), 0, palloc(block->count * sizeof(uint32))};

	for (uint32 i = 0; i < block->count && piece->findable > 0; i++)
	{
		block->questions[i].seen = -INFINITY;
		if (!survey->looks_ahead || block->questions[i].place.piece <= number)
			round.numbers[round.count++] = i;
	}
	return round;
}

static FlashJoining *
begin_join(const FlashSurvey *survey, const QuestionBlock *block, Round *round)
{
	FlashCorpus *corpus = survey->corpus;
	const FlashPiece *piece = &corpus->pieces[round->piece];
	FlashJoinQuery *queries = palloc(round->count * sizeof(FlashJoinQuery));
	FlashResources *resources = palloc(sizeof(FlashResources));
	FlashJoin join = {
		.segment = flash_piece_segment(corpus, piece),
		.allowed = piece->findable < piece->count ? piece->allowed : NULL,
		.metric = corpus->terms.metric,
		.recall = corpus->recall,
		.rounding = corpus->terms.exact
						? flash_column_rounding(corpus->roster->index, flash_corpus_shape(corpus),
												corpus->recall)
						: 0,
		.trusts_estimates = !corpus->terms.exact,
		.looks_ahead = survey->looks_ahead,
		.wanted = round->wanted,
		.kept = Min(survey->kept, round->wanted),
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
		const FlashQuestion *question = &block->questions[round->numbers[i]];
		bool is_here = question->row != FLASH_NO_ROW && question->place.piece == round->piece;

		queries[i] = (FlashJoinQuery){
			question->hash, is_here ? question->place.position : FLASH_NO_ROW, question->limit};
	}

	/* The service knows only the segments that are files. */
	*resources = corpus->resources;
	if (piece->loose != NULL)
		resources->device = NULL;
	return flash_join_begin(&join, resources);
}

/* Asks memory for the numbers of one question's matches, and for the TIDs of the one before. */
static void
prefetch_rows(const FlashCorpus *corpus, const FlashPiece *piece, const FlashMatches *matches,
			  uint32 question)
{
	const size_t *starts = &matches->starts[question];

	for (size_t i = starts[0]; i < Min(starts[1], starts[0] + PREFETCHED_MATCHES); i++)
		__builtin_prefetch(&piece->rows[matches->matches[i].row]);
	if (corpus->terms.exact)
		for (size_t i = starts[-1]; i < Min(starts[0], starts[-1] + PREFETCHED_MATCHES); i++)
			__builtin_prefetch(&corpus->roster->members[piece->rows[matches->matches[i].row]]);
}

/* Adds the questions that need more to 'again', whose numbers may overlay those already read. */
static void
consume_matches(FlashSurvey *survey, QuestionBlock *block, const Round *round,
				const FlashMatches *matches, Round *again)
{
	FlashCorpus *corpus = survey->corpus;
	FlashPiece *piece = &corpus->pieces[round->piece];
	FlashReply *replies = flash_alloc(round->count * sizeof(FlashReply));

	for (uint32 i = 0; i < round->count; i++)
	{
		FlashQuestion *question = &block->questions[round->numbers[i]];
		bool has_more = round->wanted < round->findable && matches->frontiers[i] <= question->limit;

		replies[i] = (FlashReply){.question = question,
								  .number = round->numbers[i],
								  .piece = piece,
								  .matches = matches->matches + matches->starts[i],
								  .count = matches->starts[i + 1] - matches->starts[i],
								  .frontier = has_more ? matches->frontiers[i] : INFINITY};
	}
	if (survey->study)
		survey->study(survey, replies, round->count);

	for (uint32 i = 0; i < round->count; i++)
	{
		const FlashReply *reply = &replies[i];

		CHECK_FOR_INTERRUPTS();
		if (survey->study == NULL && i + 2 < round->count)
			prefetch_rows(corpus, piece, matches, i + 2);
		flash_aim_at_row(corpus->values, reply->question->row);
		if (!survey->consume(survey, reply) && reply->frontier < INFINITY)
			again->numbers[again->count++] = reply->number;
		reply->question->seen = reply->frontier;
	}
	pfree(replies);
}

static Round
next_round(const FlashSurvey *survey, const Round *round)
{
	uint32 most = Max(1, survey->corpus->pieces[round->piece].findable);

	return (Round){round->piece, Min((uint64) round->wanted * GROWTH, most), 0, round->numbers,
				   true};
}

/* Runs a round, in as many joins as memory demands, and then those that follow from it. */
static void
run_rounds(FlashSurvey *survey, QuestionBlock *block, Round round)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash join", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	while (round.count > 0)
	{
		uint32 size = join_size(survey, &survey->corpus->pieces[round.piece], round.wanted);
		Round again = next_round(survey, &round);

		for (size_t first = 0; first < round.count; first += size)
		{
			Round part = {round.piece, round.wanted, Min(size, round.count - first),
						  round.numbers + first, round.is_repeat};
			FlashMatches matches = flash_join_finish(begin_join(survey, block, &part));

			consume_matches(survey, block, &part, &matches, &again);
			MemoryContextReset(context);
		}
		round = again;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	pfree(round.numbers);
}

static void
begin_block(FlashSurvey *survey, FlashSupply *supply, QuestionBlock *block, uint32 size)
{
	FlashCorpus *corpus = survey->corpus;

	MemoryContextReset(block->context);
	MemoryContextSwitchTo(block->context);
	block->questions = palloc(size * sizeof(FlashQuestion));
	block->count = supply->next(supply, corpus, block->questions, size);
	block->joining = NULL;
	for (uint32 i = 0; i < block->count; i++)
		block->questions[i].limit = corpus->terms.max_distance;

	if (corpus->piece_count == 0 || corpus->pieces[0].segment == NULL)
		return;
	block->first = first_round(survey, block, 0);
	if (block->first.count > 0)
		block->joining = begin_join(survey, block, &block->first);
}

static void
finish_block(FlashSurvey *survey, QuestionBlock *block, const FlashMatches *first_matches)
{
	uint32 piece = 0;

	if (first_matches->starts != NULL)
	{
		Round again = next_round(survey, &block->first);

		consume_matches(survey, block, &block->first, first_matches, &again);
		run_rounds(survey, block, again);
		piece++;
	}
	for (; piece < survey->corpus->piece_count; piece++)
		run_rounds(survey, block, first_round(survey, block, piece));

	if (survey->conclude)
		survey->conclude(survey, block->questions, block->count);
	flash_gauge_advance(survey->corpus->gauge, block->count);
}

void
flash_survey_run(FlashSurvey *survey, FlashSupply *supply)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 size = flash_survey_block_size(survey);
	QuestionBlock blocks[2];

	for (int i = 0; i < 2; i++)
		blocks[i].context = AllocSetContextCreate(caller, "flash block", ALLOCSET_DEFAULT_SIZES);

	begin_block(survey, supply, &blocks[0], size);
	for (int turn = 0; blocks[turn].count > 0; turn = !turn)
	{
		QuestionBlock *block = &blocks[turn];
		FlashMatches matches = {0};

		MemoryContextSwitchTo(block->context);
		if (block->joining != NULL)
			matches = flash_join_finish(block->joining);
		begin_block(survey, supply, &blocks[!turn], size);

		MemoryContextSwitchTo(block->context);
		finish_block(survey, block, &matches);
	}

	MemoryContextSwitchTo(caller);
	for (int i = 0; i < 2; i++)
		MemoryContextDelete(blocks[i].context);
}

FlashQuestion
flash_row_question(FlashCorpus *corpus, FlashPlace place)
{
	const FlashPiece *piece = &corpus->pieces[place.piece];
	const FlashHash *hash = flash_segment_hash(flash_piece_segment(corpus, piece), place.position);

	if (piece->segment == NULL)
	{
		size_t size = flash_hash_size(flash_corpus_shape(corpus));

		hash = memcpy(palloc(size), hash, size);
	}
	return (FlashQuestion){.hash = hash, .row = piece->rows[place.position], .place = place};
}

static uint32
next_sources(FlashSupply *supply, FlashCorpus *corpus, FlashQuestion *questions, uint32 most)
{
	FlashPlace *next = &((SourceSupply *) supply)->next;
	uint32 count = 0;

	for (; next->piece < corpus->piece_count; *next = (FlashPlace){next->piece + 1, 0})
	{
		const FlashPiece *piece = &corpus->pieces[next->piece];

		for (; next->position < piece->count; next->position++)
		{
			CHECK_FOR_INTERRUPTS();
			if (count == most)
				return count;
			if (piece->roles[next->position] & FLASH_SOURCE)
				questions[count++] = flash_row_question(corpus, *next);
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
