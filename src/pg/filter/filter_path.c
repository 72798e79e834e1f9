/*
 * filter_path.c
 *	  Chooses and costs the steps of a filter.
 *
 * There are two measures.  The planner compares a search with other plans by its usual costs, in
 * which pages come from a disk.  The steps are weighed against failed candidates by the time that
 * they take when the pages are cached, as they are wherever a search is fast.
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

#include "pg/filter/filter_path.h"
#include "pg/filter/key_set.h"
#include "pg/filter/methods.h"
#include "pg/filter/other_paths.h"
#include "pg/filter/table_scan.h"

/* These are in the time of an operator.  A cached page, read in sequence and at random: */
#define SEQUENTIAL_PAGE_TIME 70
#define RANDOM_PAGE_TIME 80

/* Finding a candidate; computing its distance and probing a joined table for it. */
#define CANDIDATE_TIME 40
#define JOINED_ROW_TIME 150

/* Widening a search to n of N rows takes this times the square root of n * N, besides. */
#define WIDENING_TIME 5

/* Putting a TID into a TIDBitmap and reading it back; looking up a key in a B-tree. */
#define BITMAP_TID_TIME 30
#define LOOKUP_TIME 30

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

#define MOST_STEPS 3

/* The elements of the list that flash_filter_path() returns. */
typedef enum PathField
{
	PATH_PLAN,
	PATH_JOIN_COLUMN,
	PATH_SUBPLAN
} PathField;

typedef struct Work
{
	Cost cpu;
	double sequential_pages;
	double random_pages;
	int workers; /* parallel workers, which share the time but not the planner's disk */
} Work;

typedef struct Step
{
	FlashFilterMethod method;
	int flags;
	Work work;
	double tids;
	Selectivity listed; /* the share of the table that it lists */
	Path *child;
} Step;

typedef struct Planning
{
	PlannerInfo *root;
	RelOptInfo *rel;
	const FlashFilterClauses *clauses;
	const FlashJoinFilter *join;
	QualCost test;
	Selectivity passing; /* under the unapplied clauses */
	Work failure;		 /* of one candidate */
	List *children;
	int count;
	Step steps[MOST_STEPS];
} Planning;

/* The share of the scan's rows that a join above it keeps. */
static Selectivity
joined_share(const Planning *planning)
{
	return planning->join != NULL && planning->join->path != NULL ? planning->join->selectivity : 1;
}

static Cost
shared_among(Work work, Cost cost)
{
	return work.workers == 0 ? cost : parallel_setup_cost + cost / (work.workers + 1);
}

static Cost
planner_cost(Work work)
{
	return shared_among(work, work.cpu) + work.sequential_pages * seq_page_cost +
		   work.random_pages * random_page_cost;
}

static Cost
cached_time(Work work)
{
	return shared_among(work, work.cpu + cpu_operator_cost *
											 (work.sequential_pages * SEQUENTIAL_PAGE_TIME +
											  work.random_pages * RANDOM_PAGE_TIME));
}

static Cost
widening_time(const Planning *planning)
{
	return WIDENING_TIME * cpu_operator_cost * sqrt(planning->rel->tuples);
}

/* The time of candidates that are wasted, each of which is on a page of its own. */
static Cost
candidates_time(const Planning *planning, Work wasted)
{
	return cached_time(wasted) + widening_time(planning) * sqrt(wasted.random_pages);
}

/* How many candidates can fail in that time: the inverse of that function. */
static double
failures_in(const Planning *planning, Cost time)
{
	Cost each = cached_time(planning->failure);
	double half = widening_time(planning) / each / 2;
	double root = sqrt(half * half + time / each) - half;

	return root * root;
}

/* The work of testing so many rows on so many pages, which are read in ascending order. */
static void
add_row_tests(const Planning *planning, Work *work, double rows, double pages)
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
consider_bitmap(const Planning *planning, Step *best)
{
	RelOptInfo *rel = planning->rel;
	List *policies = planning->clauses->policies;
	BitmapHeapPath *path = flash_bitmap_path(planning->root, rel, planning->clauses->unapplied);
	double pages;
	double exact_pages = (double) tbm_calculate_entries((Size) work_mem * 1024);
	Step step = {FLASH_METHOD_BITMAP, .child = (Path *) path};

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
	if (cached_time(step.work) < cached_time(best->work))
		*best = step;
}

/* The other table is taken to be small, so that its cost is mostly time. */
static Step
plan_join_keys(const Planning *planning, const FlashJoinFilter *join)
{
	double tids = clamp_row_est(join->selectivity * planning->rel->tuples);
	Cost cpu = join->key_cost + tids * cpu_index_tuple_cost +
			   join->key_count * LOOKUP_TIME * cpu_operator_cost;

	return (Step){FLASH_METHOD_JOIN_KEYS, FLASH_STEP_FOR_JOIN, {cpu}, tids, join->selectivity};
}

/* The leader's FlashFilter has a copy of the search's clauses. */
static bool
allows_workers(const Planning *planning)
{
	PlannerInfo *root = planning->root;

	return planning->rel->consider_parallel && bms_is_empty(planning->rel->lateral_relids) &&
		   (planning->join == NULL || is_parallel_safe(root, (Node *) planning->join->column)) &&
		   flash_can_duplicate(root, (Node *) get_actual_clauses(planning->clauses->tested));
}

/* Plans a parallel scan if that is allowed and is quicker.  Its child is made once it is chosen. */
static Step
plan_table_scan(const Planning *planning)
{
	RelOptInfo *rel = planning->rel;
	Step step = {FLASH_METHOD_TABLE_SCAN, .listed = planning->passing};
	Work shared;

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
	if (cached_time(shared) < cached_time(step.work))
		step.work = shared;
	return step;
}

/* Keeps the steps in the order of their times, but for that of a policy, which comes first. */
static void
add_step(Planning *planning, Step step)
{
	int place = planning->count++;

	for (; place > 0; place--)
	{
		const Step *before = &planning->steps[place - 1];

		if ((before->flags & FLASH_STEP_FOR_POLICY) ||
			(!(step.flags & FLASH_STEP_FOR_POLICY) &&
			 cached_time(before->work) <= cached_time(step.work)))
			break;
		planning->steps[place] = *before;
	}
	planning->steps[place] = step;
}

/* Replaces a policy's step if the keys of its subquery list its rows sooner. */
static void
consider_subquery(Planning *planning, Step *policy)
{
	RestrictInfo *rinfo = linitial_node(RestrictInfo, planning->clauses->policies);
	FlashJoinFilter *subquery = flash_subquery_filter(planning->root, planning->rel, rinfo->clause);
	Step keys;

	if (subquery == NULL)
		return;
	keys = plan_join_keys(planning, subquery);
	if (cached_time(keys.work) >= cached_time(policy->work))
		return;

	/* The planner's guess for the clause is a part of all other estimates, so it is kept. */
	keys.flags = 0;
	keys.listed = clause_selectivity(planning->root, (Node *) rinfo, 0, JOIN_INNER, NULL);
	*policy = keys;
	planning->join = subquery;
}

static void
choose_steps(Planning *planning)
{
	List *policies = planning->clauses->policies;
	Step table = plan_table_scan(planning);
	Step other = table;

	if (planning->clauses->unapplied != NIL)
		consider_bitmap(planning, &other);
	if (list_length(policies) == 1 && planning->join == NULL)
		consider_subquery(planning, &other);
	if (policies != NIL)
		other.flags |= FLASH_STEP_FOR_POLICY | FLASH_STEP_AT_START;

	if (planning->clauses->unapplied != NIL || (table.flags & FLASH_STEP_FOR_JOIN))
		add_step(planning, other);
	if (joined_share(planning) < 1 && planning->join->index != NULL)
		add_step(planning, plan_join_keys(planning, planning->join));
	if (other.method == FLASH_METHOD_TABLE_SCAN)
		return;

	/* After a short list the table is scanned only if the estimates are wrong, and so by one
	 * process. */
	if (other.tids < failures_in(planning, cached_time(table.work)))
		table.work.workers = 0;
	add_step(planning, table);
}

/* What is left of a search after some steps: its rows, and the shares of them that pass. */
typedef struct Remaining
{
	double rows;
	Selectivity passing;
	Selectivity joining;
} Remaining;

static Remaining
after_step(Remaining before, const Step *step)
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
static Work
wasted_work(const Planning *planning, Remaining remaining, double wanted)
{
	double tested = Min(remaining.rows, wanted / (remaining.passing * remaining.joining));
	double dropped = tested * remaining.passing * (1 - remaining.joining);
	double failed = tested * (1 - remaining.passing) + dropped;

	return (Work){failed * planning->failure.cpu + dropped * JOINED_ROW_TIME * cpu_operator_cost,
				  .random_pages = failed};
}

static bool
pays_at_start(const Planning *planning, Remaining remaining, const Step *step)
{
	Work before = wasted_work(planning, remaining, FLASH_FILTER_ROWS);
	Work after = wasted_work(planning, after_step(remaining, step), FLASH_FILTER_ROWS);

	return step->method != FLASH_METHOD_TABLE_SCAN &&
		   CANDIDATE_PREFERENCE * (cached_time(step->work) + candidates_time(planning, after)) <
			   candidates_time(planning, before);
}

static Cost
step_cost(const Step *step)
{
	if (step->method != FLASH_METHOD_TABLE_SCAN)
		return planner_cost(step->work);
	return planner_cost(step->work) *
		   (step->flags & FLASH_STEP_AT_START ? CERTAIN_SCAN_SHARE : POSSIBLE_SCAN_SHARE);
}

/* The least that so many rows cost, if the steps from 'first' on may still be taken. */
static Cost
least_cost(const Planning *planning, Remaining remaining, int first, double wanted)
{
	Cost least = planner_cost(wasted_work(planning, remaining, wanted));

	for (int i = first; i < planning->count; i++)
	{
		const Step *step = &planning->steps[i];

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
cost_filter(Planning *planning, Path *path, double reach)
{
	Selectivity joining = joined_share(planning);
	Remaining remaining = {reach, planning->passing, joining};
	Cost run = joining * (path->total_cost - path->startup_cost);
	Cost first_rows;

	for (Step *step = planning->steps; step < planning->steps + planning->count; step++)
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
add_child(Planning *planning, Path *child)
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
describe_join(Planning *planning)
{
	const FlashJoinFilter *join = planning->join;

	if (join == NULL)
		return NIL;
	return list_make5_oid(join->opno, join->collation,
						  join->index ? join->index->indexoid : InvalidOid,
						  add_child(planning, join->path), flash_key_set_words(join->key_count));
}

static List *
describe_filter(Planning *planning)
{
	List *tested = planning->clauses->tested;
	Expr *column = planning->join && !planning->join->index ? planning->join->column : NULL;
	List *join = describe_join(planning);
	double expected =
		EXPECTED_MARGIN * FLASH_FILTER_ROWS / (planning->passing * joined_share(planning));
	List *steps = NIL;

	for (Step *step = planning->steps; step < planning->steps + planning->count; step++)
	{
		double cost = failures_in(planning, cached_time(step->work));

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
				  Selectivity selectivity)
{
	RelOptInfo *rel = path->path.parent;
	Planning planning = {root, rel, clauses};
	List *filter;
	ListCell *cell;

	/* A search that is the inner side of a join is not filtered by that join. */
	if (path->path.param_info == NULL && path->path.pathkeys != NIL)
		planning.join = flash_join_filter(root, rel);
	if (clauses->unapplied == NIL && planning.join == NULL)
		return NIL;

	cost_qual_eval(&planning.test, clauses->tested, root);
	planning.passing =
		Max(1 / Max(1, rel->tuples),
			clauselist_selectivity(root, clauses->unapplied, (int) rel->relid, JOIN_INNER, NULL));
	planning.failure =
		(Work){CANDIDATE_TIME * cpu_operator_cost + cpu_tuple_cost + planning.test.per_tuple,
			   .random_pages = 1};
	if (flash_can_prefilter(root, rel))
		choose_steps(&planning);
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
