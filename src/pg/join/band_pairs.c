/*
 * band_pairs.c
 *	  Hands a corpus's codes to the collider, and measures the pairs that come back, many at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/lsh/band_selfjoin.h"
#include "core/util/host.h"
#include "pg/join/band_pairs.h"
#include "pg/join/rerank_batch.h"

typedef struct Colliding
{
	FlashBandSelfjoin selfjoin;
	FlashJoinInput *input;
	FlashPairSink sink;
	void *argument;

	MemoryContext context; /* for one measurement */
	bool *is_joining;	   /* for each group's root; all false between calls of meet() */
	int64 reported;		   /* rows */
} Colliding;

static bool
is_open(const Colliding *colliding, const FlashPair *pair)
{
	const uint32 *parents = colliding->selfjoin.parents;

	return parents == NULL || flash_root(parents, pair->a) != flash_root(parents, pair->b);
}

static void
pass_on(const Colliding *colliding, const FlashPair *pair, double distance)
{
	CHECK_FOR_INTERRUPTS();
	if (distance <= colliding->input->terms.max_distance && is_open(colliding, pair))
		colliding->sink(colliding->argument, pair->a, pair->b, distance);
}

/* Takes tags from a to b, sorted by a, for as long as those values fit.  Returns how many it took.
 */
static size_t
measure_some(const Colliding *colliding, FlashSortItem *tags, size_t count, double *distances)
{
	FlashJoinInput *input = colliding->input;
	MemoryContext caller = MemoryContextSwitchTo(colliding->context);
	FlashExact *aims = flash_alloc(count * sizeof(FlashExact));
	size_t bytes = 0;
	size_t taken = 0;

	for (uint32 aim = 0; taken < count && bytes < input->resources.memory / 2; aim++)
	{
		uint32 a = tags[taken].key;

		aims[aim] = flash_copied_value(input->values, a);
		bytes += flash_exact_size(&aims[aim]);
		for (; taken < count && tags[taken].key == a; taken++)
			tags[taken] = (FlashSortItem){tags[taken].detail, aim, tags[taken].number};
	}
	flash_rerank_batch(input, aims, tags, taken, distances);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(colliding->context);
	return taken;
}

static void
measure_pairs(const Colliding *colliding, const FlashPair *pairs, size_t count)
{
	FlashSortItem *tags = flash_alloc(count * sizeof(FlashSortItem));
	double *distances = flash_alloc(count * sizeof(double));

	for (uint32 i = 0; i < count; i++)
		tags[i] = (FlashSortItem){pairs[i].a, pairs[i].b, i};
	flash_radix_sort(tags, count);
	for (size_t done = 0; done < count;)
		done += measure_some(colliding, tags + done, count - done, distances);

	for (size_t i = 0; i < count; i++)
		pass_on(colliding, &pairs[i], distances[i]);
	pfree(distances);
	pfree(tags);
}

/*
 * Moves one pair for each group to the front, and returns their number.  If those prove to be
 * within the distance, most of the others are then in one group.
 */
static size_t
pick_links(const Colliding *colliding, FlashPair *pairs, size_t count)
{
	const uint32 *parents = colliding->selfjoin.parents;
	size_t picked = 0;

	for (size_t i = 0; i < count; i++)
	{
		FlashPair pair = pairs[i];
		bool *is_joining = &colliding->is_joining[flash_root(parents, pair.b)];

		if (*is_joining)
			continue;
		*is_joining = true;
		pairs[i] = pairs[picked];
		pairs[picked++] = pair;
	}
	for (size_t i = 0; i < picked; i++)
		colliding->is_joining[flash_root(parents, pairs[i].b)] = false;
	return picked;
}

static void
emit(FlashBandSelfjoin *selfjoin, FlashPair *pairs, size_t count)
{
	const Colliding *colliding = (Colliding *) selfjoin;
	size_t first;
	size_t left = 0;

	if (!colliding->input->terms.exact)
	{
		for (size_t i = 0; i < count; i++)
			pass_on(colliding, &pairs[i], pairs[i].estimate);
		return;
	}

	first = selfjoin->parents != NULL ? pick_links(colliding, pairs, count) : count;
	measure_pairs(colliding, pairs, first);
	for (size_t i = first; i < count; i++)
		if (is_open(colliding, &pairs[i]))
			pairs[left++] = pairs[i];
	measure_pairs(colliding, pairs, left);
}

static void
report(FlashBandSelfjoin *selfjoin, double share_done)
{
	Colliding *colliding = (Colliding *) selfjoin;
	int64 done = (int64) (share_done * colliding->input->sources);

	flash_progress_slot_advance(colliding->input->gauge, done - colliding->reported);
	colliding->reported = done;
}

/* For each row of the roster; NULL if it has no role. */
static const FlashHash **
list_hashes(const FlashJoinInput *input)
{
	const FlashHash **hashes = flash_zeroed_array(input->rowset->count, sizeof(FlashHash *));

	for (FlashPiece *piece = input->pieces; piece < input->pieces + input->piece_count; piece++)
	{
		for (uint32 position = 0; position < piece->count; position++)
		{
			CHECK_FOR_INTERRUPTS();
			if (piece->roles[position] != 0)
				hashes[piece->rows[position]] = flash_segment_hash(piece->segment, position);
		}
	}
	return hashes;
}

bool
flash_find_band_pairs(FlashJoinInput *input, const uint32 *parents, FlashPairSink sink,
					  void *argument)
{
	Colliding colliding = {{.shape = *flash_join_input_shape(input),
							.metric = input->terms.metric,
							.radius = input->terms.max_distance,
							.recall = input->recall,
							.trusts_estimates = !input->terms.exact,
							.count = input->rowset->count,
							.parents = parents,
							.emit = emit,
							.report = report},
						   input,
						   sink,
						   argument};
	const FlashHash **hashes;
	bool is_done;

	if (!input->is_symmetric || !flash_can_band_selfjoin(&colliding.selfjoin))
		return false;
	for (uint32 number = 0; number < input->piece_count; number++)
		if (input->pieces[number].segment == NULL)
			return false;

	colliding.selfjoin.hashes = hashes = list_hashes(input);
	colliding.context =
		AllocSetContextCreate(CurrentMemoryContext, "flash pairs", ALLOCSET_DEFAULT_SIZES);
	colliding.is_joining = parents ? flash_zeroed_array(input->rowset->count, sizeof(bool)) : NULL;
	is_done = flash_band_selfjoin(&colliding.selfjoin, &input->resources);
	MemoryContextDelete(colliding.context);
	if (is_done)
		elog(DEBUG1, "flash found the pairs by sorting by bands");
	pfree((void *) hashes);
	return is_done;
}
