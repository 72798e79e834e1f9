/*
 * steps.c
 *	  Finds the ways to list a filter's rows, estimates their work, and puts them in order.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "nodes/tidbitmap.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "pg/filter/steps.h"

/* These are in the time of an operator.  A cached page, read in sequence and at random: */
#define SEQUENTIAL_PAGE_TIME 70
#define RANDOM_PAGE_TIME 80

/* Finding a candidate. */
#define CANDIDATE_TIME 40

/* Widening a search to n of N rows takes this times the square root of n * N, besides. */
#define WIDENING_TIME 5

/* Putting a TID into a TIDBitmap and reading it back; looking up a key in a B-tree. */
#define BITMAP_TID_TIME 30
#define LOOKUP_TIME 30

static Cost
shared_among(FlashWork work, Cost cost)
{
	return work.workers == 0 ? cost : parallel_setup_cost + cost / (work.workers + 1);
}

Cost
flash_planner_cost(FlashWork work)
{
	return shared_among(work, work.cpu) + work.sequential_pages * seq_page_cost +
		   work.random_pages * random_page_cost;
}

Cost
flash_cached_time(FlashWork work)
{
	return shared_among(work, work.cpu + cpu_operator_cost *
											 (work.sequential_pages * SEQUENTIAL_PAGE_TIME +
											  work.random_pages * RANDOM_PAGE_TIME));
}

static Cost
widening_time(const FlashFilterPlanning *planning)
{
	return WIDENING_TIME * cpu_operator_cost * sqrt(planning->rel->tuples);
}

Cost
flash_candidates_time(const FlashFilterPlanning *planning, FlashWork wasted)
{
	return flash_cached_time(wasted) + widening_time(planning) * sqrt(wasted.random_pages);
}

double
flash_failures_in(const FlashFilterPlanning *planning, Cost time)
{
	Cost each = flash_cached_time(planning->failure);
	double half = widening_time(planning) / each / 2;
	double root = sqrt(half * half + time / each) - half;

	return root * root;
}

/* The work of testing so many rows on so many pages, which are read in ascending order. */
static void
add_row_tests(const FlashFilterPlanning *planning, FlashWork *work, double rows, double pages)
{
	double density = sqrt(Min(1, pages / Max(1, planning->rel->pages)));

	work->cpu += rows * (cpu_tuple_cost + planning->test.per_tuple);
	work->sequential_pages += density * pages;
	work->random_pages += (1 - density) * pages;
}

/* Whether flash_read_bitmap() will probably read the TIDs without a TIDBitmap. */
static bool
is_read_directly(const RelOptInfo *rel, const Path *bitmap)
{
	ListCell *cell;

	if (IsA(bitmap, IndexPath))
		foreach (cell, rel->indexlist)
			if (lfirst_node(IndexOptInfo, cell)->indexoid ==
				((IndexPath *) bitmap)->indexinfo->indexoid)
				return lfirst_node(IndexOptInfo, cell)->amhasgettuple ||
					   lfirst_node(IndexOptInfo, cell)->relam == GIN_AM_OID;
	return false;
}

/* Replaces the step if other indexes list the rows sooner. */
static void
consider_bitmap(const FlashFilterPlanning *planning, FlashFilterStep *best)
{
	RelOptInfo *rel = planning->rel;
	List *policies = planning->clauses->policies;
	BitmapHeapPath *path = flash_bitmap_path(planning->root, rel, planning->clauses->unapplied);
	double pages;
	double exact_pages = (double) tbm_calculate_entries((Size) work_mem * 1024);
	FlashFilterStep step = {FLASH_METHOD_BITMAP, .child = (Path *) path};

	if (path == NULL)
		return;

	cost_bitmap_tree_node(path->bitmapqual, &step.work.cpu, &step.listed);
	step.tids = clamp_row_est(step.listed * rel->tuples);
	pages = rel->pages * -expm1(-step.tids / Max(1, rel->pages));

	if (policies != NIL && !flash_bitmap_decides(path, policies))
	{
		step.flags = FLASH_STEP_TEST_ALL;
		add_row_tests(planning, &step.work, step.tids, pages);
	}
	if (!is_read_directly(rel, path->bitmapqual))
	{
		/* A full TIDBitmap keeps the offsets of about half as many pages as it could. */
		double lossy = pages > exact_pages ? pages - exact_pages / 2 : 0;

		step.work.cpu += step.tids * BITMAP_TID_TIME * cpu_operator_cost;
		add_row_tests(planning, &step.work, lossy * rel->tuples / Max(1, rel->pages), lossy);
	}
	if (flash_cached_time(step.work) < flash_cached_time(best->work))
		*best = step;
}

/* The other table is taken to be small, so that its cost is mostly time. */
static FlashFilterStep
plan_join_keys(const FlashFilterPlanning *planning, const FlashJoinFilter *join)
{
	double tids = clamp_row_est(join->selectivity * planning->rel->tuples);
	Cost cpu = join->key_cost + tids * cpu_index_tuple_cost +
			   join->key_count * LOOKUP_TIME * cpu_operator_cost;

	return (FlashFilterStep){
		FLASH_METHOD_JOIN_KEYS, FLASH_STEP_FOR_JOIN, {cpu}, tids, join->selectivity};
}

/* The leader's FlashFilter has a copy of the search's clauses. */
static bool
allows_workers(const FlashFilterPlanning *planning)
{
	PlannerInfo *root = planning->root;

	return planning->rel->consider_parallel && bms_is_empty(planning->rel->lateral_relids) &&
		   (planning->join == NULL || is_parallel_safe(root, (Node *) planning->join->column)) &&
		   flash_can_duplicate(root, (Node *) get_actual_clauses(planning->clauses->tested));
}

/* Plans a parallel scan if that is allowed and is quicker.  Its child is made once it is chosen. */
static FlashFilterStep
plan_table_scan(const FlashFilterPlanning *planning)
{
	RelOptInfo *rel = planning->rel;
	FlashFilterStep step = {FLASH_METHOD_TABLE_SCAN, .listed = planning->passing};
	FlashWork shared;

	add_row_tests(planning, &step.work, rel->tuples, rel->pages);
	if (planning->join != NULL && planning->join->index == NULL)
	{
		step.flags = FLASH_STEP_FOR_JOIN;
		step.listed *= planning->join->selectivity;
		step.work.cpu += planning->join->key_cost + rel->tuples * cpu_operator_cost;
	}

	shared = step.work;
	if (allows_workers(planning))
		shared.workers =
			compute_parallel_worker(rel, rel->pages, -1, max_parallel_workers_per_gather);
	if (flash_cached_time(shared) < flash_cached_time(step.work))
		step.work = shared;
	return step;
}

/* Keeps the steps in the order of their times, but for that of a policy, which comes first. */
static void
add_step(FlashFilterPlanning *planning, FlashFilterStep step)
{
	int place = planning->count++;

	for (; place > 0; place--)
	{
		const FlashFilterStep *before = &planning->steps[place - 1];

		if ((before->flags & FLASH_STEP_FOR_POLICY) ||
			(!(step.flags & FLASH_STEP_FOR_POLICY) &&
			 flash_cached_time(before->work) <= flash_cached_time(step.work)))
			break;
		planning->steps[place] = *before;
	}
	planning->steps[place] = step;
}

/* Replaces a policy's step if the keys of its subquery list its rows sooner. */
static void
consider_subquery(FlashFilterPlanning *planning, FlashFilterStep *policy)
{
	RestrictInfo *rinfo = linitial_node(RestrictInfo, planning->clauses->policies);
	FlashJoinFilter *subquery = flash_subquery_filter(planning->root, planning->rel, rinfo->clause);
	FlashFilterStep keys;

	if (subquery == NULL)
		return;
	keys = plan_join_keys(planning, subquery);
	if (flash_cached_time(keys.work) >= flash_cached_time(policy->work))
		return;

	/* The planner's guess for the clause is a part of all other estimates, so it is kept. */
	keys.flags = 0;
	keys.listed = clause_selectivity(planning->root, (Node *) rinfo, 0, JOIN_INNER, NULL);
	*policy = keys;
	planning->join = subquery;
}

static void
choose_steps(FlashFilterPlanning *planning)
{
	List *policies = planning->clauses->policies;
	FlashFilterStep table = plan_table_scan(planning);
	FlashFilterStep other = table;

	if (planning->clauses->unapplied != NIL)
		consider_bitmap(planning, &other);
	if (list_length(policies) == 1 && planning->join == NULL)
		consider_subquery(planning, &other);
	if (policies != NIL)
		other.flags |= FLASH_STEP_FOR_POLICY | FLASH_STEP_AT_START;

	if (planning->clauses->unapplied != NIL || (table.flags & FLASH_STEP_FOR_JOIN))
		add_step(planning, other);
	if (flash_joined_share(planning) < 1 && planning->join->index != NULL)
		add_step(planning, plan_join_keys(planning, planning->join));
	if (other.method == FLASH_METHOD_TABLE_SCAN)
		return;

	/* After a short list, only wrong estimates lead to a table scan.  It gets no workers. */
	if (other.tids < flash_failures_in(planning, flash_cached_time(table.work)))
		table.work.workers = 0;
	add_step(planning, table);
}

void
flash_choose_filter_steps(FlashFilterPlanning *planning)
{
	PlannerInfo *root = planning->root;
	RelOptInfo *rel = planning->rel;

	cost_qual_eval(&planning->test, planning->clauses->tested, root);
	planning->passing =
		Max(1 / Max(1, rel->tuples), clauselist_selectivity(root, planning->clauses->unapplied,
															(int) rel->relid, JOIN_INNER, NULL));
	planning->failure =
		(FlashWork){CANDIDATE_TIME * cpu_operator_cost + cpu_tuple_cost + planning->test.per_tuple,
					.random_pages = 1};
	if (flash_can_prefilter(root, rel))
		choose_steps(planning);
}
