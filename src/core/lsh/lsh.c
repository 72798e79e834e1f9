/*
 * lsh.c
 *	  The functions of the LSH structure, which decide how many buckets a search probes.
 */
#include "core/lsh/lsh.h"

#include "core/lsh/build.h"
#include "core/lsh/probe.h"
#include "core/lsh/select.h"
#include "core/structure/refine.h"
#include "core/util/host.h"

#define FIRST_PROBES 4

/* The factor by which the probes and the shortlist grow when a search is widened. */
#define PROBING_GROWTH 4

/* Costs, in the unit of request.h. */
#define PROBE_COST 500			  /* of finding one reservoir */
#define GATHER_COST 100			  /* of gathering and counting one of its rows */
#define PROBE_WITH_ROWS_COST 1000 /* of both, if the number of rows is not known */
#define DEVICE_REQUEST_COST 600000

/* A device scans signatures this many times faster than the CPU. */
#define DEVICE_SPEEDUP 100

/* The tables give up when a request would cost more than this share of a scan. */
#define TABLES_SHARE 0.125

typedef struct LshSearch
{
	FlashTableKeys keys;  /* of the query */
	FlashProbing probing; /* of the last request */
	uint32_t shortlist;	  /* the number of rows that it selected, at most */
	uint32_t cut;		  /* every row that it gathered this many times was selected */
	float flips[];		  /* the chance that a neighbour differs in each hash of each key */
} LshSearch;

static void
lsh_plan(const FlashSegmentOptions *options, FlashSegmentHeader *header)
{
	if (flash_uses_tables(options))
		header->tables = flash_plan_tables(&options->shape, &options->tables, header->rows);
}

static void
answer_on_cpu(const FlashRequest *request, int threads, FlashAnswer *answer)
{
	const FlashSegment *segment = request->segment;
	size_t probes = (size_t) segment->header->tables.count * request->probes;
	FlashExtent *extents = flash_alloc(probes * sizeof(FlashExtent));
	size_t count = flash_probe(segment, request->keys, request->probes, extents);
	uint32_t *rows = flash_alloc(count * sizeof(uint32_t));
	FlashRefiner refiner;

	flash_gather(extents, probes, rows);
	count = flash_select(request->selection, rows, count,
						 FLASH_MIN(request->shortlist, segment->header->rows), &answer->cut);

	flash_refine_begin(&refiner, request->query, &answer->best);
	for (size_t i = 0; i < count; i++)
		if (flash_allowed_row(&request->allowed, segment, rows[i]))
			flash_refine_row(&refiner, segment, rows[i], -INFINITY);
	flash_refine_flush(&refiner);

	flash_free(rows);
	flash_free(extents);
}

static void
lsh_answer(const FlashRequest *request, const FlashResources *resources, FlashAnswer *answer)
{
	flash_dispatch(request, resources, answer_on_cpu, answer);
}

static size_t
lsh_cost(const FlashRequest *request)
{
	const FlashSegment *segment = request->segment;

	return (size_t) segment->header->tables.count * request->probes * PROBE_WITH_ROWS_COST +
		   request->shortlist * segment->layout.row_size;
}

/* The most probes of a table that can find further rows; see flash_probe_keys(). */
static uint32_t
useful_probes(const FlashSegmentHeader *header)
{
	return flash_family(&header->shape)->hash_bits > 1 ? header->tables.insert_probes
													   : flash_max_probes(&header->tables);
}

/* Only signatures count as faster on a device: comparing whole codes is slow anywhere. */
static double
full_scan_cost(const FlashSegment *segment, const FlashResources *resources)
{
	double cost = (double) flash_segment_scan_size(segment);

	if (flash_has_signatures(segment) && flash_scans_on_device(segment, resources))
		return fmin(cost, cost / DEVICE_SPEEDUP + DEVICE_REQUEST_COST);
	return cost;
}

/* Whether a request is much cheaper than a scan, to judge by the rows that the last one met. */
static bool
is_affordable(const FlashSegmentSearch *search, const FlashResources *resources, uint32_t probes,
			  size_t shortlist)
{
	const LshSearch *lsh = search->state;
	uint32_t tables = search->segment->header->tables.count;
	double per_probe = lsh ? (double) lsh->probing.gathered / lsh->probing.probes : 0;

	return FLASH_REQUEST_COST + probes * (tables * PROBE_COST + per_probe * GATHER_COST) +
			   flash_refine_cost(search->query, shortlist) <=
		   TABLES_SHARE * full_scan_cost(search->segment, resources);
}

static void
ask_tables(FlashSegmentSearch *search, const FlashResources *resources, FlashTopK *found)
{
	LshSearch *lsh = search->state;
	FlashRequest request = {
		.segment = search->segment,
		.query = search->query,
		.allowed = search->allowed,
		.probes = lsh->probing.probes,
		.keys = lsh->probing.keys,
		.shortlist = lsh->shortlist,
		.selection = search->options.selection,
	};
	FlashAnswer answer = {0};

	flash_topk_init(&answer.best, search->progress.wanted, INFINITY);
	lsh_answer(&request, resources, &answer);
	flash_probing_allow_for_duplicates(&lsh->probing, search->segment, &answer.best);
	lsh->cut = answer.cut;
	search->last =
		(FlashStep){FLASH_STAGE_TABLES, answer.on_device,
					request.probes * search->segment->header->tables.count, lsh->probing.gathered};
	search->progress.cutoff = answer.best.limit;
	*found = answer.best;
}

static bool
first_step(FlashSegmentSearch *search, const FlashResources *resources, FlashTopK *found)
{
	const FlashSegment *segment = search->segment;
	const FlashTables *tables = &segment->header->tables;
	bool is_fixed = search->options.probes > 0;
	uint32_t probes =
		FLASH_MIN(is_fixed ? search->options.probes : FIRST_PROBES, useful_probes(segment->header));
	LshSearch *lsh;

	if (!is_fixed && !is_affordable(search, resources, probes, FLASH_FIRST_SHORTLIST))
		return false;

	search->state = lsh =
		flash_alloc(sizeof(LshSearch) + sizeof(float) * tables->count * tables->hashes);
	flash_table_keys(segment, search->query->hash, search->query->direction, &lsh->keys);
	flash_probing_init(&lsh->probing, segment, &lsh->keys, probes);
	lsh->shortlist = FLASH_FIRST_SHORTLIST * FLASH_MAX(1, probes / FIRST_PROBES);

	search->progress.wanted = is_fixed ? lsh->shortlist : search->progress.first_wanted;
	ask_tables(search, resources, found);
	if (is_fixed)
		flash_progress_trust(&search->progress, found);
	return true;
}

/* Brings the frontier toward a key, unless the tables cannot reach that at a fair cost. */
static bool
widen(FlashSegmentSearch *search, float key, const FlashResources *resources, FlashTopK *found)
{
	LshSearch *lsh = search->state;
	const FlashSegmentHeader *header = search->segment->header;
	const FlashTables *tables = &header->tables;
	double miss = search->query->miss * FLASH_TABLES_MISS_SHARE;
	uint32_t probes = lsh->probing.probes;
	size_t shortlist = (size_t) lsh->shortlist * PROBING_GROWTH;

	flash_flip_chances(
		search->segment, &lsh->keys,
		flash_key_dissimilarity(search->query, key, header->min_norm, header->max_norm),
		lsh->flips);

	/* If the last request selected such rows often enough, only its k may have been too small. */
	if (flash_miss_chance(tables, &lsh->probing, lsh->flips, lsh->cut) <= miss)
	{
		if (key <= search->progress.cutoff)
			search->progress.frontier = key;
		else
		{
			search->progress.wanted *= FLASH_WANTED_GROWTH;
			ask_tables(search, resources, found);
		}
		return true;
	}

	/* If selecting every gathered row would not be enough, more probes are needed too. */
	if (flash_miss_chance(tables, &lsh->probing, lsh->flips, 1) > miss)
	{
		do
			probes *= PROBING_GROWTH;
		while (probes <= useful_probes(header) &&
			   flash_least_miss_chance(tables, probes, lsh->flips) > miss);
	}
	if (probes > useful_probes(header) || !is_affordable(search, resources, probes, shortlist))
		return false;

	flash_probing_free(&lsh->probing);
	flash_probing_init(&lsh->probing, search->segment, &lsh->keys, probes);
	lsh->shortlist = (uint32_t) shortlist;
	ask_tables(search, resources, found);
	return true;
}

static bool
lsh_next(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
		 FlashTopK *found)
{
	if (search->state == NULL)
		return first_step(search, resources, found);
	return search->options.probes == 0 && !flash_is_exact(search->query) &&
		   goal.needed < INFINITY && widen(search, goal.needed, resources, found);
}

const FlashProbing *
flash_lsh_probing(const FlashSegmentSearch *search)
{
	return &((const LshSearch *) search->state)->probing;
}

static FlashBucketCounts
lsh_count_buckets(const FlashSegmentHeader *header)
{
	const FlashTables *tables = &header->tables;

	return (FlashBucketCounts){tables->count, 1U << tables->bucket_bits, tables->reservoirs,
							   tables->reservoir_size};
}

static FlashReservoirRows
lsh_read_reservoir(const FlashSegment *segment, uint32_t table, uint32_t number)
{
	FlashReservoir reservoir = flash_table_reservoirs(segment, table)[number];

	return (FlashReservoirRows){
		flash_table_entries(segment, table), reservoir.start,
		FLASH_MIN(reservoir.offered, segment->header->tables.reservoir_size), reservoir.offered};
}

static void
lsh_locate(const FlashSegment *segment, const FlashHash *hash, FlashValueBucket *locations)
{
	const FlashSegmentHeader *header = segment->header;
	FlashTableKeys keys;

	flash_table_keys(segment, hash, NULL, &keys);
	for (uint32_t table = 0; table < header->tables.count; table++)
	{
		uint32_t salt = flash_table_salt(&header->shape, table);
		uint32_t key = keys.keys[table];

		locations[table] =
			(FlashValueBucket){flash_key_bucket(&header->tables, salt, key), true, key};
	}
}

static uint32_t
lsh_row_bucket(const FlashSegment *segment, uint32_t table, uint32_t reservoir, uint32_t row)
{
	const FlashTables *tables = &segment->header->tables;
	uint32_t salt = flash_table_salt(&segment->header->shape, table);
	uint32_t probes[FLASH_MAX_INSERT_PROBES];
	FlashTableKeys keys;

	flash_table_keys(segment, flash_segment_hash(segment, row), NULL, &keys);
	flash_probe_keys(tables, &keys, table, tables->insert_probes, probes);
	for (uint32_t i = 0; i < tables->insert_probes; i++)
		if (flash_key_reservoir(tables, salt, probes[i]) == reservoir)
			return flash_key_bucket(tables, salt, probes[i]);
	return FLASH_NO_BUCKET;
}

const FlashStructure flash_lsh_structure = {
	.plan = lsh_plan,
	.is_in = flash_has_tables,
	.builder = &flash_lsh_builder,
	.next = lsh_next,
	.answer = lsh_answer,
	.cost = lsh_cost,
	.count_buckets = lsh_count_buckets,
	.read_reservoir = lsh_read_reservoir,
	.locate = lsh_locate,
	.row_bucket = lsh_row_bucket,
};
