/*
 * join.c
 *	  Checks joins against all pairs: exactly by keys, and by true distances at the recall.
 */
#include <stdlib.h>
#include <string.h>

#include "core/build/derive.h"
#include "core/join/join.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "support/unit.h"

#define K 10

/* Values of every kind are made from arrays of numbers: a set has the places that are not zero. */
typedef struct Table
{
	FlashShape shape;
	uint32_t rows;
	float *numbers; /* by slot */
	FlashSegment segment;
	FlashJoinQuery *queries; /* the rows themselves */
	uint32_t *allowed;
} Table;

static const FlashResources resources = {NULL, 2, (size_t) 1 << 30};

static void
hash_numbers(const FlashShape *shape, const float *x, FlashHash *hash)
{
	static float numbers[FLASH_MAX_WIDTH];
	static uint32_t indices[FLASH_MAX_WIDTH];
	static uint64_t elements[FLASH_MAX_WIDTH];
	FlashValue value = {0, numbers, indices, elements, shape->dimensions};

	for (uint32_t i = 0; i < shape->dimensions; i++)
	{
		numbers[value.count] = x[i];
		elements[value.count] = indices[value.count] = i;
		value.count += x[i] != 0 || shape->kind == FLASH_DENSE;
	}
	flash_hash(shape, &value, hash);
}

/*
 * A row is a copy of an earlier one with some numbers changed.  Awkward rows are zero, exact
 * copies, or scaled by a huge or tiny factor.
 */
static void
draw_row(const Table *table, size_t slot, bool is_awkward)
{
	size_t dimensions = table->shape.dimensions;
	float *x = table->numbers + slot * dimensions;
	const float *parent = table->numbers + (slot > 0 ? unit_random() % slot : 0) * dimensions;
	double luck = is_awkward ? unit_uniform() : 1;
	double change = slot < 20 || luck < 0.1 ? 1 : luck < 0.3 ? 0 : 0.3 * unit_uniform();
	double scale = luck < 0.02 ? 0 : luck < 0.05 ? pow(10, 60 * unit_uniform() - 30) : 1;

	for (size_t i = 0; i < dimensions; i++)
	{
		bool is_used = table->shape.kind == FLASH_DENSE || unit_uniform() < 0.2;

		x[i] = unit_uniform() < change ? (float) (is_used * scale * unit_normal()) : parent[i];
	}
}

static Table
make_table(FlashKind kind, uint32_t dimensions, uint32_t rows, FlashBuckets buckets,
		   bool is_awkward)
{
	Table table = {{kind, dimensions, unit_random()},
				   rows,
				   flash_alloc((size_t) rows * dimensions * sizeof(float)),
				   .queries = flash_alloc(rows * sizeof(FlashJoinQuery)),
				   .allowed = flash_alloc((rows / 32 + 1) * sizeof(uint32_t))};
	FlashSegmentHeader header =
		flash_segment_header(&(FlashSegmentOptions){table.shape, .buckets = buckets}, rows);
	size_t size = flash_segment_layout(&header).size;

	CHECK(
		flash_segment_open(&table.segment, memcpy(calloc(1, size), &header, sizeof(header)), size));
	for (size_t slot = 0; slot < rows; slot++)
	{
		draw_row(&table, slot, is_awkward);
		flash_segment_row(&table.segment, slot)->slot = slot;
		hash_numbers(&table.shape, table.numbers + slot * dimensions,
					 flash_segment_hash(&table.segment, slot));
	}
	flash_segment_derive(&table.segment, &resources);

	for (uint32_t row = 0; row < rows; row++)
		table.queries[row] =
			(FlashJoinQuery){flash_segment_hash(&table.segment, row), row, INFINITY};
	for (uint32_t word = 0; word <= rows / 32; word++)
		table.allowed[word] = unit_sparse_bits();
	return table;
}

static double
true_distance(const Table *table, FlashMetric metric, uint32_t a, uint32_t b)
{
	size_t dimensions = table->shape.dimensions;
	const float *x = table->numbers + flash_segment_row(&table->segment, a)->slot * dimensions;
	const float *y = table->numbers + flash_segment_row(&table->segment, b)->slot * dimensions;
	double xx = 0, yy = 0, xy = 0, apart = 0;

	for (size_t i = 0; i < dimensions; i++)
	{
		double u = metric == FLASH_JACCARD ? (double) (x[i] != 0) : x[i];
		double v = metric == FLASH_JACCARD ? (double) (y[i] != 0) : y[i];

		xx += u * u;
		yy += v * v;
		xy += u * v;
		apart += (u - v) * (u - v);
	}
	if (metric == FLASH_JACCARD)
		return apart > 0 ? apart / (apart + xy) : 0;
	return metric == FLASH_L2 ? sqrt(apart) : metric == FLASH_COSINE ? 1 - xy / sqrt(xx * yy) : -xy;
}

static size_t
count_of(const FlashMatches *found, size_t query)
{
	return found->starts[query + 1] - found->starts[query];
}

static bool
may_find(const FlashJoin *join, const FlashJoinQuery *query, uint32_t row)
{
	return flash_is_allowed(join->allowed.bitmap, row) && row != query->self &&
		   !(join->looks_ahead && row < query->self);
}

/*
 * Whether a query's matches are the first of those that it gets when it is joined alone and wants
 * every row.  No threshold rejects a row in such a join.
 */
static bool
is_start_of_all(const FlashJoin *join, const FlashMatches *found, uint32_t number)
{
	FlashJoinQuery query = {join->queries[number].hash, FLASH_NO_ROW, INFINITY};
	FlashJoin alone = {
		join->segment,		  {0},		  join->metric,		join->recall, join->trusts_estimates,
		.wanted = UINT32_MAX, .count = 1, .queries = &query};
	FlashMatches all = flash_join(&alone, &resources);
	const FlashMatch *next = found->matches + found->starts[number];
	double frontier = found->frontiers[number];
	bool is_right = true;
	size_t count = 0;

	for (const FlashMatch *match = all.matches; match < all.matches + all.starts[1]; match++)
	{
		if (!may_find(join, &join->queries[number], match->row) ||
			match->bound > join->queries[number].limit)
			continue;
		if (count < count_of(found, number))
			is_right &= next[count].row == match->row && next[count].bound == match->bound &&
						next[count].distance == match->distance;
		else
			is_right &= count >= join->wanted && match->bound >= frontier;
		count++;
	}
	flash_matches_free(&all);
	return is_right && count >= count_of(found, number);
}

/* With one cell, or a recall of 1, nothing is missed. */
static void
check_keys(FlashKind kind, uint32_t dimensions, uint32_t rows, FlashBuckets buckets)
{
	Table table = make_table(kind, dimensions, rows, buckets, true);
	FlashSimd best = flash_simd;

	for (uint32_t i = 0; i < 18; i++)
	{
		FlashJoin join = {&table.segment,
						  {i % 5 == 4 ? table.allowed : NULL},
						  kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3,
						  buckets == FLASH_BUCKETS_LEARNED || i % 7 == 6 ? 1 : 0.9,
						  .trusts_estimates = i % 2,
						  .looks_ahead = i % 4 == 3,
						  .wanted = i % 8 == 5 ? 1000 : 1 + i,
						  .count = FLASH_MIN(rows, 601),
						  .queries = table.queries};
		FlashMatches found;

		for (uint32_t n = 0; n < join.count; n++)
			table.queries[n].limit =
				n % 3 == 1 ? true_distance(&table, join.metric, n, unit_random() % rows) : INFINITY;
		flash_simd = (i + i / 3) % (best + 1);
		found = flash_join(&join, &resources);
		flash_simd = best;

		for (uint32_t n = i % FLASH_MIN(rows, 17); n < join.count; n += 37)
			CHECK_THAT(is_start_of_all(&join, &found, n), "query %u of join %u, kind %d, %u x %u",
					   n, i, kind, rows, dimensions);
		flash_matches_free(&found);
	}
}

static int
compare_doubles(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

/* A true neighbour is lost if it is no match and the frontier says that there is none so near. */
static void
check_recall(const Table *table, FlashMetric metric, const uint32_t *allowed)
{
	FlashJoin join = {&table->segment,
					  {allowed},
					  metric,
					  0.95,
					  .wanted = 2 * K,
					  .kept = K,
					  .count = table->rows,
					  .queries = table->queries};
	FlashMatches found = flash_join(&join, &resources);
	double *distances = flash_alloc(table->rows * sizeof(double));
	double *sorted = flash_alloc(table->rows * sizeof(double));
	double lost = 0, asked = 0, error = 0, total = 0;

	for (uint32_t n = 0; n < join.count; n += join.count / 100)
	{
		for (uint32_t row = 0; row < table->rows; row++)
			sorted[row] = distances[row] = may_find(&join, &join.queries[n], row)
											   ? true_distance(table, metric, n, row)
											   : INFINITY;
		qsort(sorted, table->rows, sizeof(double), compare_doubles);

		CHECK_EQUAL(count_of(&found, n), 2 * K);
		for (size_t i = found.starts[n]; i < found.starts[n + 1]; i++)
		{
			FlashMatch match = found.matches[i];

			error += match.distance - distances[match.row];
			total += fabs(distances[match.row]);
			if (match.bound <= sorted[K - 1])
				distances[match.row] = INFINITY;
		}
		for (uint32_t row = 0; row < table->rows; row++)
			lost += distances[row] <= sorted[K - 1] && found.frontiers[n] > sorted[K - 1];
		asked += found.frontiers[n] > sorted[K - 1] ? K : 0;
	}
	CHECK_THAT(asked > 200 && lost / asked <= 0.05, "%g of %g lost, kind %d, metric %d", lost,
			   asked, table->shape.kind, metric);
	CHECK_NEAR(error / total, 0, 0.02);

	flash_matches_free(&found);
	flash_free(sorted);
	flash_free(distances);
}

/* The radius is narrow enough for bands. */
static void
check_pairs(const Table *table, FlashMetric metric, double radius)
{
	FlashJoin join = {&table->segment,
					  {0},
					  metric,
					  0.99,
					  .looks_ahead = true,
					  .wanted = 200,
					  .count = table->rows,
					  .queries = table->queries};
	FlashMatches found;
	double pairs = 0, hits = 0;

	for (uint32_t n = 0; n < join.count; n++)
		table->queries[n].limit = radius;
	found = flash_join(&join, &resources);
	for (uint32_t n = 0; n < join.count; n += 20)
	{
		CHECK(found.frontiers[n] == INFINITY);
		for (uint32_t row = n + 1; row < table->rows; row++)
			pairs += true_distance(table, metric, n, row) <= radius;
		for (size_t i = found.starts[n]; i < found.starts[n + 1]; i++)
		{
			CHECK(found.matches[i].row > n);
			hits += true_distance(table, metric, n, found.matches[i].row) <= radius;
		}
	}
	CHECK_THAT(pairs > 100 && hits >= 0.99 * pairs && hits <= pairs, "%g of %g pairs", hits, pairs);
	flash_matches_free(&found);
}

static void
check_equal_hashes(void)
{
	Table table = make_table(FLASH_SET, 50, 1500, FLASH_BUCKETS_AUTO, true);
	uint32_t *originals = flash_find_equal_hashes(&table.segment, table.allowed, resources.threads);
	size_t size = flash_hash_size(&table.shape);
	size_t duplicates = 0;

	for (uint32_t row = 0; row < table.rows; row++)
	{
		uint32_t first = 0;

		while (first < row && (!flash_is_allowed(table.allowed, first) ||
							   memcmp((const char *) table.queries[first].hash,
									  table.queries[row].hash, size) != 0))
			first++;
		CHECK_EQUAL(originals[row], flash_is_allowed(table.allowed, row) ? first : FLASH_NO_ROW);
		duplicates += originals[row] < row;
	}
	CHECK(duplicates > 10);
}

int
main(void)
{
	check_keys(FLASH_DENSE, 2, 700, FLASH_BUCKETS_LSH);
	check_keys(FLASH_DENSE, 100, 1, FLASH_BUCKETS_LSH);
	check_keys(FLASH_DENSE, 100, 2003, FLASH_BUCKETS_LEARNED);
	check_keys(FLASH_DENSE, 300, 901, FLASH_BUCKETS_LSH);
	check_keys(FLASH_DENSE, 9000, 70, FLASH_BUCKETS_LSH); /* 4-bit codes */
	check_keys(FLASH_SET, 10, 300, FLASH_BUCKETS_LSH);
	check_keys(FLASH_SET, 500, 1100, FLASH_BUCKETS_LSH);
	check_keys(FLASH_SPARSE, 200, 2100, FLASH_BUCKETS_LSH);

	for (FlashKind kind = FLASH_DENSE; kind <= FLASH_SET; kind++)
	{
		Table table = kind == FLASH_DENSE
						  ? make_table(kind, 64, 10000, FLASH_BUCKETS_LEARNED, false)
						  : make_table(kind, 300, 4000, FLASH_BUCKETS_LSH, false);

		for (FlashMetric metric = FLASH_L2; metric <= FLASH_JACCARD; metric++)
			if ((metric == FLASH_JACCARD) == (kind == FLASH_SET))
				check_recall(&table, metric, metric == FLASH_COSINE ? table.allowed : NULL);
		check_pairs(&table, kind == FLASH_SET ? FLASH_JACCARD : FLASH_COSINE,
					kind == FLASH_SET ? 0.25 : 0.1);
	}
	check_equal_hashes();
	return unit_finish();
}
