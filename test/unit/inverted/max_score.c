/*
 * max_score.c
 *	  A search of inverted lists finds what measuring every row does, whatever the data.
 */
#include "core/inverted/max_score.h"

#include <stdlib.h>

#include "core/build/derive.h"
#include "core/util/host.h"
#include "core/util/sort.h"
#include "core/values/exact.h"
#include "core/values/sparse.h"
#include "support/unit.h"

#define MAX_COUNT 160
#define QUERIES 10

typedef enum Weights
{
	NONE,
	ONES,
	POSITIVE,
	SIGNED,
	EXTREME /* with norms from the least float to the greatest */
} Weights;

typedef struct Spec
{
	Weights weights;
	uint32_t rows;
	uint32_t vocabulary;
	uint32_t most;	   /* features of a row */
	bool is_secondary; /* the lists are beside LSH tables */
} Spec;

typedef struct Value
{
	FlashValue value;
	int64_t keys[MAX_COUNT];
	uint32_t indices[MAX_COUNT];
	float numbers[MAX_COUNT];
} Value;

typedef struct Subject
{
	Spec spec;
	FlashShape shape; /* of the features */
	FlashSegmentOptions options;
	Value *values; /* by slot */
	FlashSegment segment;
} Subject;

/* The keys follow Zipf's law. */
static void
draw(const Spec *spec, uint32_t most, Value *drawn)
{
	uint32_t count = unit_random() % (most + 1);
	double scale = spec->weights == EXTREME ? pow(10, 80 * unit_uniform() - 43) : 1;

	for (uint32_t i = 0; i < count; i++)
		drawn->keys[i] = (int64_t) pow(spec->vocabulary, unit_uniform()) - 1;
	count = flash_sort_distinct(drawn->keys, count);
	for (uint32_t i = 0; i < count; i++)
	{
		double sign = spec->weights >= SIGNED && unit_random() % 4 == 0 ? -1 : 1;

		drawn->indices[i] = (uint32_t) drawn->keys[i];
		drawn->numbers[i] =
			spec->weights == ONES ? 1 : (float) (sign * scale * (0.1 + unit_uniform()));
	}
	drawn->value = (FlashValue){count, drawn->numbers, drawn->indices, (uint64_t *) drawn->keys,
								spec->vocabulary};
}

static FlashSegment
build(const Subject *subject, FlashResources resources)
{
	const FlashShape *shape = &subject->shape;
	uint32_t rows = subject->spec.rows;
	FlashHash **hashes = calloc(rows, sizeof(FlashHash *));
	FlashFeatureTotals totals = {0};
	FlashSegmentHeader header;
	FlashSegment segment;
	size_t size;

	for (uint32_t row = 0; row < rows; row++)
	{
		hashes[row] = flash_make_hash(shape, &subject->values[row].value);
		(void) flash_count_features(&totals, flash_hash_features(hashes[row]));
	}
	header = flash_plan_segment(&subject->options, rows, totals);
	size = flash_segment_layout(&header).size;
	CHECK(flash_segment_open(&segment, memcpy(calloc(size, 1), &header, sizeof(header)), size));

	totals = (FlashFeatureTotals){0};
	for (uint32_t row = 0; row < rows; row++)
	{
		FlashRow *entry = flash_segment_row(&segment, row);

		entry->slot = row;
		entry->features = flash_count_features(&totals, flash_hash_features(hashes[row]));
		memcpy(flash_row_hash(entry), hashes[row], sizeof(FlashHash));
		memcpy((void *) flash_segment_features(&segment, row), hashes[row],
			   flash_size_of_hash(shape, hashes[row]));
		flash_free(hashes[row]);
	}
	free(hashes);
	flash_segment_derive(&segment, &resources);
	return segment;
}

static FlashExact
exact_form(const Subject *subject, const Value *value)
{
	uint32_t count = value->value.count;

	if (subject->spec.weights == NONE)
		return (FlashExact){count, sizeof(int64_t), value->keys};
	return (FlashExact){count, sizeof(int32_t), value->indices, value->numbers,
						flash_sparse_squares(value->numbers, count)};
}

/* Ranks all rows, and checks that each key stands for the row's distance. */
static FlashCandidate *
rank_rows(const Subject *subject, const FlashQuery *query, const Value *value)
{
	const FlashSegment *segment = &subject->segment;
	FlashCandidate *ranking = calloc(subject->spec.rows, sizeof(FlashCandidate));
	FlashExact wanted = exact_form(subject, value);
	uint32_t wrong = 0;

	for (uint32_t row = 0; row < subject->spec.rows; row++)
	{
		float key = flash_features_key(query, flash_segment_features(segment, row));
		FlashExact other =
			exact_form(subject, &subject->values[flash_segment_row(segment, row)->slot]);
		double distance = flash_exact_distance(query->terms.metric, &other, &wanted);
		double bound = flash_key_distance(query, key);

		ranking[row] = (FlashCandidate){row, key, key};
		wrong += bound > distance || (subject->spec.weights != EXTREME && distance - bound > 0.01);
	}
	CHECK_EQUAL(wrong, 0);
	qsort(ranking, subject->spec.rows, sizeof(FlashCandidate), unit_compare_candidates);
	return ranking;
}

static FlashListScope
draw_scope(uint32_t rows, const FlashCandidate *ranking, uint32_t *bitmap)
{
	double share = unit_random() % 2 ? 0.5 : 0.002;
	uint32_t hole = unit_random() % rows;

	if (unit_random() % 2)
		return (FlashListScope){.self = FLASH_NO_ROW};
	for (uint32_t row = 0; row < rows; row++)
		flash_set_allowed(bitmap, row, row - hole > rows / 2 && unit_uniform() < share);
	return (FlashListScope){{unit_random() % 2 ? bitmap : NULL},
							unit_random() % 2 * (unit_random() % rows),
							(uint32_t) ranking[0].row};
}

/*
 * The lists go by a row's distance, and in two cases its key is less than that of a nearer row: if
 * its norm is too small for a float, or so small that it only changes how a Euclidean key is
 * rounded.
 */
static bool
may_be_left_out(const FlashListQuery *lists, const FlashCandidate *candidate)
{
	return flash_segment_norm(lists->segment, candidate->row) == FLT_MIN ||
		   (lists->query->terms.metric == FLASH_L2 && candidate->key == nextafterf(1, 0));
}

static void
check_search(const Subject *subject, const FlashListQuery *lists, const FlashCandidate *ranking,
			 size_t wanted, float limit)
{
	uint32_t rows = subject->spec.rows;
	uint32_t *bitmap = calloc(flash_bitmap_size(rows), 1);
	FlashListScope scope = draw_scope(rows, ranking, bitmap);
	size_t agreed = 0;
	bool is_right = true;
	FlashTopK best;

	flash_topk_init(&best, wanted, limit);
	(void) flash_search_lists(lists, &scope, &best);
	flash_heap_sort(best.candidates, best.count);

	for (const FlashCandidate *next = ranking;
		 next < ranking + rows && next->key <= limit && agreed < wanted; next++)
	{
		if (next->row < scope.first_row || next->row == scope.self ||
			!flash_is_allowed(scope.allowed.bitmap, (uint32_t) next->row))
			continue;
		if (agreed < best.count && best.candidates[agreed].row == next->row &&
			best.candidates[agreed].key == next->key)
			agreed++;
		else
			is_right &= may_be_left_out(lists, next);
	}
	CHECK_THAT(is_right && agreed == best.count,
			   "weights %d, metric %u, k %zu, limit %g: %zu of %zu agree", subject->spec.weights,
			   lists->query->terms.metric, wanted, limit, agreed, best.count);
	flash_free(best.candidates);
	free(bitmap);
}

static void
check_query(const Subject *subject, const Value *value, FlashMetric metric)
{
	static const size_t sizes[] = {1, 12, 300};
	FlashListTerm terms[MAX_COUNT];
	FlashCandidate *ranking;
	FlashListQuery lists;
	FlashQuery query;

	flash_query_prepare(&query, &subject->shape, &value->value, metric, 1);
	if (metric == FLASH_COSINE && value->value.count == 0)
		return;
	ranking = rank_rows(subject, &query, value);
	lists = flash_list_query(&subject->segment, &query, terms);

	for (size_t i = 0; i < LENGTH(sizes); i++)
	{
		check_search(subject, &lists, ranking, sizes[i], INFINITY);
		check_search(subject, &lists, ranking, sizes[i],
					 ranking[unit_random() % FLASH_MIN(100, subject->spec.rows)].key);
	}
	if (subject->spec.rows < FLASH_LIST_WINDOW)
		check_search(subject, &lists, ranking, subject->spec.rows + 1, INFINITY);
	free(ranking);
}

static void
test_searches(const Subject *subject)
{
	bool has_sets = subject->spec.weights == NONE;
	FlashSimd best_simd = flash_simd;

	for (uint32_t n = 0; n < QUERIES; n++)
	{
		const Value *value = &subject->values[unit_random() % subject->spec.rows];
		Value drawn;

		/* The queries are empty, short, long, or copies of rows. */
		draw(&subject->spec, n == 0 ? 0 : n % 3 == 1 ? 4 : MAX_COUNT, &drawn);
		flash_simd = n % (best_simd + 1);
		for (FlashMetric metric = FLASH_L2; metric <= FLASH_CONTAINMENT; metric++)
			if (flash_is_set_metric(metric) == has_sets)
				check_query(subject, n % 3 == 2 ? value : &drawn, metric);
	}
	flash_simd = best_simd;
}

static void
test_spec(Spec spec)
{
	FlashShape shape = spec.weights == NONE ? (FlashShape){FLASH_SET, FLASH_SET_BINS}
											: (FlashShape){FLASH_SPARSE, spec.vocabulary};
	Subject subject = {spec,
					   flash_features_shape(shape),
					   {spec.is_secondary ? shape : flash_features_shape(shape)},
					   calloc(spec.rows, sizeof(Value))};
	FlashSegment other;

	for (uint32_t row = 0; row < spec.rows; row++)
		draw(&spec, spec.most, &subject.values[row]);
	subject.segment = build(&subject, (FlashResources){NULL, 1, (size_t) 1 << 30});
	test_searches(&subject);

	other = build(&subject, (FlashResources){NULL, 3, 1});
	CHECK_EQUAL(unit_checksum(other.header, other.layout.size),
				unit_checksum(subject.segment.header, subject.segment.layout.size));
	free(other.header);
	free(subject.segment.header);
	free(subject.values);
}

int
main(void)
{
	static const Spec specs[] = {
		{NONE, 1, 10, 3},
		{NONE, 500, 1000000, 40},
		{NONE, 2 * FLASH_LIST_WINDOW, 30, 4},
		{NONE, 2 * FLASH_LIST_WINDOW + 777, 100000, MAX_COUNT},
		{ONES, 2 * FLASH_LIST_WINDOW + 1, 50, 5},
		{POSITIVE, 3 * FLASH_LIST_WINDOW - 1, 1000000, 30},
		{SIGNED, 700, 100, 20},
		{SIGNED, 2 * FLASH_LIST_WINDOW + 5, 2000, 30},
		{SIGNED, FLASH_LIST_WINDOW + 5, 2000, 30, true},
		{EXTREME, 2 * FLASH_LIST_WINDOW + 5, 300, 10},
	};

	for (size_t i = 0; i < LENGTH(specs); i++)
		test_spec(specs[i]);
	return unit_finish();
}
