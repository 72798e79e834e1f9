/*
 * sketch_read.c
 *	  The functions that read a sketch: counts, the heaviest keys, the matrix and the shape.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "core/sketch/top.h"
#include "pg/call/output.h"
#include "pg/sketch/sketch.h"

/* Each flash_sketch_count() in a query caches decoded sketches, because a join may repeat them. */
#define KEPT_SKETCHES 64
#define KEPT_BYTES ((size_t) 64 << 20)

typedef struct Kept
{
	void *name; /* bytes of the datum that tell it from any other */
	size_t name_size;
	FlashSummary summary;
} Kept;

typedef struct Cache
{
	FlashKeySource source;
	size_t bytes;
	int count;
	Kept kept[KEPT_SKETCHES];
} Cache;

PG_FUNCTION_INFO_V1(flash_sketch_count);
PG_FUNCTION_INFO_V1(flash_sketch_top);
PG_FUNCTION_INFO_V1(flash_sketch_matrix);
PG_FUNCTION_INFO_V1(flash_sketch_info);

static size_t
kept_bytes(const Kept *kept)
{
	return kept->name_size + flash_matrix_count(&kept->summary.matrix) * sizeof(int64);
}

/* The newest entries are evicted, so that a cycle longer than the cache still has hits. */
static const FlashSummary *
keep(Cache *cache, Kept kept)
{
	while (cache->count == KEPT_SKETCHES ||
		   (cache->count > 0 && cache->bytes + kept_bytes(&kept) > KEPT_BYTES))
	{
		Kept *last = &cache->kept[--cache->count];

		cache->bytes -= kept_bytes(last);
		flash_summary_free(&last->summary);
		pfree(last->name);
	}
	cache->bytes += kept_bytes(&kept);
	cache->kept[cache->count] = kept;
	return &cache->kept[cache->count++].summary;
}

/*
 * A sketch is known by its TOAST pointer, by its compressed bytes, or else by its header, which has
 * a checksum of the rest.  Its address would not do, since memory is used again.
 */
static const FlashSummary *
find_sketch(Cache *cache, struct varlena *value, MemoryContext context)
{
	const FlashSummary *summary;
	const void *name = value;
	MemoryContext caller;
	Kept kept;

	if (VARATT_IS_EXTERNAL_ONDISK(value) || VARATT_IS_COMPRESSED(value))
		kept.name_size = VARSIZE_ANY(value);
	else
	{
		value = pg_detoast_datum_packed(value);
		name = VARDATA_ANY(value);
		kept.name_size = Min(VARSIZE_ANY_EXHDR(value), FLASH_SKETCH_HEADER_SIZE);
	}
	for (int i = cache->count - 1; i >= 0; i--)
		if (cache->kept[i].name_size == kept.name_size &&
			memcmp(cache->kept[i].name, name, kept.name_size) == 0)
			return &cache->kept[i].summary;

	caller = MemoryContextSwitchTo(context);
	kept.summary = flash_sketch_read(PointerGetDatum(value));
	kept.name = memcpy(palloc(kept.name_size), name, kept.name_size);
	flash_heavy_free(&kept.summary.heavy);
	kept.summary.heavy = (FlashHeavy){0};
	summary = keep(cache, kept);
	MemoryContextSwitchTo(caller);
	return summary;
}

Datum
flash_sketch_count(PG_FUNCTION_ARGS)
{
	FmgrInfo *function = fcinfo->flinfo;
	Cache *cache = function->fn_extra;
	const FlashSummary *summary;
	FlashSketchKey key;

	if (cache == NULL)
	{
		cache = MemoryContextAllocZero(function->fn_mcxt, sizeof(Cache));
		cache->source = flash_key_source(get_fn_expr_argtype(function, 1), PG_GET_COLLATION());
		function->fn_extra = cache;
	}
	summary = find_sketch(cache, PG_GETARG_RAW_VARLENA_P(0), function->fn_mcxt);
	flash_sketch_key(cache->source, PG_GETARG_DATUM(1), summary->key_type, &key);
	PG_RETURN_INT64(flash_matrix_estimate(&summary->matrix,
										  flash_hash_bytes(key.bytes, key.size, summary->seed)));
}

Datum
flash_sketch_top(PG_FUNCTION_ARGS)
{
	FlashOutput output = flash_output_begin(fcinfo);
	int32 wanted = PG_GETARG_INT32(1);
	FlashSummary summary;
	FlashTop top;

	if (wanted < 0 || wanted > FLASH_HEAVY_KEYS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("n must be between 0 and %d", FLASH_HEAVY_KEYS));
	summary = flash_sketch_read(PG_GETARG_DATUM(0));
	top = flash_summary_top(&summary);
	if (top.count < wanted && top.rest > 0)
		ereport(WARNING, errcode(ERRCODE_WARNING),
				top.count == 0
					? errmsg("sketch cannot tell which keys are the heaviest")
					: errmsg("sketch can tell only %u of the %d heaviest keys", top.count, wanted),
				errdetail("A key that is left out may have a count of up to %lld.",
						  (long long) top.rest),
				errhint("Look up likely keys with flash_sketch_count(), or build a wider sketch "
						"from the rows."));
	wanted = Min(wanted, top.count);

	for (int i = 0; i < wanted; i++)
	{
		const FlashHeavyKey *key = &summary.heavy.keys[i];
		char *text = flash_sketch_key_text(summary.key_type, key);

		flash_put_text(&output, psprintf("%s%s", text, key->is_cut ? "..." : ""));
		flash_put(&output, Int64GetDatum(key->estimate));
		flash_end_row(&output);
	}
	return (Datum) 0;
}

Datum
flash_sketch_matrix(PG_FUNCTION_ARGS)
{
	FlashMatrix matrix = flash_sketch_read(PG_GETARG_DATUM(0)).matrix;
	Datum *counters = palloc(flash_matrix_count(&matrix) * sizeof(Datum));

	for (size_t i = 0; i < flash_matrix_count(&matrix); i++)
		counters[i] = Int64GetDatum(matrix.counters[i]);
	PG_RETURN_ARRAYTYPE_P(construct_md_array(
		counters, NULL, 2, (int[]){(int) matrix.depth, (int) matrix.width}, (int[]){1, 1}, INT8OID,
		sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

Datum
flash_sketch_info(PG_FUNCTION_ARGS)
{
	FlashSummary summary = flash_sketch_read(PG_GETARG_DATUM(0));
	Oid type = flash_key_sql_type(summary.key_type);
	Datum values[] = {Int32GetDatum(summary.matrix.width),
					  Int32GetDatum(summary.matrix.depth),
					  Int64GetDatum(summary.seed),
					  ObjectIdGetDatum(OidIsValid(type) ? type : UNKNOWNOID),
					  Int64GetDatum(summary.added),
					  Float8GetDatum(M_E / summary.matrix.width),
					  Float8GetDatum(-expm1(-(double) summary.matrix.depth))};
	bool nulls[lengthof(values)] = {0};
	TupleDesc columns;

	get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}
