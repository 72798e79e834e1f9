/*
 * max_score.c
 *	  MaxScore (Turtle and Flood, 1995), a window of rows at a time.
 *
 * A row must reach some score to enter the top k.  The last terms cannot give it that alone, so
 * only the first ones are essential, and only their postings are read.  The rows that might reach
 * the score with the help of the other terms are the candidates.  While there are many, more terms
 * are read to rule them out.  The rest are refined by their features.
 */
#include "core/inverted/max_score.h"

#include "core/inverted/accumulate.h"
#include "core/inverted/requirement.h"
#include "core/segment/checksum.h"
#include "core/structure/builder.h"
#include "core/structure/refine.h"
#include "core/util/host.h"

/* Costs, as the postings that are added in the same time. */
#define TERM_COST 16	  /* of starting to read a term in a window */
#define CANDIDATE_COST 48 /* of a candidate, apart from its features */
#define FEATURE_COST 1

#define PREFETCHED_ROWS 8

/* If a window has many candidates, the best so many are refined first, to lower the limit. */
#define MAX_LEADERS 32

typedef struct Search
{
	const FlashListQuery *lists;
	const FlashListScope *scope;
	FlashTopK *best;
	uint32_t windows;
	double candidate_cost;

	/* The current window. */
	FlashWindow rows;
	FlashNormRange norms;
	FlashRequirement requirement;
	uint32_t read;		/* the number of terms whose postings have been added */
	uint32_t essential; /* the least such number for its requirement */

	uint32_t extra; /* the terms beyond the essential ones that were worth reading last time */
	size_t postings;
	FlashRefiner refiner;
	FlashAccumulator accumulator;
} Search;

typedef struct Leader
{
	uint32_t score;
	uint16_t row;
} Leader;

#define FLASH_HEAP_ITEM Leader
#define FLASH_HEAP_IS_WORSE(a, b) ((a).score < (b).score)
#define FLASH_HEAP_SIZE uint32_t
#define FLASH_HEAP_NAME(name) leaders_##name
#include "core/util/heap_template.h"

/* The greatest key with which this row, or a later one, can enter the top k. */
static inline float
limit_from(const FlashTopK *best, uint32_t row)
{
	bool loses_ties = flash_topk_is_full(best) && best->candidates[0].row < row;

	return loses_ties ? nextafterf(best->limit, -INFINITY) : best->limit;
}

static inline bool
can_enter(const FlashTopK *best, uint32_t row, float key)
{
	return key < best->limit ||
		   (key == best->limit && !(flash_topk_is_full(best) && best->candidates[0].row < row));
}

static bool
update_requirement(Search *search)
{
	return flash_require(search->lists, search->norms, limit_from(search->best, search->rows.first),
						 &search->requirement);
}

static uint32_t
required_score(const Search *search, uint32_t terms)
{
	return flash_required_score(search->lists, &search->requirement, terms);
}

static inline bool
is_in_scope(const Search *search, uint32_t row)
{
	return row >= search->scope->first_row && row != search->scope->self &&
		   row < flash_window_end(search->rows);
}

/* A term's expected cost in one window. */
static double
term_cost(const Search *search, uint32_t number)
{
	const FlashListTerm *term = &search->lists->terms[number];

	return TERM_COST + (double) (term->end - term->start) / search->windows;
}

static void
read_term(Search *search)
{
	flash_accumulate(&search->accumulator, &search->lists->terms[search->read++]);
}

static void
drop_disallowed(Search *search)
{
	FlashAccumulator *accumulator = &search->accumulator;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < accumulator->count; i++)
	{
		uint32_t row = search->rows.first + accumulator->candidates[i];

		accumulator->candidates[kept] = accumulator->candidates[i];
		kept += is_in_scope(search, row) &&
				flash_allowed_row(&search->scope->allowed, search->lists->segment, row);
	}
	accumulator->count = kept;
}

/* Reads terms until it is cheaper to refine the candidates that are left. */
static void
find_candidates(Search *search)
{
	const FlashListQuery *lists = search->lists;
	FlashAccumulator *accumulator = &search->accumulator;

	while (search->essential > 0 && required_score(search, search->essential - 1) > 0)
		search->essential--;
	while (search->essential < lists->count && required_score(search, search->essential) == 0)
		search->essential++;

	while (search->read < FLASH_MIN(search->essential + search->extra, lists->count))
		read_term(search);
	flash_collect_candidates(accumulator, FLASH_MAX(required_score(search, search->read), 1));
	drop_disallowed(search);

	/* If the last extra term cost far more than the candidates do, try the next window without. */
	if (search->read > search->essential &&
		4 * accumulator->count * search->candidate_cost < term_cost(search, search->read - 1))
		search->extra = search->read - search->essential - 1;

	while (search->read < lists->count &&
		   accumulator->count * search->candidate_cost > term_cost(search, search->read))
	{
		size_t enough = accumulator->added + accumulator->count;

		do
			read_term(search);
		while (search->read < lists->count && accumulator->added < enough);
		flash_filter_candidates(accumulator, required_score(search, search->read));
		search->extra = search->read - search->essential;
	}
}

static inline void
take_row(Search *search, uint32_t row)
{
	if (search->scope->receiver != NULL)
		search->scope->receiver->take(search->scope->receiver, row);
	else
		flash_refine_row(&search->refiner, search->lists->segment, row, -INFINITY);
}

static void
flush_rows(Search *search)
{
	if (search->scope->receiver != NULL)
		search->scope->receiver->flush(search->scope->receiver);
	else
		flash_refine_flush(&search->refiner);
}

static inline void
refine_if_near(Search *search, uint32_t row, uint32_t score)
{
	const FlashSegment *segment = search->lists->segment;

	if (flash_verify(segment, flash_segment_row(segment, row), FLASH_ROW_CODE_OFFSET) &&
		can_enter(
			search->best, row,
			flash_score_key(search->lists, search->read, score, flash_segment_norm(segment, row))))
		take_row(search, row);
}

static void
refine_candidates(Search *search, const uint16_t *candidates, uint32_t count)
{
	uint32_t first = search->rows.first;

	for (uint32_t ahead = 0, i = 0; i < count; i++)
	{
		for (; ahead < FLASH_MIN(i + PREFETCHED_ROWS, count); ahead++)
			__builtin_prefetch(
				flash_segment_row(search->lists->segment, first + candidates[ahead]));
		refine_if_near(search, first + candidates[i], search->accumulator.scores[candidates[i]]);
	}
	flush_rows(search);
}

/* Refines the best few candidates, and drops those of the others that they rule out. */
static void
refine_leaders(Search *search)
{
	FlashAccumulator *accumulator = &search->accumulator;
	uint32_t wanted = FLASH_MIN(search->best->wanted, MAX_LEADERS);
	Leader heap[MAX_LEADERS];
	uint16_t leaders[MAX_LEADERS] = {0};
	uint32_t count = 0;

	if (accumulator->count <= 2 * search->best->wanted)
		return;
	for (uint32_t i = 0; i < accumulator->count; i++)
		count = leaders_offer(
			heap, count, wanted,
			(Leader){accumulator->scores[accumulator->candidates[i]], accumulator->candidates[i]});

	for (uint32_t i = 0; i < count; i++)
		leaders[i] = heap[i].row;
	refine_candidates(search, leaders, count);

	/* For a moment the leaders have no score, so that they are dropped too. */
	for (uint32_t i = 0; i < count; i++)
		accumulator->scores[leaders[i]] = 0;
	if (update_requirement(search))
		flash_filter_candidates(accumulator, FLASH_MAX(required_score(search, search->read), 1));
	else
		accumulator->count = 0;
	for (uint32_t i = 0; i < count; i++)
		accumulator->scores[leaders[i]] = heap[i].score;
}

/* Rows that are in none of the query's lists are wanted if too few others are. */
static void
refine_unmatched(Search *search)
{
	const FlashSegment *segment = search->lists->segment;
	float key = flash_unmatched_key(search->lists, search->norms);
	uint32_t first = search->rows.first;

	for (uint32_t block = first;
		 block < flash_window_end(search->rows) && can_enter(search->best, block, key);
		 block += FLASH_BLOCK_ROWS)
	{
		for (uint32_t rows =
				 flash_allowed_block(&search->scope->allowed, segment, block / FLASH_BLOCK_ROWS);
			 rows != 0; rows &= rows - 1)
		{
			uint32_t row = block + __builtin_ctz(rows);

			if (search->accumulator.scores[row - first] == 0 && is_in_scope(search, row))
				refine_if_near(search, row, 0);
		}
	}
	flush_rows(search);
}

static void
search_window(Search *search, uint32_t window)
{
	const FlashSegment *segment = search->lists->segment;
	uint32_t end;

	search->rows =
		flash_nth_part((FlashWindow){0, segment->header->rows}, FLASH_LIST_WINDOW, window);
	search->norms = segment->norm_ranges[window];
	end = flash_window_end(search->rows);
	if (!update_requirement(search) ||
		flash_first_allowed(search->scope->allowed.bitmap, search->rows.first, end) == end)
		return;
	if (!search->scope->is_on_thread)
		flash_check_interrupts();

	search->accumulator.first_row = search->rows.first;
	search->read = 0;
	find_candidates(search);
	if (search->accumulator.count > 0)
	{
		refine_leaders(search);
		refine_candidates(search, search->accumulator.candidates, search->accumulator.count);
	}
	if (search->read == search->lists->count)
		refine_unmatched(search);

	search->postings += search->accumulator.added;
	flash_clear_scores(&search->accumulator);
}

static void
search_windows(Search *search, uint32_t first, uint32_t end)
{
	for (uint32_t i = 0; i < search->lists->count; i++)
		search->lists->terms[i].next = search->lists->terms[i].start;
	for (uint32_t window = first; window < end; window++)
		search_window(search, window);
}

/*
 * In these two metrics, the nearest rows are likely to have about the query's norm.  A window
 * without smaller norms is better still, because its requirement is tight.
 */
static uint32_t
best_window(const Search *search, uint32_t first)
{
	const FlashQuery *query = search->lists->query;
	const FlashNormRange *norms = search->lists->segment->norm_ranges;
	uint32_t window = first;

	if (query->terms.metric != FLASH_JACCARD && query->terms.metric != FLASH_L2)
		return first;
	while (window + 1 < search->windows && norms[window].min < query->hash->norm &&
		   (norms[window].max < query->hash->norm || norms[window + 1].min <= query->hash->norm))
		window++;
	return window;
}

FlashListWork
flash_search_lists(const FlashListQuery *lists, const FlashListScope *scope, FlashTopK *best)
{
	const FlashSegment *segment = lists->segment;
	const FlashSegmentHeader *header = segment->header;
	uint32_t first = scope->first_row / FLASH_LIST_WINDOW;
	uint32_t start;
	Search search;

	search.lists = lists;
	search.scope = scope;
	search.best = best;
	search.windows = flash_divide_up(header->rows, FLASH_LIST_WINDOW);
	if (scope->first_row >= header->rows ||
		!flash_verify(segment, segment->norm_ranges, search.windows * sizeof(FlashNormRange)))
		return (FlashListWork){0};

	search.candidate_cost =
		CANDIDATE_COST + FEATURE_COST * (double) header->features.count / header->rows;
	search.requirement = (FlashRequirement){0};
	search.essential = search.extra = search.postings = 0;
	flash_refine_begin(&search.refiner, lists->query, best);
	flash_accumulator_init(&search.accumulator, segment);

	start = best_window(&search, first);
	search_windows(&search, start, search.windows);
	search_windows(&search, first, start);
	return (FlashListWork){search.postings, search.refiner.total};
}
