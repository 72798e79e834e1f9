/*
 * pagerank.c
 *	  flash_pagerank() and flash_pagerank_from().
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "core/pagerank/power_iteration.h"
#include "core/util/host.h"
#include "pg/call/open.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/pagerank/edge_query.h"
#include "pg/gpu/device.h"

#define ST_SORT sort_visits
#define ST_ELEMENT_TYPE FlashVisits
#define ST_COMPARE(a, b) flash_compare_visits(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* The default number of walks in all, and the limits on the default for one node or group. */
#define DEFAULT_WALKS 30000000
#define LEAST_NODE_WALKS 1000
#define MOST_NODE_WALKS 100000
#define LEAST_GROUP_WALKS 100000
#define MOST_GROUP_WALKS 3000000

/* Limits on the nodes returned and the visits made for one batch of groups. */
#define BATCH_FOUND (1 << 23)
#define BATCH_VISITS 5e10

typedef struct Call
{
	FunctionCallInfo fcinfo;
	double reset;
	int64 walks; /* or 0 to choose */
	int threads;

	FlashNumbering nodes;
	FlashWalks work;
} Call;

static const FlashEdgeNames edge_names = {"edges_sql", {"source", "target", "weight"}};
static const FlashEdgeNames start_names = {"starts_sql", {"group", "node", "weight"}};

PG_FUNCTION_INFO_V1(flash_pagerank);
PG_FUNCTION_INFO_V1(flash_pagerank_from);

static Datum
required(FunctionCallInfo fcinfo, int argument, const char *name)
{
	flash_require_argument(fcinfo, argument, name);
	return PG_GETARG_DATUM(argument);
}

static int64
positive(int64 value, const char *name)
{
	if (value < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at least 1, not %lld", name, (long long) value));
	return value;
}

static void
check_visits(double walks, double reset)
{
	if (walks > FLASH_MAX_VISITS * reset)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("walks cannot make more than %g visits", FLASH_MAX_VISITS),
				errhint("A walk makes 1 / reset visits. Raise reset, or lower walks."));
}

/* Both functions end with reset, walks and seed. */
static void
read_terms(Call *call)
{
	FunctionCallInfo fcinfo = call->fcinfo;
	int first = PG_NARGS() - 3;

	call->reset = DatumGetFloat8(required(fcinfo, first, "reset"));
	if (!(call->reset > 0 && call->reset <= 1))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("reset must be above 0 and at most 1, not %s", float8out_internal(call->reset)));
	if (!PG_ARGISNULL(first + 1))
		call->walks = positive(PG_GETARG_INT64(first + 1), "walks");
	check_visits((double) Max(call->walks, 1), call->reset);

	call->work.terms.survival = flash_survival(call->reset);
	call->work.terms.seed = (uint64) DatumGetInt64(required(fcinfo, first + 2, "seed"));
}

static int64
walks_for_each(const Call *call, int64 count, int64 least, int64 most)
{
	return call->walks > 0 ? call->walks : Max(least, Min(DEFAULT_WALKS / count, most));
}

static FlashEdgeQuery *
open_query(FunctionCallInfo fcinfo, int argument, const FlashEdgeNames *names)
{
	return flash_edge_query_open(TextDatumGetCString(required(fcinfo, argument, names->argument)),
								 names);
}

static void
build_graph(Call *call, FlashEdges *edges)
{
	FlashAliasTable alias_table =
		flash_make_alias_table(edges, &call->nodes, &call->nodes, call->threads);

	call->work.terms.edges = alias_table.shape;
	call->work.edges = alias_table.words;
}

static void
check_start_nodes(const Call *call, const FlashEdges *starts)
{
	for (size_t i = 0; i < starts->count; i++)
	{
		int64 number = FLASH_EDGE(starts, targets, i);

		CHECK_FOR_INTERRUPTS();
		flash_look_up_numbers(&call->nodes, &number, 1);
		if (number == FLASH_NO_NUMBER)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("start node %lld of group %lld is not in the graph",
						   (long long) FLASH_EDGE(starts, targets, i),
						   (long long) FLASH_EDGE(starts, sources, i)),
					errhint("A start node must be the source or the target of an edge."));
	}
}

static void
build_starts(Call *call, FlashEdges *starts)
{
	FlashNumbering groups = flash_number(starts, false, call->threads);
	FlashAliasTable alias_table =
		flash_make_alias_table(starts, &groups, &call->nodes, call->threads);

	for (uint32 i = 0; i < groups.count; i++)
		if (flash_row_is_empty(&alias_table, i))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("group %lld has no start node with a weight above 0",
						   (long long) groups.ids[i]));

	call->work.terms.starts = alias_table.shape;
	call->work.starts = alias_table.words;
	call->work.group_ids = (const uint64 *) groups.ids;
}

static void
return_found(const Call *call)
{
	const FlashWalks *work = &call->work;
	ReturnSetInfo *result = (ReturnSetInfo *) call->fcinfo->resultinfo;
	bool has_groups = work->group_ids != NULL;

	sort_visits(work->found, work->found_count);
	for (const FlashVisits *found = work->found; found < work->found + work->found_count; found++)
	{
		uint64 total = work->totals[found->group - work->first_group];
		Datum values[] = {UInt64GetDatum(has_groups ? work->group_ids[found->group] : 0),
						  Int64GetDatum(call->nodes.ids[found->node]),
						  Float8GetDatum((double) found->count / (double) total),
						  UInt64GetDatum(found->count)};
		bool nulls[lengthof(values)] = {0};

		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(result->setResult, result->setDesc, values + !has_groups, nulls);
	}
}

/* With one ranking, the expected visits are far quicker to compute than walks are to make. */
static void
iterate(Call *call)
{
	uint64 count = flash_power_iteration(&call->work, call->threads);

	ereport(DEBUG1,
			errmsg_internal("flash ranked the nodes in " UINT64_FORMAT " iterations", count));
}

static void
rank_groups(Call *call, uint32 groups)
{
	FlashWalks *work = &call->work;
	double fitting =
		Min((double) BATCH_FOUND / work->top, BATCH_VISITS / flash_expected_visits(&work->terms));
	uint32 batch = (uint32) Max(1, Min(fitting, groups));

	work->totals = flash_alloc(batch * sizeof(uint64));
	work->found = flash_alloc((size_t) batch * work->top * sizeof(FlashVisits));
	for (work->first_group = 0; work->first_group < groups; work->first_group += batch)
	{
		work->groups = Min(batch, groups - work->first_group);
		if (call->walks > 0 || work->group_ids != NULL)
			flash_run_walks(work);
		else
			iterate(call);
		return_found(call);
	}
}

static void
rank_from_everywhere(Call *call)
{
	FlashEdges edges = flash_edge_query_read(open_query(call->fcinfo, 0, &edge_names));
	int64 each;

	if (edges.count == 0)
		return;
	call->nodes = flash_number(&edges, true, call->threads);
	each = walks_for_each(call, call->nodes.count, LEAST_NODE_WALKS, MOST_NODE_WALKS);
	check_visits((double) each * call->nodes.count, call->reset);

	build_graph(call, &edges);
	call->work.terms.walks = (uint64) each * call->nodes.count;
	call->work.top = call->nodes.count;
	rank_groups(call, 1);
}

static void
rank_from_starts(Call *call)
{
	FunctionCallInfo fcinfo = call->fcinfo;
	int64 top = PG_ARGISNULL(2) ? PG_INT64_MAX : positive(PG_GETARG_INT64(2), "top");
	FlashEdgeQuery *edge_query = open_query(fcinfo, 0, &edge_names);
	FlashEdges starts = flash_edge_query_read(open_query(fcinfo, 1, &start_names));
	FlashEdges edges = flash_edge_query_read(edge_query);
	FlashWalkTerms *terms = &call->work.terms;

	if (edges.count == 0 || starts.count == 0)
		return;
	call->nodes = flash_number(&edges, true, call->threads);
	check_start_nodes(call, &starts);
	build_starts(call, &starts);
	terms->walks = walks_for_each(call, terms->starts.rows, LEAST_GROUP_WALKS, MOST_GROUP_WALKS);
	check_visits((double) terms->walks, call->reset);

	build_graph(call, &edges);
	call->work.top = (uint32) Min(top, call->nodes.count);
	rank_groups(call, terms->starts.rows);
}

static Datum
run(FunctionCallInfo fcinfo, void (*body)(Call *call))
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash pagerank", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Call call = {.fcinfo = fcinfo, .threads = flash_threads()};

	InitMaterializedSRF(fcinfo, 0);
	read_terms(&call);
	body(&call);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return (Datum) 0;
}

Datum
flash_pagerank(PG_FUNCTION_ARGS)
{
	return run(fcinfo, rank_from_everywhere);
}

Datum
flash_pagerank_from(PG_FUNCTION_ARGS)
{
	return run(fcinfo, rank_from_starts);
}
