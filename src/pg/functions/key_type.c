/*
 * key_type.c
 *	  Checks where a call has written its arguments key_type and query_id_type.
 *
 * The parser takes the type of a polymorphic result column from the argument that is written in a
 * certain position, whatever its name.  The executor takes it from the argument that has the right
 * name, and fails with a message about neither.  Only the planner still sees the call as written.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/functions/key_type.h"

static void
check_call(const FuncExpr *call)
{
	Oid *declared;
	int count;
	ListCell *cell;

	get_func_signature(call->funcid, &declared, &count);
	foreach (cell, call->args)
	{
		const NamedArgExpr *argument = lfirst(cell);
		Oid type = exprType(lfirst(cell));

		/* A polymorphic argument has no default, nor have those before it, so the list has it. */
		if (IsA(argument, NamedArgExpr) && IsPolymorphicType(declared[argument->argnumber]) &&
			(strcmp(argument->name, "key_type") == 0 ||
			 strcmp(argument->name, "query_id_type") == 0) &&
			exprType(list_nth(call->args, argument->argnumber)) != type)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("%s of type %s must be written as argument %d of %s", argument->name,
						   format_type_be(type), argument->argnumber + 1,
						   get_func_name(call->funcid)),
					errdetail("PostgreSQL takes the type of a result column from that position, "
							  "even if the arguments are named."));
	}
}

void
flash_check_key_types(const Node *request)
{
	const SupportRequestSimplify *simplify = (const SupportRequestSimplify *) request;
	ListCell *table;
	ListCell *function;

	if (!IsA(request, SupportRequestSimplify) || simplify->root == NULL ||
		simplify->root->parse == NULL)
		return;

	foreach (table, simplify->root->parse->rtable)
		foreach (function, lfirst_node(RangeTblEntry, table)->functions)
		{
			const FuncExpr *call = (FuncExpr *) lfirst_node(RangeTblFunction, function)->funcexpr;

			if (IsA(call, FuncExpr) && call->funcid == simplify->fcall->funcid)
				check_call(call);
		}
}
