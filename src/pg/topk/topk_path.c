/*
 * topk_path.c
 *	  Decides whether an ORDER BY distance LIMIT k is answered approximately, and plans it if so.
 *
 * An approximate scan returns every row once, in an order that does not depend on how many are
 * taken, but now and then a near row comes late.  OFFSET and LIMIT are applied to that order, and
 * FlashTopK sorts the rows that they select.  So every page is sorted, and no two pages overlap.
 *
 * That holds only if all pages come from the same order.  So the decision takes no account of the
 * OFFSET, and little of the LIMIT, and it leaves no other path.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "pg/planner/named.h"
#include "pg/planner/nodes.h"
#include "pg/planner/paths.h"
#include "pg/topk/sort_keys.h"
#include "pg/topk/topk.h"

/* The least number of rows that the decision is made for, and the guess for an unknown LIMIT. */
#define USUAL_ROWS 10

/* A LIMIT counts for this share of its rows, so it decides only if a search would be far slower. */
#define LIMIT_SHARE 0.1

/* The nodes evaluate it too, and must get the value that the Limit gets. */
static bool
is_repeatable(Node *expression)
{
	return !contain_volatile_functions(expression) && !contain_subplans(expression);
}

/*
 * Whether the rows of the scans and joins go straight to a LIMIT.  Any step between them would
 * compute something from their order, or would leave unknown how many of them are needed.
 */
static bool
takes_first_rows(const PlannerInfo *root)
{
	const Query *query = root->parse;
	Node *limit = query->limitCount;

	return limit != NULL && !(IsA(limit, Const) && ((Const *) limit)->constisnull) &&
		   query->limitOption != LIMIT_OPTION_WITH_TIES && root->sort_pathkeys != NIL &&
		   query->setOperations == NULL && !query->hasAggs && query->groupClause == NIL &&
		   query->groupingSets == NIL && !root->hasHavingQual && !query->hasWindowFuncs &&
		   query->distinctClause == NIL && !query->hasTargetSRFs && root->rowMarks == NIL &&
		   is_repeatable(limit) && is_repeatable(query->limitOffset);
}

/* Whether the query reads a table that has a flash index. */
static bool
has_flash_index(PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel != NULL && flash_usable_indexes(root, rel) != NIL)
			return true;
	}
	return false;
}

static void *
copy_path(const Path *path, size_t size)
{
	return memcpy(palloc(size), path, size);
}

static Path *approximate(PlannerInfo *root, Path *path, FlashApproximation *sums);

static List *
approximate_all(PlannerInfo *root, List *paths, FlashApproximation *sums)
{
	List *copies = NIL;
	ListCell *cell;

	foreach (cell, paths)
		copies = lappend(copies, approximate(root, lfirst(cell), sums));
	return copies;
}

/*
 * Copies a path, with the scans that give it its order made approximate.  It goes down only through
 * nodes that pass on every row of their input when that is not quite sorted.
 */
static Path *
approximate(PlannerInfo *root, Path *path, FlashApproximation *sums)
{
	switch (nodeTag(path))
	{
		case T_ProjectionPath:
		{
			ProjectionPath *copy = copy_path(path, sizeof(ProjectionPath));

			copy->subpath = approximate(root, copy->subpath, sums);
			return &copy->path;
		}
		case T_NestPath:
		{
			NestPath *copy = copy_path(path, sizeof(NestPath));

			copy->jpath.outerjoinpath = approximate(root, copy->jpath.outerjoinpath, sums);
			return &copy->jpath.path;
		}
		case T_MergeAppendPath:
		{
			MergeAppendPath *copy = copy_path(path, sizeof(MergeAppendPath));

			copy->subpaths = approximate_all(root, copy->subpaths, sums);
			return &copy->path;
		}
		case T_AppendPath:
		{
			AppendPath *copy = copy_path(path, sizeof(AppendPath));

			copy->subpaths = approximate_all(root, copy->subpaths, sums);
			return &copy->path;
		}
		default:
			return flash_approximate_scan(root, path, sums);
	}
}

/* Strips what the planner has added to a path for the later sort keys and the final target list. */
static Path *
ordered_input(Path *path)
{
	for (;;)
	{
		if (IsA(path, ProjectionPath))
			path = ((ProjectionPath *) path)->subpath;
		else if (IsA(path, IncrementalSortPath))
			path = ((SortPath *) path)->subpath;
		else
			return path;
	}
}

static Cost
cost_of_first(const Path *path, double rows)
{
	return path->startup_cost +
		   (path->total_cost - path->startup_cost) * Min(1, rows / Max(1, path->rows));
}

static double
deciding_rows(const PlannerInfo *root)
{
	Const *limit = (Const *) root->parse->limitCount;

	return Max(USUAL_ROWS,
			   IsA(limit, Const) ? LIMIT_SHARE * (double) DatumGetInt64(limit->constvalue) : 0);
}

/* What a path's first rows cost, but for any sorting, whose cost depends on the OFFSET. */
static Cost
deciding_cost(Path *path, double rows)
{
	List *parts;
	Cost cost = 0;
	ListCell *cell;

	switch (nodeTag(path))
	{
		case T_SortPath:
			return ((SortPath *) path)->subpath->total_cost;
		case T_GatherMergePath:
			return parallel_setup_cost +
				   deciding_cost(ordered_input(((GatherMergePath *) path)->subpath), rows);
		case T_MergeAppendPath:
			parts = ((MergeAppendPath *) path)->subpaths;
			foreach (cell, parts)
			{
				Path *part = lfirst(cell);

				cost += pathkeys_contained_in(path->pathkeys, part->pathkeys)
							? cost_of_first(part, rows / list_length(parts))
							: part->total_cost;
			}
			return cost;
		default:
			return cost_of_first(path, rows);
	}
}

/* The sort clauses without the redundant ones, such as a column that WHERE holds constant. */
static List *
effective_sort_clauses(PlannerInfo *root)
{
	List *clauses = NIL;
	ListCell *cell;

	if (list_length(root->parse->sortClause) == list_length(root->sort_pathkeys))
		return root->parse->sortClause;

	foreach (cell, root->parse->sortClause)
		if (make_pathkeys_for_sortclauses(root, list_make1(lfirst(cell)), root->processed_tlist))
			clauses = lappend(clauses, lfirst(cell));
	return clauses;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	Plan *input = linitial(children);
	Sort *keys = flash_make_sort_keys(effective_sort_clauses(root), input);

	plan->scan.plan.targetlist = targets;
	plan->custom_plans = children;
	plan->custom_private = list_make3(keys, root->parse->limitCount, root->parse->limitOffset);
	plan->custom_scan_tlist = copyObject(input->targetlist);
	plan->methods = &flash_topk_methods;
	return &plan->scan.plan;
}

/*
 * A prepared statement changes to its generic plan if that looks cheaper than the custom ones, and
 * the two might decide differently.  So if the OFFSET is unknown, all rows are paid for.
 */
static Cost
page_cost(const PlannerInfo *root, const Path *input, Cost saving, Cost rival)
{
	Node *offset = root->parse->limitOffset;

	if (offset != NULL && !IsA(offset, Const))
		return Min(input->total_cost, rival);
	return cost_of_first(input, root->limit_tuples >= 0 ? root->limit_tuples : USUAL_ROWS) - saving;
}

/* The Limit takes a share of the cost after startup, and there is none. */
static Path *
make_path(PlannerInfo *root, RelOptInfo *ordered, Path *input, Cost cost)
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
	path->methods = &methods;
	return &path->path;
}

void
flash_choose_topk_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	Path *best = NULL;
	Cost saving = 0;
	Cost rival = INFINITY;
	Cost whole_rival = INFINITY; /* with all of its rows */
	double rows;
	ListCell *cell;

	if (!takes_first_rows(root) || !has_flash_index(root))
		return;
	rows = deciding_rows(root);

	/* The input relation's own list may point to paths that add_path() has freed by now. */
	foreach (cell, ordered->pathlist)
	{
		FlashApproximation sums = {0};
		Path *path = approximate(root, ordered_input(lfirst(cell)), &sums);

		if (sums.scans == 0)
		{
			rival = Min(rival, deciding_cost(path, rows));
			whole_rival = Min(whole_rival, path->total_cost);
		}
		else if (best == NULL || deciding_cost(path, rows) < deciding_cost(best, rows))
		{
			best = path;
			saving = sums.saving;
		}
	}
	if (best == NULL || deciding_cost(best, rows) > rival)
		return;

	best = (Path *) create_projection_path(root, input, best, input->reltarget);
	best = make_path(root, ordered, best, page_cost(root, best, saving, whole_rival));
	ordered->pathlist = list_make1(
		create_projection_path(root, ordered, best, root->upper_targets[UPPERREL_ORDERED]));
}
