/*
 * join_method.c
 *	  Chooses a join's method, by what the segment and the queries have.
 */
#include "core/join/inverted_join.h"
#include "core/join/join_method.h"
#include "core/util/host.h"

/* A join on inverted lists does all its work when it is finished. */
typedef struct ListJoin
{
	FlashPendingJoin pending;
	FlashJoin join;
	const FlashResources *resources;
} ListJoin;

static FlashMatches
finish_list_join(FlashPendingJoin *pending)
{
	const ListJoin *list_join = (ListJoin *) pending;
	FlashMatches matches = flash_join_lists(&list_join->join, list_join->resources);

	flash_free(pending);
	return matches;
}

static FlashPendingJoin *
begin_list_join(const FlashJoin *join, const FlashResources *resources)
{
	ListJoin *list_join = flash_alloc(sizeof(ListJoin));

	*list_join = (ListJoin){{finish_list_join}, *join, resources};
	return &list_join->pending;
}

uint32_t
flash_join_block_size(const FlashSegment *segment, uint32_t wanted, size_t memory)
{
	if (flash_has_features(segment->header) && !flash_has_lists(segment->header))
		return flash_checked_join_block_size(segment, wanted, memory);
	return flash_code_join_block_size(segment, wanted, memory);
}

static bool
can_check(const FlashJoin *join)
{
	if (!flash_has_features(join->segment->header) || join->trusts_estimates)
		return false;
	for (uint32_t i = 0; i < join->count; i++)
		if (join->queries[i].features == NULL)
			return false;
	return true;
}

FlashPendingJoin *
flash_join_begin(const FlashJoin *join, const FlashResources *resources)
{
	if (flash_join_favours_lists(join))
		return begin_list_join(join, resources);
	if (can_check(join))
		return flash_checked_join_begin(join, resources);
	return flash_code_join_begin(join, resources);
}

FlashMatches
flash_join_finish(FlashPendingJoin *pending)
{
	return pending->finish(pending);
}

void
flash_matches_free(FlashMatches *matches)
{
	flash_free(matches->starts);
	flash_free(matches->matches);
	flash_free(matches->frontiers);
}
