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
#include "pg/functions/within_groups.h"
#include "pg/join/copies.h"
#include "pg/join/groups.h"
#include "pg/join/near_copies.h"
#include "pg/join/pairs.h"
#include "pg/types/metric.h"

/* A call, and for each source the list of its copies that get the same neighbours. */
typedef struct Edges
{
	FlashCall *call;
	uint32 *next_copy; /* for each row; NULL if there are no such copies */
} Edges;

/* A call, and the sort order of its keys. */
typedef struct Ordering
{
	FlashCall *call;
	SortSupportData order;
} Ordering;

PG_FUNCTION_INFO_V1(flash_knn_graph);
PG_FUNCTION_INFO_V1(flash_pairs);
PG_FUNCTION_INFO_V1(flash_duplicates);

/* These have the argument 'within' before 'metric'. */
PG_FUNCTION_INFO_V1(flash_knn_graph_within);
PG_FUNCTION_INFO_V1(flash_pairs_within);
PG_FUNCTION_INFO_V1(flash_duplicates_within);

/* Calls 'search' with the input of all rows, or with that of each group. */
static void
join_with_itself(FlashCall *call, const char *sources_sql, void (*search)(FlashCall *call))
{
	FlashStatement *findable;

	if (call->target.group_sql != NULL)
	{
		flash_search_within_groups(call, sources_sql, search);
		return;
	}
	findable = flash_call_select(call, call->filter_sql);
	(void) flash_call_join_input(
		call, findable,
		sources_sql == call->filter_sql ? findable : flash_call_select(call, sources_sql));
	search(call);
}

static void
add_copy(void *argument, uint32 first, uint32 copy, double distance)
{
	Edges *edges = argument;
	const FlashRowset *rowset = edges->call->input->rowset;
	size_t size = rowset->count * sizeof(uint32);

	if (!(rowset->members[copy].roles & FLASH_SOURCE))
		return;
	if (edges->next_copy == NULL)
		edges->next_copy = memset(flash_alloc(size), 0xFF, size);
	edges->next_copy[copy] = edges->next_copy[first];
	edges->next_copy[first] = copy;
}

static void
return_edges(void *argument, const FlashBatchQuery *query, const FlashNeighbour *neighbours,
			 uint32 count)
{
	const Edges *edges = argument;
	FlashCall *call = edges->call;

	for (uint32 row = query->row; row != FLASH_NO_ROW;
		 row = edges->next_copy ? edges->next_copy[row] : FLASH_NO_ROW)
	{
		CHECK_FOR_INTERRUPTS();
		flash_call_return_neighbours(call, call->input->rowset->keys[row], neighbours, count);
	}
}

/*
 * Only k + 1 copies of a value take part.  That is enough for any row's neighbours, and since the
 * first still has k copies to find, its neighbours are also right for those that are taken out.
 */
static void
search_for_edges(FlashCall *call)
{
	FlashJoinInput *input = call->input;
	Edges edges = {call};

	flash_merge_copies(input, Min(input->request.k, input->findable) + 1, add_copy, &edges);
	flash_progress_slot_enter(input->progress, FLASH_PHASE_SEARCH, input->sources);
	flash_answer_near_copies(input, return_edges, &edges);
	flash_find_nearest(input, flash_source_stream(NULL, NULL), return_edges, &edges);
}

static void
list_edges(FlashCall *call)
{
	join_with_itself(call, call->sources_sql, search_for_edges);
}

static Datum
call_for_graph(FunctionCallInfo fcinfo, bool has_within)
{
	FlashSignature signature = {.name = "flash_knn_graph",
								.k = 1,
								.within = has_within ? -7 : 0,
								.metric = -6,
								.key = -5,
								.max_distance = -4,
								.filter = -3,
								.sources = -2,
								.exact = -1};

	return flash_call(fcinfo, &signature, list_edges);
}

Datum
flash_knn_graph(PG_FUNCTION_ARGS)
{
	return call_for_graph(fcinfo, false);
}

Datum
flash_knn_graph_within(PG_FUNCTION_ARGS)
{
	return call_for_graph(fcinfo, true);
}

static Oid
less_operator(const FlashCall *call)
{
	Oid type = TupleDescAttr(call->result->setDesc, 0)->atttypid;
	Oid less = lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;

	if (!OidIsValid(less))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
			errmsg("could not identify an ordering operator for type %s", format_type_be(type)),
			errhint("Pass key_type => NULL::text, or name another column with key => 'column'."));
	return less;
}

static void
prepare_ordering(Ordering *ordering, FlashCall *call)
{
	*ordering = (Ordering){
		call,
		{.ssup_cxt = CurrentMemoryContext, .ssup_collation = exprCollation((Node *) call->key)}};
	PrepareSortSupportFromOrderingOp(less_operator(call), &ordering->order);
}

/*
 * A pair has no direction, so without the argument 'sources' the filter applies to both its rows.
 * Keys that cannot be ordered are refused before any row is read.
 */
static void
join_in_pairs(FlashCall *call, void (*search)(FlashCall *call))
{
	(void) less_operator(call);
	join_with_itself(call, call->sources_sql ? call->sources_sql : call->filter_sql, search);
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
search_for_pairs(FlashCall *call)
{
	Ordering ordering;

	prepare_ordering(&ordering, call);
	flash_find_pairs(call->input, return_pair, &ordering);
}

static void
list_pairs(FlashCall *call)
{
	join_in_pairs(call, search_for_pairs);
}

static void
search_for_groups(FlashCall *call)
{
	Ordering ordering;
	FlashJoinInput *input = call->input;
	uint32 count = input->rowset->count;
	uint32 *groups = flash_find_groups(input);
	uint32 *least = flash_alloc(count * sizeof(uint32));

	prepare_ordering(&ordering, call);
	flash_progress_slot_enter(input->progress, FLASH_PHASE_GROUPS, FLASH_UNKNOWN_TOTAL);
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

/* One short set that two unrelated rows contain would make them duplicates of each other. */
static void
list_groups(FlashCall *call)
{
	if (!flash_is_symmetric_metric(call->request.metric))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("flash_duplicates cannot use metric \"%s\"",
					   flash_metric_name(call->request.metric)),
				errdetail("Groups need a distance that is the same in both directions."),
				errhint("Call flash_pairs, which lists the pairs in each direction."));
	join_in_pairs(call, search_for_groups);
}

static Datum
call_with_distance(FunctionCallInfo fcinfo, const char *name, bool has_within,
				   void (*body)(FlashCall *call))
{
	FlashSignature signature = {.name = name,
								.max_distance = 1,
								.within = has_within ? -6 : 0,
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
	return call_with_distance(fcinfo, "flash_pairs", false, list_pairs);
}

Datum
flash_pairs_within(PG_FUNCTION_ARGS)
{
	return call_with_distance(fcinfo, "flash_pairs", true, list_pairs);
}

Datum
flash_duplicates(PG_FUNCTION_ARGS)
{
	return call_with_distance(fcinfo, "flash_duplicates", false, list_groups);
}

Datum
flash_duplicates_within(PG_FUNCTION_ARGS)
{
	return call_with_distance(fcinfo, "flash_duplicates", true, list_groups);
}
