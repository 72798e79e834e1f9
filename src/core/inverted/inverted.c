/*
 * inverted.c
 *	  The functions of the inverted lists' structure.
 */
#include "core/inverted/inverted.h"

#include "core/inverted/build.h"
#include "core/inverted/max_score.h"
#include "core/util/host.h"

/* A list has this many postings on average, so the lists' directory takes an eighth of the room. */
#define LIST_LOAD 16
#define MIN_LISTS 256

/* Secondary lists take four bytes a feature, so vectors with more than this on average get none. */
#define MAX_SECONDARY_FEATURES 1024

/* In the unit of request.h. */
#define WINDOW_COST 1000

/* The share of a segment's postings that a usual query reads. */
#define USUAL_POSTINGS_SHARE 0.05

/*
 * Under a filter, lists cost this many times as much.  The limit rules out few rows, so most of the
 * postings are tested.  A later answer would also be followed by another that reads them again.
 */
#define FIRST_ANSWER_WEIGHT 3
#define LATER_ANSWER_WEIGHT 5

/* A radius limits the rows that are refined, so a large k costs little. */
#define RADIUS_FIRST_WANTED 1024

static bool
wants_secondary_lists(const FlashSegmentHeader *header)
{
	return header->shape.kind == FLASH_SPARSE && flash_has_features(header) &&
		   header->rows <= FLASH_MAX_LIST_ROWS &&
		   header->features.count <= FLASH_MIN((uint64_t) header->rows * MAX_SECONDARY_FEATURES,
											   FLASH_MAX_SEGMENT_FEATURES);
}

static void
inverted_plan(const FlashSegmentOptions *options, FlashSegmentHeader *header)
{
	uint64_t lists = FLASH_MAX(header->features.count / LIST_LOAD, MIN_LISTS);

	if (flash_has_weights(header))
		lists = FLASH_MIN(lists, 2 * (uint64_t) FLASH_MAX(header->shape.dimensions, 1));
	if (flash_has_lists(header) || wants_secondary_lists(header))
		header->lists = (uint32_t) lists;
}

static void
answer_on_cpu(const FlashRequest *request, int threads, FlashAnswer *answer)
{
	FlashListScope scope = {request->allowed, .self = FLASH_NO_ROW};

	answer->postings = flash_search_lists(request->lists, &scope, &answer->best).postings;
}

/* A device does not have secondary lists. */
static void
inverted_answer(const FlashRequest *request, const FlashResources *resources, FlashAnswer *answer)
{
	const FlashDevice *device =
		flash_has_lists(request->segment->header) ? resources->device : NULL;

	flash_dispatch(request, &(FlashResources){device, 1}, answer_on_cpu, answer);
}

/* This is the most that a search takes, since it seldom reads every posting. */
static size_t
lists_cost(const FlashListQuery *lists)
{
	return lists->postings * FLASH_POSTING_COST +
		   flash_divide_up(lists->segment->header->rows, FLASH_LIST_WINDOW) * WINDOW_COST;
}

static size_t
inverted_cost(const FlashRequest *request)
{
	return lists_cost(request->lists);
}

bool
flash_favours_lists(const FlashSegment *segment, const FlashQuery *query, size_t cost)
{
	uint64_t limit = cost / FLASH_POSTING_COST;

	return flash_count_postings(segment, flash_hash_features(query->hash), limit) < limit;
}

static const FlashListQuery *
list_query(FlashSegmentSearch *search)
{
	if (search->state == NULL)
	{
		size_t terms = flash_hash_features(search->query->hash)->count;
		FlashListQuery *lists = flash_alloc(sizeof(FlashListQuery) + terms * sizeof(FlashListTerm));

		*lists = flash_list_query(search->segment, search->query, (FlashListTerm *) (lists + 1));
		search->state = lists;
	}
	return search->state;
}

/* Lists are exact at any recall, and leave no row to be checked in vain. */
static FlashEstimate
inverted_estimate(const FlashSegmentHeader *header, FlashMetric metric, double radius)
{
	double features = (double) header->features.count / header->rows;

	return (FlashEstimate){USUAL_POSTINGS_SHARE * features * FLASH_POSTING_COST,
						   flash_check_cost(header)};
}

static bool
inverted_favours_direct(FlashSegmentSearch *search)
{
	double weight = search->progress.wanted > 0 ? LATER_ANSWER_WEIGHT : FIRST_ANSWER_WEIGHT;

	return search->most_allowed * flash_check_cost(search->segment->header) <=
		   weight * (double) lists_cost(list_query(search));
}

static bool
inverted_next(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
			  FlashTopK *found)
{
	FlashProgress *progress = &search->progress;
	FlashRequest request = {search->segment, search->query, search->allowed,
							.lists = list_query(search)};
	FlashAnswer answer = {0};

	if (progress->wanted == 0 && goal.needed < INFINITY && goal.needed == goal.enough &&
		flash_is_exact(search->query))
		progress->first_wanted = FLASH_MAX(progress->first_wanted, RADIUS_FIRST_WANTED);

	flash_progress_ask(progress, goal, search->segment->header->rows, &answer.best);
	inverted_answer(&request, resources, &answer);
	*found = answer.best;
	flash_progress_note(progress, found);
	search->last =
		(FlashStep){FLASH_STAGE_LISTS, answer.on_device, request.lists->count, answer.postings};
	return true;
}

static FlashBucketCounts
inverted_count_buckets(const FlashSegmentHeader *header)
{
	return (FlashBucketCounts){
		.tables = 1, .buckets = header->lists, .reservoirs = header->lists, .is_by_feature = true};
}

static FlashReservoirRows
inverted_read_reservoir(const FlashSegment *segment, uint32_t table, uint32_t number)
{
	const FlashList *list = &segment->lists[number];
	uint32_t count = list->end - FLASH_MIN(list[-1].end, list->end);

	return (FlashReservoirRows){segment->postings, list[-1].end, count, count, FLASH_LEVEL_BITS};
}

/* Users count the indices of a sparse vector from 1. */
static void
inverted_locate(const FlashSegment *segment, const FlashHash *hash, FlashValueBucket *locations)
{
	FlashListScheme scheme = flash_list_scheme(segment->header);
	FlashFeatureReader reader = flash_feature_reader(flash_hash_features(hash));
	bool has_weights = flash_has_weights(segment->header);

	while (reader.next < reader.count)
	{
		uint64_t keys[FLASH_KEY_CHUNK];
		uint32_t first = reader.next;
		uint32_t count = flash_read_keys_chunk(&reader, keys);

		for (uint32_t i = 0; i < count; i++)
		{
			uint32_t list = has_weights ? flash_index_list(&scheme, keys[i],
														   flash_feature_weight(&reader, first + i))
										: flash_element_list(&scheme, keys[i]).list;

			locations[first + i] = (FlashValueBucket){list, true, keys[i] + has_weights};
		}
	}
}

const FlashStructure flash_inverted_structure = {
	.plan = inverted_plan,
	.is_in = flash_has_lists,
	.builder = &flash_inverted_builder,
	.next = inverted_next,
	.answer = inverted_answer,
	.cost = inverted_cost,
	.estimate = inverted_estimate,
	.favours_direct = inverted_favours_direct,
	.count_buckets = inverted_count_buckets,
	.read_reservoir = inverted_read_reservoir,
	.locate = inverted_locate,
};
