/*
 * widen.c
 *	  Decides what to ask a segment next: more of its tables, or a scan.
 */
#include "core/widen.h"

#include "core/host.h"

/* The first answer is enough for most queries with LIMIT 10. */
#define FIRST_WANTED 24
#define WANTED_GROWTH 6

#define FIRST_PROBES 4
#define FIRST_SHORTLIST 128
#define PROBING_GROWTH 4

/* Costs, as the bytes of signatures that the CPU scans in the same time. */
#define PROBE_COST 500
#define GATHER_COST 100
#define REFINE_COST 300 /* and the size of the hash */
#define FIXED_COST 100000
#define DEVICE_SPEEDUP 100

/* The tables are given up when a request would cost more than this share of a scan. */
#define TABLES_SHARE 0.25

void
flash_progress_ask(FlashProgress *progress, FlashGoal goal, size_t rows, FlashBest *found)
{
	/* Room for one more than there are tells an answer with all rows from one that was cut off. */
	progress->wanted =
		FLASH_MIN(FLASH_MAX(FIRST_WANTED, progress->wanted * WANTED_GROWTH), rows + 1);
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
		.tactics = {FLASH_MIN(tactics.probes, useful_probes(segment)), tactics.selection},
		.progress = flash_no_progress(query),
	};
	widening->progress.exhausted = segment->header->rows == 0;
}

static void
scan(FlashWidening *widening, FlashGoal goal, const FlashResources *resources, FlashBest *found)
{
	FlashProgress *progress = &widening->progress;
	FlashRequest request = {.segment = widening->segment, .query = widening->query};
	FlashAnswer answer = {0};

	if (!widening->scanning)
	{
		widening->scanning = true;
		if (widening->segment->layout.block_size > 0)
			flash_lookup_prepare(&widening->lookup, widening->query, widening->segment);

		/* The tables' rows spare the scan from starting with no limit. */
		if (progress->reach >= goal.needed && widening->tactics.probes == 0)
		{
			if (goal.enough < goal.needed || goal.enough > progress->reach)
				goal.enough = progress->reach;
			progress->wanted /= WANTED_GROWTH;
		}
	}
	if (widening->segment->layout.block_size > 0)
		request.lookup = &widening->lookup;

	flash_progress_ask(progress, goal, widening->segment->header->rows, &answer.best);
	flash_answer(&request, resources, &answer);
	flash_progress_note(progress, &answer.best);
	*found = answer.best;
}

static void
ask_tables(FlashWidening *widening, const FlashResources *resources, FlashBest *found)
{
	FlashRequest request = {
		.segment = widening->segment,
		.query = widening->query,
		.probes = widening->probing.probes,
		.keys = widening->probing.keys,
		.shortlist = widening->shortlist,
		.selection = widening->tactics.selection,
	};
	FlashAnswer answer = {0};

	flash_best_init(&answer.best, widening->progress.wanted, INFINITY);
	flash_answer(&request, resources, &answer);
	flash_probing_heed(&widening->probing, widening->segment, &answer.best);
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
	double budget = TABLES_SHARE * (double) flash_segment_scan_size(widening->segment);

	if (resources->device && resources->device->would_scan(widening->segment))
		budget /= DEVICE_SPEEDUP;
	return FIXED_COST + probes * (header->tables.count * PROBE_COST + per_probe * GATHER_COST) +
			   (double) (shortlist * (REFINE_COST + flash_hash_size(&header->shape))) <=
		   budget;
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
	widening->progress.wanted = fixed ? widening->shortlist : FIRST_WANTED;
	ask_tables(widening, resources, found);

	for (size_t i = 0; fixed && i < found->count; i++)
		widening->progress.frontier =
			FLASH_MAX(widening->progress.frontier, found->candidates[i].key);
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
	if (!widening->scanning)
	{
		if (widening->spelling == NULL)
		{
			if (try_tables(widening, resources, found))
				return;
		}
		else if (widening->tactics.probes == 0 && goal.needed < INFINITY &&
				 widen_tables(widening, goal.needed, resources, found))
			return;
	}
	scan(widening, goal, resources, found);
}
