/*
 * monotone.c
 *	  Recognizes monotone functions of a distance, and inverts them.
 *
 * A function is a chain of steps: arithmetic with an operand that is the same for all rows, a cast
 * between types of number, or rounding.  The planner has to know whether it increases, so a factor
 * must be a constant.  A value that is subtracted from may be a parameter.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/planner/monotone.h"

/* Bounds on the relative error of a step and its inverse together. */
#define DOUBLE_ERROR (2 * DBL_EPSILON)
#define SINGLE_ERROR FLT_EPSILON

/* A cast to numeric keeps DBL_DIG or FLT_DIG digits. */
#define DOUBLE_DIGITS_ERROR 1e-14
#define SINGLE_DIGITS_ERROR 1e-5

/* With x for the argument and c for the operand. */
typedef enum Form
{
	FORM_ADD,			/* x + c or c + x */
	FORM_SUBTRACT,		/* x - c */
	FORM_SUBTRACT_FROM, /* c - x */
	FORM_MULTIPLY,		/* x * c or c * x */
	FORM_DIVIDE,		/* x / c */
	FORM_DIVIDE_INTO,	/* c / x */
	FORM_NEGATE,
	FORM_CAST,
	FORM_ROUND,		  /* to c decimal places, or to none */
	FORM_ROUND_TYPMOD /* to the scale in the type modifier c */
} Form;

#define FIRST 1
#define SECOND 2

typedef struct FlashOperation
{
	Oid function;
	Form form;
	int positions; /* where x may be: FIRST, SECOND or both */
	double error;
} FlashOperation;

/* clang-format off */
#define ARITHMETIC(add, subtract, multiply, error) \
	{add, FORM_ADD, FIRST | SECOND, error}, \
	{subtract, FORM_SUBTRACT, FIRST, error}, \
	{subtract, FORM_SUBTRACT_FROM, SECOND, error}, \
	{multiply, FORM_MULTIPLY, FIRST | SECOND, error}

#define FLOAT_ARITHMETIC(prefix, error) \
	ARITHMETIC(prefix##PL, prefix##MI, prefix##MUL, error), \
	{prefix##DIV, FORM_DIVIDE, FIRST, error}, \
	{prefix##DIV, FORM_DIVIDE_INTO, SECOND, error}
/* clang-format on */

/* A numeric quotient is rounded to a scale that depends on the dividend, so it is left out. */
static const FlashOperation operations[] = {
	FLOAT_ARITHMETIC(F_FLOAT8, DOUBLE_ERROR),
	FLOAT_ARITHMETIC(F_FLOAT84, DOUBLE_ERROR),
	FLOAT_ARITHMETIC(F_FLOAT48, DOUBLE_ERROR),
	FLOAT_ARITHMETIC(F_FLOAT4, SINGLE_ERROR),
	ARITHMETIC(F_NUMERIC_ADD, F_NUMERIC_SUB, F_NUMERIC_MUL, DOUBLE_ERROR),
	{F_FLOAT8UM, FORM_NEGATE, FIRST, 0},
	{F_FLOAT4UM, FORM_NEGATE, FIRST, 0},
	{F_NUMERIC_UMINUS, FORM_NEGATE, FIRST, 0},
	{F_FLOAT8_FLOAT4, FORM_CAST, FIRST, 0},
	{F_FLOAT8_NUMERIC, FORM_CAST, FIRST, DOUBLE_ERROR},
	{F_FLOAT4_FLOAT8, FORM_CAST, FIRST, SINGLE_ERROR},
	{F_FLOAT4_NUMERIC, FORM_CAST, FIRST, SINGLE_ERROR},
	{F_NUMERIC_FLOAT8, FORM_CAST, FIRST, DOUBLE_DIGITS_ERROR},
	{F_NUMERIC_FLOAT4, FORM_CAST, FIRST, SINGLE_DIGITS_ERROR},
	{F_NUMERIC_NUMERIC_INT4, FORM_ROUND_TYPMOD, FIRST, DOUBLE_ERROR},
	{F_ROUND_FLOAT8, FORM_ROUND, FIRST, DOUBLE_ERROR},
	{F_ROUND_NUMERIC, FORM_ROUND, FIRST, DOUBLE_ERROR},
	{F_ROUND_NUMERIC_INT4, FORM_ROUND, FIRST, DOUBLE_ERROR},
};

bool
flash_is_number_type(Oid type)
{
	return type == FLOAT8OID || type == FLOAT4OID || type == NUMERICOID;
}

double
flash_number_value(Datum value, Oid type)
{
	switch (type)
	{
		case FLOAT8OID:
			return DatumGetFloat8(value);
		case FLOAT4OID:
			return DatumGetFloat4(value);
		case NUMERICOID:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
		case INT4OID:
			return DatumGetInt32(value);
		default:
			elog(ERROR, "type %u is not a number", type);
	}
}

static bool
has_var_walker(Node *node, int *varno)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno == *varno;
	return expression_tree_walker(node, has_var_walker, varno);
}

bool
flash_has_var(Expr *expression, int varno)
{
	return has_var_walker((Node *) expression, &varno);
}

/*
 * Adding zero is the customary way to keep an expression from an index, so it is no step.  Nor is
 * adding a parameter, because an ORM sends that zero as one.
 */
static bool
has_usable_operand(const FlashMonotoneStep *step)
{
	switch (step->operation->form)
	{
		case FORM_ADD:
		case FORM_SUBTRACT:
			return isfinite(step->value) && step->value != 0;
		case FORM_SUBTRACT_FROM:
			return !IsA(step->operand, Const) || isfinite(step->value);
		case FORM_MULTIPLY:
		case FORM_DIVIDE:
			return isnormal(step->value);
		case FORM_DIVIDE_INTO:
			return isnormal(step->value) && step->value > 0;
		default:
			return step->operand == NULL || isfinite(step->value);
	}
}

static bool
decreases(const FlashMonotoneStep *step)
{
	Form form = step->operation->form;

	return form == FORM_SUBTRACT_FROM || form == FORM_DIVIDE_INTO || form == FORM_NEGATE ||
		   ((form == FORM_MULTIPLY || form == FORM_DIVIDE) && step->value < 0);
}

/* If a call is a step, fills that in and returns its argument.  Otherwise returns NULL. */
static Expr *
parse_call(Oid function, List *arguments, int varno, FlashMonotoneStep *step)
{
	for (const FlashOperation *operation = operations;
		 operation < operations + lengthof(operations); operation++)
	{
		bool is_first;
		Const *constant;

		if (operation->function != function)
			continue;
		is_first = list_length(arguments) == 1 || !flash_has_var(lsecond(arguments), varno);
		if (!(operation->positions & (is_first ? FIRST : SECOND)))
			continue;

		*step = (FlashMonotoneStep){operation, NULL, NAN};
		if (list_length(arguments) > 1)
			step->operand = is_first ? lsecond(arguments) : linitial(arguments);
		constant = (Const *) step->operand;
		if (constant != NULL && IsA(constant, Const) && !constant->constisnull)
			step->value = flash_number_value(constant->constvalue, constant->consttype);

		if (flash_has_var(step->operand, varno) || !has_usable_operand(step))
			return NULL;
		return is_first ? linitial(arguments) : lsecond(arguments);
	}
	return NULL;
}

static Expr *
parse_step(Expr *expression, int varno, FlashMonotoneStep *step)
{
	if (IsA(expression, FuncExpr))
		return parse_call(((FuncExpr *) expression)->funcid, ((FuncExpr *) expression)->args, varno,
						  step);
	if (!IsA(expression, OpExpr))
		return NULL;
	set_opfuncid((OpExpr *) expression);
	return parse_call(((OpExpr *) expression)->opfuncid, ((OpExpr *) expression)->args, varno,
					  step);
}

FlashMonotone
flash_parse_monotone(Expr *expression, int varno)
{
	FlashMonotone function = {0};
	FlashMonotoneStep step;

	while (expression != NULL)
	{
		while (IsA(expression, RelabelType))
			expression = ((RelabelType *) expression)->arg;
		function.argument = expression;
		expression = parse_step(expression, varno, &step);
		if (expression != NULL)
		{
			function.steps =
				lappend(function.steps, memcpy(palloc(sizeof(step)), &step, sizeof(step)));
			function.decreases ^= decreases(&step);
		}
	}
	return function;
}

/* The scale is a signed number in the low 11 bits, as in numeric.c. */
static int
typmod_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;
}

/* How far a step's result may be from the true one.  FLT_MIN allows for underflow. */
static double
error_at(const FlashMonotoneStep *step, double result)
{
	const FlashOperation *operation = step->operation;
	double error = operation->error > 0 ? operation->error * fabs(result) + FLT_MIN : 0;

	switch (operation->form)
	{
		case FORM_ADD:
		case FORM_SUBTRACT:
		case FORM_SUBTRACT_FROM:
			return error + operation->error * fabs(step->value);
		case FORM_ROUND:
			return error + pow(10, step->operand != NULL ? -step->value : 0);
		case FORM_ROUND_TYPMOD:
			return error + pow(10, -typmod_scale((int32) step->value));
		default:
			return error;
	}
}

static double
apply(const FlashMonotoneStep *step, double x)
{
	switch (step->operation->form)
	{
		case FORM_ADD:
			return x + step->value;
		case FORM_SUBTRACT:
			return x - step->value;
		case FORM_SUBTRACT_FROM:
			return step->value - x;
		case FORM_MULTIPLY:
			return x * step->value;
		case FORM_DIVIDE:
			return x / step->value;
		case FORM_DIVIDE_INTO:
			return x > 0 ? step->value / x : NAN;
		case FORM_NEGATE:
			return -x;
		default:
			return x;
	}
}

static double
apply_inverse(const FlashMonotoneStep *step, double result)
{
	switch (step->operation->form)
	{
		case FORM_ADD:
			return result - step->value;
		case FORM_SUBTRACT:
			return result + step->value;
		case FORM_MULTIPLY:
			return result / step->value;
		case FORM_DIVIDE:
			return result * step->value;
		default:
			return apply(step, result); /* the others are their own inverses */
	}
}

/* Follows the range of the distances through the steps. */
bool
flash_is_monotone_for(const FlashMonotone *function, FlashMetric metric)
{
	double least = flash_is_signed_metric(metric) ? -INFINITY : 0;
	double most = metric == FLASH_COSINE || flash_is_set_metric(metric) ? 2 : INFINITY;

	for (int i = list_length(function->steps) - 1; i >= 0; i--)
	{
		const FlashMonotoneStep *step = list_nth(function->steps, i);
		double low = apply(step, decreases(step) ? most : least);
		double high = apply(step, decreases(step) ? least : most);

		if (step->operand != NULL && !IsA(step->operand, Const))
		{
			/* The parameter may be infinite, and the sum of two infinities may be NaN. */
			if (isinf(least) || isinf(most))
				return false;
			least = -INFINITY;
			most = INFINITY;
			continue;
		}

		/* The range of a divisor must be above zero. */
		least = low - error_at(step, low);
		most = high + error_at(step, high);
		if (isnan(least) || isnan(most))
			return false;
	}
	return true;
}

/*
 * An argument for which PostgreSQL computes exactly this result, or NaN if none is found.  apply()
 * rounds as PostgreSQL does only for arithmetic in double precision.
 */
static double
exact_inverse(const FlashMonotone *function, double result)
{
	double argument = result;
	double value;
	ListCell *cell;

	foreach (cell, function->steps)
	{
		const FlashMonotoneStep *step = lfirst(cell);

		if (step->operation->form >= FORM_CAST ||
			get_func_rettype(step->operation->function) != FLOAT8OID)
			return NAN;
		argument = apply_inverse(step, argument);
	}

	value = argument;
	for (int i = list_length(function->steps) - 1; i >= 0; i--)
		value = apply(list_nth(function->steps, i), value);
	return value == result ? argument : NAN;
}

double
flash_invert_monotone(const FlashMonotone *function, double bound, bool is_strict)
{
	double excluded = is_strict ? exact_inverse(function, bound) : NAN;
	bool is_upper_bound = !function->decreases;
	ListCell *cell;

	/* Most rows may be at that very distance, as those that share nothing with the query are. */
	if (!isnan(excluded))
		return nextafter(excluded, -INFINITY);

	foreach (cell, function->steps)
	{
		const FlashMonotoneStep *step = lfirst(cell);
		double error = error_at(step, bound);

		bound = apply_inverse(step, is_upper_bound ? bound + error : bound - error);
		is_upper_bound ^= decreases(step);
	}
	return bound;
}
