/*
 * key_merge.c
 *	  Features give the operators' own distances with every instruction set, merged or looked up.
 */
#include <stdlib.h>
#include <string.h>

#include "core/quantize/overlap.h"
#include "core/util/host.h"
#include "core/values/exact.h"
#include "core/values/sparse.h"
#include "support/unit.h"

#define MAX_COUNT 1100
#define PAIRS 1500

typedef struct Value
{
	uint32_t count;
	uint64_t keys[MAX_COUNT];
	uint32_t indices[MAX_COUNT];
	float weights[MAX_COUNT];
} Value;

static uint32_t merged;
static uint32_t declined;

static void
add_key(Value *value, uint64_t key, float weight)
{
	value->indices[value->count] = (uint32_t) key;
	value->weights[value->count] = weight;
	value->keys[value->count++] = key;
}

/* Many end at the limit of a type, or just beyond it. */
static uint64_t
draw_first_key(FlashKind kind, uint64_t span)
{
	uint64_t ends[] = {UINT32_MAX, INT32_MAX, span, span / 2, INT32_MIN + span, (uint64_t) 1 << 50};
	uint64_t end = ends[unit_random() % LENGTH(ends)] + unit_random() % 3 - 1;

	return (kind == FLASH_SET ? end : FLASH_MIN(FLASH_MAX(end, span), UINT32_MAX)) - span;
}

/* Two values take their keys from one list, in runs of different densities. */
static void
draw_pair(FlashKind kind, Value pair[2])
{
	uint32_t edges[] = {0, 9, 16, 17, 256, 257, 258, 513};
	uint32_t count = unit_random() % 2 ? edges[unit_random() % LENGTH(edges)]
									   : (uint32_t) (unit_random() % MAX_COUNT);
	uint64_t range = (uint64_t) 1 << unit_random() % (kind == FLASH_SET ? 36 : 22);
	bool is_alike = unit_random() % 3 == 0;
	bool has_palette = unit_random() % 2;
	double shares[2] = {1, 1};
	uint64_t offsets[MAX_COUNT] = {0};
	uint64_t first;

	for (uint32_t i = 1; i < count; i++)
		offsets[i] = offsets[i - 1] + 1 + (count < 20 || i % 64 == 1 ? unit_random() % range : 0);
	first = draw_first_key(kind, offsets[count - (count > 0)]);

	pair[0].count = pair[1].count = 0;
	for (uint32_t i = 0; i < count; i++)
	{
		float weight = has_palette ? (float) (unit_random() % 5) - 1.5F : (float) unit_normal();

		for (int side = 0; side < 2; side++)
		{
			if (!is_alike && unit_random() % 50 == 0)
				shares[side] = (double) (unit_random() % 4) / 3;
			if (unit_uniform() < (is_alike && count > 513 ? 0.9995 : shares[side]))
				add_key(&pair[side], first + offsets[i], weight * (side ? 1.001F : 1));
		}
	}
}

/* The features end where their memory does, so that a sanitizer sees a load beyond them. */
static FlashFeatures *
encode(FlashKind kind, const Value *value)
{
	FlashValue plain = {value->count, value->weights, value->indices, value->keys};
	FlashFeatures *features = malloc(flash_features_room(value->count));

	return realloc(features, flash_encode_features(kind, &plain, features));
}

static FlashExact
exact_of(FlashKind kind, const Value *value)
{
	if (kind == FLASH_SET)
		return (FlashExact){value->count, sizeof(int64_t), value->keys};
	return (FlashExact){value->count, sizeof(uint32_t), value->indices, value->weights,
						flash_sparse_squares(value->weights, value->count)};
}

static void
check_pair(FlashKind kind, FlashMetric metric)
{
	static Value pair[2];
	FlashShape shape = flash_features_shape((FlashShape){kind});
	FlashSimd best = flash_simd;
	FlashFeatures *row, *asked;
	FlashExact exact[2];
	FlashQuery query;
	double expected;
	uint32_t shared;

	draw_pair(kind, pair);
	row = encode(kind, &pair[0]);
	asked = encode(kind, &pair[1]);
	exact[0] = exact_of(kind, &pair[0]);
	exact[1] = exact_of(kind, &pair[1]);
	expected = flash_exact_distance(metric, &exact[0], &exact[1]);
	flash_prepare_features(&query, &shape, asked, metric,
						   flash_alloc(flash_key_table_size(asked->count)));

	for (int simd = 0; simd <= (int) best && !isnan(expected); simd++)
	{
		FlashMeasure measure;

		flash_simd = simd;
		measure = flash_measure_features(&query, row, expected);
		CHECK_THAT(measure.distance == expected && measure.bound == expected,
				   "%.17g for %.17g, by metric %d with %s", measure.distance, expected, metric,
				   flash_simd_name(flash_simd));
		measure = flash_measure_features(&query, row, expected - 0.01);
		CHECK(measure.bound > expected - 0.01 && measure.bound <= expected);
	}
	flash_simd = best;

	if (flash_merge_keys(&((FlashKeyTable *) query.operand)->narrow, row, NULL, NULL, &shared))
		merged++;
	else
		declined++;
	flash_free(query.operand);
	free(asked);
	free(row);
}

int
main(void)
{
	for (int i = 0; i < PAIRS; i++)
		for (FlashMetric metric = FLASH_L2; metric <= FLASH_CONTAINMENT; metric++)
			check_pair(flash_is_set_metric(metric) ? FLASH_SET : FLASH_SPARSE, metric);
	CHECK(declined > PAIRS / 2);
	CHECK(flash_simd == FLASH_SIMD_PLAIN || merged > 2 * PAIRS);
	return unit_finish();
}
