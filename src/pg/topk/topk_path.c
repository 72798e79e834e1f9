/*
 * topk_path.c
 *	  Decides whether an ORDER BY distance LIMIT k is answered approximately, and plans it if so.
 *
 * An approximate scan returns every row once, in an order that does not depend on how many are
 * taken, but now and then a near row comes late.  OFFSET and LIMIT are applied to that order, and
 * FlashTopK sorts the rows that they select.  So every page is sorted, and no two pages overlap.
 *
 * With a DISTINCT or a GROUP BY, the order is that of the groups (group_path.c), and the scan may
 * have to stay exact.  With ranks, the window functions are applied to the sorted page (ranking.c).
 *
 * Pages fit together only if all come from the same order.  So the decision takes no account of the
 * OFFSET, and little of the LIMIT, and it leaves no other path.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "pg/topk/clauses.h"
#include "pg/topk/grouping.h"
#include "pg/topk/ranking.h"
#include "pg/topk/search_path.h"
#include "pg/topk/sort_keys.h"
#include "pg/topk/topk.h"

/* A LIMIT counts for this share of its rows, so it decides only if a search would be far slower. */
#define LIMIT_SHARE 0.1

/* What the best plan without a FlashTopK costs. */
typedef struct Rival
{
	Cost deciding; /* for deciding_rows() */
	Cost whole;	   /* with all of its rows */
} Rival;

static double
deciding_rows(const PlannerInfo *root)
{
	return Max(FLASH_USUAL_ROWS, LIMIT_SHARE * flash_row_count(root->parse->limitCount, 0));
}

static Rival
rival_among_rows(PlannerInfo *root, const RelOptInfo *ordered)
{
	Rival rival = {INFINITY, INFINITY};
	ListCell *cell;

	foreach (cell, ordered->pathlist)
	{
		Path *path = flash_ordered_input(lfirst(cell));

		if (flash_search_in(root, path).exact != NULL)
			continue;
		rival.deciding = Min(rival.deciding, flash_deciding_cost(path, deciding_rows(root)));
		rival.whole = Min(rival.whole, path->total_cost);
	}
	return rival;
}

/*
 * With groups or ranks, a plan that has no search reads all rows.  One that has a search can only
 * be slower than the FlashTopK, so it too is charged for all.
 */
static Rival
rival_reading_all(const RelOptInfo *ordered)
{
	Cost cost = INFINITY;
	ListCell *cell;

	foreach (cell, ordered->pathlist)
		cost = Min(cost, flash_deciding_cost(flash_ordered_input(lfirst(cell)), INFINITY));
	return (Rival){cost, cost};
}

static bool
beats(const PlannerInfo *root, Path *path, Rival rival)
{
	return path != NULL && flash_deciding_cost(path, deciding_rows(root)) <= rival.deciding;
}

/* The path's custom_private is the list of sort clauses. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	Plan *input = linitial(children);

	plan->scan.plan.targetlist = targets;
	plan->custom_plans = children;
	plan->custom_private = list_make3(flash_make_sort_keys(path->custom_private, input),
									  root->parse->limitCount, root->parse->limitOffset);
	plan->custom_scan_tlist = copyObject(input->targetlist);
	plan->methods = &flash_topk_methods;
	return &plan->scan.plan;
}

/*
 * A prepared statement changes to its generic plan if that looks cheaper than the custom ones, and
 * the two might decide differently.  So if the OFFSET is unknown, all rows are paid for.
 */
static Cost
page_cost(const PlannerInfo *root, const Path *input, Cost saving, Rival rival)
{
	Node *offset = root->parse->limitOffset;
	double rows =
		flash_row_count(root->parse->limitCount, FLASH_USUAL_ROWS) + flash_row_count(offset, 0);

	if (offset != NULL && !IsA(offset, Const))
		return Min(input->total_cost, rival.whole);
	return flash_cost_of_first(input, rows) - saving;
}

/* The Limit takes a share of the cost after startup, and there is none. */
static Path *
make_path(PlannerInfo *root, RelOptInfo *ordered, Path *input, List *order, Cost cost)
{
	static const CustomPathMethods methods = {"FlashTopK", make_plan};
	CustomPath *path = makeNode(CustomPath);

	path->path = *input;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parent = ordered;
	path->path.parallel_safe = false; /* processes might not agree on which rows are taken */
	path->path.pathkeys = root->sort_pathkeys;
	path->path.startup_cost = path->path.total_cost = cost;
	path->custom_paths = list_make1(input);
	path->custom_private = order;
	path->methods = &methods;
	return &path->path;
}

static List *
query_order(PlannerInfo *root)
{
	return flash_effective_sort_clauses(root, root->parse->sortClause);
}

static Path *
top_rows(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	/* The input relation's own list may point to paths that add_path() has freed by now. */
	FlashOrderedSearch search = flash_cheapest_search(root, ordered->pathlist, deciding_rows(root));
	Rival rival = rival_among_rows(root, ordered);
	Path *path;

	if (!beats(root, search.approximate, rival))
		return NULL;
	path = flash_project(root, input, search.approximate, NIL);
	return make_path(root, ordered, path, query_order(root),
					 page_cost(root, path, search.saving, rival));
}

static Path *
top_groups(PlannerInfo *root, RelOptInfo *ordered)
{
	FlashGrouping *grouping = flash_find_grouping(root);
	Cost saving = 0;
	Path *path = grouping != NULL ? flash_group_path(root, ordered, grouping, &saving) : NULL;
	Rival rival = rival_reading_all(ordered);

	if (!beats(root, path, rival))
		return NULL;
	return make_path(root, ordered, path, query_order(root), page_cost(root, path, saving, rival));
}

/* The FlashTopK goes below the WindowAgg, so that the ranks follow the distances. */
static Path *
top_ranks(PlannerInfo *root, RelOptInfo *ordered)
{
	WindowAggPath *window = flash_window_path(linitial(ordered->pathlist));
	List *order = window != NULL ? flash_ranking_order(root, window->winclause) : NIL;
	RelOptInfo *joined = flash_joined_relation(root);
	FlashOrderedSearch search = flash_cheapest_search(root, joined->pathlist, deciding_rows(root));
	Rival rival = rival_reading_all(ordered);
	WindowAggPath *copy;
	List *keys = NIL;
	Path *path;
	ListCell *cell;

	if (order == NIL || !beats(root, search.approximate, rival))
		return NULL;

	foreach (cell, order)
		keys = lappend(keys, get_sortgroupclause_tle(lfirst(cell), root->processed_tlist));
	path = flash_project(root, joined, search.approximate, keys);
	path = make_path(root, ordered, path, order, page_cost(root, path, search.saving, rival));

	copy = makeNode(WindowAggPath);
	*copy = *window;
	copy->subpath = path;
	copy->path.parallel_safe = false;
	copy->path.pathkeys = path->pathkeys;
	copy->path.startup_cost = copy->path.total_cost = path->total_cost;
	return &copy->path;
}

void
flash_choose_topk_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	Path *path;

	if (!flash_takes_first_rows(root) || !flash_reads_indexed_table(root))
		return;

	if (flash_has_groups(root))
		path = top_groups(root, ordered);
	else if (root->parse->hasWindowFuncs)
		path = top_ranks(root, ordered);
	else
		path = top_rows(root, input, ordered);

	if (path != NULL)
		ordered->pathlist = list_make1(
			create_projection_path(root, ordered, path, root->upper_targets[UPPERREL_ORDERED]));
}
