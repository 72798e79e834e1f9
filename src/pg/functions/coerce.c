/*
 * coerce.c
 *	  Planner support that gives a query the type of the column that it is compared with.
 *
 * The parser brings two operands to one type without regard to which is a column, and no index
 * serves a column under a cast.  These rewrites move the cast to the query, before any index is
 * matched.  So the rest of the planner, and pgvector's indexes, see only the column's own operator.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/functions/coerce.h"
#include "pg/functions/key_type.h"
#include "pg/types/column.h"
#include "pg/types/metric.h"
#include "pg/types/set.h"
#include "pg/types/sparse.h"

PG_FUNCTION_INFO_V1(flash_mixed_distance);
PG_FUNCTION_INFO_V1(flash_mixed_distance_support);
PG_FUNCTION_INFO_V1(flash_distance_support);

static Node *
cast_to(PlannerInfo *root, Node *query, Oid type, int32 typmod)
{
	Node *cast = coerce_to_target_type(NULL, query, exprType(query), type, typmod,
									   COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);

	return cast != NULL ? eval_const_expressions(root, cast) : NULL;
}

/* The dense vector that an operand casts to real[], if that varies by row.  Otherwise NULL. */
static Node *
vector_under_cast(Node *operand)
{
	const FuncExpr *cast = (FuncExpr *) operand;
	const FlashColumnType *type;

	if (!IsA(cast, FuncExpr) || cast->funcresulttype != FLOAT4ARRAYOID ||
		(cast->funcformat != COERCE_IMPLICIT_CAST && cast->funcformat != COERCE_EXPLICIT_CAST) ||
		!contain_var_clause(operand))
		return NULL;

	type = flash_default_column_type(exprType(linitial(cast->args)));
	return type != NULL && type->kind == FLASH_DENSE ? linitial(cast->args) : NULL;
}

/*
 * If one of the first two arguments is a column of pgvector's under a cast to real[], gives both
 * the column's type.  Returns whether it has changed the list.
 */
static bool
take_vector_type(PlannerInfo *root, List *arguments)
{
	Node *columns[2] = {vector_under_cast(linitial(arguments)),
						vector_under_cast(lsecond(arguments))};
	int side = columns[0] != NULL ? 0 : 1;
	Node *query;

	if ((columns[0] == NULL) == (columns[1] == NULL))
		return false;
	query = cast_to(root, list_nth(arguments, !side), exprType(columns[side]), -1);
	if (query == NULL)
		return false;

	lfirst(list_nth_cell(arguments, side)) = columns[side];
	lfirst(list_nth_cell(arguments, !side)) = query;
	return true;
}

/* Whether an operand of type flash_sparse is a query that may have been written without "/n". */
static bool
may_lack_dimensions(Node *operand)
{
	const Const *constant = (Const *) operand;

	if (IsA(constant, Const))
		return !constant->constisnull &&
			   flash_sparse_read(constant->constvalue).dimensions == FLASH_MAX_SPARSE_DIMENSIONS;
	return exprTypmod(operand) < 0 && !contain_var_clause(operand);
}

bool
flash_take_sparse_typmod(PlannerInfo *root, List *arguments)
{
	for (int side = 0; side < 2; side++)
	{
		Node *column = list_nth(arguments, side);
		ListCell *query = list_nth_cell(arguments, !side);
		int32 typmod = exprTypmod(column);

		if (typmod >= 0 && contain_var_clause(column) &&
			flash_default_column_type(exprType(column)) == &flash_sparse_column_type &&
			may_lack_dimensions(lfirst(query)))
		{
			lfirst(query) = cast_to(root, lfirst(query), exprType(column), typmod);
			return true;
		}
	}
	return false;
}

static Expr *
make_distance(Oid opno, const List *arguments)
{
	Expr *distance = make_opclause(opno, FLOAT8OID, false, linitial(arguments), lsecond(arguments),
								   InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) distance);
	return distance;
}

/*
 * The operators between an array and a type of pgvector's are inlined to a call of this, with both
 * operands cast to real[].  The planner then replaces it with the operator of one type.
 */
Datum
flash_mixed_distance(PG_FUNCTION_ARGS)
{
	FlashMetric metric = flash_read_metric(PG_GETARG_DATUM(2), FLOAT4ARRAYOID);

	return OidFunctionCall2(flash_distance_function(FLOAT4ARRAYOID, metric), PG_GETARG_DATUM(0),
							PG_GETARG_DATUM(1));
}

Datum
flash_mixed_distance_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	List *arguments;
	const Const *name;
	FlashMetric metric;
	Oid opno;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);

	arguments = list_copy(request->fcall->args);
	name = lthird(arguments);
	if (!IsA(name, Const) || name->constisnull)
		PG_RETURN_POINTER(NULL);

	metric = flash_read_metric(name->constvalue, FLOAT4ARRAYOID);
	take_vector_type(request->root, arguments);
	opno = flash_distance_operator(exprType(linitial(arguments)), metric);
	PG_RETURN_POINTER(OidIsValid(opno) ? make_distance(opno, arguments) : NULL);
}

/*
 * Every distance function of one type has this support function.  So have the searches with a
 * polymorphic result, because sessions with the library of 1.0 would not find a new symbol.
 */
Datum
flash_distance_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	List *arguments;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	if (request->fcall->funcretset)
	{
		flash_check_key_types((Node *) request);
		PG_RETURN_POINTER(NULL);
	}

	arguments = list_copy(request->fcall->args);
	if (!flash_take_sparse_typmod(request->root, arguments))
		PG_RETURN_POINTER(NULL);

	/* The request names only the function, and an index needs the operator. */
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
	{
		Oid opno = flash_distance_operator(exprType(linitial(arguments)), metric);

		if (OidIsValid(opno) && get_opcode(opno) == request->fcall->funcid)
			PG_RETURN_POINTER(make_distance(opno, arguments));
	}
	PG_RETURN_POINTER(NULL);
}

/*
 * A set's query cannot be narrowed to the column's type, since its elements may not fit.  But
 * neither needs to be converted, so the column's cast becomes a relabelling, which indexes ignore.
 */
static bool
relabel_sets(List *arguments)
{
	bool changed = false;

	for (int side = 0; side < 2; side++)
	{
		ArrayCoerceExpr *cast = list_nth(arguments, side);
		Oid source;

		if (!IsA(cast, ArrayCoerceExpr) || cast->resulttypmod >= 0 ||
			!contain_var_clause((Node *) cast))
			continue;

		/* A cast that is not implicit can fail, and must still do so. */
		source = exprType((Node *) cast->arg);
		if (!flash_sets_are_comparable(source, cast->resulttype) ||
			!can_coerce_type(1, &source, &cast->resulttype, COERCION_IMPLICIT))
			continue;

		lfirst(list_nth_cell(arguments, side)) = makeRelabelType(
			cast->arg, cast->resulttype, -1, cast->resultcollid, cast->coerceformat);
		changed = true;
	}
	return changed;
}

/* The extension that brings a type's operator class brings its flash_within() too. */
static Oid
within_function(Oid type)
{
	Oid types[] = {type, type, FLOAT8OID, TEXTOID};

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("flash_within"),
						   PointerGetDatum(buildoidvector(types, lengthof(types))),
						   ObjectIdGetDatum(get_func_namespace(flash_default_type_proc(type))));
}

FuncExpr *
flash_uncast_within(PlannerInfo *root, FuncExpr *call)
{
	FuncExpr *copy = copyObject(call);

	if (relabel_sets(copy->args))
		return copy;
	if (!take_vector_type(root, copy->args))
		return NULL;

	/* Only a superuser can give a function planner support, so this is nobody else's function. */
	copy->funcid = within_function(exprType(linitial(copy->args)));
	return OidIsValid(get_func_support(copy->funcid)) ? copy : NULL;
}
