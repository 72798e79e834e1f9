/*
 * distance_cache.c
 *	  Detects which argument of a distance function repeats from call to call.
 *
 * It may be a constant, a parameter, the outer row of a join or an index scan's query, and only a
 * constant is known to stay the same.  So arguments are compared as they arrive, without detoasting
 * them: equal TOAST pointers stand for equal values.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "nodes/primnodes.h"
#include "utils/memutils.h"

#include "pg/common/compat.h"
#include "pg/types/distance_cache.h"

typedef struct Argument
{
	bool constant;
	struct varlena *seen; /* its value in the last call in which neither argument repeated */
	const void *prepared; /* the prepared form of that value, once it has repeated */
} Argument;

typedef struct Cache
{
	MemoryContext kept;	   /* what the arguments point to */
	MemoryContext scratch; /* what one call needs */
	Argument arguments[2];
} Cache;

static Cache *
create_cache(FmgrInfo *function)
{
	Cache *cache = MemoryContextAllocZero(function->fn_mcxt, sizeof(Cache));
	Node *call = function->fn_expr;
	List *arguments = NIL;

	cache->kept =
		AllocSetContextCreate(function->fn_mcxt, "flash repeated argument", ALLOCSET_DEFAULT_SIZES);
	cache->scratch =
		AllocSetContextCreate(function->fn_mcxt, "flash distance", ALLOCSET_DEFAULT_SIZES);

	/* Not get_fn_expr_arg_stable(), which also trusts the variables of PL/pgSQL. */
	if (call != NULL && IsA(call, OpExpr))
		arguments = ((OpExpr *) call)->args;
	for (int i = 0; i < list_length(arguments); i++)
		cache->arguments[i].constant = IsA(list_nth(arguments, i), Const);
	return cache;
}

/* A pointer to memory, as for an expanded array, says nothing of the value that is there now. */
static struct varlena *
comparable(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	if (VARATT_IS_EXTERNAL(value) && !VARATT_IS_EXTERNAL_ONDISK(value))
		return detoast_external_attr(value);
	return value;
}

static bool
repeats(const Argument *argument, const struct varlena *value)
{
	return argument->seen != NULL &&
		   (argument->constant || (VARSIZE_ANY(argument->seen) == VARSIZE_ANY(value) &&
								   memcmp(argument->seen, value, VARSIZE_ANY(value)) == 0));
}

static double
distance_with_cache(Cache *cache, struct varlena *values[2], int query, FlashPrepare prepare,
					FlashPreparedDistance compute)
{
	int first = cache->arguments[0].prepared != NULL ? 0 : 1;
	int smaller;

	for (int turn = 0; turn < 2; turn++)
	{
		int i = first ^ turn;
		Argument *argument = &cache->arguments[i];

		if (!repeats(argument, values[i]))
			continue;
		if (argument->prepared == NULL)
		{
			MemoryContextSwitchTo(cache->kept);
			argument->prepared = prepare(PointerGetDatum(argument->seen), true);
			MemoryContextSwitchTo(cache->scratch);
		}
		return compute(argument->prepared, PointerGetDatum(values[!i]), i == query);
	}

	/* The cache outlives an error that PL/pgSQL catches, so it must be valid at every step. */
	for (int i = 0; i < 2; i++)
		cache->arguments[i] = (Argument){.constant = cache->arguments[i].constant};
	MemoryContextReset(cache->kept);
	for (int i = 0; i < 2; i++)
		cache->arguments[i].seen = memcpy(MemoryContextAlloc(cache->kept, VARSIZE_ANY(values[i])),
										  values[i], VARSIZE_ANY(values[i]));

	smaller = toast_raw_datum_size(PointerGetDatum(values[1])) <=
			  toast_raw_datum_size(PointerGetDatum(values[0]));
	return compute(prepare(PointerGetDatum(values[smaller]), false),
				   PointerGetDatum(values[!smaller]), smaller == query);
}

/* 'query' is the position of that argument. */
static double
cached_distance(FunctionCallInfo fcinfo, int query, FlashPrepare prepare,
				FlashPreparedDistance compute)
{
	Cache *cache = fcinfo->flinfo->fn_extra;
	struct varlena *values[2];
	MemoryContext caller;
	double distance;

	if (cache == NULL)
		cache = fcinfo->flinfo->fn_extra = create_cache(fcinfo->flinfo);

	caller = MemoryContextSwitchTo(cache->scratch);
	values[0] = comparable(PG_GETARG_DATUM(0));
	values[1] = comparable(PG_GETARG_DATUM(1));
	distance = distance_with_cache(cache, values, query, prepare, compute);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(cache->scratch);
	return distance;
}

double
flash_cached_distance(FunctionCallInfo fcinfo, FlashPrepare prepare, FlashPreparedDistance compute)
{
	return cached_distance(fcinfo, 1, prepare, compute);
}

double
flash_cached_commutator(FunctionCallInfo fcinfo, FlashPrepare prepare,
						FlashPreparedDistance compute)
{
	return cached_distance(fcinfo, 0, prepare, compute);
}
