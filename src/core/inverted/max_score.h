/*
 * max_score.h
 *	  Finds the top k rows of a segment through its inverted lists.
 *
 * The search is exact: it keeps the rows that refining every row would keep.
 */
#ifndef FLASH_INVERTED_MAX_SCORE_H
#define FLASH_INVERTED_MAX_SCORE_H

#include "core/inverted/terms.h"

/*
 * Takes a search's candidates in place of the refine stage, and ranks them in a way of its own.  It
 * leaves the top k empty, but may lower its limit.  A row's features have yet to be verified.
 */
typedef struct FlashListReceiver FlashListReceiver;
struct FlashListReceiver
{
	void (*take)(FlashListReceiver *receiver, uint32_t row);
	void (*flush)(FlashListReceiver *receiver); /* finishes with all rows that it has taken */
};

/* The rows that a search may find. */
typedef struct FlashListScope
{
	FlashAllowedRows allowed;
	uint32_t first_row; /* no earlier row is wanted */
	uint32_t self;		/* nor is this one; may be FLASH_NO_ROW */
	bool is_on_thread;	/* if not, the search checks for interrupts */

	FlashListReceiver *receiver; /* may be NULL */
} FlashListScope;

/* The work that a search has done. */
typedef struct FlashListWork
{
	size_t postings;
	size_t refined;
} FlashListWork;

/*
 * Offers rows to 'best', which gives k and the limit.  It changes the terms' positions, but does
 * not depend on them.  It allocates nothing, and takes about 70 kB of the stack.
 */
extern FlashListWork flash_search_lists(const FlashListQuery *lists, const FlashListScope *scope,
										FlashTopK *best);

#endif /* FLASH_INVERTED_MAX_SCORE_H */
