/*
 * cost.c
 *	  Tells the planner when the index may be used, and what that costs.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "index/am.h"
#include "index/compat.h"
#include "index/metric.h"
#include "index/order.h"

/* In the time of an operator: scanning a signature, refining a row, and probing for a radius. */
#define SIGNATURE_COST 0.05
#define REFINE_COST 2
#define PROBE_COST 10000

/* The rows that are checked before the first can be returned. */
#define STARTUP_CHECKS 4

/* Finite, so that the planner's arithmetic stays meaningful; far above disable_cost. */
#define PROHIBITIVE_COST 1e30

/* A parameterized path is the inner side of a join, which has no use for its order. */
static bool
may_order(PlannerInfo *root, const IndexPath *path)
{
	return list_length(path->indexorderbys) == 1 && flash_order_suffices(root, &path->path) &&
		   bms_is_subset(PATH_REQ_OUTER(&path->path), path->path.parent->lateral_relids);
}

/* The condition column <@> ball that a clause comes to, or NULL. */
static OpExpr *
radius_condition(const IndexClause *clause)
{
	Expr *condition = linitial_node(RestrictInfo, clause->indexquals)->clause;

	return clause->indexcol == 0 && IsA(condition, OpExpr) ? (OpExpr *) condition : NULL;
}

/* Whether the ordering is by the distance that the radius limits, as far as can be told yet. */
static bool
radius_ends_ordering(const IndexPath *path, OpExpr *radius)
{
	OpExpr *ordering = linitial(path->indexorderbys);
	RowExpr *ball = lsecond(radius->args);
	Oid type = path->indexinfo->opcintype[0];
	Const *metric;

	if (!IsA(ball, RowExpr) || !IsA(ordering, OpExpr) || ball->args == NIL ||
		!list_member(ordering->args, linitial(ball->args)))
		return false;

	metric = llast(ball->args);
	return !IsA(metric, Const) || metric->consttype != TEXTOID || metric->constisnull ||
		   get_opfamily_member(path->indexinfo->opfamily[0], type, type,
							   flash_metric_named(TextDatumGetCString(metric->constvalue))) ==
			   ordering->opno;
}

/* The conditions that a scan applies before it goes to the heap. */
typedef struct Conditions
{
	List *filters;
	RestrictInfo *radius; /* or NULL */
} Conditions;

static Conditions
classify_conditions(const IndexPath *path)
{
	Conditions conditions = {0};
	ListCell *cell;

	foreach (cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		OpExpr *radius = radius_condition(clause);

		if (radius == NULL && (clause->indexcol > 0 || IsA(clause->rinfo->clause, NullTest)))
			conditions.filters = lappend(conditions.filters, clause->rinfo);
		else if (radius != NULL && conditions.radius == NULL &&
				 (path->indexorderbys == NIL || radius_ends_ordering(path, radius)))
			conditions.radius = clause->rinfo;
	}
	return conditions;
}

static Selectivity
selectivity_of(PlannerInfo *root, const IndexOptInfo *index, List *clauses)
{
	return clauselist_selectivity(root, clauses, (int) index->rel->relid, JOIN_INNER, NULL);
}

void
flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
					Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	IndexOptInfo *index = path->indexinfo;
	Conditions conditions = classify_conditions(path);
	List *applied = list_concat_copy(index->indpred, conditions.filters);
	double matching = index->rel->tuples * selectivity_of(root, index, applied);
	double search = Min(index->tuples * SIGNATURE_COST, matching * REFINE_COST);
	double offered;
	QualCost distance;
	Cost check;

	if (conditions.radius)
	{
		applied = lappend(applied, conditions.radius);
		search = Min(search, PROBE_COST);
	}
	*selectivity = selectivity_of(root, index, applied);
	*correlation = 0;
	*pages = index->pages;

	if (path->indexorderbys != NIL ? !may_order(root, path) : conditions.radius == NULL)
	{
		*startup_cost = *total_cost = PROHIBITIVE_COST;
		flash_disable_path(&path->path);
		return;
	}

	/* Every row that is offered is measured in the heap, whether or not the executor keeps it. */
	cost_qual_eval(&distance,
				   path->indexorderbys != NIL ? path->indexorderbys : list_make1(conditions.radius),
				   root);
	check = cpu_index_tuple_cost + cpu_tuple_cost + distance.per_tuple;
	offered = clamp_row_est(index->rel->tuples * *selectivity);

	*startup_cost =
		distance.startup + search * cpu_operator_cost + STARTUP_CHECKS * (check + seq_page_cost);
	*total_cost = *startup_cost + offered * check +
				  index->pages * Min(1, offered / Max(1, index->tuples)) * seq_page_cost;

	/*
	 * The planner spreads the heap's pages over all rows, and a LIMIT then pays its share.  But the
	 * first rows are each on another page, which tells when many have to be passed over.
	 */
	*total_cost += Max(0, offered - path->path.rows) * random_page_cost;
}
