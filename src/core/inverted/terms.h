/*
 * terms.h
 *	  The lists that a query reads, and what each can add to a row's score.
 *
 * A set's score is the number of its postings that match.  A vector's score is the sum of each
 * term's weight times its posting's level plus 1, where FLASH_SCORE_UNIT stands for a cosine of 1.
 * With all terms, the score is an upper bound on the shared elements or on the cosine.  All of this
 * may run on a thread.
 */
#ifndef FLASH_INVERTED_TERMS_H
#define FLASH_INVERTED_TERMS_H

#include <float.h>

#include "core/inverted/lists.h"
#include "core/quantize/overlap.h"
#include "core/structure/request.h"

/* With this, the score of a query with the most non-zeros fits 31 bits. */
#define FLASH_TERM_WEIGHT_BITS 12
#define FLASH_SCORE_UNIT ((double) (FLASH_LEVELS << FLASH_TERM_WEIGHT_BITS))

/* What some terms of a vector can add at most. */
typedef struct FlashTermBound
{
	double cosine;
	double projection; /* of the row on the query's direction, in FLASH_NORM_UNIT */
} FlashTermBound;

/* One feature of a query.  Its postings are those from 'start' up to 'end', and there are some. */
typedef struct FlashListTerm
{
	uint32_t start;
	uint32_t end;
	uint32_t weight;	 /* for a set, the fingerprint */
	uint32_t next;		 /* the search's position among the postings */
	float share;		 /* its weight's share of the query's norm */
	float priority;		 /* the bound on what it adds, for each of its postings */
	FlashTermBound rest; /* of this term and all after it */
} FlashListTerm;

struct FlashListQuery
{
	const FlashSegment *segment;
	const FlashQuery *query;
	uint32_t count;
	FlashListTerm *terms; /* by descending priority, where that matters */
	uint64_t postings;	  /* of all terms */
};

/* 'room' has a FlashListTerm for each feature of the query.  The result points to all three. */
extern FlashListQuery flash_list_query(const FlashSegment *segment, const FlashQuery *query,
									   FlashListTerm *room);

/* Counts the postings in a vector's lists, without reading any.  It may stop at the limit. */
extern uint64_t flash_count_postings(const FlashSegment *segment, const FlashFeatures *vector,
									 uint64_t limit);

/* What the terms from this one on can add.  For a set, 'cosine' is a number of elements. */
static inline FlashTermBound
flash_terms_rest(const FlashListQuery *lists, uint32_t term)
{
	return term < lists->count ? lists->terms[term].rest : (FlashTermBound){0};
}

/* The least key of a row with this norm, which has this score from the terms before 'term'. */
static inline float
flash_score_key(const FlashListQuery *lists, uint32_t term, uint32_t score, float norm)
{
	const FlashTerms *terms = &lists->query->terms;
	FlashTermBound rest = flash_terms_rest(lists, term);
	float dissimilarity;

	if (flash_has_weights(lists->segment->header))
	{
		/* A norm that is too small for a float is stored as a greater one. */
		if (norm > FLT_MIN && rest.projection < rest.cosine * norm)
			rest.cosine = rest.projection / norm;
		dissimilarity = flash_vector_dissimilarity(score / FLASH_SCORE_UNIT + rest.cosine);
	}
	else
	{
		uint32_t size = (uint32_t) terms->unit;
		uint32_t most = FLASH_MIN(size, (uint32_t) norm);

		dissimilarity = flash_set_dissimilarity(size, (uint32_t) norm,
												FLASH_MIN(score + (uint32_t) rest.cosine, most));
	}
	return flash_key(terms, terms->metric, dissimilarity, norm);
}

#endif /* FLASH_INVERTED_TERMS_H */
