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
	FlashCollider collider;
	FlashCorpus *corpus;
	FlashPairSink sink;
	void *argument;

	MemoryContext context; /* for one measurement */
	bool *is_joining;	   /* for each group's root; all false between calls of meet() */
	int64 reported;		   /* rows */
} Colliding;

static bool
is_open(const Colliding *colliding, const FlashPair *pair)
{
	const uint32 *parents = colliding->collider.parents;

	return parents == NULL || flash_root(parents, pair->a) != flash_root(parents, pair->b);
}

static void
pass_on(const Colliding *colliding, const FlashPair *pair, double distance)
{
	CHECK_FOR_INTERRUPTS();
	if (distance <= colliding->corpus->terms.max_distance && is_open(colliding, pair))
		colliding->sink(colliding->argument, pair->a, pair->b, distance);
}

/* Takes tags from a to b, sorted by a, for as long as those values fit.  Returns how many it took.
 */
static size_t
measure_some(const Colliding *colliding, FlashTag *tags, size_t count, double *distances)
{
	FlashCorpus *corpus = colliding->corpus;
	MemoryContext caller = MemoryContextSwitchTo(colliding->context);
	FlashExact *aims = flash_alloc(count * sizeof(FlashExact));
	size_t bytes = 0;
	size_t taken = 0;

	for (uint32 aim = 0; taken < count && bytes < corpus->resources.memory / 2; aim++)
	{
		uint32 a = tags[taken].key;

		aims[aim] = flash_copied_value(corpus->values, a);
		bytes += flash_exact_size(&aims[aim]);
		for (; taken < count && tags[taken].key == a; taken++)
			tags[taken] = (FlashTag){tags[taken].detail, aim, tags[taken].number};
	}
	flash_measure(corpus, aims, tags, taken, distances);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(colliding->context);
	return taken;
}

static void
measure_pairs(const Colliding *colliding, const FlashPair *pairs, size_t count)
{
	FlashTag *tags = flash_alloc(count * sizeof(FlashTag));
	double *distances = flash_alloc(count * sizeof(double));

	for (uint32 i = 0; i < count; i++)
		tags[i] = (FlashTag){pairs[i].a, pairs[i].b, i};
	flash_sort_tags(tags, count);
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
	const uint32 *parents = colliding->collider.parents;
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
meet(FlashCollider *collider, FlashPair *pairs, size_t count)
{
	const Colliding *colliding = (Colliding *) collider;
	size_t first;
	size_t left = 0;

	if (!colliding->corpus->terms.exact)
	{
		for (size_t i = 0; i < count; i++)
			pass_on(colliding, &pairs[i], pairs[i].estimate);
		return;
	}

	first = collider->parents != NULL ? pick_links(colliding, pairs, count) : count;
	measure_pairs(colliding, pairs, first);
	for (size_t i = first; i < count; i++)
		if (is_open(colliding, &pairs[i]))
			pairs[left++] = pairs[i];
	measure_pairs(colliding, pairs, left);
}

static void
report(FlashCollider *collider, double share_done)
{
	Colliding *colliding = (Colliding *) collider;
	int64 done = (int64) (share_done * colliding->corpus->sources);

	flash_gauge_advance(colliding->corpus->gauge, done - colliding->reported);
	colliding->reported = done;
}

/* For each row of the roster; NULL if it has no role. */
static const FlashHash **
list_hashes(const FlashCorpus *corpus)
{
	const FlashHash **hashes = flash_zeroed_array(corpus->roster->count, sizeof(FlashHash *));

	for (FlashPiece *piece = corpus->pieces; piece < corpus->pieces + corpus->piece_count; piece++)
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
flash_collide_pairs(FlashCorpus *corpus, const uint32 *parents, FlashPairSink sink, void *argument)
{
	Colliding colliding = {{.shape = *flash_corpus_shape(corpus),
							.metric = corpus->terms.metric,
							.radius = corpus->terms.max_distance,
							.recall = corpus->recall,
							.trusts_estimates = !corpus->terms.exact,
							.count = corpus->roster->count,
							.parents = parents,
							.meet = meet,
							.report = report},
						   corpus,
						   sink,
						   argument};
	const FlashHash **hashes;
	bool is_done;

	if (!corpus->is_symmetric || !flash_may_collide(&colliding.collider))
		return false;
	for (uint32 number = 0; number < corpus->piece_count; number++)
		if (corpus->pieces[number].segment == NULL)
			return false;

	colliding.collider.hashes = hashes = list_hashes(corpus);
	colliding.context =
		AllocSetContextCreate(CurrentMemoryContext, "flash pairs", ALLOCSET_DEFAULT_SIZES);
	colliding.is_joining = parents ? flash_zeroed_array(corpus->roster->count, sizeof(bool)) : NULL;
	is_done = flash_collide(&colliding.collider, &corpus->resources);
	MemoryContextDelete(colliding.context);
	if (is_done)
		elog(DEBUG1, "flash found the pairs by sorting by bands");
	pfree((void *) hashes);
	return is_done;
}
