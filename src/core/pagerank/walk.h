/*
 * walk.h
 *	  Estimates PageRank by counting the visits of random walks, and finds the most visited nodes.
 *
 * A group is a set of start nodes that has a ranking of its own: a personalised PageRank.
 */
#ifndef FLASH_PAGERANK_WALK_H
#define FLASH_PAGERANK_WALK_H

#include "core/pagerank/alias_table.h"

/* The most visits that a group's walks may be expected to make. */
#define FLASH_MAX_VISITS 1e18

typedef struct FlashWalks
{
	FlashWalkTerms terms;
	const uint32_t *edges; /* the words of the two alias tables */
	const uint32_t *starts;
	const uint64_t *group_ids; /* for each row of the starts, none of which is empty */

	/* The groups to walk for. */
	uint32_t first_group;
	uint32_t groups;

	/* The nodes wanted for each group, at most all.  The lower number wins a tie. */
	uint32_t top;

	/* The caller allocates the results.  'found' is unordered, and omits unvisited nodes. */
	uint64_t *totals; /* all the visits of each group, from first_group on */
	FlashVisits *found;
	size_t found_count;
} FlashWalks;

/* Converts the chance in (0, 1] that a walk ends at a visit to FlashWalkTerms.survival. */
extern uint64_t flash_survival(double reset);

/* The visits that one group's walks are expected to make. */
extern double flash_expected_visits(const FlashWalkTerms *terms);

extern void flash_walk(FlashWalks *walks, int threads);

/* By group, and then the most visited first. */
static inline int
flash_compare_visits(const FlashVisits *a, const FlashVisits *b)
{
	if (a->group != b->group)
		return a->group < b->group ? -1 : 1;
	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return (a->node > b->node) - (a->node < b->node);
}

#endif /* FLASH_PAGERANK_WALK_H */
