/*
 * checked_join.c
 *	  A checked join returns the rows of the least rank, with the operator's distances.
 */
#include <stdlib.h>

#include "core/util/host.h"
#include "core/values/exact.h"
#include "support/sample.h"
#include "support/unit.h"

#define FEATURES 40
#define QUERIES 60
#define K 10
#define RECALL 0.9
#define ROUNDING 1e-3

/* Further rounds with this little memory are split into parts. */
static const FlashResources resources = {NULL, 2};

/* The queries of a join, and for each of them what is known about every row. */
typedef struct Truth
{
	FlashJoinQuery queries[QUERIES];
	double *distances[QUERIES];
	FlashMatches by_codes;
} Truth;

static FlashExact
decode(const FlashSegment *segment, const FlashFeatures *features, uint64_t *room)
{
	FlashValue value = flash_decode_features(&segment->header->shape, features, room);
	FlashExact exact = {value.count, sizeof(uint32_t), value.indices, value.numbers};

	if (segment->header->shape.kind == FLASH_SET)
		return (FlashExact){value.count, sizeof(uint64_t), value.elements};
	for (uint32_t i = 0; i < value.count; i++)
		exact.squares += (double) value.numbers[i] * value.numbers[i];
	return exact;
}

static double *
measure_all(const FlashSegment *segment, FlashMetric metric, const FlashFeatures *features)
{
	double *distances = flash_alloc(segment->header->rows * sizeof(double));
	uint64_t query_room[FEATURES];
	uint64_t row_room[FEATURES];
	FlashExact query = decode(segment, features, query_room);

	for (uint32_t row = 0; row < segment->header->rows; row++)
	{
		FlashExact value = decode(segment, flash_segment_features(segment, row), row_room);

		distances[row] = flash_exact_distance(metric, &value, &query);
	}
	return distances;
}

/* Every third query is from outside the segment. */
static Truth
find_truth(const Sample *sample, FlashMetric metric, double recall)
{
	FlashJoinQuery without_features[QUERIES];
	FlashJoin join = {
		&sample->segment,			{0}, metric, recall, .wanted = UINT32_MAX, .count = QUERIES,
		.queries = without_features};
	Truth truth;

	for (uint32_t n = 0; n < QUERIES; n++)
	{
		truth.queries[n] = sample_join_query(
			sample, n % 3 == 2 ? FLASH_NO_ROW : n * sample->spec.rows / QUERIES, sample_draw);
		truth.distances[n] = measure_all(&sample->segment, metric, truth.queries[n].features);
		without_features[n] = (FlashJoinQuery){truth.queries[n].hash, FLASH_NO_ROW, INFINITY};
	}
	truth.by_codes = flash_join(&join, &resources);
	CHECK(!truth.by_codes.is_exact);
	return truth;
}

static int
compare_matches(const void *left, const void *right)
{
	const FlashMatch *a = left;
	const FlashMatch *b = right;

	return a->bound != b->bound ? (a->bound > b->bound) - (a->bound < b->bound)
								: (a->row > b->row) - (a->row < b->row);
}

/* Lists all the rows that a query may find by their ranks, and returns their number. */
static size_t
rank_rows(const FlashJoin *join, const Truth *truth, uint32_t n, FlashMatch *ranked)
{
	const FlashJoinQuery *query = &join->queries[n];
	size_t count = 0;

	for (size_t i = truth->by_codes.starts[n]; i < truth->by_codes.starts[n + 1]; i++)
	{
		FlashMatch match = truth->by_codes.matches[i];

		match.distance = truth->distances[n][match.row];
		match.bound = fmax(match.bound, match.distance);
		if (match.bound <= query->limit && flash_is_allowed(join->allowed.bitmap, match.row) &&
			match.row != query->self &&
			!(join->looks_ahead && query->self != FLASH_NO_ROW && match.row < query->self))
			ranked[count++] = match;
	}
	qsort(ranked, count, sizeof(FlashMatch), compare_matches);
	return count;
}

static void
check_ranks(const FlashJoin *join, const Truth *truth)
{
	FlashMatch *ranked = flash_alloc(join->segment->header->rows * sizeof(FlashMatch));
	FlashMatches found = flash_join(join, &resources);

	CHECK(found.is_exact && found.starts[QUERIES] > 0);
	for (uint32_t n = 0; n < QUERIES; n++)
	{
		const FlashMatch *matches = found.matches + found.starts[n];
		size_t all = rank_rows(join, truth, n, ranked);
		size_t count = FLASH_MIN(all, join->wanted);
		bool ties_with_all =
			join->metric == FLASH_INNER_PRODUCT && join->queries[n].hash->norm == 0;
		bool is_right = found.starts[n + 1] - found.starts[n] == count;

		for (size_t i = 0; i < count && is_right; i++)
			is_right = (matches[i].row == ranked[i].row || ties_with_all) &&
					   matches[i].bound == ranked[i].bound &&
					   matches[i].distance == ranked[i].distance;
		if (count < all)
			is_right &= found.frontiers[n] == ranked[count - 1].bound;
		else if (count < join->wanted)
			is_right &= found.frontiers[n] == INFINITY;
		CHECK_THAT(is_right, "query %u for %u of %u rows, by metric %d at recall %g", n,
				   join->wanted, join->segment->header->rows, join->metric, join->recall);
	}
	flash_matches_free(&found);
	flash_free(ranked);
}

/* A true neighbour is lost if it is no match, although it is nearer than the frontier. */
static void
check_recall(const FlashJoin *join, const Truth *truth)
{
	FlashMatches found = flash_join(join, &resources);
	double lost = 0;

	for (uint32_t n = 0; n < QUERIES; n++)
	{
		for (uint32_t row = 0; row < join->segment->header->rows; row++)
			lost += truth->distances[n][row] < found.frontiers[n] && row != join->queries[n].self;
		for (size_t i = found.starts[n]; i < found.starts[n + 1]; i++)
		{
			FlashMatch match = found.matches[i];

			CHECK(match.distance == truth->distances[n][match.row]);
			lost -= match.distance < found.frontiers[n];
		}
	}
	CHECK_THAT(lost <= (1 - join->recall) * QUERIES * K, "%g lost by metric %d at recall %g", lost,
			   join->metric, join->recall);
	flash_matches_free(&found);
}

static void
check_metric(const Sample *sample, FlashMetric metric, double recall)
{
	Truth truth = find_truth(sample, metric, recall);
	FlashJoin join = {&sample->segment, {0},	   metric,			 recall,
					  .wanted = K,		.kept = K, .count = QUERIES, .queries = truth.queries};

	check_ranks(&join, &truth);
	check_recall(&join, &truth);

	/* The bounds then allow for an operator that rounds, but the distances stay exact. */
	join.rounding = ROUNDING;
	check_recall(&join, &truth);
	join.rounding = 0;

	join.wanted = join.kept = 1;
	join.allowed.bitmap = sample->spec.rows > QUERIES ? sample_bitmap(sample) : NULL;
	check_ranks(&join, &truth);

	/* Some queries have a limit that is exactly a row's distance, and the others have none. */
	for (uint32_t n = 0; n < QUERIES; n += 2)
		truth.queries[n].limit =
			fmin(truth.distances[n][unit_random() % sample->spec.rows], INFINITY);
	join.wanted = 150;
	join.kept = 0;
	join.looks_ahead = true;
	join.allowed.bitmap = NULL;
	check_ranks(&join, &truth);
}

int
main(void)
{
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_CONTAINMENT; metric++)
	{
		FlashKind kind =
			metric == FLASH_JACCARD || metric == FLASH_CONTAINMENT ? FLASH_SET : FLASH_SPARSE;
		SampleSpec spec = {FEATURES, 1500, 10, true, .kind = kind, .has_features = true};
		Sample *sample = sample_make(spec);

		check_metric(sample, metric, RECALL);
		check_metric(sample, metric, 1);

		spec.rows = 7;
		check_metric(sample_make(spec), metric, 1);
	}
	return unit_finish();
}
