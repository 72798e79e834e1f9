/*
 * ranking.c
 *	  Recognizes a query whose window functions can be applied to its first rows alone.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/fmgroids.h"

#include "pg/topk/clauses.h"
#include "pg/topk/ranking.h"

/*
 * These ignore the frame.  An aggregate's usual frame includes the current row's peers, some of
 * which may be beyond the LIMIT.
 */
static bool
has_only_ranks(PlannerInfo *root, const WindowClause *window)
{
	WindowFuncLists *functions = find_window_functions((Node *) root->processed_tlist,
													   list_length(root->parse->windowClause));
	List *in_window = functions->windowFuncs[window->winref];
	ListCell *cell;

	foreach (cell, in_window)
	{
		Oid function = lfirst_node(WindowFunc, cell)->winfnoid;

		if (function != F_ROW_NUMBER && function != F_RANK_ && function != F_DENSE_RANK_)
			return false;
	}
	return list_length(in_window) == functions->numWindowFuncs;
}

/* Whether the keys can be computed before the window functions, and again after them. */
static bool
precede_window(PlannerInfo *root, List *clauses)
{
	Node *keys = (Node *) get_sortgrouplist_exprs(clauses, root->processed_tlist);

	return !contain_window_function(keys) && !contain_volatile_functions(keys);
}

List *
flash_ranking_order(PlannerInfo *root, const WindowClause *window)
{
	List *by_window = flash_effective_sort_clauses(root, window->orderClause);
	List *by_query = flash_effective_sort_clauses(root, root->parse->sortClause);
	SortGroupClause *first = linitial(by_query);
	WindowFunc *rank = (WindowFunc *) get_sortgroupclause_expr(first, root->processed_tlist);

	if (window->partitionClause != NIL || by_window == NIL || !has_only_ranks(root, window))
		return NIL;

	/* Rows have the same rank if they are tied in the window, and never the same row number. */
	if (IsA(rank, WindowFunc) && first->sortop == Int8LessOperator)
	{
		if (rank->winfnoid == F_ROW_NUMBER)
			return by_window;
		by_query = list_concat_copy(by_window, list_copy_tail(by_query, 1));
	}
	else if (pathkeys_contained_in(root->sort_pathkeys, root->window_pathkeys))
		return by_window;
	else if (!pathkeys_contained_in(root->window_pathkeys, root->sort_pathkeys))
		return NIL;
	return precede_window(root, by_query) ? by_query : NIL;
}

WindowAggPath *
flash_window_path(Path *path)
{
	if (IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (IsA(path, SortPath) || IsA(path, IncrementalSortPath))
		path = ((SortPath *) path)->subpath;
	return IsA(path, WindowAggPath) ? (WindowAggPath *) path : NULL;
}
