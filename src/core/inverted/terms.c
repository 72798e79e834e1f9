/*
 * terms.c
 *	  Finds a query's lists, and orders them so that the last are the best to leave unread.
 */
#include "core/inverted/terms.h"

#include "core/segment/checksum.h"
#include "core/util/read_ahead.h"

/* Covers the rounding of the stored norms, and of the shares. */
#define BOUND_ROUNDING 1e-6

/* Reading this many postings in a window takes no longer than reading one. */
#define SHORT_READ 8

#define FLASH_HEAP_ITEM FlashListTerm
#define FLASH_HEAP_IS_WORSE(a, b)                                                                  \
	((a).priority != (b).priority ? (a).priority < (b).priority : (a).start > (b).start)
#define FLASH_HEAP_SIZE uint32_t
#define FLASH_HEAP_NAME(name) terms_##name
#include "core/util/heap_template.h"

/* Leaves the number of each feature's list in 'start'. */
static void
find_lists(const FlashSegment *segment, const FlashKeyTable *table, FlashListTerm *terms)
{
	FlashListScheme scheme = flash_list_scheme(segment->header);

	for (uint32_t i = 0; i < table->count; i++)
	{
		if (table->weights != NULL)
		{
			double share = table->norm > 0 ? fabsf(table->weights[i]) / table->norm : 0;

			share *= 1 + BOUND_ROUNDING;
			terms[i] =
				(FlashListTerm){flash_index_list(&scheme, table->keys[i], table->weights[i]),
								.weight = (uint32_t) ceil(ldexp(share, FLASH_TERM_WEIGHT_BITS)),
								.share = (float) FLASH_MAX(share, FLT_MIN)};
		}
		else
		{
			FlashListKey key = flash_element_list(&scheme, table->keys[i]);

			terms[i] = (FlashListTerm){key.list, .weight = key.fingerprint};
		}
		__builtin_prefetch(&segment->lists[terms[i].start] - 1);
		__builtin_prefetch(&segment->lists[terms[i].start]);
	}
}

/* Sets a term's postings and its own bound.  Returns false if it has no postings. */
static bool
read_list(const FlashListQuery *lists, FlashListTerm *term)
{
	const FlashList *list = &lists->segment->lists[term->start];
	double bound;

	if (!flash_verify(lists->segment, list - 1, 2 * sizeof(FlashList)))
		return false;
	term->start = list[-1].end;
	term->end = list->end;
	if (term->end <= term->start)
		return false;
	__builtin_prefetch(lists->segment->postings + term->start);

	term->rest = (FlashTermBound){1};
	if (flash_has_weights(lists->segment->header))
		term->rest =
			(FlashTermBound){(double) term->share * (list->max_level + 1) / FLASH_LEVELS,
							 (double) term->share * flash_list_max_weight(list) / FLASH_NORM_UNIT};
	bound = lists->query->terms.metric == FLASH_INNER_PRODUCT ? term->rest.projection
															  : term->rest.cosine;
	term->priority = (float) (bound / (term->end - term->start));
	return true;
}

/* The terms of a set add the same, so their order does not matter if all their lists are short. */
static void
sort_terms(const FlashListQuery *lists)
{
	const FlashSegmentHeader *header = lists->segment->header;
	size_t reads = lists->count * flash_divide_up(header->rows, FLASH_LIST_WINDOW);

	if (!flash_has_weights(header) && lists->postings <= reads * SHORT_READ)
		return;
	for (uint32_t i = 0; i < lists->count; i++)
		(void) terms_offer(lists->terms, i, lists->count, lists->terms[i]);
	terms_sort(lists->terms, lists->count);
}

/* By the Cauchy-Schwarz inequality, terms add no more to a cosine than the norm of their shares. */
static void
sum_bounds(const FlashListQuery *lists)
{
	FlashTermBound sum = {0};
	double squares = 0;

	for (FlashListTerm *term = lists->terms + lists->count; term-- > lists->terms;)
	{
		sum.cosine += term->rest.cosine;
		sum.projection += term->rest.projection;
		squares += (double) term->share * term->share;
		if (squares > 0)
			sum.cosine = FLASH_MIN(sum.cosine, sqrt(squares));
		term->rest = sum;
	}
}

/* Drops all terms if any postings are damaged. */
static void
verify_postings(FlashListQuery *lists)
{
	const uint32_t *postings = lists->segment->postings;
	const FlashListTerm *end = lists->terms + lists->count;
	FlashReadAhead ahead = {0};

	if (lists->segment->verifier == NULL)
		return;
	if (flash_should_read_ahead())
	{
		for (const FlashListTerm *term = lists->terms; term < end; term++)
			flash_read_ahead_add(&ahead, postings + term->start,
								 (term->end - term->start) * sizeof(uint32_t));
		flash_read_ahead_flush(&ahead);
	}
	for (const FlashListTerm *term = lists->terms; term < end; term++)
		if (!flash_verify(lists->segment, postings + term->start,
						  (term->end - term->start) * sizeof(uint32_t)))
			lists->count = 0;
}

FlashListQuery
flash_list_query(const FlashSegment *segment, const FlashQuery *query, FlashListTerm *room)
{
	const FlashKeyTable *table = query->operand;
	FlashListQuery lists = {segment, query, .terms = room};

	find_lists(segment, table, room);
	for (uint32_t i = 0; i < table->count; i++)
	{
		FlashListTerm term = room[i];

		if (!read_list(&lists, &term))
			continue;
		lists.postings += term.end - term.start;
		room[lists.count++] = term;
	}
	sort_terms(&lists);
	verify_postings(&lists);
	sum_bounds(&lists);
	return lists;
}

uint64_t
flash_count_postings(const FlashSegment *segment, const FlashFeatures *vector, uint64_t limit)
{
	FlashListScheme scheme = flash_list_scheme(segment->header);
	FlashFeatureReader reader = flash_feature_reader(vector);
	uint64_t postings = 0;

	while (reader.next < reader.count && postings < limit)
	{
		uint64_t keys[FLASH_KEY_CHUNK];
		uint32_t first = reader.next;
		uint32_t count = flash_read_keys_chunk(&reader, keys);

		for (uint32_t i = 0; i < count && postings < limit; i++)
		{
			float weight = flash_feature_weight(&reader, first + i);
			const FlashList *list = &segment->lists[flash_index_list(&scheme, keys[i], weight)];

			if (flash_verify(segment, list - 1, 2 * sizeof(FlashList)))
				postings += list->end - FLASH_MIN(list[-1].end, list->end);
		}
	}
	return postings;
}
