/*
 * steps.h
 *	  The steps that a filter can take, and the work that each is expected to be.
 *
 * FlashWork has two measures.  The planner compares a search with other plans by its usual costs,
 * in which pages come from a disk.  The steps are weighed against failed candidates by the time
 * that they take when the pages are cached, as they are wherever a search is fast.
 */
#ifndef FLASH_FILTER_STEPS_H
#define FLASH_FILTER_STEPS_H

#include "pg/filter/clauses.h"
#include "pg/filter/methods.h"
#include "pg/filter/other_paths.h"

#define FLASH_MOST_FILTER_STEPS 3

typedef struct FlashWork
{
	Cost cpu;
	double sequential_pages;
	double random_pages;
	int workers; /* parallel workers, which share the time but not the planner's disk */
} FlashWork;

/* A search takes the lesser of two times: that of its structure, and that of a direct pass. */
typedef struct FlashSearchTime
{
	Cost whole;
	Cost per_allowed_row;
} FlashSearchTime;

typedef struct FlashFilterStep
{
	FlashFilterMethod method;
	int flags;
	FlashWork work;
	double tids;
	Selectivity listed; /* the share of the table that it lists */
	Path *child;
} FlashFilterStep;

typedef struct FlashFilterPlanning
{
	PlannerInfo *root;
	RelOptInfo *rel;
	const FlashFilterClauses *clauses;
	FlashSearchTime search;
	const FlashJoinFilter *join;
	QualCost test;
	Selectivity passing; /* under the unapplied clauses */
	FlashWork failure;	 /* of one candidate */
	List *children;
	int count;
	FlashFilterStep steps[FLASH_MOST_FILTER_STEPS];
} FlashFilterPlanning;

/* The share of the scan's rows that a join above it keeps. */
static inline Selectivity
flash_joined_share(const FlashFilterPlanning *planning)
{
	return planning->join != NULL && planning->join->path != NULL ? planning->join->selectivity : 1;
}

/* The caller has set the fields up to 'join'.  This sets the others, but for 'children'. */
extern void flash_choose_filter_steps(FlashFilterPlanning *planning);

extern Cost flash_planner_cost(FlashWork work);
extern Cost flash_cached_time(FlashWork work);

/* The time of candidates that are wasted, each of which is on a page of its own. */
extern Cost flash_candidates_time(const FlashFilterPlanning *planning, FlashWork wasted);

/* The inverse of that: how many candidates can fail in this time. */
extern double flash_failures_in(const FlashFilterPlanning *planning, Cost time);

#endif /* FLASH_FILTER_STEPS_H */
