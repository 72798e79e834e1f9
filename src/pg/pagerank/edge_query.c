/*
 * edge_query.c
 *	  Takes ids and weights from columns of any numeric type, or from text.
 *
 * A cast would round 1.5 to another node's id, and cost every row an expression.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "pg/call/statement.h"
#include "pg/pagerank/edge_query.h"

enum
{
	SOURCE,
	TARGET,
	WEIGHT,
	MAX_COLUMNS
};

struct FlashEdgeQuery
{
	const FlashEdgeNames *names;
	FlashStatement *statement;
	int columns;
	Oid types[MAX_COLUMNS];
	MemoryContext scratch; /* for converting one value */
	FlashEdges edges;
};

static bool
is_readable(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == OIDOID ||
		   type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID || type == TEXTOID ||
		   type == VARCHAROID;
}

FlashEdgeQuery *
flash_edge_query_open(const char *sql, const FlashEdgeNames *names)
{
	FlashEdgeQuery *query = palloc0(sizeof(FlashEdgeQuery));
	Query *parsed = flash_statement_parse(sql, NULL);
	char *hint = psprintf("Select the %s, the %s and perhaps a %s.", names->columns[SOURCE],
						  names->columns[TARGET], names->columns[WEIGHT]);
	List *columns;

	if (parsed == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be a single SELECT that changes and locks no rows", names->argument),
			errhint("%s", hint));

	columns = get_tlist_exprs(parsed->targetList, false);
	query->columns = list_length(columns);
	if (query->columns < WEIGHT || query->columns > MAX_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s must return 2 or 3 columns, not %d", names->argument, query->columns),
				errhint("%s", hint));

	for (int i = 0; i < query->columns; i++)
	{
		query->types[i] = getBaseType(exprType(list_nth(columns, i)));
		if (!is_readable(query->types[i]))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("%s in %s must be a number, not of type %s", names->columns[i],
						   names->argument, format_type_be(query->types[i])));
	}

	query->names = names;
	query->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "flash edge value", ALLOCSET_SMALL_SIZES);
	query->edges.has_weights = query->columns > WEIGHT;
	query->statement = flash_statement_open_whole(parsed, sql);
	return query;
}

static Datum
as_numeric(Datum value, Oid type)
{
	if (type == NUMERICOID)
		return value;
	return DirectFunctionCall3(numeric_in, CStringGetDatum(TextDatumGetCString(value)),
							   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

static void
refuse_id(const FlashEdgeQuery *query, int column, const char *value)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s in %s must be a whole number in the range of bigint, not %s",
				   query->names->columns[column], query->names->argument, value));
}

static int64
float_id(const FlashEdgeQuery *query, int column, double value)
{
	if (value != rint(value) || !FLOAT8_FITS_IN_INT64(value))
		refuse_id(query, column, float8out_internal(value));
	return (int64) value;
}

static int64
decimal_id(const FlashEdgeQuery *query, int column, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(query->scratch);
	char *digits = numeric_normalize(DatumGetNumeric(as_numeric(value, query->types[column])));
	char *end;
	int64 id;

	errno = 0;
	id = strtoi64(digits, &end, 10);
	if (errno != 0 || *end != '\0')
		refuse_id(query, column, digits);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(query->scratch);
	return id;
}

static inline int64
read_id(const FlashEdgeQuery *query, int column, Datum value)
{
	switch (query->types[column])
	{
		case INT8OID:
			return DatumGetInt64(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT2OID:
			return DatumGetInt16(value);
		case OIDOID:
			return DatumGetObjectId(value);
		case FLOAT4OID:
			return float_id(query, column, DatumGetFloat4(value));
		case FLOAT8OID:
			return float_id(query, column, DatumGetFloat8(value));
		default:
			return decimal_id(query, column, value);
	}
}

static double
decimal_weight(const FlashEdgeQuery *query, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(query->scratch);
	double weight = DatumGetFloat8(
		DirectFunctionCall1(numeric_float8, as_numeric(value, query->types[WEIGHT])));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(query->scratch);
	return weight;
}

static double
read_weight(const FlashEdgeQuery *query, Datum value)
{
	switch (query->types[WEIGHT])
	{
		case FLOAT8OID:
			return DatumGetFloat8(value);
		case FLOAT4OID:
			return DatumGetFloat4(value);
		case INT8OID:
		case INT4OID:
		case INT2OID:
		case OIDOID:
			return (double) read_id(query, WEIGHT, value);
		default:
			return decimal_weight(query, value);
	}
}

static bool
take_edge(void *argument, TupleTableSlot *row)
{
	FlashEdgeQuery *query = argument;
	const FlashEdgeNames *names = query->names;
	int64 source;
	int64 target;
	double weight;

	slot_getsomeattrs(row, query->columns);
	for (int i = 0; i < query->columns; i++)
		if (row->tts_isnull[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s in %s must not be NULL", names->columns[i], names->argument));

	source = read_id(query, SOURCE, row->tts_values[SOURCE]);
	target = read_id(query, TARGET, row->tts_values[TARGET]);
	weight = query->edges.has_weights ? read_weight(query, row->tts_values[WEIGHT]) : 1;
	if (weight < 0 || !isfinite(weight))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s in %s must be finite and not negative, not %s", names->columns[WEIGHT],
					   names->argument, float8out_internal(weight)),
				errdetail("The row has %s %lld and %s %lld.", names->columns[SOURCE],
						  (long long) source, names->columns[TARGET], (long long) target));
	if (query->edges.count == FLASH_MAX_EDGES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s cannot return more than %d rows", names->argument, FLASH_MAX_EDGES));

	flash_edges_add(&query->edges, source, target, weight);
	return true;
}

FlashEdges
flash_edge_query_read(FlashEdgeQuery *query)
{
	flash_statement_run(query->statement, take_edge, query);
	flash_statement_close(query->statement);
	return query->edges;
}
