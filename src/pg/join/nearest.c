/*
 * nearest.c
 *	  Measures matches in the order of their bounds, until none can be nearer than the kth.
 *
 * All questions of a join go in waves, so that a wave's rows can be fetched page by page and
 * measured on threads.  The first wave has the matches that are likely to be needed, going by the
 * estimates, and the next has those that the distances then leave in doubt.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/join/nearest.h"
#include "pg/join/rerank_batch.h"
#include "pg/join/lazy_rows.h"

#define REPLIES_PER_TASK 64

/* Insertion is quadratic where the bounds say little of the order, so more rows are sorted. */
#define MAX_INSERTED 1024

#define QUESTIONS_AHEAD 2

/* Dense codes leave few rows in doubt, and to ask again about a few questions is cheap. */
#define DENSE_SPARE_ROWS 5

/* Bounds the matches of a wave, unless one question has more. */
#define MAX_WAVE_SIZE ((size_t) 1 << 24)

typedef struct Nearest
{
	FlashBlockJoin block_join;
	uint32 k;
	uint32 *counts;				/* for each question of a block */
	FlashNeighbour *neighbours; /* k for each, in order */
	FlashNeighbourSink sink;
	void *argument;
} Nearest;

/* The matches of one reply that are in the wave. */
typedef struct Stretch
{
	uint32 first;
	uint32 end;
	uint32 start; /* of their distances */
} Stretch;

typedef struct Wave
{
	Nearest *nearest;
	const FlashBlockReply *replies;
	uint32 count;
	uint32 number; /* of waves before it */
	Stretch *stretches;
	FlashExact *aims;
	double *distances;	   /* NULL if estimates will do */
	FlashNeighbour *spare; /* if rows are sorted: room for each stretch, and k more */
} Wave;

static inline bool
precedes(FlashNeighbour a, FlashNeighbour b)
{
	return a.distance != b.distance ? a.distance < b.distance : a.row < b.row;
}

/* Rows arrive nearly in order.  One that arrives twice has the same distance both times. */
static inline void
offer(FlashNeighbour *kept, uint32 *count, uint32 k, FlashNeighbour new)
{
	uint32 place = *count;

	while (place > 0 && precedes(new, kept[place - 1]))
		place--;
	if (place == k || (place > 0 && kept[place - 1].row == new.row))
		return;

	*count = Min(*count + 1, k);
	for (uint32 i = *count - 1; i > place; i--)
		kept[i] = kept[i - 1];
	kept[place] = new;
}

static int
compare_neighbours(const void *a, const void *b)
{
	const FlashNeighbour *left = a;
	const FlashNeighbour *right = b;

	return precedes(*right, *left) - precedes(*left, *right);
}

/* Does the same for many rows, whose array has room for the kept ones too. */
static void
offer_all(FlashNeighbour *kept, uint32 *count, uint32 k, FlashNeighbour *new, size_t size)
{
	memcpy(new + size, kept, *count * sizeof(FlashNeighbour));
	size += *count;
	qsort(new, size, sizeof(FlashNeighbour), compare_neighbours);
	*count = Min(qunique(new, size, sizeof(FlashNeighbour), compare_neighbours), k);
	memcpy(kept, new, *count * sizeof(FlashNeighbour));
}

static void
offer_stretch(const Wave *wave, const FlashBlockReply *reply, const Stretch *stretch)
{
	uint32 k = wave->nearest->k;
	FlashNeighbour *kept = wave->nearest->neighbours + (size_t) reply->number * k;
	uint32 *count = &wave->nearest->counts[reply->number];
	const uint32 *rows = reply->piece->rows;
	size_t place = stretch->start + (size_t) (reply - wave->replies) * k;
	size_t waiting = 0;

	for (uint32 i = stretch->first; i < stretch->end; i++)
		__builtin_prefetch(&rows[reply->matches[i].row]);
	for (uint32 i = stretch->first; i < stretch->end; i++)
	{
		FlashNeighbour new = {reply->matches[i].distance, rows[reply->matches[i].row]};

		if (new.row == FLASH_NO_ROW)
			continue;
		if (wave->distances)
			new.distance = wave->distances[stretch->start + i - stretch->first];
		if (!(new.distance <= reply->question->limit))
			continue;
		if (wave->spare)
			wave->spare[place + waiting++] = new;
		else
			offer(kept, count, k, new);
	}
	if (waiting > 0)
		offer_all(kept, count, k, wave->spare + place, waiting);
	if (*count == k)
		reply->question->limit = Min(reply->question->limit, kept[k - 1].distance);
}

static void
choose_stretch(const Wave *wave, const FlashBlockReply *reply, Stretch *stretch)
{
	const FlashMatch *matches = reply->matches;
	uint64 lacking = wave->nearest->k - wave->nearest->counts[reply->number];
	double limit = reply->question->limit;
	uint32 next = stretch->end;

	/* A row that the last round missed must not be skipped while there is room for it. */
	while (wave->number == 0 && lacking == 0 && next < reply->count &&
		   matches[next].bound < reply->question->seen)
		next++;
	stretch->first = next;

	/* Where rows prove to be of no use, each wave takes twice as many. */
	if (lacking > 0)
	{
		double farthest = -INFINITY;

		for (; next < Min(stretch->first + (lacking << wave->number), reply->count); next++)
			farthest = Max(farthest, matches[next].distance);
		limit = Min(limit, farthest);
	}
	while (next < reply->count && matches[next].bound < limit)
		next++;
	stretch->end = next;
}

static size_t
replies_per_task(const Wave *wave)
{
	return wave->nearest->k > MAX_INSERTED ? 1 : REPLIES_PER_TASK;
}

static void
advance_stretches(void *argument, size_t task, int thread)
{
	const Wave *wave = argument;
	size_t replies = replies_per_task(wave);

	for (size_t i = task * replies; i < Min(wave->count, (task + 1) * replies); i++)
	{
		offer_stretch(wave, &wave->replies[i], &wave->stretches[i]);
		choose_stretch(wave, &wave->replies[i], &wave->stretches[i]);
	}
}

/* Takes in the wave, and chooses the next.  Returns the number of its matches. */
static size_t
advance(Wave *wave)
{
	size_t size = 0;

	flash_parallel_for(advance_stretches, wave,
					   flash_divide_up(wave->count, replies_per_task(wave)),
					   wave->nearest->block_join.input->resources.threads);
	for (Stretch *stretch = wave->stretches; stretch < wave->stretches + wave->count; stretch++)
	{
		stretch->start = (uint32) size;
		size += stretch->end - stretch->first;
	}
	wave->number++;

	if (wave->spare)
		pfree(wave->spare);
	if (wave->nearest->k > MAX_INSERTED)
		wave->spare =
			flash_alloc((size + (size_t) wave->count * wave->nearest->k) * sizeof(FlashNeighbour));
	return size;
}

static FlashSortItem *
tag_positions(const Wave *wave, size_t size)
{
	FlashSortItem *tags = flash_alloc(size * sizeof(FlashSortItem));
	FlashSortItem *tag = tags;

	for (uint32 i = 0; i < wave->count; i++)
		for (uint32 match = wave->stretches[i].first; match < wave->stretches[i].end; match++)
			tag++->number = wave->replies[i].matches[match].row;
	return tags;
}

static void
measure_wave(Wave *wave, size_t size)
{
	const uint32 *rows = wave->replies->piece->rows;
	FlashSortItem *tags = flash_alloc(size * sizeof(FlashSortItem));
	size_t count = 0;

	for (uint32 i = 0; i < wave->count; i++)
	{
		const Stretch *stretch = &wave->stretches[i];

		CHECK_FOR_INTERRUPTS();
		for (uint32 match = stretch->first; match < stretch->end; match++)
		{
			uint32 row = rows[wave->replies[i].matches[match].row];

			if (row != FLASH_NO_ROW)
				tags[count++] = (FlashSortItem){row, i, stretch->start + match - stretch->first};
		}
	}
	if (wave->distances)
		pfree(wave->distances);
	wave->distances = flash_alloc(size * sizeof(double));
	flash_rerank_batch(wave->nearest->block_join.input, wave->aims, tags, count, wave->distances);
	pfree(tags);
}

static void
run_waves(Wave *wave)
{
	FlashJoinInput *input = wave->nearest->block_join.input;
	FlashPiece *piece = wave->replies->piece;

	wave->stretches = palloc0(wave->count * sizeof(Stretch));
	for (size_t size = advance(wave); size > 0; size = advance(wave))
	{
		FlashSortItem *tags = piece->known ? tag_positions(wave, size) : NULL;
		size_t presumed = tags ? flash_piece_presume(input, piece, tags, size) : 0;

		if (input->terms.exact)
			measure_wave(wave, size);
		if (tags)
		{
			flash_piece_confirm(input, piece, tags, presumed);
			pfree(tags);
		}
	}
}

/* Lets the wave have as many of the replies as there is room for, with their questions' values. */
static void
take_replies(Wave *wave, uint32 most)
{
	FlashJoinInput *input = wave->nearest->block_join.input;
	size_t bytes = 0;
	size_t matches = 0;

	if (input->terms.exact)
		wave->aims = flash_alloc(most * sizeof(FlashExact));
	for (; wave->count < most && bytes < input->resources.memory / 2; wave->count++)
	{
		const FlashBlockReply *reply = &wave->replies[wave->count];
		const FlashBatchQuery *question = reply->question;

		if (matches > 0 && matches + reply->count > MAX_WAVE_SIZE)
			break;
		matches += reply->count;
		if (!input->terms.exact || reply->count == 0)
			continue;
		wave->aims[wave->count] = question->row == FLASH_NO_ROW
									  ? flash_given_value(input->values, question->value)
									  : flash_copied_value(input->values, question->row);
		bytes += flash_exact_size(&wave->aims[wave->count]);
	}
}

static void
study(FlashBlockJoin *block_join, const FlashBlockReply *replies, uint32 count)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash wave", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (uint32 done = 0; done < count;)
	{
		Wave wave = {(Nearest *) block_join, replies + done};

		take_replies(&wave, count - done);
		run_waves(&wave);
		done += wave.count;
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static bool
consume(FlashBlockJoin *block_join, const FlashBlockReply *reply)
{
	const Nearest *nearest = (Nearest *) block_join;

	return nearest->counts[reply->number] == nearest->k &&
		   reply->frontier >= reply->question->limit;
}

static void
prefetch_keys(const Nearest *nearest, const FlashBatchQuery *question, uint32 number)
{
	const NullableDatum *keys = nearest->block_join.input->rowset->keys;
	const FlashNeighbour *neighbours = nearest->neighbours + (size_t) number * nearest->k;

	if (question->row != FLASH_NO_ROW)
		__builtin_prefetch(&keys[question->row]);
	for (uint32 i = 0; i < nearest->counts[number]; i++)
		__builtin_prefetch(&keys[neighbours[i].row]);
}

static void
conclude(FlashBlockJoin *block_join, const FlashBatchQuery *questions, uint32 count)
{
	Nearest *nearest = (Nearest *) block_join;

	for (uint32 i = 0; i < count; i++)
	{
		/* Sinks look up the keys. */
		if (i + QUESTIONS_AHEAD < count)
			prefetch_keys(nearest, &questions[i + QUESTIONS_AHEAD], i + QUESTIONS_AHEAD);
		CHECK_FOR_INTERRUPTS();
		nearest->sink(nearest->argument, &questions[i],
					  nearest->neighbours + (size_t) i * nearest->k, nearest->counts[i]);
		nearest->counts[i] = 0;
	}
}

/* Bounds are loose, so more rows than k have to be measured. */
static uint32
first_wanted(const FlashJoinInput *input, uint32 k)
{
	if (!input->terms.exact || input->piece_count == 0)
		return k;
	if (flash_join_input_shape(input)->kind == FLASH_DENSE)
		return k + k / 2 + DENSE_SPARE_ROWS;
	return k + k / 2 + flash_family(flash_join_input_shape(input))->first_wanted;
}

void
flash_find_nearest(FlashJoinInput *input, FlashSupply *supply, uint32 k, FlashNeighbourSink sink,
				   void *argument)
{
	Nearest nearest = {.k = Max(1, Min(k, input->findable)), .sink = sink, .argument = argument};
	uint32 block_size;

	nearest.block_join = (FlashBlockJoin){.input = input,
										  .wanted = first_wanted(input, nearest.k),
										  .kept = nearest.k,
										  .question_size = nearest.k * sizeof(FlashNeighbour),
										  .study = study,
										  .consume = consume,
										  .conclude = conclude};
	block_size = flash_block_join_block_size(&nearest.block_join);
	nearest.counts = palloc0(block_size * sizeof(uint32));
	nearest.neighbours = flash_alloc(block_size * nearest.block_join.question_size);

	flash_block_join_run(&nearest.block_join, supply);
}
