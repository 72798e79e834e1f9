/*
 * registry.c
 *	  The list of search structures.
 */
#include "core/structure/registry.h"

#include "core/ivf/ivf.h"
#include "core/lsh/lsh.h"

/* In order of preference.  The last one is in every segment. */
static const FlashStructure *const structures[] = {
	&flash_lsh_structure,
	&flash_ivf_structure,
	&flash_flat_structure,
};

void
flash_plan_structure(const FlashSegmentOptions *options, FlashSegmentHeader *header)
{
	for (const FlashStructure *const *structure = structures;; structure++)
	{
		if ((*structure)->plan)
			(*structure)->plan(options, header);
		if ((*structure)->is_in(header))
			return;
	}
}

const FlashStructure *
flash_structure(const FlashSegmentHeader *header)
{
	const FlashStructure *const *structure = structures;

	while (!(*structure)->is_in(header))
		structure++;
	return *structure;
}

const FlashStructure *
flash_fallback_structure(void)
{
	return &flash_flat_structure;
}
