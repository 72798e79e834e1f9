/*
 * progress.c
 *	  Chooses the size of each answer, and moves the frontier by its result.
 */
#include "core/structure/progress.h"

#include "core/quantize/family.h"

/* The growth of k in an exact search, where an answer costs about the same whatever its size. */
#define EXACT_GROWTH 16

/* The least growth of k in an approximate search, when the caller has a guess at what it needs. */
#define GUESSED_GROWTH 3

FlashProgress
flash_no_progress(const FlashQuery *query)
{
	FlashProgress progress = {
		.frontier = flash_is_signed_metric(query->terms.metric) ? -INFINITY : 0,
		.cutoff = INFINITY,
		.first_wanted = flash_family(&query->shape)->first_wanted,
		.most_wanted = SIZE_MAX,
		.growth = FLASH_WANTED_GROWTH,
	};

	if (flash_is_exact(query))
	{
		progress.first_wanted = FLASH_MAX(progress.first_wanted, FLASH_EXACT_FIRST_WANTED);
		progress.growth = EXACT_GROWTH;
	}
	return progress;
}

void
flash_progress_expect(FlashProgress *progress, const FlashQuery *query, size_t rows)
{
	progress->first_wanted =
		FLASH_MAX(progress->first_wanted, FLASH_MIN(rows, progress->most_wanted));
	if (!flash_is_exact(query))
		progress->growth = rows > progress->wanted ? GUESSED_GROWTH : FLASH_WANTED_GROWTH;
}

void
flash_progress_ask(FlashProgress *progress, FlashGoal goal, size_t rows, FlashTopK *found)
{
	size_t wanted = FLASH_MAX(progress->first_wanted, progress->wanted * progress->growth);

	/* Room for one more than there are tells an answer with all rows from one that was cut off. */
	progress->wanted = FLASH_MIN(FLASH_MIN(wanted, progress->most_wanted), rows + 1);
	flash_topk_init(found, progress->wanted, goal.enough >= goal.needed ? goal.enough : INFINITY);
}

void
flash_progress_note(FlashProgress *progress, const FlashTopK *found)
{
	progress->frontier = progress->cutoff = found->limit;
	progress->exhausted = !flash_topk_is_full(found) && found->limit == INFINITY;
}

void
flash_progress_trust(FlashProgress *progress, const FlashTopK *found)
{
	for (size_t i = 0; i < found->count; i++)
		progress->frontier = FLASH_MAX(progress->frontier, found->candidates[i].key);
}
