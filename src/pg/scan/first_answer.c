/*
 * first_answer.c
 *	  Hands out a first answer's candidates, and prefetches their rows.
 *
 * Waiting for the table's pages would be most of such a search's time.  A page's line pointers are
 * prefetched during the search before, and a tuple a few candidates before its turn.
 */
#include "postgres.h"

#include <math.h>

#include "pg/scan/first_answer.h"
#include "pg/storage/buffer_hints.h"

#define TUPLES_AHEAD 2

static void
prefetch_rows(const FlashAnswerCursor *cursor, Relation table, size_t value_size)
{
	const FlashFirstAnswer *answer = cursor->answer;
	const FlashFirstAnswer *following = answer->following;
	uint32 end = Min(cursor->taken + TUPLES_AHEAD + 1, answer->count);

	for (uint32 i = cursor->taken == 0 ? 0 : cursor->taken + TUPLES_AHEAD; i < end; i++)
		flash_prefetch_hinted_tuple(table, &answer->candidates[i].tid, value_size);

	if (following == NULL)
		return;
	end = Min(cursor->taken + TUPLES_AHEAD + 1, following->count);
	for (uint32 i = cursor->taken == 0 ? 0 : cursor->taken + TUPLES_AHEAD; i < end; i++)
		flash_prefetch_hinted_page(table, ItemPointerGetBlockNumber(&following->candidates[i].tid));
}

FlashAnswerStep
flash_next_of_answer(FlashAnswerCursor *cursor, const double *distance, bool has_radius,
					 Relation table, size_t value_size)
{
	const FlashFirstAnswer *answer = cursor->answer;
	bool has_candidate = cursor->taken < answer->count;
	double bound = has_candidate ? answer->candidates[cursor->taken].bound : answer->frontier;

	if (distance != NULL &&
		bound >=
			(isfinite(*distance) ? *distance - fabs(*distance) * answer->tolerance : *distance))
		return FLASH_ANSWER_COMPLETE;
	if (!has_candidate)
		return has_radius && bound == INFINITY ? FLASH_ANSWER_COMPLETE : FLASH_ANSWER_SHORT;

	prefetch_rows(cursor, table, value_size);
	cursor->taken++;
	return FLASH_ANSWER_ROW;
}

int
flash_upcoming_of_answer(const FlashAnswerCursor *cursor, ItemPointerData *tids, int count)
{
	int listed = 0;

	for (uint32 i = cursor->taken; i < cursor->answer->count && listed < count; i++)
		tids[listed++] = cursor->answer->candidates[i].tid;
	return listed;
}
