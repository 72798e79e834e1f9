/*
 * nearest.c
 *	  Measures matches in the order of their bounds, until none can be nearer than the kth.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/host.h"
#include "index/nearest.h"

typedef struct Nearest
{
	FlashSurvey survey;
	uint32 k;
	uint32 *counts;				/* for each question of a block */
	FlashNeighbour *neighbours; /* k for each, in order */
	FlashNeighbourSink sink;
	void *argument;
} Nearest;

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

static bool
consume(FlashSurvey *survey, const FlashReply *reply)
{
	Nearest *nearest = (Nearest *) survey;
	const FlashCorpus *corpus = survey->corpus;
	FlashQuestion *question = reply->question;
	uint32 k = nearest->k;
	FlashNeighbour *kept = nearest->neighbours + (size_t) reply->number * k;
	uint32 *count = &nearest->counts[reply->number];

	/* A row that the last round missed must not be skipped while there is room for it. */
	double seen = *count == k ? question->seen : -INFINITY;

	for (const FlashMatch *match = reply->matches; match < reply->matches + reply->count; match++)
	{
		FlashNeighbour new = {match->distance, reply->piece->rows[match->row]};

		CHECK_FOR_INTERRUPTS();
		if (*count == k && match->bound >= question->limit)
			break;
		if (match->bound < seen)
			continue;
		if (corpus->terms.exact)
			new.distance = flash_measure_row(corpus->values, new.row);
		if (new.distance <= question->limit)
			offer(kept, count, k, new);
		if (*count == k)
			question->limit = kept[k - 1].distance;
	}
	return *count == k && reply->frontier >= question->limit;
}

static void
conclude(FlashSurvey *survey, const FlashQuestion *questions, uint32 count)
{
	Nearest *nearest = (Nearest *) survey;

	for (uint32 i = 0; i < count; i++)
	{
		nearest->sink(nearest->argument, &questions[i],
					  nearest->neighbours + (size_t) i * nearest->k, nearest->counts[i]);
		nearest->counts[i] = 0;
	}
}

/* Bounds are loose, so more rows than k have to be measured. */
static uint32
first_wanted(const FlashCorpus *corpus, uint32 k)
{
	if (!corpus->terms.exact || corpus->piece_count == 0)
		return k;
	return k + k / 2 + flash_family(flash_corpus_shape(corpus))->first_wanted;
}

void
flash_find_nearest(FlashCorpus *corpus, FlashSupply *supply, uint32 k, FlashNeighbourSink sink,
				   void *argument)
{
	Nearest nearest = {.k = Max(1, Min(k, corpus->findable)), .sink = sink, .argument = argument};
	uint32 block_size;

	nearest.survey = (FlashSurvey){.corpus = corpus,
								   .wanted = first_wanted(corpus, nearest.k),
								   .kept = nearest.k,
								   .question_size = nearest.k * sizeof(FlashNeighbour),
								   .consume = consume,
								   .conclude = conclude};
	block_size = flash_survey_block_size(&nearest.survey);
	nearest.counts = palloc0(block_size * sizeof(uint32));
	nearest.neighbours = flash_alloc(block_size * nearest.survey.question_size);

	flash_survey_run(&nearest.survey, supply);
}
