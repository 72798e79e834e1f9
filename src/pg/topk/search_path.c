/*
 * search_path.c
 *	  Finds the searches in the planner's paths, makes them approximate, and compares their costs.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

#include "pg/planner/batch.h"
#include "pg/planner/named.h"
#include "pg/planner/paths.h"
#include "pg/topk/distinct.h"
#include "pg/topk/join.h"
#include "pg/topk/search_path.h"

bool
flash_reads_indexed_table(PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel != NULL && (rel->subroot != NULL ? flash_reads_indexed_table(rel->subroot)
												 : flash_usable_indexes(root, rel) != NIL))
			return true;
	}
	return false;
}

RelOptInfo *
flash_joined_relation(PlannerInfo *root)
{
	ListCell *cell;

	foreach (cell, root->join_rel_list)
		if (bms_is_subset(root->all_baserels, lfirst_node(RelOptInfo, cell)->relids))
			return lfirst(cell);
	return find_base_rel(root, bms_singleton_member(root->all_baserels));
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
			Path **side = flash_has_inner_order(copy) ? &copy->jpath.innerjoinpath
													  : &copy->jpath.outerjoinpath;

			*side = approximate(root, *side, sums);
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
		case T_CustomPath:
		{
			CustomPath *copy;

			if (!flash_is_batch_path(path))
				return flash_approximate_scan(root, path, sums);
			copy = copy_path(path, sizeof(CustomPath));
			copy->custom_paths = approximate_all(root, copy->custom_paths, sums);
			return &copy->path;
		}
		case T_SubqueryScanPath:
			if (flash_is_group_path(((SubqueryScanPath *) path)->subpath))
				sums->scans++; /* and it stays exact */
			return path;
		default:
			return path;
	}
}

FlashOrderedSearch
flash_search_in(PlannerInfo *root, Path *path)
{
	FlashApproximation sums = {0};
	Path *copy;

	/* If few rows are expected, the planner adds the later keys with a Sort of all rows. */
	path = flash_ordered_input(path);
	if (IsA(path, SortPath))
		path = flash_ordered_input(((SortPath *) path)->subpath);
	if (path->pathkeys == NIL || root->query_pathkeys == NIL ||
		linitial(path->pathkeys) != linitial(root->query_pathkeys))
		return (FlashOrderedSearch){0};

	copy = approximate(root, path, &sums);
	return sums.scans > 0 ? (FlashOrderedSearch){path, copy, sums.saving} : (FlashOrderedSearch){0};
}

FlashOrderedSearch
flash_cheapest_search(PlannerInfo *root, List *paths, double rows)
{
	FlashOrderedSearch best = {0};
	ListCell *cell;

	foreach (cell, paths)
	{
		FlashOrderedSearch search = flash_search_in(root, lfirst(cell));

		if (search.exact != NULL &&
			(best.exact == NULL ||
			 flash_deciding_cost(search.exact, rows) < flash_deciding_cost(best.exact, rows)))
			best = search;
	}
	return best;
}

Path *
flash_ordered_input(Path *path)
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

Cost
flash_cost_of_first(const Path *path, double rows)
{
	return path->startup_cost +
		   (path->total_cost - path->startup_cost) * Min(1, rows / Max(1, path->rows));
}

Cost
flash_deciding_cost(Path *path, double rows)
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
				   flash_deciding_cost(flash_ordered_input(((GatherMergePath *) path)->subpath),
									   rows);
		case T_MergeAppendPath:
			parts = ((MergeAppendPath *) path)->subpaths;
			foreach (cell, parts)
			{
				Path *part = lfirst(cell);

				cost += pathkeys_contained_in(path->pathkeys, part->pathkeys)
							? flash_cost_of_first(part, rows / list_length(parts))
							: part->total_cost;
			}
			return cost;
		default:
			return flash_cost_of_first(path, rows);
	}
}

static bool
has_column(const PathTarget *target, Index sort_reference)
{
	for (int i = 0; i < list_length(target->exprs); i++)
		if (get_pathtarget_sortgroupref(target, i) == sort_reference)
			return true;
	return false;
}

Path *
flash_project(PlannerInfo *root, RelOptInfo *rel, Path *path, List *entries)
{
	PathTarget *target = copy_pathtarget(rel->reltarget);
	ListCell *cell;

	foreach (cell, entries)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (!has_column(target, entry->ressortgroupref))
			add_column_to_pathtarget(target, entry->expr, entry->ressortgroupref);
	}
	return (Path *) create_projection_path(root, rel, path,
										   set_pathtarget_cost_width(root, target));
}
