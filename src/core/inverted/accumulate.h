/*
 * accumulate.h
 *	  Adds the postings of one window to the scores of its rows, and finds the rows that score well.
 *
 * Rows are numbered from the window's first.  All of this may run on a thread.
 */
#ifndef FLASH_INVERTED_ACCUMULATE_H
#define FLASH_INVERTED_ACCUMULATE_H

#include "core/inverted/terms.h"

/* With fewer postings than this, reading a log of them is quicker than a pass over the scores. */
#define FLASH_FEW_POSTINGS (FLASH_LIST_WINDOW / 12)

/* So many are read at a time.  That may go beyond a list's end, but not beyond its segment's. */
#define FLASH_LOGGED_AT_ONCE 8

typedef struct FlashAccumulator
{
	const uint32_t *postings;
	bool has_weights;
	uint32_t first_row; /* of the window */
	size_t added;		/* the postings that have been added in this window */
	uint32_t count;		/* of the candidates */
	uint16_t candidates[FLASH_LIST_WINDOW + FLASH_BLOCK_ROWS];
	uint16_t touched[FLASH_FEW_POSTINGS + FLASH_LOGGED_AT_ONCE]; /* the log */
	uint32_t scores[FLASH_LIST_WINDOW] __attribute__((aligned(FLASH_CACHE_LINE)));
} FlashAccumulator;

extern void flash_accumulator_init(FlashAccumulator *accumulator, const FlashSegment *segment);

/* Adds a term's postings in the window.  Its 'next' must not be beyond the first of them. */
extern void flash_accumulate(FlashAccumulator *accumulator, FlashListTerm *term);

/* Makes candidates of the rows with at least this score, which is not 0. */
extern void flash_collect_candidates(FlashAccumulator *accumulator, uint32_t least);

/* Drops the candidates whose scores are less than this. */
extern void flash_filter_candidates(FlashAccumulator *accumulator, uint32_t least);

/* Ends a window. */
extern void flash_clear_scores(FlashAccumulator *accumulator);

#endif /* FLASH_INVERTED_ACCUMULATE_H */
