/*
 * segment_search.c
 *	  Decides what to ask a segment next: more of its tables, or a scan.
 */
#include "core/search/segment_search.h"

#include "core/structure/refine.h"
#include "core/util/host.h"

#define WANTED_GROWTH 6

/* Each answer of an exact search reads all signatures, however few rows it gives. */
#define EXACT_FIRST_WANTED 32
#define EXACT_GROWTH 16

/* A radius limits the rows that are refined, so room for more of them costs little. */
#define RADIUS_FIRST_WANTED 1024

/* The cells in which an exact search looks for a first row within a radius. */
#define NEAREST_CELLS 4

#define FIRST_PROBES 4
#define FIRST_SHORTLIST 128
#define PROBING_GROWTH 4

/* Costs, as the bytes of signatures that the CPU scans in the same time. */
#define PROBE_COST 500
#define GATHER_COST 100
#define REFINE_COST 300 /* and the size of the hash */
#define FIXED_COST 100000
#define DEVICE_SPEEDUP 100
#define DEVICE_FIXED_COST 600000
#define DEVICE_FILTER_COST 2000000 /* of a scan that rules out no cell */

/* The tables are given up when a request would cost more than this share of a scan. */
#define TABLES_SHARE 0.125

/* The same for refining all rows that may pass a filter.  A filtered scan reads less than all. */
#define DIRECT_SHARE 0.25

/* So few rows are all checked against their values, whatever the recall. */
#define ALWAYS_EXACT_ROWS 32
#define DIRECT_WANTED 64

#define ROWS_PER_CHECK 4096

FlashProgress
flash_no_progress(const FlashQuery *query)
{
	FlashProgress progress = {
		.frontier = query->terms.metric == FLASH_INNER_PRODUCT ? -INFINITY : 0,
		.cutoff = INFINITY,
		.first_wanted = flash_family(&query->shape)->first_wanted,
		.growth = WANTED_GROWTH,
	};

	if (flash_is_exact(query))
	{
		progress.first_wanted = FLASH_MAX(progress.first_wanted, EXACT_FIRST_WANTED);
		progress.growth = EXACT_GROWTH;
	}
	return progress;
}

void
flash_progress_ask(FlashProgress *progress, FlashGoal goal, size_t rows, FlashTopK *found)
{
	/* Room for one more than there are tells an answer with all rows from one that was cut off. */
	progress->wanted =
		FLASH_MIN(FLASH_MAX(progress->first_wanted, progress->wanted * progress->growth), rows + 1);
	flash_topk_init(found, progress->wanted, goal.enough >= goal.needed ? goal.enough : INFINITY);
}

void
flash_progress_note(FlashProgress *progress, const FlashTopK *found)
{
	progress->frontier = progress->cutoff = found->limit;
	progress->exhausted = !flash_topk_is_full(found) && found->limit == INFINITY;
}

static uint32_t
useful_probes(const FlashSegment *segment)
{
	const FlashSegmentHeader *header = segment->header;

	return flash_family(&header->shape)->hash_bits > 1 ? header->tables.insert_probes
													   : flash_max_probes(&header->tables);
}

void
flash_segment_search_init(FlashSegmentSearch *segment_search, const FlashSegment *segment,
						  const FlashQuery *query, FlashSearchOptions tactics)
{
	*segment_search = (FlashSegmentSearch){
		.segment = segment,
		.query = query,
		.tactics = tactics,
		.range_filter = flash_make_range_filter(segment, query->filter),
		.progress = flash_no_progress(query),
	};
	if (flash_is_exact(query))
		segment_search->tactics.probes = 0;
	else if (segment->header->tables.count > 0)
		segment_search->tactics.probes = FLASH_MIN(tactics.probes, useful_probes(segment));
	segment_search->progress.exhausted =
		(segment_search->range_filter ? segment_search->range_filter->matches
									  : segment->header->rows) == 0;
}

static bool
scans_on_device(const FlashSegmentSearch *segment_search, const FlashResources *resources)
{
	return resources->device && resources->device->would_scan(segment_search->segment);
}

/* Comparing whole codes for many candidates is slow enough anywhere to try the tables first. */
static double
scan_cost(const FlashSegmentSearch *segment_search, const FlashResources *resources)
{
	double cost = (double) flash_segment_scan_size(segment_search->segment);

	if (segment_search->segment->layout.block_size > 0 &&
		scans_on_device(segment_search, resources))
		return fmin(cost, cost / DEVICE_SPEEDUP + DEVICE_FIXED_COST);
	return cost;
}

static double
refine_cost(const FlashSegmentSearch *segment_search, size_t rows)
{
	return (double) (rows * (REFINE_COST + flash_hash_size(&segment_search->query->shape)));
}

static bool
has_few_matches(const FlashSegmentSearch *segment_search, const FlashResources *resources)
{
	double cost = segment_search->range_filter
					  ? refine_cost(segment_search, segment_search->range_filter->matches)
					  : INFINITY;

	return cost <= FIXED_COST +
					   DIRECT_SHARE * (double) flash_segment_scan_size(segment_search->segment) &&
		   (cost <= DEVICE_FILTER_COST || !scans_on_device(segment_search, resources));
}

/* Dense codes give certain bounds at little cost.  Others give none, so all rows are checked. */
static void
refine_matches(FlashSegmentSearch *segment_search, FlashGoal goal, FlashTopK *found)
{
	const FlashSegment *segment = segment_search->segment;
	const FlashRangeFilter *range_filter = segment_search->range_filter;
	const uint32_t *rows = flash_segment_column(segment, range_filter->columns[0]).rows;
	FlashQuery query = *segment_search->query;
	FlashRefiner refiner;

	if (!flash_is_exact(&query) &&
		(segment->layout.block_size > 0 || range_filter->matches <= ALWAYS_EXACT_ROWS))
	{
		query.terms.bias = 0;
		query.terms.spread = 1;
	}

	/* Certain bounds leave more candidates, and asking again would repeat all the work. */
	segment_search->progress.first_wanted =
		FLASH_MAX(segment_search->progress.first_wanted, DIRECT_WANTED);
	flash_progress_ask(&segment_search->progress, goal, range_filter->matches, found);
	flash_refine_begin(&refiner, &query, found);
	for (const FlashPlaces *range = range_filter->ranges;
		 range < range_filter->ranges + range_filter->ends[0]; range++)
	{
		for (uint32_t place = range->first; place < range->first + range->count; place++)
		{
			if (place % ROWS_PER_CHECK == 0)
				flash_check_interrupts();
			if (range_filter->count == 1 ||
				flash_range_filter_row(range_filter, segment, rows[place]))
				flash_refine(&refiner, rows[place], flash_segment_hash(segment, rows[place]),
							 -INFINITY);
		}
	}
	flash_refine_flush(&refiner);
	segment_search->last = (FlashStep){FLASH_STAGE_FILTER, .rows = range_filter->matches};
	flash_progress_note(&segment_search->progress, found);
}

/* With flash.probes set, the first answer is taken to be complete up to its last row. */
static void
trust(FlashProgress *progress, const FlashTopK *found)
{
	for (size_t i = 0; i < found->count; i++)
		progress->frontier = FLASH_MAX(progress->frontier, found->candidates[i].key);
}

static void
scan(FlashSegmentSearch *segment_search, FlashGoal goal, const FlashResources *resources,
	 FlashTopK *found)
{
	FlashProgress *progress = &segment_search->progress;
	const FlashSegmentHeader *header = segment_search->segment->header;

	if (!segment_search->scanning)
	{
		segment_search->scanning = true;
		flash_ivf_probe_init(&segment_search->ivf_probe, segment_search->segment,
							 segment_search->query, segment_search->range_filter);
		if (segment_search->tactics.probes > 0 && header->cells > 1)
		{
			progress->wanted = FIRST_SHORTLIST;
			flash_topk_init(found, progress->wanted, INFINITY);
			flash_ivf_probe_cells(&segment_search->ivf_probe, segment_search->tactics.probes,
								  resources, found);
			trust(progress, found);
			return;
		}

		if (flash_is_exact(segment_search->query) && goal.enough < INFINITY && header->cells > 1)
		{
			progress->first_wanted = RADIUS_FIRST_WANTED;
			flash_topk_init(found, EXACT_FIRST_WANTED, goal.enough);
			flash_ivf_probe_cells(&segment_search->ivf_probe, NEAREST_CELLS,
								  &(FlashResources){NULL, 1}, found);
			return;
		}

		/* The tables' rows spare the scan from starting with no limit. */
		if (progress->cutoff >= goal.needed && segment_search->tactics.probes == 0)
		{
			if (goal.enough < goal.needed || goal.enough > progress->cutoff)
				goal.enough = progress->cutoff;
			progress->wanted /= progress->growth;
		}
	}

	flash_progress_ask(progress, goal, header->rows, found);
	flash_ivf_probe(&segment_search->ivf_probe, resources, found);
	flash_progress_note(progress, found);
}

static void
ask_tables(FlashSegmentSearch *segment_search, const FlashResources *resources, FlashTopK *found)
{
	FlashRequest request = {
		.segment = segment_search->segment,
		.query = segment_search->query,
		.range_filter = segment_search->range_filter,
		.probes = segment_search->probing.probes,
		.keys = segment_search->probing.keys,
		.shortlist = segment_search->shortlist,
		.selection = segment_search->tactics.selection,
	};
	FlashAnswer answer = {0};

	flash_topk_init(&answer.best, segment_search->progress.wanted, INFINITY);
	flash_answer(&request, resources, &answer);
	flash_probing_allow_for_duplicates(&segment_search->probing, segment_search->segment, &answer.best);
	segment_search->last =
		(FlashStep){FLASH_STAGE_TABLES, answer.on_device,
					request.probes * segment_search->segment->header->tables.count,
					segment_search->probing.gathered};
	segment_search->cut = answer.cut;
	segment_search->progress.cutoff = answer.best.limit;
	*found = answer.best;
}

static bool
is_affordable(const FlashSegmentSearch *segment_search, const FlashResources *resources,
			  uint32_t probes, size_t shortlist)
{
	const FlashSegmentHeader *header = segment_search->segment->header;
	const FlashProbing *last = &segment_search->probing;
	double per_probe = last->probes > 0 ? (double) last->gathered / last->probes : 0;

	return FIXED_COST + probes * (header->tables.count * PROBE_COST + per_probe * GATHER_COST) +
			   refine_cost(segment_search, shortlist) <=
		   TABLES_SHARE * scan_cost(segment_search, resources);
}

static bool
try_tables(FlashSegmentSearch *segment_search, const FlashResources *resources, FlashTopK *found)
{
	const FlashSegment *segment = segment_search->segment;
	const FlashTables *tables = &segment->header->tables;
	bool fixed = segment_search->tactics.probes > 0;
	uint32_t probes =
		fixed ? segment_search->tactics.probes : FLASH_MIN(FIRST_PROBES, useful_probes(segment));

	if (tables->count == 0 ||
		(!fixed && !is_affordable(segment_search, resources, probes, FIRST_SHORTLIST)))
		return false;

	segment_search->spelling = flash_alloc(sizeof(FlashTableKeys));
	segment_search->flips = flash_alloc(sizeof(float) * tables->count * tables->hashes);
	flash_family(&segment->header->shape)
		->spell(segment, segment_search->query->hash, segment_search->query->direction,
				segment_search->spelling);
	flash_probing_init(&segment_search->probing, segment, segment_search->spelling, probes);

	segment_search->shortlist = FIRST_SHORTLIST * FLASH_MAX(1, probes / FIRST_PROBES);
	segment_search->progress.wanted =
		fixed ? segment_search->shortlist : segment_search->progress.first_wanted;
	ask_tables(segment_search, resources, found);
	if (fixed)
		trust(&segment_search->progress, found);
	return true;
}

/* Widens the request to the tables, if they can be brought to reach this key at a fair cost. */
static bool
widen_tables(FlashSegmentSearch *segment_search, float key, const FlashResources *resources,
			 FlashTopK *found)
{
	const FlashSegment *segment = segment_search->segment;
	const FlashSegmentHeader *header = segment->header;
	const FlashTables *tables = &header->tables;
	double allowed = segment_search->query->miss * FLASH_TABLES_MISS_SHARE;
	double gap = flash_key_dissimilarity(segment_search->query, key, header->min_norm, header->max_norm);
	uint32_t probes = segment_search->probing.probes;
	size_t shortlist = segment_search->shortlist;

	flash_family(&header->shape)
		->flip_chances(segment, segment_search->spelling, gap, segment_search->flips);

	if (flash_miss_chance(tables, &segment_search->probing, segment_search->flips,
						  segment_search->cut) <= allowed)
	{
		if (key <= segment_search->progress.cutoff)
		{
			segment_search->progress.frontier = key;
			return true;
		}
		segment_search->progress.wanted *= WANTED_GROWTH;
		ask_tables(segment_search, resources, found);
		return true;
	}

	if (flash_miss_chance(tables, &segment_search->probing, segment_search->flips, 1) > allowed)
	{
		do
			probes *= PROBING_GROWTH;
		while (probes <= useful_probes(segment) &&
			   flash_least_miss_chance(tables, probes, segment_search->flips) > allowed);
	}
	shortlist *= PROBING_GROWTH;
	if (probes > useful_probes(segment) ||
		!is_affordable(segment_search, resources, probes, shortlist))
		return false;

	flash_probing_free(&segment_search->probing);
	flash_probing_init(&segment_search->probing, segment, segment_search->spelling, probes);
	segment_search->shortlist = (uint32_t) shortlist;
	ask_tables(segment_search, resources, found);
	return true;
}

void
flash_segment_search_next(FlashSegmentSearch *segment_search, FlashGoal goal,
						  const FlashResources *resources, FlashTopK *found)
{
	*found = (FlashTopK){0};
	segment_search->last = (FlashStep){FLASH_STAGE_NONE};
	if (has_few_matches(segment_search, resources))
	{
		refine_matches(segment_search, goal, found);
		return;
	}
	if (!segment_search->scanning)
	{
		if (segment_search->spelling == NULL)
		{
			if (try_tables(segment_search, resources, found))
				return;
		}
		else if (segment_search->tactics.probes == 0 && !flash_is_exact(segment_search->query) &&
				 goal.needed < INFINITY &&
				 widen_tables(segment_search, goal.needed, resources, found))
			return;
	}
	scan(segment_search, goal, resources, found);
	segment_search->last =
		(FlashStep){FLASH_STAGE_SCAN, segment_search->ivf_probe.on_device,
					segment_search->ivf_probe.cells, segment_search->ivf_probe.rows};
}
