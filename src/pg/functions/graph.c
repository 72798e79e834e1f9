/*
 * graph.c
 *	  The joins of a table with itself: flash_knn_graph(), flash_pairs() and flash_duplicates().
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#include "core/util/host.h"
#include "pg/functions/join_call.h"
#include "pg/join/groups.h"
#include "pg/join/pairs.h"
#include "pg/types/metric.h"

/* A call, and the sort order of its keys. */
typedef struct Ordering
{
	FlashCall *call;
	SortSupportData order;
} Ordering;

PG_FUNCTION_INFO_V1(flash_knn_graph);
PG_FUNCTION_INFO_V1(flash_pairs);
PG_FUNCTION_INFO_V1(flash_duplicates);

static FlashJoinInput *
open_join_input(FlashCall *call, const char *sources_sql)
{
	FlashStatement *findable = flash_call_select(call, call->filter_sql);

	return flash_call_join_input(
		call, findable,
		sources_sql == call->filter_sql ? findable : flash_call_select(call, sources_sql));
}

static void
return_edges(void *argument, const FlashBatchQuery *query, const FlashNeighbour *neighbours,
			 uint32 count)
{
	FlashCall *call = argument;

	flash_call_return_neighbours(call, call->input->rowset->keys[query->row], neighbours, count);
}

static void
list_edges(FlashCall *call)
{
	FlashJoinInput *input = open_join_input(call, call->sources_sql);

	flash_progress_slot_enter(call->progress, FLASH_PHASE_SEARCH, input->sources);
	flash_find_nearest(input, flash_source_stream(), return_edges, call);
}

Datum
flash_knn_graph(PG_FUNCTION_ARGS)
{
	static const FlashSignature signature = {.name = "flash_knn_graph",
											 .k = 1,
											 .metric = -6,
											 .key = -5,
											 .max_distance = -4,
											 .filter = -3,
											 .sources = -2,
											 .exact = -1};

	return flash_call(fcinfo, &signature, list_edges);
}

/*
 * A pair has no direction, so without the argument 'sources' the filter applies to both its rows.
 */
static FlashJoinInput *
open_for_pairs(FlashCall *call, Ordering *ordering)
{
	Oid type = TupleDescAttr(call->result->setDesc, 0)->atttypid;
	Oid less = lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;
	FlashJoinInput *input;

	if (!OidIsValid(less))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
			errmsg("could not identify an ordering operator for type %s", format_type_be(type)),
			errhint("Pass key_type => NULL::text, or name another column with key => 'column'."));

	input = open_join_input(call, call->sources_sql ? call->sources_sql : call->filter_sql);
	*ordering = (Ordering){
		call,
		{.ssup_cxt = CurrentMemoryContext, .ssup_collation = exprCollation((Node *) call->key)}};
	PrepareSortSupportFromOrderingOp(less, &ordering->order);
	return input;
}

/* NULL comes last. */
static bool
key_precedes(Ordering *ordering, uint32 a, uint32 b)
{
	const NullableDatum *keys = ordering->call->input->rowset->keys;

	return ApplySortComparator(keys[a].value, keys[a].isnull, keys[b].value, keys[b].isnull,
							   &ordering->order) < 0;
}

/* Under a metric that is not symmetric, a pair is a source and then the row that it found. */
static void
return_pair(void *argument, uint32 a, uint32 b, double distance)
{
	Ordering *ordering = argument;
	FlashCall *call = ordering->call;
	const NullableDatum *keys = call->input->rowset->keys;
	bool swaps = flash_is_symmetric_metric(call->request.metric) && key_precedes(ordering, b, a);

	flash_call_return(call, keys[swaps ? b : a], keys[swaps ? a : b], distance, 0);
}

static void
list_pairs(FlashCall *call)
{
	Ordering ordering;
	FlashJoinInput *input = open_for_pairs(call, &ordering);

	flash_find_pairs(input, return_pair, &ordering);
}

/* One short set that two unrelated rows contain would make them duplicates of each other. */
static FlashJoinInput *
open_for_groups(FlashCall *call, Ordering *ordering)
{
	if (!flash_is_symmetric_metric(call->request.metric))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("flash_duplicates cannot use metric \"%s\"",
					   flash_metric_name(call->request.metric)),
				errdetail("Groups need a distance that is the same in both directions."),
				errhint("Call flash_pairs to find the rows that are contained in others."));
	return open_for_pairs(call, ordering);
}

static void
list_groups(FlashCall *call)
{
	Ordering ordering;
	FlashJoinInput *input = open_for_groups(call, &ordering);
	uint32 count = input->rowset->count;
	uint32 *groups = flash_find_groups(input);
	uint32 *least = flash_alloc(count * sizeof(uint32));

	flash_progress_slot_enter(call->progress, FLASH_PHASE_GROUPS, FLASH_UNKNOWN_TOTAL);
	memcpy(least, groups, count * sizeof(uint32));
	for (uint32 row = 0; row < count; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (groups[row] != FLASH_NO_ROW && key_precedes(&ordering, row, least[groups[row]]))
			least[groups[row]] = row;
	}
	for (uint32 row = 0; row < count; row++)
		if (groups[row] != FLASH_NO_ROW)
			flash_call_return(call, input->rowset->keys[row],
							  input->rowset->keys[least[groups[row]]], 0, 0);
}

static Datum
call_with_distance(FunctionCallInfo fcinfo, const char *name, void (*body)(FlashCall *call))
{
	FlashSignature signature = {.name = name,
								.max_distance = 1,
								.metric = -5,
								.key = -4,
								.filter = -3,
								.sources = -2,
								.exact = -1};

	return flash_call(fcinfo, &signature, body);
}

Datum
flash_pairs(PG_FUNCTION_ARGS)
{
	return call_with_distance(fcinfo, "flash_pairs", list_pairs);
}

Datum
flash_duplicates(PG_FUNCTION_ARGS)
{
	return call_with_distance(fcinfo, "flash_duplicates", list_groups);
}
