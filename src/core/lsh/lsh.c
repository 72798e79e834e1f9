/*
 * lsh.c
 *	  The functions of the LSH structure, which decide how many buckets a search probes.
 */
#include "core/lsh/lsh.h"

#include "core/lsh/build.h"
#include "core/lsh/partition.h"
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
#define PARTITION_COST 1e6 /* of a usual search of a partition */

/* A device scans signatures this many times faster than the CPU. */
#define DEVICE_SPEEDUP 100

/* The tables give up when a request would cost more than this share of a scan. */
#define TABLES_SHARE 0.125

/* The same for a request that is not sure to be of use. */
#define RETRY_SHARE 0.01

typedef struct LshSearch
{
	FlashTableKeys keys;  /* of the query */
	FlashProbing probing; /* of the last request */
	uint32_t shortlist;	  /* the number of rows that it selected, at most */
	uint32_t cut;		  /* every row that it gathered this many times was selected */
	bool has_reached_row; /* the tables have been enough for some goal */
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
	return flash_has_short_codes(segment) ? cost * FLASH_SHORT_SCAN_SHARE : cost;
}

/* The cost of a request, to judge by the rows that the last probes met. */
static double
request_cost(const FlashSegmentSearch *search, uint32_t probes, size_t shortlist)
{
	const LshSearch *lsh = search->state;
	uint32_t tables = search->segment->header->tables.count;
	double per_probe = lsh ? (double) lsh->probing.gathered / lsh->probing.probes : 0;

	return FLASH_REQUEST_COST + probes * (tables * PROBE_COST + per_probe * GATHER_COST) +
		   flash_refine_cost(search->segment, search->query, shortlist);
}

static bool
is_affordable(const FlashSegmentSearch *search, const FlashResources *resources, uint32_t probes,
			  size_t shortlist)
{
	return probes <= useful_probes(search->segment->header) &&
		   request_cost(search, probes, shortlist) <=
			   TABLES_SHARE * full_scan_cost(search->segment, resources);
}

static void
ask_tables(FlashSegmentSearch *search, float limit, const FlashResources *resources,
		   FlashTopK *found)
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

	flash_topk_init(&answer.best, search->progress.wanted, limit);
	lsh_answer(&request, resources, &answer);
	flash_probing_allow_for_duplicates(&lsh->probing, search->segment, &answer.best);
	lsh->cut = answer.cut;
	search->last =
		(FlashStep){FLASH_STAGE_TABLES, answer.on_device,
					request.probes * search->segment->header->tables.count, lsh->probing.gathered};
	search->progress.cutoff = answer.best.limit;
	*found = answer.best;
}

static uint32_t
first_shortlist(uint32_t probes)
{
	return FLASH_FIRST_SHORTLIST * FLASH_MAX(1, probes / FIRST_PROBES);
}

static bool
first_step(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
		   FlashTopK *found)
{
	const FlashSegment *segment = search->segment;
	const FlashTables *tables = &segment->header->tables;
	bool is_fixed = search->options.probes > 0;
	bool is_limited = flash_is_exact(search->query) && goal.enough >= goal.needed;
	uint32_t probes =
		FLASH_MIN(is_fixed ? search->options.probes : FIRST_PROBES, useful_probes(segment->header));
	LshSearch *lsh;

	if (!is_fixed && !is_affordable(search, resources, probes, FLASH_FIRST_SHORTLIST))
		return false;

	search->state = lsh =
		flash_alloc(sizeof(LshSearch) + sizeof(float) * tables->count * tables->hashes);
	lsh->has_reached_row = false;
	flash_table_keys(segment, search->query->hash, search->query->direction, &lsh->keys);
	flash_probing_init(&lsh->probing, segment, &lsh->keys, probes);
	lsh->shortlist = first_shortlist(probes);

	search->progress.wanted = is_fixed ? lsh->shortlist : search->progress.first_wanted;
	ask_tables(search, is_limited ? goal.enough : INFINITY, resources, found);
	if (is_fixed)
		flash_progress_trust(&search->progress, found);
	return true;
}

static void
set_probes(FlashSegmentSearch *search, uint32_t probes)
{
	LshSearch *lsh = search->state;

	if (probes == lsh->probing.probes)
		return;
	flash_probing_free(&lsh->probing);
	flash_probing_init(&lsh->probing, search->segment, &lsh->keys, probes);
}

/* Whether the probes gather a row with the search's flip chances so many times, often enough. */
static bool
gathers_often(const FlashSegmentSearch *search, uint32_t times)
{
	const LshSearch *lsh = search->state;

	return flash_miss_chance(&search->segment->header->tables, &lsh->probing, lsh->flips, times) <=
		   search->query->miss * FLASH_TABLES_MISS_SHARE;
}

/*
 * Chooses the probes and the shortlist that select such a row.  Returns false if none are
 * affordable.
 *
 * Most rows are gathered once, by chance.  If the row may be one of those, all of them have to be
 * refined, and it is usually cheaper to probe until it is gathered twice.
 */
static bool
plan_request(FlashSegmentSearch *search, const FlashResources *resources)
{
	LshSearch *lsh = search->state;
	const FlashTables *tables = &search->segment->header->tables;
	size_t shortlist = (size_t) lsh->shortlist * PROBING_GROWTH;
	uint32_t probes = lsh->probing.probes;

	/* This needs no reservoirs, so a row that is too far costs no reading. */
	while (flash_least_miss_chance(tables, probes, lsh->flips) >
		   search->query->miss * FLASH_TABLES_MISS_SHARE)
	{
		probes *= 2;
		if (!is_affordable(search, resources, probes, lsh->shortlist))
			return false;
	}

	for (;; probes *= 2)
	{
		size_t all;
		bool can_double;

		if (probes > lsh->probing.probes)
			shortlist = FLASH_MAX(lsh->shortlist, first_shortlist(probes));
		set_probes(search, probes);
		if (gathers_often(search, 2))
			break;

		all = FLASH_MAX(shortlist, lsh->probing.gathered);
		can_double = is_affordable(search, resources, 2 * probes, first_shortlist(2 * probes));
		if (gathers_often(search, 1) &&
			(!can_double || request_cost(search, probes, all) <=
								request_cost(search, 2 * probes, first_shortlist(2 * probes))))
		{
			shortlist = all;
			break;
		}
		if (!can_double)
			return false;
	}
	lsh->shortlist = (uint32_t) shortlist;
	return is_affordable(search, resources, probes, shortlist);
}

/*
 * The nearest row found may be out of reach only because the first probes have missed a much nearer
 * one.  That gets likelier as a segment grows, and its keys with it, while a scan gets dearer.  So
 * a search tries more probes, as long as they cost next to nothing beside the scan.
 */
static bool
plan_retry(FlashSegmentSearch *search, const FlashResources *resources)
{
	LshSearch *lsh = search->state;
	uint32_t probes = lsh->probing.probes * PROBING_GROWTH;

	if (lsh->has_reached_row || probes > useful_probes(search->segment->header) ||
		request_cost(search, probes, first_shortlist(probes)) >
			RETRY_SHARE * full_scan_cost(search->segment, resources))
		return false;
	set_probes(search, probes);
	lsh->shortlist = FLASH_MAX(lsh->shortlist, first_shortlist(probes));
	return true;
}

/* Brings the frontier toward the goal, unless the tables cannot reach that at a fair cost. */
static bool
widen(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources, FlashTopK *found)
{
	LshSearch *lsh = search->state;
	const FlashSegmentHeader *header = search->segment->header;

	flash_flip_chances(
		search->segment, &lsh->keys,
		flash_key_dissimilarity(search->query, goal.needed, header->min_norm, header->max_norm),
		lsh->flips);

	/* If the last request selected such rows often enough, only its k may have been too small. */
	if (gathers_often(search, lsh->cut))
	{
		lsh->has_reached_row = true;
		if (goal.needed <= search->progress.cutoff)
		{
			search->progress.frontier = goal.needed;
			return true;
		}
		search->progress.wanted *= FLASH_WANTED_GROWTH;
	}
	else if (!plan_request(search, resources) &&
			 (goal.needed == goal.enough || !plan_retry(search, resources)))
		return false;

	ask_tables(search, INFINITY, resources, found);
	return true;
}

/*
 * Moves the frontier for certain, as far as the goal is of use or the partition reaches.  Returns
 * false if that is not far enough.
 */
static bool
ask_partition(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
			  FlashTopK *found)
{
	FlashRequest request = {search->segment, search->query, search->allowed};
	FlashProgress progress = search->progress;
	float reach = flash_distance_key(search->query, nextafter(FLASH_PARTITION_REACH, 1));

	if (!flash_has_partition(search->segment->header) || search->query->features == NULL ||
		goal.needed > reach || goal.needed <= progress.frontier)
		return false;
	if (goal.enough < goal.needed || goal.enough > reach)
		goal.enough = reach;

	/* k grows only if the last answer was too short. */
	if (progress.cutoff >= goal.needed)
		progress.wanted /= progress.growth;
	flash_progress_ask(&progress, goal, search->segment->header->rows, found);
	if (!flash_search_partition(&request, full_scan_cost(search->segment, resources), found,
								&search->last))
	{
		flash_free(found->candidates);
		*found = (FlashTopK){0};
		return false;
	}

	/* Unless this answer is cut off too, an earlier one still gives a scan its limit. */
	flash_progress_note(&progress, found);
	if (!flash_topk_is_full(found))
		progress.cutoff = FLASH_MAX(progress.cutoff, search->progress.cutoff);
	search->progress = progress;
	return true;
}

static bool
lsh_next(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
		 FlashTopK *found)
{
	if (search->state == NULL)
		return first_step(search, goal, resources, found);
	if (search->options.probes > 0 || goal.needed == INFINITY)
		return false;
	return (!flash_is_exact(search->query) && widen(search, goal, resources, found)) ||
		   ask_partition(search, goal, resources, found);
}

const FlashProbing *
flash_lsh_probing(const FlashSegmentSearch *search)
{
	return &((const LshSearch *) search->state)->probing;
}

static FlashEstimate
lsh_estimate(const FlashSegmentHeader *header, FlashMetric metric, double radius)
{
	FlashEstimate estimate = flash_estimate_codes(header, metric, radius);

	if (flash_has_partition(header) && metric == FLASH_JACCARD && radius <= FLASH_PARTITION_REACH)
		estimate.search = fmin(estimate.search, PARTITION_COST / header->rows);
	return estimate;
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
	.estimate = lsh_estimate,
	.count_buckets = lsh_count_buckets,
	.read_reservoir = lsh_read_reservoir,
	.locate = lsh_locate,
	.row_bucket = lsh_row_bucket,
};
