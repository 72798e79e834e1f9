/*
 * terms.h
 *	  A tsvector as a bag of terms.
 *
 * A term is the hash of a lexeme, and is an index of a keyword vector.  Users store those vectors,
 * so a lexeme's term can never change.  Lexemes that have the same hash are one term.
 */
#ifndef FLASH_TEXT_TERMS_H
#define FLASH_TEXT_TERMS_H

#include "tsearch/ts_type.h"

/* Terms run from 1 to this, which is the most dimensions that pgvector's sparsevec can have. */
#define FLASH_TERM_DIMENSIONS 1000000000

/* In a table of counts, every document has this term, which is no lexeme's. */
#define FLASH_EVERY_DOCUMENT 0

/* A tsvector labels each occurrence D, C, B or A, which it numbers from 0. */
#define FLASH_TERM_LABELS 4

typedef struct FlashTerm
{
	int32 term;
	double weight;
} FlashTerm;

typedef struct FlashTermBag
{
	FlashTerm *items; /* ascending and distinct */
	int count;
} FlashTermBag;

/* The number of occurrences of all lexemes.  A lexeme without positions occurs once, as a D. */
extern int32 flash_terms_length(TSVector document);

/*
 * Each term's weight is its frequency, in which an occurrence counts as its label's weight, or as 1
 * if 'label_weights' is NULL.  A term whose frequency is 0 is left out.
 */
extern FlashTermBag flash_terms_read(TSVector document, const float *label_weights);

/* Makes a flash_sparse.  The weights must be positive. */
extern Datum flash_terms_vector(FlashTermBag terms);

#endif /* FLASH_TEXT_TERMS_H */
