/*
 * match.c
 *	  Matches clauses and sort keys to the columns of a flash index.
 *
 * The planner's own matching is private to it, and is made for other indexes.  It gives an ordered
 * scan no ANY clause before PostgreSQL 17 and no boolean column before 16, it orders by all sort
 * keys or by none, and under row-level security it keeps flash_within() from the index.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/common/compat.h"
#include "pg/planner/match.h"
#include "pg/types/metric.h"

/* One column of an index. */
typedef struct Column
{
	PlannerInfo *root;
	IndexOptInfo *index;
	int number; /* from 0 */
} Column;

static bool
is_column(const Column *column, void *expression)
{
	return match_index_to_operand(expression, column->number, column->index);
}

/* Whether an expression, if there is one, has one value for a scan and for each of its rows. */
static bool
is_operand(const Column *column, void *expression)
{
	return expression == NULL || IsA(expression, Const) ||
		   (is_pseudo_constant_for_index(column->root, expression, column->index) &&
			flash_can_duplicate(column->root, expression));
}

/* A column with a collation is tested only for equality, on which deterministic ones agree. */
static bool
suits_collation(const Column *column, Oid collation)
{
	Oid own = column->index->indexcollations[column->number];

	return !OidIsValid(own) || own == collation ||
		   (OidIsValid(collation) && get_collation_isdeterministic(own) &&
			get_collation_isdeterministic(collation));
}

static bool
has_operator(const Column *column, Oid opno, Oid collation)
{
	return op_in_opfamily(opno, column->index->opfamily[column->number]) &&
		   suits_collation(column, collation);
}

static Expr *
make_condition(Oid opno, Expr *value, Expr *operand, Oid collation)
{
	return make_opclause(opno, BOOLOID, false, value, operand, InvalidOid, collation);
}

static Expr *
make_cast(Oid function, Oid type, Expr *value)
{
	return (Expr *) makeFuncExpr(function, type, list_make1(value), exprCollation((Node *) value),
								 InvalidOid, COERCE_EXPLICIT_CAST);
}

/* PostgreSQL casts a numeric to float8 to compare it with a float.  Its filter keys allow that. */
static bool
is_compared_column(const Column *column, void *expression)
{
	const FuncExpr *cast = expression;

	return is_column(column, expression) ||
		   (IsA(cast, FuncExpr) && cast->funcid == F_FLOAT8_NUMERIC &&
			is_column(column, linitial(cast->args)));
}

static Expr *
match_comparison(const Column *column, OpExpr *clause)
{
	Oid opno = clause->opno;
	Expr *value;
	Expr *operand;

	if (list_length(clause->args) != 2)
		return NULL;
	value = linitial(clause->args);
	operand = lsecond(clause->args);
	if (is_compared_column(column, operand))
	{
		opno = get_commutator(opno);
		value = lsecond(clause->args);
		operand = linitial(clause->args);
	}
	if (!OidIsValid(opno) || !is_compared_column(column, value) || !is_operand(column, operand))
		return NULL;

	/* The usual policy, owner = current_user, compares a text with a name. */
	if (get_opcode(opno) == F_TEXTEQNAME)
	{
		opno = TextEqualOperator;
		operand = make_cast(F_TEXT_NAME, TEXTOID, operand);
	}
	if (!has_operator(column, opno, clause->inputcollid))
		return NULL;
	return make_condition(opno, value, operand, clause->inputcollid);
}

static bool
matches_array(const Column *column, ScalarArrayOpExpr *clause)
{
	return column->number > 0 && clause->useOr &&
		   is_compared_column(column, linitial(clause->args)) &&
		   is_operand(column, lsecond(clause->args)) &&
		   has_operator(column, clause->opno, clause->inputcollid);
}

/* The planner has reduced flag = true to flag, and flag = false to NOT flag. */
static Expr *
match_boolean(const Column *column, Expr *clause)
{
	bool wanted = true;

	if (is_notclause(clause))
	{
		clause = get_notclausearg(clause);
		wanted = false;
	}
	else if (IsA(clause, BooleanTest))
	{
		BooleanTest *test = (BooleanTest *) clause;

		if (test->booltesttype != IS_TRUE && test->booltesttype != IS_FALSE)
			return NULL;
		clause = test->arg;
		wanted = test->booltesttype == IS_TRUE;
	}
	if (!is_column(column, clause))
		return NULL;
	return make_condition(BooleanEqualOperator, clause, (Expr *) makeBoolConst(wanted, false),
						  InvalidOid);
}

/* Every type has a flash_within() of its own, and all are the same C function. */
static bool
calls_within(const FuncExpr *call)
{
	FmgrInfo function;

	if (list_length(call->args) != 4 || !OidIsValid(get_func_support(call->funcid)))
		return false;
	fmgr_info(call->funcid, &function);
	return function.fn_addr == flash_within;
}

/* Whether the argument "metric" is sure to name a symmetric one, given the index's type. */
static bool
names_symmetric_metric(const IndexOptInfo *index, Node *argument)
{
	const Const *name = (Const *) argument;

	if (IsA(name, Const))
		return name->constisnull ||
			   flash_is_symmetric_metric(flash_metric_named(TextDatumGetCString(name->constvalue)));
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
		if (!flash_is_symmetric_metric(metric) && flash_family_serves(index->opfamily[0], metric) &&
			OidIsValid(flash_distance_operator(index->opcintype[0], metric)))
			return false;
	return true;
}

/* A scan finds out for itself about a metric that is not known yet. */
static bool
may_serve_metric(const IndexOptInfo *index, Node *argument)
{
	const Const *name = (Const *) argument;
	FlashMetric metric = IsA(name, Const) && !name->constisnull
							 ? flash_metric_named(TextDatumGetCString(name->constvalue))
							 : 0;

	return metric == 0 || flash_family_serves(index->opfamily[0], metric);
}

/* Under a symmetric metric, the column may be either of the first two arguments. */
static Expr *
match_within(const Column *column, FuncExpr *call)
{
	IndexOptInfo *index = column->index;
	RowExpr *ball;
	int position;
	Oid opno;

	if (column->number > 0 || !calls_within(call) || !suits_collation(column, call->inputcollid) ||
		!may_serve_metric(index, lfourth(call->args)))
		return NULL;

	position = is_column(column, linitial(call->args)) ? 0 : 1;
	if (position == 1 && !names_symmetric_metric(index, lfourth(call->args)))
		return NULL;

	opno = get_opfamily_member(index->opfamily[0], index->opcintype[0], RECORDOID,
							   FLASH_WITHIN_STRATEGY);
	ball = makeNode(RowExpr);
	ball->args =
		list_make3(list_nth(call->args, 1 - position), lthird(call->args), lfourth(call->args));
	ball->colnames =
		list_make3(makeString("query"), makeString("max_distance"), makeString("metric"));
	ball->row_typeid = RECORDOID;
	ball->row_format = COERCE_EXPLICIT_CALL;
	ball->location = -1;
	if (!OidIsValid(opno) || !is_column(column, list_nth(call->args, position)) ||
		!is_operand(column, ball))
		return NULL;
	return make_condition(opno, list_nth(call->args, position), (Expr *) ball,
						  index->indexcollations[0]);
}

/* Returns the clause in the form that a scan key is made from, or NULL if it has none. */
static Expr *
match_clause(const Column *column, Expr *clause)
{
	Expr *condition;

	if (column->index->opcintype[column->number] == BOOLOID &&
		(condition = match_boolean(column, clause)) != NULL)
		return condition;

	switch (nodeTag(clause))
	{
		case T_OpExpr:
			return match_comparison(column, (OpExpr *) clause);
		case T_FuncExpr:
			return match_within(column, (FuncExpr *) clause);
		case T_ScalarArrayOpExpr:
			return matches_array(column, (ScalarArrayOpExpr *) clause) ? clause : NULL;
		case T_NullTest:
			return !((NullTest *) clause)->argisrow && is_column(column, ((NullTest *) clause)->arg)
					   ? clause
					   : NULL;
		default:
			return NULL;
	}
}

List *
flash_match_conditions(PlannerInfo *root, IndexOptInfo *index, List *clauses)
{
	List *matches = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *rinfo = lfirst_node(RestrictInfo, cell);

		if (rinfo->pseudoconstant)
			continue;
		for (Column column = {root, index}; column.number < index->nkeycolumns; column.number++)
		{
			Expr *condition = match_clause(&column, rinfo->clause);
			IndexClause *match;

			if (condition == NULL)
				continue;
			match = makeNode(IndexClause);
			match->rinfo = rinfo;
			match->indexquals = list_make1(make_simple_restrictinfo(root, condition));
			match->indexcol = (AttrNumber) column.number;
			matches = lappend(matches, match);
			break;
		}
	}
	return matches;
}

/* Whether an expression calls flash_within(), or a distance operator of the index. */
static bool
measures_distance(Node *node, IndexOptInfo *index)
{
	if (node == NULL)
		return false;
	if (IsA(node, OpExpr) &&
		OidIsValid(flash_family_distance(((OpExpr *) node)->opno, index->opfamily[0])))
		return true;
	if (IsA(node, FuncExpr) && calls_within((FuncExpr *) node))
		return true;
	return expression_tree_walker(node, measures_distance, index);
}

FlashFilterClauses
flash_match_filter(PlannerInfo *root, IndexOptInfo *index, List *conditions)
{
	List *applied = NIL;
	List *measured = NIL;
	ListCell *cell;

	foreach (cell, conditions)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);

		if (flash_radius_condition(clause) != NULL)
			measured = lappend(measured, clause->rinfo);
		else
			applied = lappend(applied, clause->rinfo);
	}

	foreach (cell, index->rel->baserestrictinfo)
		if (measures_distance((Node *) lfirst_node(RestrictInfo, cell)->clause, index))
			measured = lappend(measured, lfirst(cell));
	return flash_filter_clauses(root, index, applied, measured);
}

Expr *
flash_ordering_query(IndexOptInfo *index, OpExpr *ordering)
{
	return match_index_to_operand(linitial(ordering->args), 0, index) ? lsecond(ordering->args)
																	  : linitial(ordering->args);
}

FlashMetric
flash_ordering_metric(IndexOptInfo *index, OpExpr *ordering)
{
	int strategy;
	Oid type;

	get_op_opfamily_properties(flash_family_distance(ordering->opno, index->opfamily[0]),
							   index->opfamily[0], true, &strategy, &type, &type);
	return flash_strategy_metric(strategy);
}

/* Under a metric that is not symmetric, the index serves only the column's side as the row. */
static bool
has_column_as_row(const Column *column, OpExpr *call)
{
	bool is_commuted = flash_family_distance(call->opno, column->index->opfamily[0]) != call->opno;

	return is_column(column, list_nth(call->args, is_commuted)) ||
		   (is_column(column, list_nth(call->args, !is_commuted)) &&
			flash_is_symmetric_metric(flash_ordering_metric(column->index, call)));
}

static bool
is_distance(const Column *column, Expr *expression)
{
	OpExpr *call = (OpExpr *) expression;

	return IsA(call, OpExpr) && list_length(call->args) == 2 &&
		   OidIsValid(flash_family_distance(call->opno, column->index->opfamily[0])) &&
		   suits_collation(column, call->inputcollid) && has_column_as_row(column, call) &&
		   is_operand(column, flash_ordering_query(column->index, call));
}

static bool
is_function_of_distance(const Column *column, const FlashMonotone *function)
{
	ListCell *cell;

	if (!is_distance(column, function->argument))
		return false;
	foreach (cell, function->steps)
		if (!is_operand(column, ((FlashMonotoneStep *) lfirst(cell))->operand))
			return false;
	return function->steps == NIL ||
		   flash_is_monotone_for(
			   function, flash_ordering_metric(column->index, (OpExpr *) function->argument));
}

OpExpr *
flash_match_sort_expression(PlannerInfo *root, IndexOptInfo *index, PathKey *key, Expr *expression)
{
	Column column = {root, index};
	FlashMonotone function = flash_parse_monotone(expression, (int) index->rel->relid);

	if (key->pk_eclass->ec_has_volatile || flash_pathkey_ascends(key) == function.decreases ||
		!is_function_of_distance(&column, &function) ||
		key->pk_opfamily !=
			lookup_type_cache(exprType((Node *) expression), TYPECACHE_BTREE_OPFAMILY)->btree_opf)
		return NULL;
	return (OpExpr *) function.argument;
}

OpExpr *
flash_match_ordering(PlannerInfo *root, IndexOptInfo *index, PathKey *key)
{
	ListCell *cell;

	foreach (cell, flash_eclass_members(key->pk_eclass, index->rel))
	{
		EquivalenceMember *member = lfirst(cell);
		OpExpr *ordering;

		if (bms_equal(member->em_relids, index->rel->relids) &&
			(ordering = flash_match_sort_expression(root, index, key, member->em_expr)) != NULL)
			return ordering;
	}
	return NULL;
}

bool
flash_radius_limits_ordering(IndexOptInfo *index, OpExpr *radius, OpExpr *ordering)
{
	RowExpr *ball = lsecond(radius->args);
	Const *metric;

	if (!IsA(ball, RowExpr) || ball->args == NIL ||
		!list_member(ordering->args, linitial(ball->args)))
		return false;

	metric = llast(ball->args);
	return !IsA(metric, Const) || metric->consttype != TEXTOID || metric->constisnull ||
		   flash_metric_named(TextDatumGetCString(metric->constvalue)) ==
			   flash_ordering_metric(index, ordering);
}

bool
flash_have_same_query(IndexOptInfo *index, OpExpr *a, OpExpr *b)
{
	return equal(flash_ordering_query(index, a), flash_ordering_query(index, b));
}

/* Many clients send the query twice, as in WHERE v <=> $1 < $2 ORDER BY v <=> $3. */
static bool
may_be_same_distance(IndexOptInfo *index, OpExpr *a, OpExpr *b)
{
	Node *first = (Node *) flash_ordering_query(index, a);
	Node *second = (Node *) flash_ordering_query(index, b);

	return flash_family_distance(a->opno, index->opfamily[0]) ==
			   flash_family_distance(b->opno, index->opfamily[0]) &&
		   (equal(first, second) || (!IsA(first, Const) && !contain_var_clause(first) &&
									 !IsA(second, Const) && !contain_var_clause(second)));
}

FlashThresholdQual *
flash_match_threshold(PlannerInfo *root, IndexOptInfo *index, OpExpr *ordering, RestrictInfo *rinfo)
{
	Column column = {root, index};
	FlashThresholdQual *threshold = flash_parse_threshold(rinfo->clause, (int) index->rel->relid);

	if (threshold == NULL || !is_function_of_distance(&column, &threshold->function) ||
		!is_operand(&column, threshold->bound) ||
		(ordering && !may_be_same_distance(index, flash_threshold_distance(threshold), ordering)))
		return NULL;
	return threshold;
}
