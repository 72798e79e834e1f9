/*
 * cost.c
 *	  Estimates how many rows a search returns, and what it costs inside the index.  The planner
 *	  adds the cost of the heap.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "utils/builtins.h"
#include "utils/selfuncs.h"

#include "pg/common/compat.h"
#include "pg/planner/cost.h"
#include "pg/planner/index_work.h"
#include "pg/planner/match.h"
#include "pg/types/metric.h"

/* In operators' times: a returned row's turn in the queues, and the near misses around it. */
#define CANDIDATE_COST 40

/* The rows that are checked before the first can be returned. */
#define STARTUP_CHECKS 4

/* Up to this radius, so few sets are expected that their statistics are not worth reading. */
#define WIDE_RADIUS 0.5

/* Finite, so that the planner's arithmetic stays meaningful; far above disable_cost. */
#define PROHIBITIVE_COST 1e30

/* The clauses that a scan applies before it goes to the heap. */
typedef struct Conditions
{
	List *filters;		/* with the predicate of a partial index */
	List *limits;		/* on the distance that the scan measures */
	double radius;		/* the least of those limits that is known, or else NaN */
	FlashMetric metric; /* of that distance, or 0 if it is not known */
} Conditions;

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

static FlashMetric
ball_metric(const OpExpr *condition)
{
	RowExpr *ball = lsecond(condition->args);
	Const *name = IsA(ball, RowExpr) && ball->args != NIL ? llast(ball->args) : NULL;

	if (name == NULL || !IsA(name, Const) || name->constisnull || name->consttype != TEXTOID)
		return 0;
	return flash_metric_named(TextDatumGetCString(name->constvalue));
}

/* Sets within less than 1 of each other overlap, and the statistics tell how often they do. */
Selectivity
flash_threshold_selectivity(PlannerInfo *root, IndexOptInfo *index,
							const FlashThresholdQual *threshold)
{
	OpExpr *distance = flash_threshold_distance(threshold);
	FlashMetric metric = flash_ordering_metric(index, distance);
	double radius = threshold_radius(root, threshold);
	Selectivity within = flash_radius_selectivity(metric, radius, index->rel->tuples);

	if (!flash_is_set_metric(metric) || index->opcintype[0] == VARBITOID ||
		!(radius > WIDE_RADIUS && radius < 1))
		return within;
	return fmin(within, restriction_selectivity(root, OID_ARRAY_OVERLAP_OP, distance->args,
												distance->inputcollid, (int) index->rel->relid));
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
			conditions.metric = ball_metric(radius);
		}
	}
	if (ordering != NULL)
		conditions.metric = flash_ordering_metric(index, ordering);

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

/* A scan has one query, from one ordering or one radius.  This lists those that the path has. */
static List *
measured_by(const IndexPath *path, const Conditions *conditions)
{
	return path->indexorderbys != NIL ? path->indexorderbys : conditions->limits;
}

static FlashIndexWork
work_of(PlannerInfo *root, const IndexPath *path, const Conditions *conditions)
{
	QualCost distance;

	cost_qual_eval(&distance, measured_by(path, conditions), root);
	return flash_index_work(path->indexinfo, conditions->metric, conditions->radius,
							distance.per_tuple);
}

Cost
flash_approximation_saving(PlannerInfo *root, const IndexPath *path)
{
	IndexOptInfo *index = path->indexinfo;
	Conditions conditions = classify_conditions(root, path);
	FlashIndexWork work = work_of(root, path, &conditions);
	Cost direct =
		work.direct * index->rel->tuples * selectivity_of(root, index, conditions.filters);

	return Min(work.exact * index->tuples, direct) - Min(work.approximate * index->tuples, direct);
}

/* Within a radius, a search may need much less than a pass over the rows. */
FlashSearchTime
flash_search_time(PlannerInfo *root, const IndexPath *path)
{
	Conditions conditions = classify_conditions(root, path);
	FlashIndexWork work;

	if (conditions.limits != NIL)
		return (FlashSearchTime){0};
	work = work_of(root, path, &conditions);
	return (FlashSearchTime){work.approximate * path->indexinfo->tuples, work.direct};
}

/* Whether the planner has found another kind of index that lists the rows which pass. */
static bool
has_other_index_path(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->pathlist)
	{
		const IndexPath *other = lfirst(cell);

		if (other->path.param_info == NULL &&
			(IsA(other, BitmapHeapPath) ||
			 (IsA(other, IndexPath) && other->indexclauses != NIL &&
			  other->indexinfo->amcostestimate != flash_cost_estimate)))
			return true;
	}
	return false;
}

void
flash_cost_estimate(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
					Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	IndexOptInfo *index = path->indexinfo;
	Conditions conditions = classify_conditions(root, path);
	List *measured = measured_by(path, &conditions);
	FlashIndexWork work;
	double matching;
	double offered;
	QualCost distance;
	Cost check;

	*selectivity =
		selectivity_of(root, index, list_concat_copy(conditions.filters, conditions.limits));
	*correlation = 0;
	*pages = index->pages;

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

	work = work_of(root, path, &conditions);
	matching = index->rel->tuples * selectivity_of(root, index, conditions.filters);
	*startup_cost = distance.startup + Min(work.exact * index->tuples, work.direct * matching) +
					STARTUP_CHECKS * (check + seq_page_cost);

	/* An ordered search is spared this, or it would be discarded before it became approximate. */
	if (path->path.pathkeys == NIL)
		*startup_cost += work.wasted * matching;

	/*
	 * Another index is charged a page from storage for each row, and so would lose even where its
	 * few rows take less time than a search needs to start.  So that start is priced alike.
	 */
	if (path->path.param_info == NULL && has_other_index_path(index->rel))
		*startup_cost += work.setup_rows * random_page_cost;

	*total_cost = *startup_cost + offered * check +
				  index->pages * Min(1, offered / Max(1, index->tuples)) * seq_page_cost;

	/*
	 * The planner spreads the heap's pages over all rows, and a LIMIT then pays its share.  But the
	 * first rows are each on another page, which tells when many have to be passed over.
	 */
	*total_cost += Max(0, offered - path->path.rows) * random_page_cost;
}
