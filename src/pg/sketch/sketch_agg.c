/*
 * sketch_agg.c
 *	  The aggregates flash_sketch_agg and flash_sketch_merge.
 *
 * Their state is a flash_sketch in expanded form, which is changed in place.  The executor flattens
 * it to pass it on, and that applies the pending adds, so no reader can miss them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/common/compat.h"
#include "pg/sketch/sketch.h"

typedef struct State
{
	ExpandedObjectHeader header;
	FlashSummary summary;  /* in the header's memory context */
	FlashKeySource source; /* zeros before the first row */
} State;

PG_FUNCTION_INFO_V1(flash_sketch_agg_step);
PG_FUNCTION_INFO_V1(flash_sketch_agg_combine);
PG_FUNCTION_INFO_V1(flash_sketch_agg_final);

static FlashSummary *
flushed(State *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->header.eoh_context);

	flash_summary_flush(&state->summary);
	MemoryContextSwitchTo(caller);
	return &state->summary;
}

static Size
get_flat_size(ExpandedObjectHeader *header)
{
	return VARHDRSZ + flash_summary_encode(flushed((State *) header), NULL);
}

static void
flatten_into(ExpandedObjectHeader *header, void *result, Size size)
{
	SET_VARSIZE(result, size);
	flash_summary_encode(&((State *) header)->summary, (uint8 *) VARDATA(result));
}

static const ExpandedObjectMethods methods = {get_flat_size, flatten_into};

/* Starts as a copy of a sketch or, if that is 0, as an empty one of this shape. */
static State *
create_state(FunctionCallInfo fcinfo, Datum sketch, int width, int depth)
{
	MemoryContext parent, context, caller;
	State *state;

	if (!AggCheckCallContext(fcinfo, &parent))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s can only be called by an aggregate", get_func_name(fcinfo->flinfo->fn_oid)));
	context = AllocSetContextCreate(parent, "flash sketch", ALLOCSET_START_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	state = palloc0(sizeof(State));
	EOH_init_header(&state->header, &methods, context);
	state->summary =
		sketch != 0 ? flash_sketch_read_partial(sketch) : flash_sketch_create(width, depth, 0);
	MemoryContextSwitchTo(caller);
	return state;
}

/* The first argument, which is not NULL, if it may be changed.  Otherwise a copy. */
static inline State *
own_state(FunctionCallInfo fcinfo)
{
	Datum sketch = PG_GETARG_DATUM(0);

	if (VARATT_IS_EXTERNAL_EXPANDED_RW(DatumGetPointer(sketch)))
		return (State *) DatumGetEOHP(sketch);
	return create_state(fcinfo, sketch, 0, 0);
}

/* A caller such as Citus passes no expression, and then the declaration has the type. */
static Oid
value_type(FmgrInfo *function)
{
	Oid *types;
	int count;

	if (function->fn_expr != NULL)
		return get_fn_expr_argtype(function, 1);
	get_func_signature(function->fn_oid, &types, &count);
	return types[1];
}

/*
 * Refuses a type such as citext, which the parser casts to text unasked although its equal values
 * have different bytes.  The planner also makes an implicit cast of a COLLATE clause, which is
 * allowed.
 */
static void
check_relabelled_value(FunctionCallInfo fcinfo)
{
	Aggref *call = AggGetAggref(fcinfo);
	RelabelType *cast;

	if (call == NULL)
		return;
	cast = (RelabelType *) linitial_node(TargetEntry, call->args)->expr;
	if (IsA(cast, RelabelType) && cast->resulttype == TEXTOID &&
		cast->relabelformat == COERCE_IMPLICIT_CAST &&
		cast->resultcollid == exprCollation((Node *) cast->arg))
		flash_key_source(exprType((Node *) cast->arg), InvalidOid);
}

/* The arguments are the state, the value, perhaps a weight, and then perhaps width and depth. */
Datum
flash_sketch_agg_step(PG_FUNCTION_ARGS)
{
	bool has_weight = PG_NARGS() > 2;
	bool has_shape = PG_NARGS() > 3;
	int width = has_shape ? PG_GETARG_INT32(3) : FLASH_DEFAULT_SKETCH_WIDTH;
	int depth = has_shape ? PG_GETARG_INT32(4) : FLASH_DEFAULT_SKETCH_DEPTH;
	FlashSummary *summary;
	State *state;

	if (has_shape && (PG_ARGISNULL(3) || PG_ARGISNULL(4)))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("width and depth must not be NULL"));
	state = PG_ARGISNULL(0) ? create_state(fcinfo, 0, width, depth) : own_state(fcinfo);
	summary = &state->summary;
	if (has_shape && (summary->matrix.width != width || summary->matrix.depth != depth))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("width and depth must be the same for all rows"));

	if (state->source.type == InvalidOid)
	{
		check_relabelled_value(fcinfo);
		state->source = flash_key_source(value_type(fcinfo->flinfo), PG_GET_COLLATION());
	}
	if (summary->key_type == FLASH_KEY_UNKNOWN)
		summary->key_type = state->source.key_type;

	if (!PG_ARGISNULL(1) && !(has_weight && PG_ARGISNULL(2)))
	{
		FlashSketchKey key;
		MemoryContext caller;

		flash_sketch_key(state->source, PG_GETARG_DATUM(1), summary->key_type, &key);
		caller = MemoryContextSwitchTo(state->header.eoh_context);
		flash_sketch_put(summary, &key, has_weight ? PG_GETARG_INT64(2) : 1);
		MemoryContextSwitchTo(caller);
	}
	return EOHPGetRWDatum(&state->header);
}

/* This is also the step of flash_sketch_merge. */
Datum
flash_sketch_agg_combine(PG_FUNCTION_ARGS)
{
	FlashSummary other;
	MemoryContext caller;
	State *state;

	if (PG_ARGISNULL(1))
	{
		fcinfo->isnull = PG_ARGISNULL(0);
		return PG_GETARG_DATUM(0);
	}
	if (PG_ARGISNULL(0))
		return EOHPGetRWDatum(&create_state(fcinfo, PG_GETARG_DATUM(1), 0, 0)->header);

	state = own_state(fcinfo);
	other = flash_sketch_read_partial(PG_GETARG_DATUM(1));
	caller = MemoryContextSwitchTo(state->header.eoh_context);
	flash_sketch_absorb(&state->summary, &other);
	MemoryContextSwitchTo(caller);
	flash_summary_free(&other);
	return EOHPGetRWDatum(&state->header);
}

/* A flush changes no count, so the state can be shared, and a window can go on with it. */
Datum
flash_sketch_agg_final(PG_FUNCTION_ARGS)
{
	Datum sketch = PG_GETARG_DATUM(0);
	FlashSummary summary;

	if (VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(sketch)))
		return flash_sketch_write(flushed((State *) DatumGetEOHP(sketch)));
	summary = flash_sketch_read(sketch);
	return flash_sketch_write(&summary);
}
