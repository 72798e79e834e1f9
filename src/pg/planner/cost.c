/*
 * cost.c
 *	  Estimates what a search costs inside the index.  The planner adds the cost of the heap.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "pg/common/compat.h"
#include "pg/planner/cost.h"
#include "pg/planner/match.h"

/* In the time of an operator, for each row of the index: an approximate and an exact search. */
#define APPROXIMATE_COST 0.05
#define EXACT_COST 0.5

/* The same for each row that passes a filter, if only those are looked at. */
#define REFINE_COST 2

/* The same for each row that is returned: its turn in the queues, and the near misses around it. */
#define CANDIDATE_COST 40

/* The rows that are checked before the first can be returned. */
#define STARTUP_CHECKS 4

/* Finite, so that the planner's arithmetic stays meaningful; far above disable_cost. */
#define PROHIBITIVE_COST 1e30

/* The clauses that a scan applies before it goes to the heap. */
typedef struct Conditions
{
	List *filters; /* with the predicate of a partial index */
	List *limits;  /* on the distance that the scan measures */
} Conditions;

static Conditions
classify_conditions(PlannerInfo *root, const IndexPath *path)
{
	IndexOptInfo *index = path->indexinfo;
	OpExpr *ordering = path->indexorderbys != NIL ? linitial(path->indexorderbys) : NULL;
	Conditions conditions = {0};
	ListCell *cell;

	foreach (cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		OpExpr *radius = flash_radius_condition(clause);

		if (radius == NULL && (clause->indexcol > 0 || IsA(clause->rinfo->clause, NullTest)))
			conditions.filters = lappend(conditions.filters, clause->rinfo);
		else if (radius != NULL && conditions.limits == NIL &&
				 (ordering == NULL || flash_radius_limits_ordering(index, radius, ordering)))
			conditions.limits = list_make1(clause->rinfo);
	}

	foreach (cell, index->rel->baserestrictinfo)
		if (ordering != NULL && flash_match_threshold(root, index, ordering, lfirst(cell)))
			conditions.limits = lappend(conditions.limits, lfirst(cell));
	conditions.filters = add_predicate_to_index_quals(index, conditions.filters);
	return conditions;
}

static Selectivity
selectivity_of(PlannerInfo *root, const IndexOptInfo *index, List *clauses)
{
	return clauselist_selectivity(root, clauses, (int) index->rel->relid, JOIN_INNER, NULL);
}

static Cost
search_cost(PlannerInfo *root, const IndexOptInfo *index, List *filters, double row_cost)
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
	*total_cost = *startup_cost + offered * check +
				  index->pages * Min(1, offered / Max(1, index->tuples)) * seq_page_cost;

	/*
	 * The planner spreads the heap's pages over all rows, and a LIMIT then pays its share.  But the
	 * first rows are each on another page, which tells when many have to be passed over.
	 */
	*total_cost += Max(0, offered - path->path.rows) * random_page_cost;
}
