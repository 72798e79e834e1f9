/*
 * pairs.c
 *	  Lists the pairs: by collisions where it can, or else by asking each source for its own.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/collide.h"
#include "core/host.h"
#include "index/pairs.h"

typedef struct Pairing
{
	FlashSurvey survey;
	FlashPairSink sink;
	void *argument;
} Pairing;

typedef struct Colliding
{
	FlashCollider collider;
	FlashCorpus *corpus;
	FlashPairSink sink;
	void *argument;
	int64 reported; /* rows */
} Colliding;

static void
meet(FlashCollider *collider, uint32 a, uint32 b, double distance)
{
	const Colliding *colliding = (Colliding *) collider;
	FlashCorpus *corpus = colliding->corpus;
	const uint32 *parents = collider->parents;

	CHECK_FOR_INTERRUPTS();
	if (parents != NULL && flash_root(parents, a) == flash_root(parents, b))
		return;
	if (corpus->terms.exact)
	{
		flash_aim_at_row(corpus->values, a);
		distance = flash_measure_row(corpus->values, b);
	}
	if (distance <= corpus->terms.max_distance)
		colliding->sink(colliding->argument, a, b, distance);
}

static void
report(FlashCollider *collider, double share_done)
{
	Colliding *colliding = (Colliding *) collider;
	int64 done = (int64) (share_done * colliding->corpus->sources);

	flash_gauge_advance(colliding->corpus->gauge, done - colliding->reported);
	colliding->reported = done;
}

/* For each row of the roster; NULL if it has no role. */
static const FlashHash **
list_hashes(const FlashCorpus *corpus)
{
	const FlashHash **hashes = flash_zeroed_array(corpus->roster->count, sizeof(FlashHash *));

	for (FlashPiece *piece = corpus->pieces; piece < corpus->pieces + corpus->piece_count; piece++)
	{
		for (uint32 position = 0; position < piece->count; position++)
		{
			CHECK_FOR_INTERRUPTS();
			if (piece->roles[position] != 0)
				hashes[piece->rows[position]] = flash_segment_hash(piece->segment, position);
		}
	}
	return hashes;
}

bool
flash_collide_pairs(FlashCorpus *corpus, const uint32 *parents, FlashPairSink sink, void *argument)
{
	Colliding colliding = {{.shape = *flash_corpus_shape(corpus),
							.metric = corpus->terms.metric,
							.radius = corpus->terms.max_distance,
							.recall = corpus->recall,
							.trusts_estimates = !corpus->terms.exact,
							.count = corpus->roster->count,
							.parents = parents,
							.meet = meet,
							.report = report},
						   corpus,
						   sink,
						   argument};
	const FlashHash **hashes;
	bool is_done;

	if (!corpus->is_symmetric || !flash_may_collide(&colliding.collider))
		return false;
	for (uint32 number = 0; number < corpus->piece_count; number++)
		if (corpus->pieces[number].segment == NULL)
			return false;

	colliding.collider.hashes = hashes = list_hashes(corpus);
	is_done = flash_collide(&colliding.collider, &corpus->resources);
	pfree((void *) hashes);
	return is_done;
}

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
