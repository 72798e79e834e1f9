/*
 * pairs.c
 *	  Lists the pairs, by an LSH self-join if it can, and otherwise by a search for each source.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/join/pairs.h"

typedef struct Pairing
{
	FlashBlockJoin block_join;
	FlashPairSink sink;
	void *argument;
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

static bool
consume(FlashBlockJoin *block_join, const FlashBlockReply *reply)
{
	Pairing *pairing = (Pairing *) block_join;
	uint32 source = reply->query->row;

	/* The reply is incomplete, and the next round will have these rows again. */
	if (reply->frontier < INFINITY)
		return false;

	for (size_t i = 0; i < reply->count; i++)
	{
		uint32 other = reply->inner->rows[reply->matches[i].row];
		double distance;

		CHECK_FOR_INTERRUPTS();
		if (is_left_to_other(block_join, source, other))
			continue;
		distance = flash_match_distance(block_join->input, reply, i);
		if (distance <= reply->query->limit)
			pairing->sink(pairing->argument, source, other, distance);
	}
	return true;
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
						.consume = consume},
					   sink,
					   argument};

	if (input->request.metric == FLASH_COSINE)
		for (uint32 number = 0; number < input->segment_count; number++)
			drop_zero_vectors(input, &input->segments[number]);
	flash_progress_slot_enter(input->progress, FLASH_PHASE_SEARCH, input->sources);
	if (!flash_find_band_pairs(input, NULL, sink, argument))
		flash_block_join_run(&pairing.block_join, flash_source_stream(NULL, NULL));
}
