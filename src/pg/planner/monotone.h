/*
 * monotone.h
 *	  Monotone functions of a distance, such as the similarity 1 - d.
 */
#ifndef FLASH_PLANNER_MONOTONE_H
#define FLASH_PLANNER_MONOTONE_H

#include "nodes/primnodes.h"

#include "core/quantize/query.h"

/* One operation in such a function. */
typedef struct FlashMonotoneStep
{
	const struct FlashOperation *operation;
	Expr *operand; /* its other argument, if it has one */
	double value;  /* of the operand.  NaN unless that is a constant, or the caller has set it */
} FlashMonotoneStep;

/* Rounding may give two arguments one result, but it never reverses their order. */
typedef struct FlashMonotone
{
	Expr *argument;
	List *steps; /* from the outermost to the innermost */
	bool decreases;
} FlashMonotone;

/* Whether the type is real, double precision or numeric. */
extern bool flash_is_number_type(Oid type);

/* A value of such a type. */
extern double flash_number_value(Datum value, Oid type);

/* Whether an expression has a Var with this varno, which may be INDEX_VAR. */
extern bool flash_has_var(Expr *expression, int varno);

/*
 * Takes as many steps off an expression as it can.  The argument that remains has all of the
 * expression's Vars with this varno.
 */
extern FlashMonotone flash_parse_monotone(Expr *expression, int varno);

/*
 * Whether the function is monotone over all distances of the metric.  If so, it also gives NaN for
 * NaN and NULL for NULL, and no other distance sorts among those.
 */
extern bool flash_is_monotone_for(const FlashMonotone *function, FlashMetric metric);

/*
 * Returns a number above which the argument cannot lie, if the result is at most the bound, or at
 * least the bound for a decreasing function.  Returns NaN if there is none.  If 'is_strict', the
 * result may not equal the bound.
 */
extern double flash_invert_monotone(const FlashMonotone *function, double bound, bool is_strict);

#endif /* FLASH_PLANNER_MONOTONE_H */
