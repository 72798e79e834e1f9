/*
 * band_pairs.c
 *	  Hands the input's codes to the core's self-join, and reranks the candidate pairs in batches.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/join/band_selfjoin.h"
#include "core/join/measure_pairs.h"
#include "core/util/host.h"
#include "pg/join/band_pairs.h"
#include "pg/join/rerank_batch.h"

typedef struct BandPairs
{
	FlashBandSelfjoin selfjoin;
	FlashJoinInput *input;
	FlashPairSink sink;
	void *argument;

	const FlashFeatures **features; /* of each row, if they give the final distances */

	bool *is_joining; /* for each group's root; all false outside pick_links() */
	int64 reported;	  /* the progress so far, in rows */
} BandPairs;

static bool
is_needed(const BandPairs *search, const FlashPair *pair)
{
	const uint32 *parents = search->selfjoin.parents;

	return parents == NULL || flash_root(parents, pair->a) != flash_root(parents, pair->b);
}

static void
pass_on(const BandPairs *search, const FlashPair *pair, double distance)
{
	CHECK_FOR_INTERRUPTS();
	if (distance <= search->input->request.radius && is_needed(search, pair))
		search->sink(search->argument, pair->a, pair->b, distance);
}

/* Has the same effect as flash_rerank_pairs(), without the heap. */
static void
measure_features(const BandPairs *search, const FlashSortItem *items, size_t count,
				 double *distances)
{
	FlashFeaturePair *pairs = flash_alloc(count * sizeof(FlashFeaturePair));
	double *in_order = flash_alloc(count * sizeof(double));

	for (size_t i = 0; i < count; i++)
		pairs[i] =
			(FlashFeaturePair){search->features[items[i].key], search->features[items[i].detail]};
	flash_measure_pairs(&(FlashFeaturePairs){search->selfjoin.shape, search->selfjoin.metric, count,
											 pairs, in_order},
						&search->input->resources);
	for (size_t i = 0; i < count; i++)
		distances[items[i].number] = in_order[i];
	pfree(in_order);
	pfree(pairs);
}

static void
rerank_pairs(const BandPairs *search, const FlashPair *pairs, size_t count)
{
	FlashSortItem *items = flash_alloc(count * sizeof(FlashSortItem));
	double *distances = flash_alloc(count * sizeof(double));

	for (uint32 i = 0; i < count; i++)
		items[i] = (FlashSortItem){pairs[i].a, pairs[i].b, i};
	flash_radix_sort(items, count);
	if (search->features != NULL)
		measure_features(search, items, count, distances);
	else
		flash_rerank_pairs(search->input, items, count, distances);

	for (size_t i = 0; i < count; i++)
		pass_on(search, &pairs[i], distances[i]);
	pfree(distances);
	pfree(items);
}

/*
 * Moves one pair for each group to the front, and returns their number.  If those prove to be
 * within the radius, they merge the groups, and most of the other pairs need no reranking.
 */
static size_t
pick_links(const BandPairs *search, FlashPair *pairs, size_t count)
{
	const uint32 *parents = search->selfjoin.parents;
	size_t picked = 0;

	for (size_t i = 0; i < count; i++)
	{
		FlashPair pair = pairs[i];
		bool *is_joining = &search->is_joining[flash_root(parents, pair.b)];

		if (*is_joining)
			continue;
		*is_joining = true;
		pairs[i] = pairs[picked];
		pairs[picked++] = pair;
	}
	for (size_t i = 0; i < picked; i++)
		search->is_joining[flash_root(parents, pairs[i].b)] = false;
	return picked;
}

static void
emit(FlashBandSelfjoin *selfjoin, FlashPair *pairs, size_t count)
{
	const BandPairs *search = (BandPairs *) selfjoin;
	size_t first;
	size_t left = 0;

	/* In a file that has failed, all rows look alike. */
	flash_join_input_require_intact(search->input);
	if (search->input->request.trusts_estimates)
	{
		for (size_t i = 0; i < count; i++)
			pass_on(search, &pairs[i], pairs[i].estimate);
		return;
	}

	first = selfjoin->parents != NULL ? pick_links(search, pairs, count) : count;
	rerank_pairs(search, pairs, first);
	for (size_t i = first; i < count; i++)
		if (is_needed(search, &pairs[i]))
			pairs[left++] = pairs[i];
	rerank_pairs(search, pairs, left);
}

static void
report(FlashBandSelfjoin *selfjoin, double share_done)
{
	BandPairs *search = (BandPairs *) selfjoin;
	int64 done = (int64) (share_done * search->input->sources);

	flash_progress_slot_advance(search->input->progress, done - search->reported);
	search->reported = done;
}

static bool
are_all_final(const FlashJoinInput *input)
{
	uint64 most = 0;

	for (uint32 number = 0; number < input->segment_count; number++)
		most = Max(most, input->segments[number].segment->header->features.most);
	return flash_features_are_final(input, 2 * most);
}

/* Lists the hash and perhaps the features of each row of the rowset, or NULL if it has no role. */
static void
list_rows(BandPairs *search)
{
	const FlashJoinInput *input = search->input;
	const FlashHash **hashes = flash_zeroed_array(input->rowset->count, sizeof(FlashHash *));

	search->selfjoin.hashes = hashes;
	if (!input->request.trusts_estimates && are_all_final(input))
		search->features = flash_zeroed_array(input->rowset->count, sizeof(FlashFeatures *));

	for (FlashInnerSegment *inner = input->segments; inner < input->segments + input->segment_count;
		 inner++)
	{
		for (uint32 position = 0; position < inner->count; position++)
		{
			uint32 row = inner->rows[position];

			CHECK_FOR_INTERRUPTS();
			if (inner->roles[position] == 0)
				continue;
			hashes[row] = flash_segment_hash(inner->segment, position);
			if (search->features != NULL)
				search->features[row] = flash_segment_features(inner->segment, position);
		}
	}
}

bool
flash_find_band_pairs(FlashJoinInput *input, const uint32 *parents, FlashPairSink sink,
					  void *argument)
{
	BandPairs search = {{.shape = *flash_join_input_shape(input),
						 .metric = input->request.metric,
						 .radius = input->request.radius,
						 .recall = input->request.recall,
						 .trusts_estimates = input->request.trusts_estimates,
						 .count = input->rowset->count,
						 .parents = parents,
						 .emit = emit,
						 .report = report},
						input,
						sink,
						argument};
	bool is_done;

	/* An input without rows may have no shape. */
	if (input->segment_count == 0 || !input->is_symmetric ||
		!flash_can_band_selfjoin(&search.selfjoin))
		return false;
	for (uint32 number = 0; number < input->segment_count; number++)
		if (input->segments[number].segment == NULL)
			return false;

	list_rows(&search);
	search.is_joining = parents ? flash_zeroed_array(input->rowset->count, sizeof(bool)) : NULL;
	is_done = flash_band_selfjoin(&search.selfjoin, &input->resources);
	if (is_done)
		elog(DEBUG1, "flash found the pairs by sorting by bands");
	pfree((void *) search.selfjoin.hashes);
	if (search.features != NULL)
		pfree((void *) search.features);
	return is_done;
}
