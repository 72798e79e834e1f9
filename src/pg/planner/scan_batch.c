/*
 * scan_batch.c
 *	  Evaluates a FlashScan's keys in advance, and decides how many candidates each search gets.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/clauses.h"

#include "pg/planner/scan_batch.h"

/* A batch is of no use if a filter keeps fewer rows than one in so many. */
#define MAX_CANDIDATES_PER_ROW 32

/* Nor is it for a search that takes more rows than this. */
#define MAX_EXPECTED (1 << 16)

/* The room for rows within a radius grows by this factor if one search in so many has lacked it. */
#define FIRST_RADIUS_ROOM 32
#define MAX_RADIUS_ROOM 2048
#define RADIUS_GROWTH 4
#define SEARCHES_PER_SHORT 32

bool
flash_can_prepare_searches(const FlashScanState *state, const Bitmapset *unknown)
{
	List *expressions = NIL;

	for (FlashScanExpression which = 0; which <= FLASH_SCAN_GATES; which++)
		expressions = lappend(expressions, flash_scan_expression(state, which));
	return !contain_subplans((Node *) expressions) &&
		   !bms_overlap(pull_paramids((Expr *) expressions), unknown);
}

bool
flash_begin_preparing(FlashScanState *state, const Bitmapset *varying)
{
	FlashScanBatching *batching = &state->batching;

	batching->searches = NIL;
	batching->radius_room = Max(batching->radius_room, FIRST_RADIUS_ROOM);
	batching->candidates_per_row = 1;
	if (state->scan == NULL)
		return false;
	if (state->filter != NULL)
		batching->candidates_per_row =
			flash_filter_candidates_per_row(state->filter, varying, &batching->uses_list);
	return batching->candidates_per_row <= MAX_CANDIDATES_PER_ROW;
}

/* The OFFSET is left out, so that all pages of a search begin with the same candidates. */
static double
expected_rows(const FlashScanState *state, const FlashPreparedSearch *prepared)
{
	if (!prepared->goal.approximate)
		return state->batching.radius_room;
	return ceil((double) prepared->limit * state->batching.candidates_per_row);
}

/* Such a LIMIT would not start the scan, so its keys must not be evaluated. */
static bool
has_limit_of_zero(const FlashScanState *state, ExprContext *context)
{
	bool isnull;

	return state->limit != NULL &&
		   DatumGetInt64(ExecEvalExprSwitchContext(state->limit, context, &isnull)) == 0 && !isnull;
}

FlashPreparedSearch *
flash_prepare_search(FlashScanState *state)
{
	FlashScanBatching *batching = &state->batching;
	ExprContext *context = state->table->ps.ps_ExprContext;
	FlashPreparedSearch *prepared;
	double expected;

	if (!ExecQualAndReset(batching->gates, context) ||
		!ExecQualAndReset(state->one_time_filters, context) || has_limit_of_zero(state, context))
		return NULL;

	prepared = flash_evaluate_keys(state);
	expected = expected_rows(state, prepared);
	if (expected >= 1 && expected <= MAX_EXPECTED)
		prepared->search =
			flash_plan_search(state->scan, state->keys, &prepared->goal, (uint32) expected);
	if (prepared->search != NULL)
		batching->searches = lappend(batching->searches, prepared->search);
	return prepared;
}

void
flash_answer_prepared(FlashScanState *state)
{
	FlashScanBatching *batching = &state->batching;
	int count = list_length(batching->searches);
	FlashPlannedSearch **searches = palloc(count * sizeof(FlashPlannedSearch *));
	int short_count = 0;

	for (int i = 0; i < count; i++)
	{
		searches[i] = list_nth(batching->searches, i);
		if (i > 0)
			searches[i - 1]->answer.following = &searches[i]->answer;
	}
	if (count > 0)
		flash_answer_searches(state->scan, searches, count, batching->uses_list,
							  (size_t) work_mem * 1024);

	for (int i = 0; i < count; i++)
		short_count += searches[i]->is_answered && searches[i]->answer.frontier < INFINITY;
	if (short_count * SEARCHES_PER_SHORT > count)
		batching->radius_room = Min(batching->radius_room * RADIUS_GROWTH, MAX_RADIUS_ROOM);
	batching->searches = NIL;
	pfree(searches);
}
