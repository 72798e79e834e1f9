/*
 * block_join.c
 *	  Joins blocks of queries with segments, and searches again where a consumer needs more rows.
 *
 * A block visits the segments from the largest to the smallest, because the distance limits that
 * the largest sets leave little to find in the others.  While the backend consumes one block's
 * matches, the device runs the next block's first join.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/join/block_join.h"
#include "pg/join/temp_segment.h"

/* Enough queries to fill a device, and few enough that the backend's work overlaps with it. */
#define USUAL_BLOCK_SIZE 32768

/*
 * A join within a narrow radius costs little more than its pass over the rows, so it uses larger
 * blocks: about this many for the whole input.
 */
#define RADIUS_BLOCKS 4

/* The matches of a query whose rows are prefetched. */
#define PREFETCHED_MATCHES 16

/* The factor by which each further round asks for more matches. */
#define GROWTH 4

/* One search of one segment, for some of a block's queries. */
typedef struct Round
{
	uint32 segment;
	uint32 wanted;
	uint32 count;
	uint32 *numbers; /* of the queries, in their block */
	bool is_repeat;
	uint32 findable;	  /* in the segment, when the join began */
	uint64 most_features; /* of any query and any row together */
} Round;

typedef struct QueryBlock
{
	MemoryContext context;
	uint32 count;
	FlashBatchQuery *queries;
	Round first;
	FlashPendingJoin *joining; /* of the first round, if that has been begun */
} QueryBlock;

typedef struct SourceStream
{
	FlashQueryStream stream;
	FlashLocation next;
	FlashSourceTest test;
	void *argument;
} SourceStream;

static uint32
join_size(const FlashBlockJoin *block_join, const FlashInnerSegment *inner, uint32 wanted)
{
	const FlashSegment *segment = flash_get_segment(block_join->input, inner);

	return Max(1, flash_join_block_size(segment, wanted, flash_block_memory(block_join->input)));
}

static uint32
first_wanted(const FlashBlockJoin *block_join, const FlashInnerSegment *inner)
{
	return Max(1, Min(block_join->wanted, inner->findable));
}

uint32
flash_block_join_block_size(const FlashBlockJoin *block_join)
{
	const FlashJoinInput *input = block_join->input;
	const FlashInnerSegment *inner = input->segments;
	size_t each = sizeof(FlashBatchQuery) + sizeof(FlashJoinQuery) + block_join->query_size;
	uint32 most = Max(USUAL_BLOCK_SIZE, block_join->kept > 0 ? 0 : input->findable / RADIUS_BLOCKS);
	size_t fit;

	if (input->segment_count > 0)
		each += flash_hash_size(flash_join_input_shape(input));
	fit = Max(1, flash_block_memory(input) / each);
	if (input->segment_count > 0 && inner->segment != NULL)
		fit = Min(fit, join_size(block_join, inner, first_wanted(block_join, inner)));
	return (uint32) Min(most, fit);
}

static Round
first_round(const FlashBlockJoin *block_join, QueryBlock *block, uint32 number)
{
	const FlashInnerSegment *inner = &block_join->input->segments[number];
	Round round = {number, first_wanted(block_join, inner), 0,
				   palloc(block->count * sizeof(uint32))};

	for (uint32 i = 0; i < block->count && inner->findable > 0; i++)
	{
		block->queries[i].seen = -INFINITY;
		if (!block_join->looks_ahead || block->queries[i].location.segment <= number)
			round.numbers[round.count++] = i;
	}
	return round;
}

static FlashPendingJoin *
begin_join(const FlashBlockJoin *block_join, const QueryBlock *block, Round *round)
{
	FlashJoinInput *input = block_join->input;
	const FlashInnerSegment *inner = &input->segments[round->segment];
	FlashJoinQuery *join_queries = palloc(round->count * sizeof(FlashJoinQuery));
	FlashResources *resources = palloc(sizeof(FlashResources));
	uint64 most_features = 0;
	FlashJoin join = {
		.segment = flash_get_segment(input, inner),
		.allowed.bitmap = inner->findable < inner->count ? inner->allowed : NULL,
		.metric = input->request.metric,
		.recall = input->request.recall,
		.trusts_estimates = input->request.trusts_estimates,
		.looks_ahead = block_join->looks_ahead,
		.wanted = round->wanted,
		.kept = Min(block_join->kept, round->wanted),
		.count = round->count,
		.queries = join_queries,
	};

	/*
	 * Invisible rows are disallowed while the join runs, so it needs a copy of the bitmap.  Near a
	 * row that was invisible there may be others, so a repeated round may keep any of its matches.
	 */
	round->findable = inner->findable;
	if (inner->known != NULL && join.allowed.bitmap != NULL)
	{
		size_t size = flash_bitmap_size(inner->count);

		join.allowed.bitmap = memcpy(flash_alloc(size), inner->allowed, size);
		join.kept = round->is_repeat ? 0 : join.kept;
	}

	for (uint32 i = 0; i < round->count; i++)
	{
		const FlashBatchQuery *query = &block->queries[round->numbers[i]];
		bool is_here = query->row != FLASH_NO_ROW && query->location.segment == round->segment;

		join_queries[i] =
			(FlashJoinQuery){query->hash, is_here ? query->location.position : FLASH_NO_ROW,
							 query->limit, query->features};
		if (query->features != NULL)
			most_features = Max(most_features, query->features->count);
	}
	round->most_features = most_features + join.segment->header->features.most;

	/* The service knows only the segments that are files. */
	*resources = input->resources;
	if (inner->temp_rows != NULL)
		resources->device = NULL;
	return flash_join_begin(&join, resources);
}

/* Prefetches the row numbers of one query's matches, and the TIDs of the previous query's. */
static void
prefetch_rows(const FlashJoinInput *input, const FlashBlockReply *reply)
{
	const uint32 *rows = reply->inner->rows;

	for (size_t i = 0; i < Min(reply->count, PREFETCHED_MATCHES); i++)
		__builtin_prefetch(&rows[reply->matches[i].row]);
	if (!reply->is_final)
		for (size_t i = 0; i < Min(reply[-1].count, PREFETCHED_MATCHES); i++)
			__builtin_prefetch(&input->rowset->members[rows[reply[-1].matches[i].row]]);
}

/*
 * Hands the matches to the consumer, and adds the queries that need more to 'again'.  That may
 * share its array of numbers with 'round', since it overwrites only those already read.
 */
static void
consume_matches(FlashBlockJoin *block_join, QueryBlock *block, const Round *round,
				const FlashMatches *matches, Round *again)
{
	FlashJoinInput *input = block_join->input;
	FlashInnerSegment *inner = &input->segments[round->segment];
	FlashBlockReply *replies = flash_alloc(round->count * sizeof(FlashBlockReply));
	bool is_final = input->request.trusts_estimates ||
					(matches->is_exact && flash_features_are_final(input, round->most_features));

	for (uint32 i = 0; i < round->count; i++)
	{
		FlashBatchQuery *query = &block->queries[round->numbers[i]];
		bool has_more = round->wanted < round->findable && matches->frontiers[i] <= query->limit;

		replies[i] = (FlashBlockReply){.query = query,
									   .number = round->numbers[i],
									   .inner = inner,
									   .matches = matches->matches + matches->starts[i],
									   .count = matches->starts[i + 1] - matches->starts[i],
									   .is_repeat = round->is_repeat,
									   .is_final = is_final,
									   .frontier = has_more ? matches->frontiers[i] : INFINITY};
	}
	if (block_join->rerank)
		block_join->rerank(block_join, replies, round->count);

	for (uint32 i = 0; i < round->count; i++)
	{
		const FlashBlockReply *reply = &replies[i];

		CHECK_FOR_INTERRUPTS();
		if (block_join->rerank == NULL && i + 2 < round->count)
			prefetch_rows(input, reply + 2);
		if (!block_join->consume(block_join, reply) && reply->frontier < INFINITY)
			again->numbers[again->count++] = reply->number;
		reply->query->seen = reply->frontier;
	}
	pfree(replies);
}

static Round
next_round(const FlashBlockJoin *block_join, const Round *round)
{
	uint32 most = Max(1, block_join->input->segments[round->segment].findable);

	return (Round){round->segment, Min((uint64) round->wanted * GROWTH, most), 0, round->numbers,
				   true};
}

/* Runs a round, in as many joins as memory demands, and then the repeats that it calls for. */
static void
run_rounds(FlashBlockJoin *block_join, QueryBlock *block, Round round)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash join", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	while (round.count > 0)
	{
		uint32 size =
			join_size(block_join, &block_join->input->segments[round.segment], round.wanted);
		Round again = next_round(block_join, &round);

		for (size_t first = 0; first < round.count; first += size)
		{
			Round part = {round.segment, round.wanted, Min(size, round.count - first),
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
begin_block(FlashBlockJoin *block_join, FlashQueryStream *stream, QueryBlock *block, uint32 size)
{
	FlashJoinInput *input = block_join->input;

	MemoryContextReset(block->context);
	MemoryContextSwitchTo(block->context);
	block->queries = palloc(size * sizeof(FlashBatchQuery));
	block->count = stream->next(stream, input, block->queries, size);
	block->joining = NULL;
	for (uint32 i = 0; i < block->count; i++)
		block->queries[i].limit = input->request.radius;

	if (input->segment_count == 0 || input->segments[0].segment == NULL)
		return;
	block->first = first_round(block_join, block, 0);
	if (block->first.count > 0)
		block->joining = begin_join(block_join, block, &block->first);
}

static void
finish_block(FlashBlockJoin *block_join, QueryBlock *block, const FlashMatches *first_matches)
{
	uint32 segment = 0;

	if (first_matches->starts != NULL)
	{
		Round again = next_round(block_join, &block->first);

		consume_matches(block_join, block, &block->first, first_matches, &again);
		run_rounds(block_join, block, again);
		segment++;
	}
	for (; segment < block_join->input->segment_count; segment++)
		run_rounds(block_join, block, first_round(block_join, block, segment));

	if (block_join->end_block)
		block_join->end_block(block_join, block->queries, block->count);
	flash_progress_slot_advance(block_join->input->progress, block->count);
}

void
flash_block_join_run(FlashBlockJoin *block_join, FlashQueryStream *stream)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 size = flash_block_join_block_size(block_join);
	QueryBlock blocks[2];

	for (int i = 0; i < 2; i++)
		blocks[i].context = AllocSetContextCreate(caller, "flash block", ALLOCSET_DEFAULT_SIZES);

	begin_block(block_join, stream, &blocks[0], size);
	for (int turn = 0; blocks[turn].count > 0; turn = !turn)
	{
		QueryBlock *block = &blocks[turn];
		FlashMatches matches = {0};

		MemoryContextSwitchTo(block->context);
		if (block->joining != NULL)
			matches = flash_join_finish(block->joining);
		begin_block(block_join, stream, &blocks[!turn], size);

		MemoryContextSwitchTo(block->context);
		finish_block(block_join, block, &matches);
	}

	MemoryContextSwitchTo(caller);
	for (int i = 0; i < 2; i++)
		MemoryContextDelete(blocks[i].context);
}

static const void *
copy_bytes(const void *source, size_t size, size_t *total)
{
	*total += size;
	return memcpy(palloc(size), source, size);
}

size_t
flash_row_query(FlashJoinInput *input, FlashLocation location, FlashBatchQuery *query)
{
	const FlashInnerSegment *inner = &input->segments[location.segment];
	const FlashSegment *segment = flash_get_segment(input, inner);
	size_t bytes = 0;

	*query = (FlashBatchQuery){
		.hash = flash_segment_hash(segment, location.position),
		.features = input->has_features ? flash_segment_features(segment, location.position) : NULL,
		.row = inner->rows[location.position],
		.location = location,
	};
	if (inner->segment != NULL)
		return 0;

	/* This segment will not last as long as the query. */
	if (query->features != NULL)
		query->features = copy_bytes(query->features, flash_features_size(query->features), &bytes);
	query->hash = flash_has_only_features(segment->header)
					  ? flash_features_hash(query->features)
					  : copy_bytes(query->hash, flash_hash_size(&segment->header->shape), &bytes);
	return bytes;
}

static uint32
next_sources(FlashQueryStream *stream, FlashJoinInput *input, FlashBatchQuery *queries, uint32 most)
{
	SourceStream *sources = (SourceStream *) stream;
	FlashLocation *next = &sources->next;
	uint32 count = 0;
	size_t bytes = 0;

	for (; next->segment < input->segment_count; *next = (FlashLocation){next->segment + 1, 0})
	{
		const FlashInnerSegment *inner = &input->segments[next->segment];

		for (; next->position < inner->count; next->position++)
		{
			CHECK_FOR_INTERRUPTS();
			if (count == most || bytes > flash_block_memory(input))
				return count;
			if ((inner->roles[next->position] & FLASH_SOURCE) &&
				(sources->test == NULL ||
				 sources->test(sources->argument, inner->rows[next->position])))
				bytes += flash_row_query(input, *next, &queries[count++]);
		}
	}
	return count;
}

FlashQueryStream *
flash_source_stream(FlashSourceTest test, void *argument)
{
	SourceStream *sources = palloc0(sizeof(SourceStream));

	sources->stream.next = next_sources;
	sources->test = test;
	sources->argument = argument;
	return &sources->stream;
}
