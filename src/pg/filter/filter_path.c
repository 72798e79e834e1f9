/*
 * filter_path.c
 *	  Decides which of a filter's steps start a search, costs the path, and makes the filter's plan.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "pg/filter/filter_path.h"
#include "pg/filter/key_set.h"
#include "pg/filter/steps.h"
#include "pg/filter/table_scan.h"

/* Computing a row's distance and probing a joined table for it, in the time of an operator. */
#define JOINED_ROW_TIME 150

/* An estimate may be wrong, and a candidate is the smaller risk.  It loses only by this factor. */
#define CANDIDATE_PREFERENCE 1.25

/*
 * A search is told how many candidates to expect, with this margin, unless they are more than this
 * many.  The planner's guesses for conditions without statistics lead to more.
 */
#define EXPECTED_MARGIN 1.5
#define MOST_EXPECTED 400

/*
 * A search is charged this share of a table scan, which computes no distances.  The planner takes
 * those for plain operators, and so underrates a plan that sorts.  Unless a policy demands the
 * scan, there is also the chance that enough candidates pass without it.
 */
#define CERTAIN_SCAN_SHARE 0.9
#define POSSIBLE_SCAN_SHARE 0.5

/* The elements of the list that flash_filter_path() returns. */
typedef enum PathField
{
	PATH_PLAN,
	PATH_JOIN_COLUMN,
	PATH_SUBPLAN
} PathField;

/* What is left of a search after some steps: its rows, and the shares of them that pass. */
typedef struct Remaining
{
	double rows;
	Selectivity passing;
	Selectivity joining;
} Remaining;

static Remaining
after_step(Remaining before, const FlashFilterStep *step)
{
	Remaining after = before;

	if (step->method != FLASH_METHOD_JOIN_KEYS || !(step->flags & FLASH_STEP_FOR_JOIN))
		after.passing = Min(1, before.passing / Max(step->listed, before.passing));
	if (step->flags & FLASH_STEP_FOR_JOIN)
		after.joining = 1;
	after.rows *= before.passing * before.joining / (after.passing * after.joining);
	return after;
}

/* The work for the candidates that fail, or that the join drops, until so many rows are found. */
static FlashWork
wasted_work(const FlashFilterPlanning *planning, Remaining remaining, double wanted)
{
	double tested = Min(remaining.rows, wanted / (remaining.passing * remaining.joining));
	double dropped = tested * remaining.passing * (1 - remaining.joining);
	double failed = tested * (1 - remaining.passing) + dropped;

	return (FlashWork){failed * planning->failure.cpu +
						   dropped * JOINED_ROW_TIME * cpu_operator_cost,
					   .random_pages = failed};
}

/* The time until a usual top k has been found. */
static Cost
time_among(const FlashFilterPlanning *planning, Remaining remaining)
{
	return Min(planning->search.whole, remaining.rows * planning->search.per_allowed_row) +
		   flash_candidates_time(planning, wasted_work(planning, remaining, FLASH_FILTER_ROWS));
}

static bool
pays_at_start(const FlashFilterPlanning *planning, Remaining remaining, const FlashFilterStep *step)
{
	Cost with_step =
		flash_cached_time(step->work) + time_among(planning, after_step(remaining, step));

	return step->method != FLASH_METHOD_TABLE_SCAN &&
		   CANDIDATE_PREFERENCE * with_step < time_among(planning, remaining);
}

static Cost
step_cost(const FlashFilterStep *step)
{
	if (step->method != FLASH_METHOD_TABLE_SCAN)
		return flash_planner_cost(step->work);
	return flash_planner_cost(step->work) *
		   (step->flags & FLASH_STEP_AT_START ? CERTAIN_SCAN_SHARE : POSSIBLE_SCAN_SHARE);
}

/* The least that so many rows cost, if the steps from 'first' on may still be taken. */
static Cost
least_cost(const FlashFilterPlanning *planning, Remaining remaining, int first, double wanted)
{
	Cost least = flash_planner_cost(wasted_work(planning, remaining, wanted));

	for (int i = first; i < planning->count; i++)
	{
		const FlashFilterStep *step = &planning->steps[i];

		if (!(step->flags & FLASH_STEP_AT_START))
			least = Min(least, step_cost(step) + least_cost(planning, after_step(remaining, step),
															i + 1, wanted));
	}
	return least;
}

/*
 * Marks the steps that are taken at the start, and adds the filter's cost to the path.  That covers
 * the rows that a join would drop, so the path is said to return only the others.
 */
static void
cost_filter(FlashFilterPlanning *planning, Path *path, double reach)
{
	Selectivity joining = flash_joined_share(planning);
	Remaining remaining = {reach, planning->passing, joining};
	Cost run = joining * (path->total_cost - path->startup_cost);
	Cost first_rows;

	for (FlashFilterStep *step = planning->steps; step < planning->steps + planning->count; step++)
		if ((step->flags & FLASH_STEP_AT_START) || pays_at_start(planning, remaining, step))
		{
			step->flags |= FLASH_STEP_AT_START;
			path->startup_cost += step_cost(step);
			remaining = after_step(remaining, step);
		}

	first_rows = least_cost(planning, remaining, 0, FLASH_FILTER_ROWS);
	path->rows = clamp_row_est(joining * path->rows);
	path->total_cost = path->startup_cost + run + least_cost(planning, remaining, 0, INFINITY);
	path->startup_cost += first_rows;
}

static int
add_child(FlashFilterPlanning *planning, Path *child)
{
	if (child == NULL)
		return FLASH_NO_CHILD;
	planning->children = lappend(planning->children, child);
	return list_length(planning->children) - 1;
}

static int
clamp_count(double count)
{
	return (int) Min(ceil(count), PG_INT32_MAX);
}

static List *
describe_join(FlashFilterPlanning *planning)
{
	const FlashJoinFilter *join = planning->join;

	if (join == NULL)
		return NIL;
	return list_make5_oid(join->opno, join->collation,
						  join->index ? join->index->indexoid : InvalidOid,
						  add_child(planning, join->path), flash_key_set_words(join->key_count));
}

static List *
describe_filter(FlashFilterPlanning *planning)
{
	List *tested = planning->clauses->tested;
	Expr *column = planning->join && !planning->join->index ? planning->join->column : NULL;
	List *join = describe_join(planning);
	double expected =
		EXPECTED_MARGIN * FLASH_FILTER_ROWS / (planning->passing * flash_joined_share(planning));
	List *steps = NIL;

	for (FlashFilterStep *step = planning->steps; step < planning->steps + planning->count; step++)
	{
		double cost = flash_failures_in(planning, flash_cached_time(step->work));

		if (step->work.workers > 0)
			step->child =
				flash_table_scan_path(planning->root, flash_copy_relation(planning->rel, tested),
									  step->work.workers, column, join);
		steps = lappend(steps, list_make5_int(step->method, clamp_count(Max(cost, 1)),
											  clamp_count(step->tids),
											  add_child(planning, step->child), step->flags));
	}
	return list_make3(
		list_make3(steps, join, makeInteger(expected > MOST_EXPECTED ? 0 : clamp_count(expected))),
		column, planning->join ? planning->join->subplan : NULL);
}

List *
flash_filter_path(PlannerInfo *root, CustomPath *path, const FlashFilterClauses *clauses,
				  Selectivity selectivity, FlashSearchTime search)
{
	RelOptInfo *rel = path->path.parent;
	FlashFilterPlanning planning = {root, rel, clauses, search};
	List *filter;
	ListCell *cell;

	/* A search that is the inner side of a join is not filtered by that join. */
	if (path->path.param_info == NULL && path->path.pathkeys != NIL)
		planning.join = flash_join_filter(root, rel);
	if (clauses->unapplied == NIL && planning.join == NULL)
		return NIL;

	flash_choose_filter_steps(&planning);
	cost_filter(&planning, &path->path, rel->tuples * selectivity / planning.passing);

	filter = describe_filter(&planning);
	path->custom_paths = planning.children;
	foreach (cell, planning.children)
		path->path.parallel_safe &= ((Path *) lfirst(cell))->parallel_safe;
	return filter;
}

/* A bitmap is planned as a scan of the heap, of which only the part below that node is wanted. */
static List *
strip_heap_scans(List *steps, List *children)
{
	ListCell *cell;

	foreach (cell, steps)
		if (list_nth_int(lfirst(cell), FLASH_STEP_METHOD) == FLASH_METHOD_BITMAP)
		{
			ListCell *child = list_nth_cell(children, list_nth_int(lfirst(cell), FLASH_STEP_CHILD));

			lfirst(child) = lfirst_node(BitmapHeapScan, child)->scan.plan.lefttree;
		}
	return children;
}

FlashFilterPlan
flash_filter_plan(List *filter, List *tested, List *clauses, List *children)
{
	FlashFilterPlan plan = {0};

	if (filter == NIL)
		return plan;

	/* The planner has put the clauses in the order in which they must be tested. */
	plan.tested = list_difference_ptr(clauses, list_difference_ptr(clauses, tested));
	if (list_length(plan.tested) != list_length(tested))
		elog(ERROR, "a filter's clauses are not those of its scan");

	plan.plan = list_nth(filter, PATH_PLAN);
	plan.expressions =
		list_make3(get_actual_clauses(plan.tested), list_nth(filter, PATH_JOIN_COLUMN),
				   list_nth(filter, PATH_SUBPLAN));
	plan.children = strip_heap_scans(list_nth(plan.plan, FLASH_FILTER_STEPS), children);
	return plan;
}
