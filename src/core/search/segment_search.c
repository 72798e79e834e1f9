/*
 * segment_search.c
 *	  Decides what to ask a segment next: more of its tables, or a scan.
 */
#include "core/search/segment_search.h"

#include "core/search/refine.h"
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
		.reach = INFINITY,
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
flash_progress_ask(FlashProgress *progress, FlashGoal goal, size_t rows, FlashBest *found)
{
	/* Room for one more than there are tells an answer with all rows from one that was cut off. */
	progress->wanted =
		FLASH_MIN(FLASH_MAX(progress->first_wanted, progress->wanted * progress->growth), rows + 1);
	flash_best_init(found, progress->wanted, goal.enough >= goal.needed ? goal.enough : INFINITY);
}

void
flash_progress_note(FlashProgress *progress, const FlashBest *found)
{
	progress->frontier = progress->reach = found->limit;
	progress->exhausted = !flash_best_is_full(found) && found->limit == INFINITY;
}

static uint32_t
useful_probes(const FlashSegment *segment)
{
	const FlashSegmentHeader *header = segment->header;

	return flash_family(&header->shape)->hash_bits > 1 ? header->tables.insert_probes
													   : flash_max_probes(&header->tables);
}

void
flash_widening_init(FlashWidening *widening, const FlashSegment *segment, const FlashQuery *query,
					FlashTactics tactics)
{
	*widening = (FlashWidening){
		.segment = segment,
		.query = query,
		.tactics = tactics,
		.sieve = flash_make_sieve(segment, query->filter),
		.progress = flash_no_progress(query),
	};
	if (flash_is_exact(query))
		widening->tactics.probes = 0;
	else if (segment->header->tables.count > 0)
		widening->tactics.probes = FLASH_MIN(tactics.probes, useful_probes(segment));
	widening->progress.exhausted =
		(widening->sieve ? widening->sieve->matches : segment->header->rows) == 0;
}

static bool
scans_on_device(const FlashWidening *widening, const FlashResources *resources)
{
	return resources->device && resources->device->would_scan(widening->segment);
}

/* Comparing whole codes for many candidates is slow enough anywhere to try the tables first. */
static double
scan_cost(const FlashWidening *widening, const FlashResources *resources)
{
	double cost = (double) flash_segment_scan_size(widening->segment);

	if (widening->segment->layout.block_size > 0 && scans_on_device(widening, resources))
		return fmin(cost, cost / DEVICE_SPEEDUP + DEVICE_FIXED_COST);
	return cost;
}

static double
refine_cost(const FlashWidening *widening, size_t rows)
{
	return (double) (rows * (REFINE_COST + flash_hash_size(&widening->query->shape)));
}

static bool
has_few_matches(const FlashWidening *widening, const FlashResources *resources)
{
	double cost = widening->sieve ? refine_cost(widening, widening->sieve->matches) : INFINITY;

	return cost <=
			   FIXED_COST + DIRECT_SHARE * (double) flash_segment_scan_size(widening->segment) &&
		   (cost <= DEVICE_FILTER_COST || !scans_on_device(widening, resources));
}

/* Dense codes give certain bounds at little cost.  Others give none, so all rows are checked. */
static void
refine_matches(FlashWidening *widening, FlashGoal goal, FlashBest *found)
{
	const FlashSegment *segment = widening->segment;
	const FlashSieve *sieve = widening->sieve;
	const uint32_t *rows = flash_segment_column(segment, sieve->columns[0]).rows;
	FlashQuery query = *widening->query;
	FlashRefiner refiner;

	if (!flash_is_exact(&query) &&
		(segment->layout.block_size > 0 || sieve->matches <= ALWAYS_EXACT_ROWS))
	{
		query.terms.bias = 0;
		query.terms.spread = 1;
	}

	/* Certain bounds leave more candidates, and asking again would repeat all the work. */
	widening->progress.first_wanted = FLASH_MAX(widening->progress.first_wanted, DIRECT_WANTED);
	flash_progress_ask(&widening->progress, goal, sieve->matches, found);
	flash_refine_begin(&refiner, &query, found);
	for (const FlashPlaces *range = sieve->ranges; range < sieve->ranges + sieve->ends[0]; range++)
	{
		for (uint32_t place = range->first; place < range->first + range->count; place++)
		{
			if (place % ROWS_PER_CHECK == 0)
				flash_check_interrupts();
			if (sieve->count == 1 || flash_sieve_row(sieve, segment, rows[place]))
				flash_refine(&refiner, rows[place], flash_segment_hash(segment, rows[place]),
							 -INFINITY);
		}
	}
	flash_refine_flush(&refiner);
	widening->last = (FlashStep){FLASH_STAGE_FILTER, .rows = sieve->matches};
	flash_progress_note(&widening->progress, found);
}

/* With flash.probes set, the first answer is taken to be complete up to its last row. */
static void
trust(FlashProgress *progress, const FlashBest *found)
{
	for (size_t i = 0; i < found->count; i++)
		progress->frontier = FLASH_MAX(progress->frontier, found->candidates[i].key);
}

static void
scan(FlashWidening *widening, FlashGoal goal, const FlashResources *resources, FlashBest *found)
{
	FlashProgress *progress = &widening->progress;
	const FlashSegmentHeader *header = widening->segment->header;

	if (!widening->scanning)
	{
		widening->scanning = true;
		flash_tour_init(&widening->tour, widening->segment, widening->query, widening->sieve);
		if (widening->tactics.probes > 0 && header->cells > 1)
		{
			progress->wanted = FIRST_SHORTLIST;
			flash_best_init(found, progress->wanted, INFINITY);
			flash_tour_cells(&widening->tour, widening->tactics.probes, resources, found);
			trust(progress, found);
			return;
		}

		if (flash_is_exact(widening->query) && goal.enough < INFINITY && header->cells > 1)
		{
			progress->first_wanted = RADIUS_FIRST_WANTED;
			flash_best_init(found, EXACT_FIRST_WANTED, goal.enough);
			flash_tour_cells(&widening->tour, NEAREST_CELLS, &(FlashResources){NULL, 1}, found);
			return;
		}

		/* The tables' rows spare the scan from starting with no limit. */
		if (progress->reach >= goal.needed && widening->tactics.probes == 0)
		{
			if (goal.enough < goal.needed || goal.enough > progress->reach)
				goal.enough = progress->reach;
			progress->wanted /= progress->growth;
		}
	}

	flash_progress_ask(progress, goal, header->rows, found);
	flash_tour(&widening->tour, resources, found);
	flash_progress_note(progress, found);
}

static void
ask_tables(FlashWidening *widening, const FlashResources *resources, FlashBest *found)
{
	FlashRequest request = {
		.segment = widening->segment,
		.query = widening->query,
		.sieve = widening->sieve,
		.probes = widening->probing.probes,
		.keys = widening->probing.keys,
		.shortlist = widening->shortlist,
		.selection = widening->tactics.selection,
	};
	FlashAnswer answer = {0};

	flash_best_init(&answer.best, widening->progress.wanted, INFINITY);
	flash_answer(&request, resources, &answer);
	flash_probing_heed(&widening->probing, widening->segment, &answer.best);
	widening->last = (FlashStep){FLASH_STAGE_TABLES, answer.on_device,
								 request.probes * widening->segment->header->tables.count,
								 widening->probing.gathered};
	widening->cut = answer.cut;
	widening->progress.reach = answer.best.limit;
	*found = answer.best;
}

static bool
is_affordable(const FlashWidening *widening, const FlashResources *resources, uint32_t probes,
			  size_t shortlist)
{
	const FlashSegmentHeader *header = widening->segment->header;
	const FlashProbing *last = &widening->probing;
	double per_probe = last->probes > 0 ? (double) last->gathered / last->probes : 0;

	return FIXED_COST + probes * (header->tables.count * PROBE_COST + per_probe * GATHER_COST) +
			   refine_cost(widening, shortlist) <=
		   TABLES_SHARE * scan_cost(widening, resources);
}

static bool
try_tables(FlashWidening *widening, const FlashResources *resources, FlashBest *found)
{
	const FlashSegment *segment = widening->segment;
	const FlashTables *tables = &segment->header->tables;
	bool fixed = widening->tactics.probes > 0;
	uint32_t probes =
		fixed ? widening->tactics.probes : FLASH_MIN(FIRST_PROBES, useful_probes(segment));

	if (tables->count == 0 ||
		(!fixed && !is_affordable(widening, resources, probes, FIRST_SHORTLIST)))
		return false;

	widening->spelling = flash_alloc(sizeof(FlashSpelling));
	widening->flips = flash_alloc(sizeof(float) * tables->count * tables->hashes);
	flash_family(&segment->header->shape)
		->spell(segment, widening->query->hash, widening->query->direction, widening->spelling);
	flash_probing_init(&widening->probing, segment, widening->spelling, probes);

	widening->shortlist = FIRST_SHORTLIST * FLASH_MAX(1, probes / FIRST_PROBES);
	widening->progress.wanted = fixed ? widening->shortlist : widening->progress.first_wanted;
	ask_tables(widening, resources, found);
	if (fixed)
		trust(&widening->progress, found);
	return true;
}

/* Widens the request to the tables, if they can be brought to reach this key at a fair cost. */
static bool
widen_tables(FlashWidening *widening, float key, const FlashResources *resources, FlashBest *found)
{
	const FlashSegment *segment = widening->segment;
	const FlashSegmentHeader *header = segment->header;
	const FlashTables *tables = &header->tables;
	double allowed = widening->query->miss * FLASH_TABLES_MISS_SHARE;
	double gap = flash_key_gap(widening->query, key, header->lightest, header->heaviest);
	uint32_t probes = widening->probing.probes;
	size_t shortlist = widening->shortlist;

	flash_family(&header->shape)->flip_chances(segment, widening->spelling, gap, widening->flips);

	if (flash_miss_chance(tables, &widening->probing, widening->flips, widening->cut) <= allowed)
	{
		if (key <= widening->progress.reach)
		{
			widening->progress.frontier = key;
			return true;
		}
		widening->progress.wanted *= WANTED_GROWTH;
		ask_tables(widening, resources, found);
		return true;
	}

	if (flash_miss_chance(tables, &widening->probing, widening->flips, 1) > allowed)
	{
		do
			probes *= PROBING_GROWTH;
		while (probes <= useful_probes(segment) &&
			   flash_least_miss_chance(tables, probes, widening->flips) > allowed);
	}
	shortlist *= PROBING_GROWTH;
	if (probes > useful_probes(segment) || !is_affordable(widening, resources, probes, shortlist))
		return false;

	flash_probing_free(&widening->probing);
	flash_probing_init(&widening->probing, segment, widening->spelling, probes);
	widening->shortlist = (uint32_t) shortlist;
	ask_tables(widening, resources, found);
	return true;
}

void
flash_widen(FlashWidening *widening, FlashGoal goal, const FlashResources *resources,
			FlashBest *found)
{
	*found = (FlashBest){0};
	widening->last = (FlashStep){FLASH_STAGE_NONE};
	if (has_few_matches(widening, resources))
	{
		refine_matches(widening, goal, found);
		return;
	}
	if (!widening->scanning)
	{
		if (widening->spelling == NULL)
		{
			if (try_tables(widening, resources, found))
				return;
		}
		else if (widening->tactics.probes == 0 && !flash_is_exact(widening->query) &&
				 goal.needed < INFINITY && widen_tables(widening, goal.needed, resources, found))
			return;
	}
	scan(widening, goal, resources, found);
	widening->last = (FlashStep){FLASH_STAGE_SCAN, widening->tour.on_device, widening->tour.cells,
								 widening->tour.rows};
}
