/*
 * filter.c
 *	  Tests a search's candidates, and decides when to list the rows that can pass instead.
 *
 * The decision rests on counts of candidates alone, not on the LIMIT or on the clock.  So the same
 * query always gets its rows in the same order, and pages taken with OFFSET do not overlap.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"

#include "pg/common/compat.h"
#include "pg/filter/filter.h"
#include "pg/filter/index_tids.h"
#include "pg/filter/methods.h"
#include "pg/filter/table_scan.h"

/* A method is given up when it has read this many times the TIDs that it was expected to. */
#define UNDERESTIMATE 4

/* But not before it has read this many, which take less time than a search does. */
#define FEW_TIDS 2000

/* So many TIDs are listed in the time of one of the first candidates that fail. */
#define TIDS_PER_FAILURE 80

/*
 * A scan does not learn which of its rows a join keeps, so it counts them all as failures.  Each
 * costs a distance and a probe besides, and a join's list is made once a quarter of its cost is
 * spent.  Together, a row counts as this many failed candidates.
 */
#define JOINED_ROW_WEIGHT 10

/* A search first asks for this many candidates, and then for enough that this many would pass. */
#define FIRST_CANDIDATES 32
#define EXPECTED_ROWS 24

static const char *const method_names[] = {[FLASH_METHOD_BITMAP] = "bitmap",
										   [FLASH_METHOD_JOIN_KEYS] = "join keys",
										   [FLASH_METHOD_TABLE_SCAN] = "table scan"};

typedef struct Step
{
	FlashFilterMethod method;
	int flags;
	double cost; /* in failed candidates; it grows whenever the method is given up */
	double tids;
	PlanState *child;
	bool is_taken; /* the scan has its list */
} Step;

struct FlashFilterState
{
	FlashRowFilter callbacks;
	CustomScanState *node;
	FlashRowTest test;
	List *planned_steps;
	int planned_candidates;
	List *join;
	PlanState *keys; /* of that join */
	bool is_attached;
	int methods_used; /* a bit for each, over all searches */

	/* The candidates since the last list was made, summed over searches that would share it. */
	double failed;
	double passed;

	/* The same for the present search alone. */
	double search_tested;
	double search_passed;

	/* The same for all searches, as long as they had no list. */
	double unlisted_tested;
	double unlisted_passed;
	bool has_list;

	Step *due;
	Step steps[FLEXIBLE_ARRAY_MEMBER];
};

static PlanState *
child_at(const FlashFilterState *filter, int position)
{
	return position == FLASH_NO_CHILD ? NULL : list_nth(filter->node->custom_ps, position);
}

static PlanState *
key_plan(const FlashFilterState *filter, const SubPlan *subplan)
{
	if (subplan != NULL)
		return list_nth(filter->node->ss.ps.state->es_subplanstates, subplan->plan_id - 1);
	if (filter->join != NIL)
		return child_at(filter, (int) list_nth_oid(filter->join, FLASH_JOIN_CHILD));
	return NULL;
}

/* Until enough candidates have passed for a usual top k, each failure predicts more. */
static double
failure_weight(const FlashFilterState *filter)
{
	return Max(1, FLASH_FILTER_ROWS / (filter->passed + 1));
}

/* A step is due once the weighted failures have cost as much as it would. */
static bool
is_due(const FlashFilterState *filter, const Step *step)
{
	double spent = filter->failed * failure_weight(filter);

	if (step->flags & FLASH_STEP_FOR_JOIN)
		spent += filter->passed * JOINED_ROW_WEIGHT;
	return (step->flags & FLASH_STEP_AT_START) || spent >= step->cost;
}

static void
choose_step(FlashFilterState *filter)
{
	Step *step = filter->steps;
	Step *end = step + list_length(filter->planned_steps);

	while (step < end && (step->is_taken || !is_due(filter, step)))
		step++;
	filter->due = step;
	filter->callbacks.wants_list = step < end;
}

/*
 * At the rate so far, but no more than would make a step due if they all failed.  A table scan
 * costs so much more that the search is given the chance to get a little beyond that point.
 */
static double
expected_candidates(const FlashFilterState *filter)
{
	double expected = filter->search_tested * EXPECTED_ROWS / (filter->search_passed + 1);

	for (int i = 0; i < list_length(filter->planned_steps); i++)
	{
		const Step *step = &filter->steps[i];
		double left = step->cost / failure_weight(filter) - filter->failed;

		if (step->method == FLASH_METHOD_TABLE_SCAN)
			left *= 2;
		if (!step->is_taken)
			expected = Min(expected, filter->search_tested + Max(left, 0) + 1);
	}
	return expected;
}

static bool
test_candidate(FlashRowFilter *callbacks, TupleTableSlot *row)
{
	FlashFilterState *filter = (FlashFilterState *) callbacks;
	bool passes = flash_row_passes(&filter->test, row);

	if (passes)
		filter->passed++;
	else
	{
		filter->failed++;
		InstrCountFiltered1(filter->node, 1);
	}
	filter->search_tested++;
	filter->search_passed += passes;
	filter->unlisted_tested += !filter->has_list;
	filter->unlisted_passed += !filter->has_list && passes;
	choose_step(filter);
	callbacks->expected = (size_t) expected_candidates(filter);
	return passes;
}

static void
add_to_list(void *list, const ItemPointerData *tids, int count)
{
	flash_list_tids(list, tids, count);
}

static double
most_tids(const Step *step)
{
	return Max(FEW_TIDS, UNDERESTIMATE * step->tids);
}

static FlashTidReader
tid_reader(FlashFilterState *filter, const Step *step, FlashRowList *list)
{
	FlashTidReader reader = {&filter->test, add_to_list, list, FLASH_RECHECK_LOSSY,
							 most_tids(step)};

	if (step->flags & FLASH_STEP_FOR_POLICY)
	{
		reader.recheck =
			step->flags & FLASH_STEP_TEST_ALL ? FLASH_RECHECK_ALL : FLASH_RECHECK_UNCERTAIN;
		reader.must_finish = true;
	}
	else
		reader.is_guess = (step->flags & FLASH_STEP_AT_START) != 0;
	return reader;
}

/* A hashed subplan learns from 'chgParam' that its table is stale, and a rescan clears that. */
static bool
read_join_keys(const FlashFilterState *filter, const FlashTidReader *reader)
{
	Bitmapset *changed = bms_copy(filter->keys->chgParam);
	bool is_complete = flash_read_join_keys(reader, filter->keys, filter->join);

	filter->keys->chgParam = changed;
	return is_complete;
}

static bool
take_step(FlashFilterState *filter, const Step *step, FlashRowList *list)
{
	FlashTidReader reader = tid_reader(filter, step, list);

	switch (step->method)
	{
		case FLASH_METHOD_BITMAP:
			return flash_read_bitmap(&reader, step->child);
		case FLASH_METHOD_JOIN_KEYS:
			return read_join_keys(filter, &reader);
		case FLASH_METHOD_TABLE_SCAN:
			if (step->flags & FLASH_STEP_FOR_JOIN)
				flash_key_set_read(&filter->test.keys, filter->keys);
			flash_scan_table(&filter->test, step->child, add_to_list, list);
			return true;
	}
	pg_unreachable();
}

/* A method that was given up is expected to read what it did, and is tried again with more. */
static void
postpone_step(Step *step)
{
	step->flags &= ~FLASH_STEP_AT_START;
	step->tids = most_tids(step);
	step->cost = UNDERESTIMATE * Max(step->cost, step->tids / TIDS_PER_FAILURE);
}

static bool
list_rows(FlashRowFilter *callbacks, FlashRowList *list)
{
	FlashFilterState *filter = (FlashFilterState *) callbacks;
	MemoryContext caller = MemoryContextSwitchTo(filter->node->ss.ps.state->es_query_cxt);
	Step *step = filter->due;

	step->is_taken = take_step(filter, step, list);
	if (step->is_taken)
	{
		filter->has_list = true;
		filter->methods_used |= 1 << step->method;
		filter->failed = filter->passed = filter->search_tested = filter->search_passed = 0;
	}
	else
		postpone_step(step);
	choose_step(filter);
	MemoryContextSwitchTo(caller);
	return step->is_taken;
}

/* Returns to the plan's steps, with none of them taken. */
static void
reset_steps(FlashFilterState *filter)
{
	ListCell *cell;

	foreach (cell, filter->planned_steps)
	{
		List *planned = lfirst(cell);

		filter->steps[foreach_current_index(cell)] =
			(Step){.method = list_nth_int(planned, FLASH_STEP_METHOD),
				   .flags = list_nth_int(planned, FLASH_STEP_FLAGS),
				   .cost = list_nth_int(planned, FLASH_STEP_COST),
				   .tids = list_nth_int(planned, FLASH_STEP_TIDS),
				   .child = child_at(filter, list_nth_int(planned, FLASH_STEP_CHILD))};
	}
	flash_key_set_forget(&filter->test.keys);
	filter->failed = filter->passed = 0;
	filter->is_attached = filter->has_list = false;
}

FlashFilterState *
flash_filter_begin(CustomScanState *node, List *plan, List *expressions, int flags)
{
	List *steps = list_nth(plan, FLASH_FILTER_STEPS);
	FlashFilterState *filter =
		palloc0(offsetof(FlashFilterState, steps) + list_length(steps) * sizeof(Step));
	ListCell *cell;

	foreach (cell, castNode(CustomScan, node->ss.ps.plan)->custom_plans)
		node->custom_ps =
			lappend(node->custom_ps, ExecInitNode(lfirst(cell), node->ss.ps.state, flags));

	filter->callbacks = (FlashRowFilter){.test = test_candidate, .list_rows = list_rows};
	filter->node = node;
	filter->planned_candidates = intVal(list_nth(plan, FLASH_FILTER_CANDIDATES));
	filter->planned_steps = steps;
	filter->join = list_nth(plan, FLASH_FILTER_JOIN);
	filter->keys = key_plan(filter, list_nth(expressions, FLASH_FILTER_SUBPLAN));
	flash_row_test_init(&filter->test, node, expressions, filter->join);
	reset_steps(filter);
	return filter;
}

void
flash_filter_attach(FlashFilterState *filter, IndexScanDesc scan)
{
	if (!filter->is_attached)
		flash_scan_set_filter(scan, &filter->callbacks);
	filter->is_attached = true;
	filter->search_tested = filter->search_passed = 0;
	filter->callbacks.expected = Max(FIRST_CANDIDATES, filter->planned_candidates);
	choose_step(filter);
}

static bool
depends_on(const FlashFilterState *filter, const Bitmapset *parameters)
{
	ListCell *cell;

	foreach (cell, filter->node->custom_ps)
		if (bms_overlap(parameters, ((PlanState *) lfirst(cell))->plan->allParam))
			return true;
	return bms_overlap(parameters, filter->test.parameters);
}

double
flash_filter_candidates_per_row(const FlashFilterState *filter, const Bitmapset *varying,
								bool *shares_list)
{
	ListCell *cell;

	*shares_list = filter->has_list && !depends_on(filter, varying);
	if (*shares_list)
		return (filter->passed + filter->failed + 1) / (filter->passed + 1);

	foreach (cell, filter->planned_steps)
		if (list_nth_int(lfirst(cell), FLASH_STEP_FLAGS) & FLASH_STEP_AT_START)
			return INFINITY;
	return (filter->unlisted_tested + 1) / (filter->unlisted_passed + 1);
}

/* A rescan that changes no parameter starts afresh too, so that it returns the same rows. */
void
flash_filter_rescan(FlashFilterState *filter)
{
	Bitmapset *changed = filter->node->ss.ps.chgParam;
	ListCell *cell;

	foreach (cell, filter->node->custom_ps)
		UpdateChangedParamSet(lfirst(cell), changed);
	if (changed == NULL || depends_on(filter, changed))
		reset_steps(filter);
}

void
flash_filter_end(FlashFilterState *filter)
{
	ListCell *cell;

	foreach (cell, filter->node->custom_ps)
		ExecEndNode(lfirst(cell));
}

void
flash_explain_filter(const FlashFilterState *filter, ExplainState *explain)
{
	List *at_start = NIL;
	List *later = NIL;
	List *used = NIL;
	ListCell *cell;

	foreach (cell, filter->planned_steps)
	{
		FlashFilterMethod method = list_nth_int(lfirst(cell), FLASH_STEP_METHOD);
		char *name = pstrdup(method_names[method]);

		if (list_nth_int(lfirst(cell), FLASH_STEP_FLAGS) & FLASH_STEP_AT_START)
			at_start = lappend(at_start, name);
		else
			later = lappend(later, name);
		if (filter->methods_used & 1 << method)
			used = lappend(used, name);
	}

	if (at_start != NIL)
		ExplainPropertyList("Prefilter", at_start, explain);
	if (later != NIL)
		ExplainPropertyList("Prefilter If Needed", later, explain);
	if (explain->analyze && filter->planned_steps != NIL && filter->is_attached)
		ExplainPropertyList("Prefilter Used", used != NIL ? used : list_make1("none"), explain);
}
