/*
 * condition.c
 *	  Parses a condition by itself, so that it cannot reach into the statement that it is put in.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parser.h"

#include "pg/call/condition.h"
#include "pg/call/statement.h"

typedef struct Condition
{
	const char *argument;
	const char *text;
} Condition;

/* A syntax error's position is in the condition, not in the client's statement. */
static void
point_at_condition(void *argument)
{
	const Condition *condition = argument;

	flash_locate_error((void *) condition->text);
	errcontext("argument \"%s\"", condition->argument);
}

/* PL/pgSQL's grammar of an expression, which is used here, is that of a SELECT without the word. */
static bool
is_one_expression(const SelectStmt *select)
{
	SelectStmt bare = {
		.type = T_SelectStmt, .targetList = select->targetList, .limitOption = select->limitOption};

	return list_length(select->targetList) == 1 &&
		   linitial_node(ResTarget, select->targetList)->name == NULL && equal(select, &bare);
}

static bool
has_parameter(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, ParamRef) || raw_expression_tree_walker(node, has_parameter, context));
}

char *
flash_condition_sql(const char *argument, const char *condition)
{
	ErrorContextCallback callback = {error_context_stack, point_at_condition,
									 &(Condition){argument, condition}};
	Node *select;

	error_context_stack = &callback;
	select = linitial_node(RawStmt, raw_parser(condition, RAW_PARSE_PLPGSQL_EXPR))->stmt;
	error_context_stack = callback.previous;

	if (!is_one_expression(castNode(SelectStmt, select)))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("%s must be a single expression", argument),
				errhint("Write what would follow WHERE, or pass NULL for no condition."));
	if (has_parameter(select, NULL))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("%s must not refer to parameters", argument),
				errhint("Put values into it with format() and %%L."));

	/* The line break ends a trailing comment. */
	return psprintf("(%s\n)", condition);
}
