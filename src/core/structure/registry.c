/*
 * registry.c
 *	  The list of search structures.
 */
#include "core/structure/registry.h"

#include "core/inverted/inverted.h"
#include "core/ivf/ivf.h"
#include "core/lsh/lsh.h"
#include "core/plaid/plaid.h"
#include "core/voronoi/voronoi.h"

/* In order of preference.  A segment that has none of these is flat. */
static const FlashStructure *const structures[] = {
	&flash_inverted_structure, &flash_lsh_structure,   &flash_ivf_structure,
	&flash_voronoi_structure,  &flash_plaid_structure,
};

#define STRUCTURES (sizeof(structures) / sizeof(structures[0]))

void
flash_plan_structure(const FlashSegmentOptions *options, FlashSegmentHeader *header)
{
	for (size_t i = 0; i < STRUCTURES; i++)
	{
		structures[i]->plan(options, header);
		if (structures[i]->is_in(header))
			return;
	}
}

const FlashStructure *
flash_structure(const FlashSegmentHeader *header)
{
	for (size_t i = 0; i < STRUCTURES; i++)
		if (structures[i]->is_in(header))
			return structures[i];
	return &flash_flat_structure;
}

const FlashStructure *
flash_secondary_structure(const FlashSegmentHeader *header)
{
	return flash_has_secondary_lists(header) ? &flash_inverted_structure : NULL;
}

const FlashQuery *
flash_segment_query(const FlashSegment *segment, const FlashQuery *query, size_t cost)
{
	bool has_choice = flash_has_secondary_lists(segment->header) && query->features != NULL;

	return has_choice && flash_favours_lists(segment, query->features, cost) ? query->features
																			 : query;
}

const FlashStructure *
flash_fallback_structure(const FlashQuery *query)
{
	return flash_is_list_shape(&query->shape) ? &flash_inverted_structure : &flash_flat_structure;
}
