/*
 * kernel_checked_join.c
 *	  The device raises a join's keys to those of the features, and the matches are the CPU's.
 */
#include "core/join/tiling.h"
#include "core/quantize/overlap.h"
#include "core/util/host.h"
#include "device/protocol/join_args.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define MAX_FEATURES (FLASH_MAX_CHECKED_FEATURES + 100)
#define QUERIES 48

/* A vector's dissimilarity may be this much too low, for each feature and for the rest. */
#define FEATURE_TOLERANCE 1e-6F
#define TOLERANCE 1e-4F

typedef struct Spacing
{
	uint64_t first;
	uint64_t step;
} Spacing;

static FlashLink control;
static Spacing spacing;
static bool expects_close_keys;
static size_t raised;

/*
 * The clusters' values have lengths around those at which the kernel takes another step or pass.
 * None is empty, because all rows tie for its inner product, and a device may choose others.
 */
static FlashValue
draw(const Sample *sample)
{
	static const uint32_t lengths[] = {3, 5, 129, 300, 1665, 3329};
	static float numbers[MAX_FEATURES];
	static uint32_t indices[MAX_FEATURES];
	static uint64_t elements[MAX_FEATURES];
	uint32_t length = lengths[unit_random() % LENGTH(lengths)] - unit_random() % 3;
	bool has_palette = unit_random() % 2;
	double changed = unit_uniform() / 2;

	if (unit_random() % 60 == 0)
		length = MAX_FEATURES;
	for (uint32_t i = 0; i < length; i++)
	{
		uint32_t place = 2 * i + (unit_uniform() < changed);

		indices[i] = (uint32_t) (elements[i] = spacing.first + place * spacing.step);
		numbers[i] = has_palette ? (float) (i % 4) - 0.5F : (float) (1 + unit_normal());
	}
	return (FlashValue){length, numbers, indices, elements};
}

static bool
is_checkable(const FlashFeatures *features)
{
	return features->count <= FLASH_MAX_CHECKED_FEATURES && features->norm > 1e-18F;
}

/* A key is at most the greater of the code's and the features', and usually close to it. */
static void
check_keys(const FlashTiling *tiling, uint32_t number, const FlashJoinCandidate *candidates)
{
	const FlashTerms *terms = &tiling->queries[number].terms;
	const FlashFeatures *features = tiling->checks.features[number];
	FlashShape shape = flash_features_shape(tiling->segment->header->shape);
	void *table = flash_alloc(flash_key_table_size(features->count));
	FlashQuery query;

	flash_prepare_features(&query, &shape, features, terms->metric, table);
	query.rounding = tiling->checks.rounding;
	for (uint32_t i = 0; i < tiling->counts[number]; i++)
	{
		const FlashHash *hash = flash_segment_hash(tiling->segment, candidates[i].row);
		const FlashFeatures *row = flash_segment_features(tiling->segment, candidates[i].row);
		int score = flash_agreement(&tiling->params, tiling->hashes[number], hash);
		float by_code = flash_tiled_key(&tiling->params, terms, score, hash);
		float most = fmaxf(by_code, flash_features_key(&query, row));
		float least = by_code;
		float dissimilarity;

		flash_bound_features(&query, &(const FlashHash *){flash_features_hash(row)}, 1,
							 &dissimilarity);
		if (tiling->params.kind == FLASH_SPARSE)
			dissimilarity -= TOLERANCE + FEATURE_TOLERANCE * (float) row->count;
		if (expects_close_keys && is_checkable(features) && is_checkable(row))
			least = fmaxf(least, flash_key(terms, terms->metric, dissimilarity, row->norm));

		CHECK_THAT(candidates[i].key >= least && candidates[i].key <= most,
				   "key %.9g is not from %.9g to %.9g, for %u and %u features by metric %u",
				   candidates[i].key, least, most, features->count, row->count, terms->metric);
		raised += candidates[i].key > by_code;
	}
	flash_free(table);
}

static void *
begin_join(const FlashTiling *tiling)
{
	return service_device.begin_join(tiling);
}

static bool
finish_and_check(void *ticket, FlashTiling *tiling)
{
	const FlashJoinCandidate *candidates = tiling->candidates;

	if (!service_device.finish_join(ticket, tiling))
		return false;
	for (uint32_t number = 0; number < tiling->count; candidates += tiling->counts[number++])
		check_keys(tiling, number, candidates);
	return true;
}

static FlashMatches
check_join(const FlashJoin *join)
{
	FlashDevice device = {.begin_join = begin_join, .finish_join = finish_and_check};
	FlashMatches expected = flash_join(join, &(FlashResources){NULL, 2});
	FlashMatches found = flash_join(join, &(FlashResources){&device, 1});

	CHECK_THAT(sample_are_same(&found, &expected, join->count),
			   "%u of %u rows, by metric %u at recall %g", join->wanted,
			   join->segment->header->rows, join->metric, join->recall);
	flash_matches_free(&expected);
	return found;
}

static void
check_metric(const Sample *sample, FlashMetric metric, FlashValue (*draw_query)(const Sample *))
{
	FlashJoinQuery queries[QUERIES];
	FlashJoin join = {&sample->segment, {0},	   metric,			 0.9,
					  .wanted = 5,		.kept = 5, .count = QUERIES, .queries = queries};
	FlashMatches found;

	for (uint32_t n = 0; n < QUERIES; n++)
		queries[n] = sample_join_query(
			sample, n % 2 ? FLASH_NO_ROW : n * sample->spec.rows / QUERIES, draw_query);
	raised = 0;
	found = check_join(&join);
	CHECK(raised > 0 || !expects_close_keys);

	/* Without 'kept' there is no trial.  Most queries are limited to their own middle match. */
	for (uint32_t n = 0; n < QUERIES; n++)
		if (n % 5 > 0 && found.starts[n] < found.starts[n + 1])
			queries[n].limit = found.matches[(found.starts[n] + found.starts[n + 1]) / 2].bound;
	join.kept = 0;
	join.looks_ahead = true;
	join.rounding = sample->spec.kind == FLASH_SPARSE ? 1e-3 : 0;
	check_join(&join);

	/* At this recall, nearly every row is checked, so the queues overflow. */
	for (uint32_t n = 0; n < QUERIES; n++)
		queries[n].limit = INFINITY;
	join.recall = 1;
	join.kept = join.wanted;
	join.looks_ahead = false;
	join.allowed.bitmap = sample_bitmap(sample);
	check_join(&join);
}

static void
check_sample(SampleSpec spec, FlashValue (*draw_value)(const Sample *))
{
	Sample *sample = sample_make_of(spec, draw_value);

	CHECK_EQUAL(service_load(&control, &sample->segment, -1), FLASH_DONE);
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_CONTAINMENT; metric++)
		if ((metric == FLASH_JACCARD || metric == FLASH_CONTAINMENT) == (spec.kind == FLASH_SET))
			check_metric(sample, metric, draw_value);
}

int
main(void)
{
	service_start("serve");
	control = service_connect();

	expects_close_keys = true;
	spacing = (Spacing){0, 99991};
	for (FlashKind kind = FLASH_SPARSE; kind <= FLASH_SET; kind++)
	{
		check_sample((SampleSpec){30, 2000, 4, true, .kind = kind}, sample_draw);
		check_sample((SampleSpec){MAX_FEATURES, 120, 1, .kind = kind}, draw);
	}

	/* The elements are negative, and their gaps take more than 32 bits. */
	spacing = (Spacing){(uint64_t) INT64_MIN, ((uint64_t) 1 << 48) + 1};
	check_sample((SampleSpec){MAX_FEATURES, 60, 1, .kind = FLASH_SET}, draw);

	/* The kernel cannot tell these elements apart, so the host has to. */
	expects_close_keys = false;
	spacing = (Spacing){7, (uint64_t) 1 << 32};
	check_sample((SampleSpec){MAX_FEATURES, 60, 1, .kind = FLASH_SET}, draw);
	return unit_finish();
}
