/*
 * segment_search.c
 *	  Decides who takes the next step of a search: the segment's structure, a flat scan, or a direct
 *	  pass over the few rows that are allowed.
 */
#include "core/search/segment_search.h"

#include "core/quantize/dense.h"
#include "core/segment/checksum.h"
#include "core/structure/refine.h"
#include "core/structure/registry.h"
#include "core/util/host.h"

/* The cost of a filtered scan on a device that rules out no cell, in the unit of request.h. */
#define DEVICE_FILTER_COST 2000000

/* The allowed rows are refined directly if that costs at most this share of a full scan. */
#define DIRECT_SHARE 0.25

/* If no more rows than this are allowed, all are checked by their values, whatever the recall. */
#define ALWAYS_EXACT_ROWS 32

/* The least k of a direct pass, unless each of those rows costs a check. */
#define DIRECT_WANTED 64

/* The least k when a filtered search has to read its rows' features again. */
#define REPEATED_WANTED 128

/* Secondary lists that cost less than a search of the tables are taken from the start. */
#define TABLES_COST ((size_t) 500000)

#define ROWS_PER_CHECK FLASH_BLOCK_ROWS

/* The rows of a range are far apart, so the verification of each is prepared so many rows ahead. */
#define VERIFY_LOOKAHEAD 4

void
flash_segment_search_init(FlashSegmentSearch *search, const FlashSegment *segment,
						  const FlashQuery *query, FlashAllowedRows allowed,
						  FlashSearchOptions options)
{
	if (options.probes == 0 || flash_is_exact(query))
		query = flash_segment_query(segment, query,
									FLASH_MIN(TABLES_COST, flash_segment_scan_size(segment)));
	*search = (FlashSegmentSearch){
		.segment = segment,
		.query = query,
		.allowed = allowed,
		.most_allowed = flash_most_allowed(&allowed, segment),
		.options = options,
		.progress = flash_no_progress(flash_is_checked(segment, query) ? query->features : query),
		.structure = flash_first_structure(segment, query),
	};
	if (flash_is_exact(query))
		search->options.probes = 0;
	search->progress.exhausted = search->most_allowed == 0;
}

void
flash_segment_search_restrict(FlashSegmentSearch *search, const uint32_t *bitmap, uint32_t count)
{
	search->allowed.bitmap = bitmap;
	search->most_allowed = FLASH_MIN(search->most_allowed, count);
	search->progress.exhausted = search->most_allowed == 0;
}

/* Goes on with the cheaper of a flat scan and secondary lists. */
static void
fall_back(FlashSegmentSearch *search)
{
	const FlashQuery *query = search->query;

	if (search->options.probes == 0)
		search->query =
			flash_segment_query(search->segment, query, flash_segment_scan_size(search->segment));
	if (search->query != query)
		search->progress.wanted /= search->progress.growth;
	search->structure = flash_fallback_structure(search->query);
	search->state = NULL;
}

void
flash_segment_search_narrow(FlashSegmentSearch *search, const uint32_t *bitmap, uint32_t count)
{
	/* A structure's state has a copy of the allowed rows, and tables would find the same rows. */
	if (search->allowed.bitmap != bitmap)
		fall_back(search);
	flash_segment_search_restrict(search, bitmap, count);
}

static double
direct_cost(const FlashSegmentSearch *search)
{
	return flash_is_restricted(&search->allowed)
			   ? flash_refine_cost(search->segment, search->query, search->most_allowed)
			   : INFINITY;
}

static bool
allows_few_rows(FlashSegmentSearch *search)
{
	if (search->structure->favours_direct != NULL)
		return flash_is_restricted(&search->allowed) && search->structure->favours_direct(search);
	return direct_cost(search) <=
		   FLASH_REQUEST_COST +
			   DIRECT_SHARE * (double) flash_query_scan_size(search->segment, search->query,
															 search->segment->header->rows);
}

/* Whether a device would scan all allowed rows sooner than the CPU can refine them. */
static bool
favours_device(const FlashSegmentSearch *search, const FlashResources *resources)
{
	size_t sent = search->allowed.bitmap ? flash_bitmap_size(search->segment->header->rows) : 0;

	return !flash_is_list_shape(&search->query->shape) &&
		   direct_cost(search) > DEVICE_FILTER_COST + FLASH_SENT_BYTE_COST * (double) sent &&
		   flash_scans_on_device(search->segment, resources);
}

/* Lists the allowed rows from the ranges of the narrowest condition, so it reads no others. */
static void
refine_ranges(const FlashSegmentSearch *search, FlashRefiner *refiner)
{
	const FlashSegment *segment = search->segment;
	const FlashRangeFilter *range_filter = search->allowed.range_filter;
	const uint32_t *rows = flash_segment_column(segment, range_filter->columns[0]).rows;
	bool may_verify = segment->verifier != NULL && !segment->verifier->is_complete;
	bool is_only = range_filter->count == 1 && search->allowed.bitmap == NULL;

	for (const FlashPlaces *range = range_filter->ranges;
		 range < range_filter->ranges + range_filter->ends[0]; range++)
	{
		if (!flash_verify(segment, rows + range->first, range->count * sizeof(uint32_t)))
			return;
		for (uint32_t place = range->first; place < range->first + range->count; place++)
		{
			if (place % ROWS_PER_CHECK == 0)
				flash_check_interrupts();
			if (is_only && may_verify && place + VERIFY_LOOKAHEAD < range->first + range->count)
				flash_prefetch_unverified(
					segment, flash_segment_row(segment, rows[place + VERIFY_LOOKAHEAD]));
			if (is_only || flash_allowed_row(&search->allowed, segment, rows[place]))
				flash_refine_row(refiner, segment, rows[place], -INFINITY);
		}
	}
}

static void
refine_bitmap(const FlashSegmentSearch *search, FlashRefiner *refiner)
{
	const FlashSegment *segment = search->segment;
	FlashRequest request = {.segment = segment, .allowed = search->allowed};
	const uint32_t *bitmap = search->allowed.bitmap;
	FlashVisit all = {.end_row = segment->header->rows};

	for (uint32_t row = flash_first_allowed(bitmap, 0, all.end_row); row < all.end_row;)
	{
		size_t block = row / FLASH_BLOCK_ROWS;
		uint32_t next = FLASH_MIN((block + 1) * FLASH_BLOCK_ROWS, all.end_row);

		flash_check_interrupts();
		flash_refine_block(refiner, segment, block * FLASH_BLOCK_ROWS,
						   flash_visited_rows(&request, &all, block), -INFINITY);
		row = flash_first_allowed(bitmap, next, all.end_row);
	}
}

/*
 * Makes the search exact where that is cheap.  Dense codes give tight bounds at any recall.  A scan
 * and a direct pass then give the same rows, so pages do not depend on which one a search takes.
 */
static void
widen_dense_bounds(FlashSegmentSearch *search)
{
	FlashQuery *exact;

	if (flash_is_exact(search->query) || !flash_has_signatures(search->segment))
		return;
	exact = flash_alloc(sizeof(FlashQuery));
	*exact = *search->query;
	flash_dense_make_exact(exact);
	search->query = exact;
	search->state = NULL;
}

static void
refine_allowed(FlashSegmentSearch *search, FlashGoal goal, FlashTopK *found)
{
	const FlashRangeFilter *range_filter = search->allowed.range_filter;
	FlashQuery query = *search->query;
	FlashRefiner refiner;

	/*
	 * This makes the bounds certain.  For codes of symbols it makes them 0, so the caller then
	 * checks every row by its value.  The bias of some families is a part of their certain bounds.
	 */
	if (!flash_is_exact(&query) && search->most_allowed <= ALWAYS_EXACT_ROWS)
	{
		if (flash_family(&query.shape)->prepare_hash == NULL)
			query.terms.bias = 0;
		query.terms.spread = 1;
	}

	flash_progress_ask(&search->progress, goal, search->most_allowed, found);
	flash_refine_begin(&refiner, &query, found);
	if (range_filter && range_filter->matches == search->most_allowed)
		refine_ranges(search, &refiner);
	else
		refine_bitmap(search, &refiner);
	flash_refine_flush(&refiner);
	search->last = (FlashStep){FLASH_STAGE_FILTER, .rows = search->most_allowed};
	flash_progress_note(&search->progress, found);
}

static void
scan_allowed(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
			 FlashTopK *found)
{
	if (search->structure != flash_fallback_structure(search->query))
		fall_back(search);
	search->structure->next(search, goal, resources, found);
}

/*
 * Whether an exact search should ask for many rows at once.  The codes of sets and sparse vectors
 * rule out few, but without a radius each row that is asked for costs a check.
 */
static bool
wants_many_rows(const FlashSegmentSearch *search, FlashGoal goal)
{
	return flash_is_exact(search->query) && flash_family(&search->query->shape)->has_symbols &&
		   (goal.enough < INFINITY || !flash_is_checked(search->segment, search->query));
}

/* If the allowed rows are far from the query, each pass reads the features of most of them. */
static bool
repeats_checks(const FlashSegmentSearch *search)
{
	return flash_is_restricted(&search->allowed) && search->last.stage != FLASH_STAGE_NONE &&
		   search->last.stage != FLASH_STAGE_TABLES &&
		   (flash_is_checked(search->segment, search->query) ||
			flash_is_list_shape(&search->query->shape));
}

void
flash_segment_search_next(FlashSegmentSearch *search, FlashGoal goal,
						  const FlashResources *resources, FlashTopK *found)
{
	if (repeats_checks(search))
		search->progress.first_wanted = FLASH_MAX(search->progress.first_wanted, REPEATED_WANTED);
	*found = (FlashTopK){0};
	search->last = (FlashStep){FLASH_STAGE_NONE};
	if (wants_many_rows(search, goal))
		search->progress.first_wanted =
			FLASH_MAX(search->progress.first_wanted, FLASH_LARGE_FIRST_WANTED);
	search->is_direct = allows_few_rows(search);
	if (search->is_direct)
	{
		/* Wider bounds leave more candidates, and asking again would repeat all the work. */
		widen_dense_bounds(search);
		if (!flash_is_checked(search->segment, search->query))
			search->progress.first_wanted = FLASH_MAX(search->progress.first_wanted, DIRECT_WANTED);
		if (favours_device(search, resources))
			scan_allowed(search, goal, resources, found);
		else
			refine_allowed(search, goal, found);
	}
	else if (!search->structure->next(search, goal, resources, found))
		scan_allowed(search, goal, resources, found);
}
