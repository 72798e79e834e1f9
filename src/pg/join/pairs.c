/*
 * pairs.c
 *	  Lists the pairs: by collisions where it can, or else by asking each source for its own.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/join/band_pairs.h"
#include "pg/join/pairs.h"

typedef struct Pairing
{
	FlashSurvey survey;
	FlashPairSink sink;
	void *argument;
} Pairing;

/* Of two rows that are each asked about the other, the first reports their pair. */
static bool
is_left_to_other(const FlashSurvey *survey, uint32 source, uint32 other)
{
	const FlashMember *members = survey->corpus->roster->members;

	return !survey->looks_ahead && other < source &&
		   (members[source].roles & members[other].roles) == FLASH_BOTH_ROLES;
}

static bool
consume(FlashSurvey *survey, const FlashReply *reply)
{
	Pairing *pairing = (Pairing *) survey;
	uint32 source = reply->question->row;

	/* A further round gives these rows again. */
	if (reply->frontier < INFINITY)
		return false;

	for (size_t i = 0; i < reply->count; i++)
	{
		uint32 other = reply->piece->rows[reply->matches[i].row];
		double distance;

		CHECK_FOR_INTERRUPTS();
		if (is_left_to_other(survey, source, other))
			continue;
		distance = flash_match_distance(survey->corpus, reply, i);
		if (distance <= reply->question->limit)
			pairing->sink(pairing->argument, source, other, distance);
	}
	return true;
}

/* Under the cosine they are in no pair, but their codes are all alike and would all be compared. */
static void
drop_zero_vectors(FlashCorpus *corpus, FlashPiece *piece)
{
	if (piece->segment == NULL || piece->segment->header->lightest > 0)
		return;
	for (uint32 position = 0; position < piece->count; position++)
	{
		CHECK_FOR_INTERRUPTS();
		if (flash_segment_hash(piece->segment, position)->weight > 0)
			continue;
		corpus->sources -= (piece->roles[position] & FLASH_SOURCE) != 0;
		piece->roles[position] = 0;
		flash_piece_allow(piece, position, false);
	}
}

void
flash_find_pairs(FlashCorpus *corpus, FlashPairSink sink, void *argument)
{
	Pairing pairing = {{.corpus = corpus,
						.wanted = FLASH_USUAL_PAIRS,
						.looks_ahead = corpus->is_symmetric,
						.consume = consume},
					   sink,
					   argument};

	if (corpus->terms.metric == FLASH_COSINE)
		for (uint32 number = 0; number < corpus->piece_count; number++)
			drop_zero_vectors(corpus, &corpus->pieces[number]);
	flash_gauge_enter(corpus->gauge, FLASH_PHASE_SEARCH, corpus->sources);
	if (!flash_collide_pairs(corpus, NULL, sink, argument))
		flash_survey_run(&pairing.survey, flash_supply_sources());
}
