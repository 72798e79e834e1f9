/*
 * cost.c
 *	  Estimates how many rows a search returns, and what it costs inside the index.  The planner
 *	  adds the cost of the heap.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/selfuncs.h"

#include "pg/common/compat.h"
#include "pg/planner/cost.h"
#include "pg/planner/match.h"
#include "pg/types/column.h"

/* In the time of an operator, for each row of the index: an approximate and an exact search. */
#define APPROXIMATE_COST 0.05
#define EXACT_COST 0.5

/* The same for each row that passes a filter, if only those are looked at. */
#define REFINE_COST 2

/* The same for each row that is returned: its turn in the queues, and the near misses around it. */
#define CANDIDATE_COST 40

/* The rows that are checked before the first can be returned. */
#define STARTUP_CHECKS 4

/*
 * The codes of sets and sparse vectors give loose bounds.  From these radii on, an exact search
 * fetches nearly all rows, and takes these shares of the time of a sequential scan.
 */
#define SET_FULL_RADIUS 0.7
#define SET_SHARE 0.5
#define SPARSE_FULL_RADIUS 0.35
#define SPARSE_SHARE 0.8

/* A radius is usually chosen so that few rows are within it. */
#define USUAL_SELECTIVITY 1e-4

/*
 * Distances concentrate near that of unrelated values, so the share of rows within a radius is
 * estimated as the radius to this power.
 */
#define SELECTIVITY_POWER 10

/* Finite, so that the planner's arithmetic stays meaningful; far above disable_cost. */
#define PROHIBITIVE_COST 1e30

/* The clauses that a scan applies before it goes to the heap. */
typedef struct Conditions
{
	List *filters; /* with the predicate of a partial index */
	List *limits;  /* on the distance that the scan measures */
	double radius; /* the least of those limits that is known, or else NaN */
} Conditions;

/* Only the cosine and the distances of sets have a scale that does not depend on the data. */
Selectivity
flash_radius_selectivity(FlashMetric metric, double radius)
{
	if (radius == INFINITY ||
		(radius > 0 && (metric == FLASH_COSINE || flash_is_set_metric(metric))))
		return Max(USUAL_SELECTIVITY, pow(Min(radius, 1), SELECTIVITY_POWER));
	return USUAL_SELECTIVITY;
}

/* NaN if it is not known. */
static double
threshold_radius(PlannerInfo *root, const FlashThresholdQual *threshold)
{
	Node *bound = estimate_expression_value(root, (Node *) threshold->bound);
	double radius;

	if (!flash_fold_threshold(threshold, bound, &radius))
		return NAN;
	return isnan(radius) ? INFINITY : radius;
}

static double
ball_radius(const OpExpr *condition)
{
	RowExpr *ball = lsecond(condition->args);
	Const *radius = IsA(ball, RowExpr) && list_length(ball->args) > 1 ? lsecond(ball->args) : NULL;

	if (radius == NULL || !IsA(radius, Const) || radius->constisnull ||
		radius->consttype != FLOAT8OID)
		return NAN;
	return DatumGetFloat8(radius->constvalue);
}

Selectivity
flash_threshold_selectivity(PlannerInfo *root, IndexOptInfo *index,
							const FlashThresholdQual *threshold)
{
	return flash_radius_selectivity(
		flash_ordering_metric(index, flash_threshold_distance(threshold)),
		threshold_radius(root, threshold));
}

/* Fills the planner's cache of each threshold's selectivity.  Returns whether there is any. */
static bool
cache_selectivities(PlannerInfo *root, IndexOptInfo *index, List *clauses)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);
		FlashThresholdQual *threshold = flash_match_threshold(root, index, NULL, rinfo);

		if (threshold == NULL)
			continue;
		rinfo->norm_selec = rinfo->outer_selec =
			flash_threshold_selectivity(root, index, threshold);
		found = true;
	}
	return found;
}

static void
scale_paths(List *paths, double factor)
{
	ListCell *cell;

	foreach (cell, paths)
		((Path *) lfirst(cell))->rows = clamp_row_est(((Path *) lfirst(cell))->rows * factor);
}

/* The rows of a partition are counted in its parents too. */
static void
add_rows(PlannerInfo *root, RelOptInfo *rel, double rows)
{
	AppendRelInfo *parent = root->append_rel_array ? root->append_rel_array[rel->relid] : NULL;

	rel->rows = clamp_row_est(rel->rows + rows);
	if (parent != NULL)
		add_rows(root, find_base_rel(root, (int) parent->parent_relid), rows);
}

void
flash_estimate_thresholds(PlannerInfo *root, IndexOptInfo *index)
{
	RelOptInfo *rel = index->rel;
	double rows;
	double factor;
	ListCell *cell;

	(void) cache_selectivities(root, index, rel->joininfo);
	if (!cache_selectivities(root, index, rel->baserestrictinfo))
		return;

	rows = clamp_row_est(rel->tuples *
						 clauselist_selectivity(root, rel->baserestrictinfo, 0, JOIN_INNER, NULL));
	factor = rows / rel->rows;
	scale_paths(rel->pathlist, factor);
	scale_paths(rel->partial_pathlist, factor);
	foreach (cell, rel->ppilist)
	{
		ParamPathInfo *parameters = lfirst_node(ParamPathInfo, cell);

		parameters->ppi_rows = clamp_row_est(parameters->ppi_rows * factor);
	}
	add_rows(root, rel, rows - rel->rows);
}

static Conditions
classify_conditions(PlannerInfo *root, const IndexPath *path)
{
	IndexOptInfo *index = path->indexinfo;
	OpExpr *ordering = path->indexorderbys != NIL ? linitial(path->indexorderbys) : NULL;
	ParamPathInfo *parameters = path->path.param_info;
	List *clauses = index->rel->baserestrictinfo;
	Conditions conditions = {.radius = NAN};
	ListCell *cell;

	foreach (cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		OpExpr *radius = flash_radius_condition(clause);

		if (radius == NULL && (clause->indexcol > 0 || IsA(clause->rinfo->clause, NullTest)))
			conditions.filters = lappend(conditions.filters, clause->rinfo);
		else if (radius != NULL && conditions.limits == NIL &&
				 (ordering == NULL || flash_radius_limits_ordering(index, radius, ordering)))
		{
			conditions.limits = list_make1(clause->rinfo);
			conditions.radius = ball_radius(radius);
		}
	}

	if (parameters != NULL)
		clauses = list_concat_copy(clauses, parameters->ppi_clauses);
	foreach (cell, clauses)
	{
		FlashThresholdQual *threshold =
			ordering ? flash_match_threshold(root, index, ordering, lfirst(cell)) : NULL;

		if (threshold == NULL)
			continue;
		conditions.limits = lappend(conditions.limits, lfirst(cell));
		conditions.radius = fmin(conditions.radius, threshold_radius(root, threshold));
	}

	/* What it costs to apply these too is added later, by flash_filter_path(). */
	conditions.filters = list_concat(conditions.filters,
									 flash_match_filter(root, index, path->indexclauses).unapplied);
	conditions.filters = add_predicate_to_index_quals(index, conditions.filters);
	return conditions;
}

/* The planner ignores its cache when it takes a join clause for a restriction on one table. */
static Selectivity
selectivity_of(PlannerInfo *root, IndexOptInfo *index, List *clauses)
{
	Selectivity thresholds = 1;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *rinfo = lfirst(cell);
		FlashThresholdQual *threshold =
			IsA(rinfo, RestrictInfo) ? flash_match_threshold(root, index, NULL, rinfo) : NULL;

		if (threshold != NULL)
			thresholds = Min(thresholds, flash_threshold_selectivity(root, index, threshold));
		else
			others = lappend(others, rinfo);
	}
	return thresholds *
		   clauselist_selectivity(root, others, (int) index->rel->relid, JOIN_INNER, NULL);
}

void
flash_estimate_join_thresholds(PlannerInfo *root, IndexOptInfo *index, ParamPathInfo *parameters)
{
	RelOptInfo *rel = index->rel;
	List *clauses = list_concat_copy(rel->baserestrictinfo, parameters->ppi_clauses);

	parameters->ppi_rows = Min(parameters->ppi_rows,
							   clamp_row_est(rel->tuples * selectivity_of(root, index, clauses)));
}

/* The share of the rows whose distances an exact search computes, beyond those that it returns. */
static double
wasted_share(const IndexOptInfo *index, double radius)
{
	Relation relation = index_open(index->indexoid, NoLock);
	FlashKind kind = flash_column_type(relation)->kind;

	index_close(relation, NoLock);
	if (kind == FLASH_SET)
		return SET_SHARE * flash_radius_selectivity(FLASH_JACCARD, radius / SET_FULL_RADIUS);
	if (kind == FLASH_SPARSE)
		return SPARSE_SHARE * flash_radius_selectivity(FLASH_COSINE, radius / SPARSE_FULL_RADIUS);
	return 0;
}

static Cost
search_cost(PlannerInfo *root, IndexOptInfo *index, List *filters, double row_cost)
{
	double matching = index->rel->tuples * selectivity_of(root, index, filters);

	return Min(index->tuples * row_cost, matching * REFINE_COST) * cpu_operator_cost;
}

Cost
flash_approximation_saving(PlannerInfo *root, const IndexPath *path)
{
	List *filters = classify_conditions(root, path).filters;

	return search_cost(root, path->indexinfo, filters, EXACT_COST) -
		   search_cost(root, path->indexinfo, filters, APPROXIMATE_COST);
}

void
flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
					Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	IndexOptInfo *index = path->indexinfo;
	Conditions conditions = classify_conditions(root, path);
	List *measured = path->indexorderbys != NIL ? path->indexorderbys : conditions.limits;
	double offered;
	QualCost distance;
	Cost check;

	*selectivity =
		selectivity_of(root, index, list_concat_copy(conditions.filters, conditions.limits));
	*correlation = 0;
	*pages = index->pages;

	/* A scan has one query, from one ordering or one radius. */
	if (list_length(measured) != 1)
	{
		*startup_cost = *total_cost = PROHIBITIVE_COST;
		flash_disable_path(&path->path);
		return;
	}

	/* Every row that is offered is measured in the heap, whether or not the executor keeps it. */
	cost_qual_eval(&distance, measured, root);
	check = cpu_index_tuple_cost + cpu_tuple_cost + distance.per_tuple +
			CANDIDATE_COST * cpu_operator_cost;
	offered = clamp_row_est(index->rel->tuples * *selectivity);

	*startup_cost = distance.startup + search_cost(root, index, conditions.filters, EXACT_COST) +
					STARTUP_CHECKS * (check + seq_page_cost);

	/* An ordered search is spared this, or it would be discarded before it became approximate. */
	if (path->path.pathkeys == NIL)
		*startup_cost += wasted_share(index, conditions.radius) * index->rel->tuples *
						 selectivity_of(root, index, conditions.filters) * distance.per_tuple;

	*total_cost = *startup_cost + offered * check +
				  index->pages * Min(1, offered / Max(1, index->tuples)) * seq_page_cost;

	/*
	 * The planner spreads the heap's pages over all rows, and a LIMIT then pays its share.  But the
	 * first rows are each on another page, which tells when many have to be passed over.
	 */
	*total_cost += Max(0, offered - path->path.rows) * random_page_cost;
}
