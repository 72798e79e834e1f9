/*
 * pairs.c
 *	  Lists the pairs, by an LSH self-join if it can, and otherwise by a search for each source.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/util/host.h"
#include "pg/join/pairs.h"
#include "pg/join/rerank_batch.h"

/* A pair takes about so many bytes while it is reranked, and so many are reranked at most. */
#define LISTED_PAIR_SIZE 128
#define MAX_LISTED_PAIRS (1 << 20)

typedef struct Pairing
{
	FlashBlockJoin block_join;
	FlashPairSink sink;
	void *argument;

	/* The pairs that wait for their distances, as flash_rerank_pairs() takes them. */
	FlashSortItem *listed;
	uint32 count;
	uint32 capacity;
} Pairing;

/*
 * If two rows each find the other, the one with the lower number reports the pair.  Under a metric
 * that is not symmetric, those are two pairs.
 */
static bool
is_left_to_other(const FlashBlockJoin *block_join, uint32 source, uint32 other)
{
	const FlashMember *members = block_join->input->rowset->members;

	return !block_join->looks_ahead && other < source &&
		   flash_is_symmetric_metric(block_join->input->request.metric) &&
		   (members[source].roles & members[other].roles) == FLASH_BOTH_ROLES;
}

/* Measures the listed pairs together, and passes on those that are within the radius. */
static void
rerank_listed(Pairing *pairing)
{
	FlashJoinInput *input = pairing->block_join.input;
	size_t size = pairing->count * sizeof(FlashSortItem);
	FlashSortItem *items = memcpy(flash_alloc(size), pairing->listed, size);
	double *distances = flash_alloc(pairing->count * sizeof(double));

	flash_rerank_pairs(input, items, pairing->count, distances);
	for (const FlashSortItem *pair = pairing->listed; pair < pairing->listed + pairing->count;
		 pair++)
		if (distances[pair->number] <= input->request.radius)
			pairing->sink(pairing->argument, pair->key, pair->detail, distances[pair->number]);
	pairing->count = 0;
	pfree(distances);
	pfree(items);
}

static bool
consume(FlashBlockJoin *block_join, const FlashBlockReply *reply)
{
	Pairing *pairing = (Pairing *) block_join;
	uint32 source = reply->query->row;

	/* The reply is incomplete, and the next round will have these rows again. */
	if (reply->frontier < INFINITY)
		return false;

	for (const FlashMatch *match = reply->matches; match < reply->matches + reply->count; match++)
	{
		uint32 other = reply->inner->rows[match->row];

		CHECK_FOR_INTERRUPTS();
		if (is_left_to_other(block_join, source, other))
			continue;
		if (!reply->is_final)
		{
			pairing->listed[pairing->count] = (FlashSortItem){source, other, pairing->count};
			if (++pairing->count == pairing->capacity)
				rerank_listed(pairing);
		}
		else if (match->distance <= reply->query->limit)
			pairing->sink(pairing->argument, source, other, match->distance);
	}
	return true;
}

static void
end_block(FlashBlockJoin *block_join, const FlashBatchQuery *queries, uint32 count)
{
	if (((Pairing *) block_join)->count > 0)
		rerank_listed((Pairing *) block_join);
}

/*
 * Leaves out zero vectors.  Their cosine distance is NaN, so they are in no pair, but their codes
 * are equal and would all be compared with each other.
 */
static void
drop_zero_vectors(FlashJoinInput *input, FlashInnerSegment *inner)
{
	if (inner->segment == NULL || inner->segment->header->min_norm > 0)
		return;
	for (uint32 position = 0; position < inner->count; position++)
	{
		CHECK_FOR_INTERRUPTS();
		if (flash_segment_hash(inner->segment, position)->norm > 0)
			continue;
		input->sources -= (inner->roles[position] & FLASH_SOURCE) != 0;
		inner->roles[position] = 0;
		flash_allow_position(inner, position, false);
	}
}

void
flash_find_pairs(FlashJoinInput *input, FlashPairSink sink, void *argument)
{
	Pairing pairing = {{.input = input,
						.wanted = FLASH_USUAL_PAIRS,
						.looks_ahead = input->is_symmetric,
						.consume = consume,
						.end_block = end_block},
					   sink,
					   argument};

	if (input->request.metric == FLASH_COSINE)
		for (uint32 number = 0; number < input->segment_count; number++)
			drop_zero_vectors(input, &input->segments[number]);
	flash_progress_slot_enter(input->progress, FLASH_PHASE_SEARCH, input->sources);
	if (flash_find_band_pairs(input, NULL, sink, argument))
		return;

	pairing.capacity = Min(input->resources.memory / LISTED_PAIR_SIZE, MAX_LISTED_PAIRS);
	pairing.listed = flash_alloc(pairing.capacity * sizeof(FlashSortItem));
	flash_block_join_run(&pairing.block_join, flash_source_stream(NULL, NULL));
	pfree(pairing.listed);
}
