/*
 * first_answer.h
 *	  The first candidates of a search, which a join has found for it together with other searches'.
 *
 * The search hands these out before it looks at the index, and usually needs no others.  If it
 * does, it starts as any search would, and skips them.
 */
#ifndef FLASH_SCAN_FIRST_ANSWER_H
#define FLASH_SCAN_FIRST_ANSWER_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

typedef struct FlashFirstCandidate
{
	double bound; /* on its distance; minus infinity for a row that the bounds cannot place */
	ItemPointerData tid;
	bool is_exact; /* the bound is the operator's distance */
} FlashFirstCandidate;

typedef struct FlashFirstAnswer FlashFirstAnswer;
struct FlashFirstAnswer
{
	uint32 count;
	uint32 likely;					 /* the search will probably take no more than so many */
	FlashFirstCandidate *candidates; /* by ascending bound */
	double frontier;  /* the least bound of any other row; infinite if none is within the radius */
	double tolerance; /* a row that is nearer by less than this share of a distance ties with it */
	double recall;
	uint64 list; /* the number of the row list that it is restricted to, or 0 */
	bool used_device;
	const FlashFirstAnswer *following; /* that of the next search, or NULL */
};

/* A search's place in its first answer. */
typedef struct FlashAnswerCursor
{
	const FlashFirstAnswer *answer; /* NULL if there is none */
	uint32 taken;
	uint32 prefetched;
} FlashAnswerCursor;

typedef enum FlashAnswerStep
{
	FLASH_ANSWER_ROW,	   /* a candidate has been taken */
	FLASH_ANSWER_COMPLETE, /* no row of the index is wanted yet */
	FLASH_ANSWER_SHORT	   /* only a search of the index can tell */
} FlashAnswerStep;

/*
 * As flash_next_candidate(), for a search that has a radius or not.  Also prefetches the next
 * candidates' rows of the table, whose values take about 'value_size' bytes.
 */
extern FlashAnswerStep flash_next_of_answer(FlashAnswerCursor *cursor, const double *distance,
											bool has_radius, Relation table, size_t value_size);

static inline const FlashFirstCandidate *
flash_last_taken(const FlashAnswerCursor *cursor)
{
	return &cursor->answer->candidates[cursor->taken - 1];
}

/* As flash_upcoming_tids(). */
extern int flash_upcoming_of_answer(const FlashAnswerCursor *cursor, ItemPointerData *tids,
									int count);

#endif /* FLASH_SCAN_FIRST_ANSWER_H */
