/*
 * join_method.c
 *	  Chooses a join's method, by what the segment and the queries have.
 */
#include "core/join/inverted_join.h"
#include "core/join/join_method.h"
#include "core/util/host.h"

typedef FlashMatches (*JoinFunction)(const FlashJoin *join, const FlashResources *resources);

/* A join that does all its work when it is finished. */
typedef struct DeferredJoin
{
	FlashPendingJoin pending;
	JoinFunction run;
	FlashJoin join;
	const FlashResources *resources;
} DeferredJoin;

static FlashMatches
finish_deferred(FlashPendingJoin *pending)
{
	const DeferredJoin *deferred = (DeferredJoin *) pending;
	FlashMatches matches = deferred->run(&deferred->join, deferred->resources);

	flash_free(pending);
	return matches;
}

static FlashPendingJoin *
defer(JoinFunction run, const FlashJoin *join, const FlashResources *resources)
{
	DeferredJoin *deferred = flash_alloc(sizeof(DeferredJoin));

	*deferred = (DeferredJoin){{finish_deferred}, run, *join, resources};
	return &deferred->pending;
}

static bool
joins_by_searches(const FlashSegment *segment)
{
	return flash_family(&segment->header->shape)->prepare_hash != NULL;
}

uint32_t
flash_join_block_size(const FlashSegment *segment, uint32_t wanted, size_t memory)
{
	if (joins_by_searches(segment))
		return flash_search_join_block_size(wanted, memory);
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
	if (joins_by_searches(join->segment))
		return defer(flash_join_by_searches, join, resources);
	if (flash_join_favours_lists(join))
		return defer(flash_join_lists, join, resources);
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
