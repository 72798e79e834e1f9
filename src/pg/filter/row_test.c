/*
 * row_test.c
 *	  Compiles a custom scan's expressions for rows of its table, and evaluates them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "pg/filter/methods.h"
#include "pg/filter/row_test.h"

typedef struct Translation
{
	const CustomScan *plan;
	const PlannedStmt *statement;
	Bitmapset *parameters;
} Translation;

/* Undoes setrefs.c's references to the node's scan slot, and notes the parameters on the way. */
static Node *
refer_to_table(Node *node, Translation *translation)
{
	if (node == NULL)
		return NULL;

	if (IsA(node, Var) && ((Var *) node)->varno == INDEX_VAR)
		return (Node *) list_nth_node(TargetEntry, translation->plan->custom_scan_tlist,
									  ((Var *) node)->varattno - 1)
			->expr;

	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		translation->parameters =
			bms_add_member(translation->parameters, ((Param *) node)->paramid);
	else if (IsA(node, SubPlan))
		translation->parameters = bms_add_members(
			translation->parameters,
			exec_subplan_get_plan(translation->statement, (SubPlan *) node)->extParam);
	return expression_tree_mutator(node, refer_to_table, translation);
}

void
flash_row_test_init(FlashRowTest *test, CustomScanState *node, List *expressions, List *join)
{
	PlanState *parent = &node->ss.ps;
	Translation translation = {castNode(CustomScan, parent->plan), parent->state->es_plannedstmt};
	bool has_fixed_slot = parent->scanopsfixed;

	expressions = (List *) refer_to_table((Node *) expressions, &translation);
	*test = (FlashRowTest){.table = node->ss.ss_currentRelation,
						   .snapshot = parent->state->es_snapshot,
						   .context = CreateExprContext(parent->state),
						   .parameters = translation.parameters};

	/* Otherwise the expressions would be compiled for the node's scan slot, which is virtual. */
	parent->scanopsfixed = false;
	test->clauses = ExecInitQual(list_nth(expressions, FLASH_FILTER_CLAUSES), parent);
	test->join_column = ExecInitExpr(list_nth(expressions, FLASH_FILTER_JOIN_COLUMN), parent);
	parent->scanopsfixed = has_fixed_slot;

	if (test->join_column != NULL)
		flash_key_set_init(&test->keys, join);
}

static bool
may_join(FlashRowTest *test)
{
	MemoryContext caller = MemoryContextSwitchTo(test->context->ecxt_per_tuple_memory);
	bool isnull;
	Datum column = ExecEvalExpr(test->join_column, test->context, &isnull);
	bool passes = !isnull && flash_key_set_may_have(&test->keys, column);

	MemoryContextSwitchTo(caller);
	return passes;
}

bool
flash_row_passes(FlashRowTest *test, TupleTableSlot *row)
{
	ResetExprContext(test->context);
	test->context->ecxt_scantuple = row;
	return ExecQual(test->clauses, test->context) && (test->keys.words == NULL || may_join(test));
}
