/*
 * operand.c
 *	  The type flash_operand, through which float8[] and halfvec reach the operators of real[].
 *
 * Neither has an implicit cast to real[].  Operators that took them directly would also take every
 * type that has an implicit cast to them, and so make real[] <=> numeric[] and vector <=> halfvec
 * ambiguous.  PostgreSQL never applies two casts in a row, so an operator on flash_operand takes
 * exactly the types that have a cast to it.
 *
 * A value has the same bytes as a real[].
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"
#include "utils/fmgroids.h"

#include "pg/types/dense_input.h"

PG_FUNCTION_INFO_V1(flash_operand_in);
PG_FUNCTION_INFO_V1(flash_operand_out);
PG_FUNCTION_INFO_V1(flash_operand_relabel);
PG_FUNCTION_INFO_V1(flash_operand_support);

Datum
flash_operand_in(PG_FUNCTION_ARGS)
{
	return flash_dense_parse(PG_GETARG_CSTRING(0));
}

Datum
flash_operand_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(OidOutputFunctionCall(F_ARRAY_OUT, PG_GETARG_DATUM(0)));
}

/* Converts in either direction.  CREATE CAST does not let an array be binary-coercible. */
Datum
flash_operand_relabel(PG_FUNCTION_ARGS)
{
	return PG_GETARG_DATUM(0);
}

/* Drops a conversion from real[] to flash_operand and back. */
Datum
flash_operand_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	FuncExpr *inner;
	FmgrInfo function;

	if (!IsA(request, SupportRequestSimplify) || !IsA(linitial(request->fcall->args), FuncExpr))
		PG_RETURN_POINTER(NULL);

	inner = linitial(request->fcall->args);
	fmgr_info(inner->funcid, &function);
	PG_RETURN_POINTER(function.fn_addr == flash_operand_relabel ? linitial(inner->args) : NULL);
}
