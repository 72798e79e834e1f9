/*
 * inverted_join.c
 *	  Checks joins on inverted lists, and the distances of pairs, against the exact distances of all
 *	  rows.
 */
#include <stdlib.h>

#include "core/build/derive.h"
#include "core/join/join.h"
#include "core/join/measure_pairs.h"
#include "core/util/host.h"
#include "core/util/sort.h"
#include "core/values/exact.h"
#include "core/values/sparse.h"
#include "support/unit.h"

#define QUERIES 12

typedef struct TableSpec
{
	FlashKind kind;
	uint32_t rows;
	uint32_t max_length;
	uint32_t vocabulary;
	uint32_t weights; /* the number of different ones, or 0 for any */
} TableSpec;

typedef struct Table
{
	TableSpec spec;
	FlashSegment segment;
	FlashExact *values; /* by slot; the last QUERIES are in no row */
	const FlashFeatures **features;
	uint32_t *allowed;
} Table;

static const FlashResources ample = {NULL, 2, (size_t) 1 << 30};

/* With so little memory, the longer queries are left to the caller's thread. */
static const FlashResources scarce = {NULL, 2, 1800};

static float
draw_weight(const TableSpec *spec)
{
	if (spec->weights > 0)
		return (float) (1 + unit_random() % spec->weights);
	return (float) (unit_normal() * pow(10, unit_uniform() < 0.02 ? 60 * unit_uniform() - 30 : 0));
}

/* Low keys are common and high ones are rare.  A few values are empty. */
static void
draw_value(Table *table, size_t slot)
{
	const TableSpec *spec = &table->spec;
	uint32_t count = unit_uniform() < 0.01 ? 0 : 1 + unit_random() % spec->max_length;
	int64_t *keys = flash_alloc(count * sizeof(int64_t));
	uint32_t *indices = flash_alloc(count * sizeof(uint32_t));
	float *numbers = flash_alloc(count * sizeof(float));
	FlashFeatures *features = flash_alloc(flash_features_room(count));

	for (uint32_t i = 0; i < count; i++)
		keys[i] = (int64_t) (spec->vocabulary * pow(unit_uniform(), 2));
	count = flash_sort_distinct(keys, count);
	for (uint32_t i = 0; i < count; i++)
	{
		indices[i] = (uint32_t) keys[i];
		numbers[i] = draw_weight(spec);
	}
	(void) flash_encode_features(
		spec->kind, &(FlashValue){count, numbers, indices, (uint64_t *) keys}, features);
	table->features[slot] = features;
	table->values[slot] =
		(FlashExact){count, sizeof(uint32_t), indices, spec->kind == FLASH_SET ? NULL : numbers,
					 flash_sparse_squares(numbers, count)};
	flash_free(keys);
}

static void
build_segment(Table *table)
{
	const TableSpec *spec = &table->spec;
	FlashShape shape = {spec->kind, spec->kind == FLASH_SET ? FLASH_SET_BINS : spec->vocabulary, 1};
	FlashFeatureTotals totals = {0};
	FlashSegmentHeader header;
	size_t size;

	for (size_t slot = 0; slot < spec->rows; slot++)
		(void) flash_count_features(&totals, table->features[slot]);
	header =
		flash_plan_segment(&(FlashSegmentOptions){flash_features_shape(shape)}, spec->rows, totals);
	size = flash_segment_layout(&header).size;
	CHECK(flash_segment_open(&table->segment, memcpy(calloc(1, size), &header, sizeof(header)),
							 size));

	totals = (FlashFeatureTotals){0};
	for (size_t slot = 0; slot < spec->rows; slot++)
	{
		const FlashFeatures *features = table->features[slot];
		FlashRow *row = flash_segment_row(&table->segment, slot);

		memcpy(table->segment.features + totals.size, features, flash_features_size(features));
		*row = (FlashRow){slot, flash_count_features(&totals, features)};
		memcpy(flash_row_hash(row), features, sizeof(FlashFeatures));
	}
	flash_segment_derive(&table->segment, &ample);
}

static Table
make_table(TableSpec spec)
{
	Table table = {spec, .values = flash_alloc((spec.rows + QUERIES) * sizeof(FlashExact)),
				   .features = flash_alloc((spec.rows + QUERIES) * sizeof(FlashFeatures *)),
				   .allowed = flash_alloc(flash_bitmap_size(spec.rows))};

	for (size_t slot = 0; slot < spec.rows + QUERIES; slot++)
		draw_value(&table, slot);
	for (size_t word = 0; word < flash_bitmap_size(spec.rows) / sizeof(uint32_t); word++)
		table.allowed[word] = unit_sparse_bits();
	build_segment(&table);
	return table;
}

static int
compare_matches(const void *a, const void *b)
{
	double left = ((const FlashMatch *) a)->distance;
	double right = ((const FlashMatch *) b)->distance;

	return (left > right) - (left < right);
}

static bool
may_find(const FlashJoin *join, const FlashJoinQuery *query, FlashMatch match)
{
	return match.distance <= query->limit && match.row != query->self &&
		   flash_is_allowed(join->allowed.bitmap, match.row) &&
		   !(join->looks_ahead && query->self != FLASH_NO_ROW && match.row < query->self);
}

/* The distance of each row from one query, and the rows in that order, without those at NaN. */
typedef struct Truth
{
	double *distances;
	FlashMatch *nearest;
	uint32_t count;
} Truth;

static Truth
find_truth(const Table *table, FlashMetric metric, size_t slot)
{
	uint32_t rows = table->spec.rows;
	Truth truth = {flash_alloc(rows * sizeof(double)), flash_alloc(rows * sizeof(FlashMatch))};

	for (uint32_t row = 0; row < rows; row++)
	{
		truth.distances[row] = flash_exact_distance(
			metric, &table->values[flash_segment_row(&table->segment, row)->slot],
			&table->values[slot]);
		if (!isnan(truth.distances[row]))
			truth.nearest[truth.count++] = (FlashMatch){truth.distances[row], .row = row};
	}
	qsort(truth.nearest, truth.count, sizeof(FlashMatch), compare_matches);
	return truth;
}

/* Rows that tie may stand in for each other, so only the distances are compared in order. */
static bool
is_right(const FlashJoin *join, const FlashMatches *found, uint32_t number, const Truth *truth)
{
	const FlashJoinQuery *query = &join->queries[number];
	const FlashMatch *first = found->matches + found->starts[number];
	const FlashMatch *end = found->matches + found->starts[number + 1];
	const FlashMatch *match = first;
	double tolerance = join->recall < 1 && join->kept > 0 ? FLASH_TIE_TOLERANCE : 0;

	for (const FlashMatch *true_match = truth->nearest; true_match < truth->nearest + truth->count;
		 true_match++)
	{
		if (!may_find(join, query, *true_match))
			continue;

		/* The frontier must not be nearer than the last match, or the caller would ask again. */
		if (match == end)
			return end - first == join->wanted && found->frontiers[number] == end[-1].distance;
		if (!may_find(join, query, *match) || match->distance != truth->distances[match->row] ||
			match->bound != match->distance ||
			match->distance - fabs(match->distance) * tolerance > true_match->distance ||
			(match > first && match[-1].distance == match->distance && match[-1].row >= match->row))
			return false;
		match++;
	}
	return match == end && (end - first == join->wanted || found->frontiers[number] == INFINITY);
}

static void
check_variant(const Table *table, FlashJoin join, const Truth *truths, uint32_t variant)
{
	static const uint32_t wanted[] = {1, 10, 300, 100000};
	FlashJoinQuery queries[QUERIES];
	FlashMatches found;

	join.wanted = wanted[variant % LENGTH(wanted)];
	join.kept = unit_random() % 2 * join.wanted;
	join.recall = unit_random() % 2 ? 1 : 0.9;
	join.looks_ahead = unit_random() % 3 == 0;
	join.allowed.bitmap = unit_random() % 3 == 0 ? table->allowed : NULL;

	/* A limit is the very distance of some row, or just less. */
	for (uint32_t i = 0; i < QUERIES; i++)
	{
		queries[i] = join.queries[i];
		if (truths[i].count > 0 && (unit_random() % 2 || join.wanted > table->spec.rows))
			queries[i].limit =
				truths[i].nearest[unit_random() % FLASH_MIN(truths[i].count, 100)].distance;
		if (queries[i].limit < INFINITY && unit_random() % 2)
			queries[i].limit = nextafter(queries[i].limit, -INFINITY);
	}
	join.queries = queries;

	found = flash_join(&join, variant % 3 == 0 ? &scarce : &ample);
	CHECK(found.is_exact);
	for (uint32_t i = 0; i < QUERIES; i++)
		CHECK_THAT(is_right(&join, &found, i, &truths[i]),
				   "vocabulary %u, metric %d, variant %u, query %u", table->spec.vocabulary,
				   join.metric, variant, i);
	flash_matches_free(&found);
}

static void
check_pairs(const Table *table, const FlashJoin *join, const Truth *truths)
{
	FlashFeaturePair pairs[QUERIES * 100];
	double distances[LENGTH(pairs)];
	uint32_t rows[LENGTH(pairs)];
	uint32_t wrong = 0;

	for (size_t i = 0; i < LENGTH(pairs); i++)
	{
		rows[i] = unit_random() % table->spec.rows;
		pairs[i] = (FlashFeaturePair){join->queries[i / 100].features,
									  flash_segment_features(&table->segment, rows[i])};
	}
	flash_measure_pairs(&(FlashFeaturePairs){table->segment.header->shape, join->metric,
											 LENGTH(pairs), pairs, distances},
						&ample);
	for (size_t i = 0; i < LENGTH(pairs); i++)
	{
		double distance = truths[i / 100].distances[rows[i]];

		wrong += isnan(distance) ? !isnan(distances[i]) : distances[i] != distance;
	}
	CHECK_EQUAL(wrong, 0);
}

/* Half of the queries are rows. */
static void
check_metric(const Table *table, FlashMetric metric)
{
	FlashJoinQuery queries[QUERIES];
	Truth truths[QUERIES];
	FlashJoin join = {&table->segment, .metric = metric, .count = QUERIES, .queries = queries};

	for (uint32_t i = 0; i < QUERIES; i++)
	{
		uint32_t row = i % 2 ? unit_random() % table->spec.rows : FLASH_NO_ROW;
		size_t slot = i % 2 ? flash_segment_row(&table->segment, row)->slot : table->spec.rows + i;

		queries[i] = (FlashJoinQuery){flash_features_hash(table->features[slot]), row, INFINITY,
									  table->features[slot]};
		truths[i] = find_truth(table, metric, slot);
	}
	for (uint32_t variant = 0; variant < 16; variant++)
		check_variant(table, join, truths, variant);
	check_pairs(table, &join, truths);

	for (uint32_t i = 0; i < QUERIES; i++)
	{
		flash_free(truths[i].distances);
		flash_free(truths[i].nearest);
	}
}

int
main(void)
{
	static const TableSpec specs[] = {
		{FLASH_SET, 1, 3, 5},
		{FLASH_SET, 17000, 5, 30},	   /* tags, with many ties and copies */
		{FLASH_SET, 9000, 3, 1 << 30}, /* rows that share nothing */
		{FLASH_SET, 9000, 40, 2000},
		{FLASH_SET, 100, 6000, 8000}, /* distances that a float cannot tell apart */
		{FLASH_SPARSE, 9000, 5, 31, 2},
		{FLASH_SPARSE, 1000, 3, 1 << 29, 1},
		{FLASH_SPARSE, 9000, 20, 500},
	};

	for (size_t i = 0; i < LENGTH(specs); i++)
	{
		Table table = make_table(specs[i]);

		for (FlashMetric metric = FLASH_L2; metric <= FLASH_CONTAINMENT; metric++)
			if (flash_is_set_metric(metric) == (specs[i].kind == FLASH_SET))
				check_metric(&table, metric);
	}
	return unit_finish();
}
