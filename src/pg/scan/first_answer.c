/*
 * first_answer.c
 *	  Hands out a first answer's candidates, and prefetches their rows.
 *
 * Waiting for the table's pages would be most of such a search's time, and misses in the TLB
 * overlap only if they come close together.  So a search begins by prefetching the line pointers
 * for the search after the next, and the first bytes of each tuple for the next.  The rest of a
 * tuple is prefetched a few candidates before its turn.
 */
#include "postgres.h"

#include <math.h>

#include "pg/scan/first_answer.h"
#include "pg/scan/search_request.h"
#include "pg/storage/buffer_hints.h"

#define TUPLES_AHEAD 2

/* More rows than this would leave the processor's cache before they are used. */
#define MAX_PREFETCHED 32

static uint32
prefetched_count(const FlashFirstAnswer *answer)
{
	return Min(Min(answer->count, answer->likely), MAX_PREFETCHED);
}

static void
prefetch_for_later_searches(const FlashFirstAnswer *answer, Relation table)
{
	const FlashFirstAnswer *next = answer->following;
	const FlashFirstAnswer *after_next = next != NULL ? next->following : NULL;

	for (uint32 i = 0; after_next != NULL && i < prefetched_count(after_next); i++)
		flash_prefetch_hinted_page(table,
								   ItemPointerGetBlockNumber(&after_next->candidates[i].tid));
	for (uint32 i = 0; next != NULL && i < prefetched_count(next); i++)
		flash_prefetch_hinted_tuple(table, &next->candidates[i].tid, 0);
}

static void
prefetch_rows(FlashAnswerCursor *cursor, Relation table, size_t value_size)
{
	const FlashFirstAnswer *answer = cursor->answer;
	uint32 end = Min(cursor->taken + TUPLES_AHEAD + 1, answer->count);

	if (cursor->taken == 0)
		prefetch_for_later_searches(answer, table);
	if (cursor->taken < answer->likely)
		end = Min(end, answer->likely);
	for (; cursor->prefetched < end; cursor->prefetched++)
		flash_prefetch_hinted_tuple(table, &answer->candidates[cursor->prefetched].tid, value_size);
}

FlashAnswerStep
flash_next_of_answer(FlashAnswerCursor *cursor, const double *distance, bool has_radius,
					 Relation table, size_t value_size)
{
	const FlashFirstAnswer *answer = cursor->answer;
	bool has_candidate = cursor->taken < answer->count;
	double bound = has_candidate ? answer->candidates[cursor->taken].bound : answer->frontier;

	if (distance != NULL && bound >= flash_least_tie(*distance, answer->tolerance))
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
