/*
 * sample.c
 *	  Draws vectors around random centres, and builds segments of them on the CPU.
 */
#include "support/sample.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/build/derive.h"
#include "core/lsh/tables.h"
#include "core/quantize/dense.h"
#include "core/structure/grid_scan.h"
#include "core/structure/registry.h"
#include "core/segment/checksum.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "support/unit.h"

/* The deviation of a coordinate around its centre's.  That of the centres is 1. */
#define SPREAD 1.0

/* Each place in a set or a sparse vector holds one of so many elements. */
#define VERSIONS 100000

/* In all the vectors of a multi-vector row. */
#define MAX_NUMBERS 65536

static FlashResources
on_the_cpu(int threads)
{
	return (FlashResources){NULL, threads, (size_t) 1 << 30};
}

/* Its vectors lie around a few centres with consecutive numbers. */
static FlashValue
draw_multivector(const Sample *sample)
{
	static float numbers[MAX_NUMBERS];
	const SampleSpec *spec = &sample->spec;
	uint32_t count = 1 + unit_random() % spec->vectors;
	uint64_t first = unit_random();
	double luck = spec->is_awkward ? unit_uniform() : 1;
	double scale = luck < 0.05 ? 0 : luck < 0.1 ? pow(10, 30 * unit_uniform() - 15) : 1;

	for (size_t n = 0; n < count; n++)
	{
		const float *centre =
			sample->centres + (first + unit_random() % 8) % spec->clusters * spec->dimensions;

		for (size_t i = 0; i < spec->dimensions; i++)
			numbers[n * spec->dimensions + i] =
				(float) (scale * (centre[i] + SPREAD * unit_normal()));
	}
	return (FlashValue){count, numbers, .dimensions = spec->dimensions};
}

static FlashValue
signs_of(FlashValue value)
{
	static uint8_t bits[FLASH_MAX_WIDTH / 8];

	memset(bits, 0, sizeof(bits));
	for (uint32_t i = 0; i < value.count; i++)
		bits[i / 8] |= (value.numbers[i] > 0) << (7 - i % 8);
	return (FlashValue){value.count, .bits = bits};
}

static FlashValue
draw_vector(const Sample *sample)
{
	static float numbers[FLASH_MAX_WIDTH];
	static uint32_t indices[FLASH_MAX_WIDTH];
	static uint64_t elements[FLASH_MAX_WIDTH];
	static uint32_t count;
	const SampleSpec *spec = &sample->spec;
	bool has_elements = spec->kind > FLASH_DENSE && spec->kind <= FLASH_SET_FEATURES;
	uint64_t cluster = unit_random() % spec->clusters;
	const float *centre = sample->centres + cluster * spec->dimensions;
	double luck = spec->is_awkward ? unit_uniform() : 1;
	double scale = luck < 0.25 ? 0 : luck < 0.3 ? pow(10, 60 * unit_uniform() - 30) : 1;

	/* One in five is a copy of the last. */
	if (luck > 0.2)
	{
		double kept = has_elements ? 0.5 + unit_uniform() / 2 : 1;

		for (uint32_t i = 0; i < spec->dimensions; i++)
		{
			uint64_t version =
				kept == 1 || unit_uniform() < kept ? cluster : unit_random() % VERSIONS;

			numbers[i] = (float) (scale * (centre[i] + SPREAD * unit_normal()));
			elements[i] = indices[i] = i * VERSIONS + (uint32_t) version;
		}
		count = scale == 0 ? 0 : (uint32_t) ceil(spec->dimensions * (0.5 + kept / 2));
	}
	count = has_elements ? FLASH_MIN(count, spec->dimensions) : spec->dimensions;
	return (FlashValue){count, numbers, indices, elements};
}

FlashValue
sample_draw(const Sample *sample)
{
	if (sample->spec.kind == FLASH_MULTIVECTOR)
		return draw_multivector(sample);
	return sample->spec.kind == FLASH_BITS ? signs_of(draw_vector(sample)) : draw_vector(sample);
}

bool
sample_has_metric(const Sample *sample, FlashMetric metric)
{
	switch (flash_value_kind(&sample->segment.header->shape))
	{
		case FLASH_SET:
			return flash_is_set_metric(metric);
		case FLASH_BITS:
			return metric == FLASH_HAMMING || metric == FLASH_JACCARD;
		case FLASH_DENSE_L1:
			return metric == FLASH_L1;
		case FLASH_MULTIVECTOR:
			return metric == FLASH_MAXSIM;
		default:
			return metric <= FLASH_INNER_PRODUCT;
	}
}

FlashMetric
sample_metric(const Sample *sample)
{
	FlashMetric metric = FLASH_L2;

	while (!sample_has_metric(sample, metric))
		metric++;
	return metric;
}

void
sample_write_file(const FlashSegment *segment)
{
	FILE *file = fopen(segment->name, "w");

	if (file == NULL || fwrite(segment->header, segment->layout.size, 1, file) != 1 ||
		fclose(file) != 0)
	{
		perror(segment->name);
		exit(EXIT_FAILURE);
	}
}

SampleSpec
sample_parse_spec(char **arguments)
{
	FlashKind kind = strcmp(arguments[0], "set") == 0	   ? FLASH_SET
					 : strcmp(arguments[0], "sparse") == 0 ? FLASH_SPARSE
														   : FLASH_DENSE;

	return (SampleSpec){
		.kind = kind,
		.buckets = kind == FLASH_DENSE ? FLASH_BUCKETS_LEARNED : FLASH_BUCKETS_LSH,
		.rows = (uint32_t) strtoul(arguments[1], NULL, 10),
		.dimensions = (uint32_t) strtoul(arguments[2], NULL, 10),
		.clusters = (uint32_t) strtoul(arguments[3], NULL, 10),
	};
}

/* The sample has no segment yet. */
static Sample *
draw_centres(SampleSpec spec, FlashSegmentOptions *options)
{
	Sample *sample = flash_alloc(sizeof(Sample));
	FlashShape shape = {FLASH_MAX(spec.kind, FLASH_DENSE), spec.dimensions, unit_random()};
	size_t coordinates = (size_t) spec.clusters * spec.dimensions;

	if (flash_value_kind(&shape) == FLASH_SET)
		shape.dimensions = FLASH_SET_BINS;
	else if (flash_is_list_shape(&shape))
		shape.dimensions *= VERSIONS;
	*options = (FlashSegmentOptions){shape, spec.tables, FLASH_MAX(spec.buckets, FLASH_BUCKETS_LSH),
									 spec.columns};
	*sample = (Sample){spec, flash_alloc(coordinates * sizeof(float))};
	for (size_t i = 0; i < coordinates; i++)
		sample->centres[i] = (float) unit_normal();
	return sample;
}

static void
open_segment(Sample *sample, const FlashSegmentOptions *options, FlashFeatureTotals features)
{
	FlashSegmentHeader header = flash_plan_segment(options, sample->spec.rows, features);
	size_t size;
	void *memory;

	header.directories.has_tid_map = sample->spec.has_tid_map;
	size = flash_segment_layout(&header).size;
	memory = calloc(size, 1);
	CHECK(flash_segment_open(&sample->segment, memcpy(memory, &header, sizeof(header)), size));
}

Sample *
sample_begin(SampleSpec spec)
{
	FlashSegmentOptions options;
	Sample *sample = draw_centres(spec, &options);

	open_segment(sample, &options, (FlashFeatureTotals){0});
	return sample;
}

Sample *
sample_finish(Sample *sample)
{
	static int made;
	FlashResources resources = on_the_cpu(flash_processor_count());

	flash_segment_derive(&sample->segment, &resources);
	if (sample->spec.has_tid_map)
		flash_checksum_range(&sample->segment, 0, sample->segment.layout.checksums, 1);

	snprintf(sample->name, sizeof(sample->name), "segment.%d", ++made);
	sample->segment.name = sample->name;
	sample_write_file(&sample->segment);
	return sample;
}

FlashTid
sample_tid(uint32_t n)
{
	return (FlashTid){0, (uint16_t) (n / SAMPLE_ROWS_PER_PAGE),
					  (uint16_t) (n % SAMPLE_ROWS_PER_PAGE + 1)};
}

static void
draw_row_head(const Sample *sample, uint32_t row)
{
	FlashRow *entry = flash_segment_row(&sample->segment, row);
	FlashTid tid = sample_tid(row);

	memcpy(entry->heap_tid, &tid, sizeof(tid));
	for (uint32_t column = 0; column < sample->spec.columns; column++)
	{
		entry->nulls |= (uint32_t) (unit_uniform() < 0.1) << column;
		flash_row_filter_keys(&sample->segment.layout, entry)[column] =
			unit_random() % SAMPLE_FILTER_KEYS;
	}
}

Sample *
sample_make_of(SampleSpec spec, FlashValue (*draw)(const Sample *sample))
{
	FlashSegmentOptions options;
	Sample *sample = draw_centres(spec, &options);
	FlashShape shape = flash_features_shape(options.shape);
	FlashValue largest = {spec.vectors > 0 ? spec.vectors : spec.dimensions,
						  .dimensions = spec.dimensions};
	char *features = flash_alloc(spec.rows * flash_hash_room(&shape, &largest));
	uint32_t *positions = flash_alloc(spec.rows * sizeof(uint32_t));
	FlashFeatureTotals totals = {0};

	for (uint32_t row = 0; row < spec.rows; row++)
	{
		FlashValue value = draw(sample);
		FlashFeatures *next = (FlashFeatures *) (features + totals.size);

		flash_hash(&shape, &value, (FlashHash *) next);
		positions[row] = flash_count_features(&totals, next);
	}

	open_segment(sample, &options, totals);
	memcpy(sample->segment.features, features, totals.size);
	for (uint32_t row = 0; row < spec.rows; row++)
	{
		FlashRow *entry = flash_segment_row(&sample->segment, row);

		entry->features = positions[row];
		*flash_row_hash(entry) =
			*flash_features_hash(flash_segment_features(&sample->segment, row));
		draw_row_head(sample, row);
	}
	flash_free(positions);
	flash_free(features);
	return sample_finish(sample);
}

Sample *
sample_make(SampleSpec spec)
{
	Sample *sample;

	if (spec.has_features || flash_hashes_are_features(&(FlashShape){spec.kind}))
		return sample_make_of(spec, sample_draw);

	sample = sample_begin(spec);
	for (uint32_t row = 0; row < spec.rows; row++)
	{
		FlashValue value = sample_draw(sample);

		draw_row_head(sample, row);
		flash_hash(&sample->segment.header->shape, &value,
				   flash_segment_hash(&sample->segment, row));
	}
	return sample_finish(sample);
}

void
sample_query(SampleQuery *query, const Sample *sample, FlashValue value, FlashMetric metric,
			 double recall)
{
	const FlashSegment *segment = &sample->segment;

	flash_query_prepare(&query->query, &segment->header->shape, &value, metric, recall);
	if (flash_has_lists(segment->header))
	{
		query->lists = flash_list_query(segment, &query->query,
										flash_alloc(value.count * sizeof(FlashListTerm)));
		query->request = (FlashRequest){segment, &query->query, .lists = &query->lists};
		return;
	}

	if (flash_family(&segment->header->shape)->prepare_hash != NULL)
	{
		FlashTopSearch search = {{segment, &query->query}};
		FlashVisit *visits = flash_alloc(flash_visits_size(segment));

		search.request.visits = visits;
		flash_use_grid(&search.request, flash_alloc(flash_grid_room(segment->header)));
		flash_visit_range(&search, visits, (FlashVisit){0, segment->header->rows, 0, -INFINITY});
		query->request = search.request;
		return;
	}

	if (flash_has_features(segment->header))
		flash_query_add_features(&query->query, &value);
	flash_ivf_probe_init(&query->ivf_probe, segment, &query->query, NULL);
	flash_ivf_probe_all(&query->ivf_probe);
	query->request = query->ivf_probe.request;
}

void
sample_shorten(SampleQuery *query, float limit)
{
	flash_ivf_probe_shorten(&query->ivf_probe, limit);
	query->request.short_query = query->ivf_probe.request.short_query;
}

void
sample_estimate(SampleQuery *query)
{
	query->token_table = flash_token_table(query->request.segment, &query->query, 1);
	query->request.token_table = &query->token_table;
}

FlashJoinQuery
sample_join_query(const Sample *sample, uint32_t row, FlashValue (*draw)(const Sample *sample))
{
	const FlashSegment *segment = &sample->segment;
	const FlashShape *shape = &segment->header->shape;
	bool has_features = flash_has_features(segment->header) && shape->kind != FLASH_MULTIVECTOR;
	FlashFeatures *features = NULL;
	FlashValue value;
	FlashHash *hash;

	if (row != FLASH_NO_ROW)
		return (FlashJoinQuery){flash_segment_hash(segment, row), row, INFINITY,
								has_features ? flash_segment_features(segment, row) : NULL};

	value = draw(sample);
	hash = flash_alloc(flash_hash_room(shape, &value));
	flash_hash(shape, &value, hash);
	if (has_features)
	{
		features = flash_alloc(flash_features_room(value.count));
		(void) flash_encode_features(flash_value_kind(shape), &value, features);
	}
	return (FlashJoinQuery){hash, FLASH_NO_ROW, INFINITY, features};
}

void
sample_probe(SampleQuery *query, uint32_t probes, uint32_t shortlist)
{
	const FlashSegment *segment = query->request.segment;
	const FlashTables *tables = &segment->header->tables;
	FlashTableKeys keys;

	probes = FLASH_MIN(probes, flash_max_probes(tables));
	flash_table_keys(segment, query->query.hash, query->query.direction, &keys);
	for (uint32_t table = 0; table < tables->count; table++)
		flash_probe_keys(tables, &keys, table, probes, query->keys + table * probes);

	query->request.probes = probes;
	query->request.keys = query->keys;
	query->request.shortlist = shortlist;
	query->request.fastscan = NULL;
}

const FlashFilter *
sample_filter(const Sample *sample)
{
	static FlashFilterKeyRange ranges[FLASH_MAX_COLUMNS][SAMPLE_FILTER_KEYS];
	static FlashFilter filter;

	filter.count = 0;
	for (uint32_t column = 0; column < sample->spec.columns; column++)
	{
		FlashCondition condition = {column, unit_random() % 2, 0, ranges[column]};
		uint64_t step = unit_random() % 2 ? 3 : SAMPLE_FILTER_KEYS / 2;

		for (uint64_t least = unit_random() % step; least < SAMPLE_FILTER_KEYS; condition.count++)
		{
			ranges[column][condition.count] =
				(FlashFilterKeyRange){least, least + unit_random() % step};
			least = ranges[column][condition.count].most + 1 + unit_random() % step;
		}
		if (column == 0 || unit_random() % 2)
			filter.conditions[filter.count++] = condition;
	}
	return &filter;
}

uint32_t *
sample_bitmap(const Sample *sample)
{
	size_t size = flash_bitmap_size(sample->spec.rows);
	uint32_t *bitmap = flash_alloc(size);
	uint64_t density = 0;

	for (size_t word = 0; word < size / sizeof(uint32_t); word++)
	{
		uint32_t choices[] = {unit_sparse_bits(), 1U << unit_random() % 32, UINT32_MAX, 0, 0};

		density = unit_random() % 4 == 0 ? unit_random() % LENGTH(choices) : density;
		bitmap[word] = choices[density];
	}
	return bitmap;
}

FlashAnswer
sample_empty_answer(size_t wanted, float limit)
{
	FlashAnswer answer = {0};

	flash_topk_init(&answer.best, wanted, limit);
	return answer;
}

static int
compare_rows(const void *left, const void *right)
{
	uint64_t a = ((const FlashCandidate *) left)->row;
	uint64_t b = ((const FlashCandidate *) right)->row;

	return (a > b) - (a < b);
}

static const void *
sorted(FlashTopK *best)
{
	qsort(best->candidates, best->count, sizeof(FlashCandidate), compare_rows);
	return best->candidates;
}

bool
sample_is_right(const FlashRequest *request, FlashAnswer *answer, float limit)
{
	FlashResources resources = on_the_cpu(1);
	FlashAnswer expected = sample_empty_answer(answer->best.wanted, limit);
	bool is_right;

	flash_answer(request, &resources, &expected);
	is_right = answer->cut == expected.cut && answer->best.count == expected.best.count &&
			   answer->best.limit == expected.best.limit &&
			   memcmp(sorted(&answer->best), sorted(&expected.best),
					  expected.best.count * sizeof(FlashCandidate)) == 0;
	flash_free(expected.best.candidates);
	return is_right;
}

bool
sample_are_same(const FlashMatches *a, const FlashMatches *b, uint32_t queries)
{
	bool are_same = true;

	for (size_t i = 0; i < queries; i++)
		are_same &= a->starts[i + 1] == b->starts[i + 1] && a->frontiers[i] == b->frontiers[i];
	for (size_t i = 0; i < a->starts[queries] && are_same; i++)
		are_same = a->matches[i].row == b->matches[i].row &&
				   a->matches[i].bound == b->matches[i].bound &&
				   a->matches[i].distance == b->matches[i].distance;
	return are_same;
}
