/*
 * selftest.c
 *	  Generates values, segments, a graph and sketch updates, and runs each stage on them twice:
 *	  on the device and on the CPU.
 */
#include "device/client/selftest.h"

#include <stdlib.h>
#include <string.h>

#include "core/build/derive.h"
#include "core/inverted/terms.h"
#include "core/ivf/ivf_probe.h"
#include "core/ivf/clustering.h"
#include "core/join/join.h"
#include "core/lsh/lsh_recall.h"
#include "core/plaid/search.h"
#include "core/structure/registry.h"
#include "core/util/host.h"

#define SEED 1
#define ROWS 2000
#define CLUSTERS 21
#define TRAINING_ROWS 301
#define TOPICS 20
#define NUMBERS 96
#define VECTOR_NUMBERS 4
#define SPARSE_STRIDE 1000
#define ELEMENT_BITS 40

#define TABLES 4
#define PROBES 2
#define SHORTLIST 64
#define WANTED 10
#define EMPTY_WORD_STEP 4
#define RECALL 0.95
#define JOIN_QUERIES 100

#define NODES 300
#define EDGES 3000
#define WALKS 30000
#define RESET 0.15

#define SKETCH_WIDTH 100
#define SKETCH_DEPTH 4
#define ADDS 20000

static FlashShape
shape_of(FlashKind kind)
{
	static const uint32_t dimensions[FLASH_KINDS] = {
		[FLASH_DENSE] = NUMBERS,	  [FLASH_SPARSE] = NUMBERS * SPARSE_STRIDE,
		[FLASH_SET] = FLASH_SET_BINS, [FLASH_BITS] = NUMBERS * 8,
		[FLASH_DENSE_L1] = NUMBERS,	  [FLASH_MULTIVECTOR] = VECTOR_NUMBERS,
	};

	return (FlashShape){kind, dimensions[kind], SEED};
}

static FlashMetric
metric_of(FlashKind kind)
{
	static const FlashMetric metrics[FLASH_KINDS] = {
		[FLASH_DENSE] = FLASH_COSINE, [FLASH_SPARSE] = FLASH_COSINE,
		[FLASH_SET] = FLASH_JACCARD,  [FLASH_BITS] = FLASH_JACCARD,
		[FLASH_DENSE_L1] = FLASH_L1,  [FLASH_MULTIVECTOR] = FLASH_MAXSIM,
	};

	return metrics[kind];
}

static FlashResources
on_cpu(const FlashSelftest *test)
{
	FlashResources resources = test->resources;

	resources.device = NULL;
	return resources;
}

/*
 * Builds and joins use the CPU for whatever a device declines, and do not tell their caller.  The
 * CPU would then be compared with itself, so their calls to the device are counted.
 */
static struct
{
	const FlashDevice *device;
	int completed;
	int declined;
} calls;

static bool
count_call(bool is_completed)
{
	calls.completed += is_completed;
	calls.declined += !is_completed;
	return is_completed;
}

static bool
counted_fill(const FlashFill *fill)
{
	return count_call(calls.device->fill(fill));
}

static bool
counted_assign(const FlashAssignment *assignment, int threads)
{
	return count_call(calls.device->assign(assignment, threads));
}

static bool
counted_finish_join(void *ticket, FlashTiling *tiling)
{
	return count_call(calls.device->finish_join(ticket, tiling));
}

/* Resets the counts, and returns resources whose device keeps them. */
static FlashResources
on_counted_device(const FlashSelftest *test)
{
	static FlashDevice counted;
	FlashResources resources = test->resources;

	calls.device = resources.device;
	calls.completed = calls.declined = 0;
	counted = *resources.device;
	counted.fill = counted_fill;
	counted.assign = counted_assign;
	counted.finish_join = counted_finish_join;
	resources.device = &counted;
	return resources;
}

static bool
device_did_the_work(void)
{
	return calls.completed > 0 && calls.declined == 0;
}

/* Values of one topic have about three quarters of their parts in common. */
static FlashValue
make_value(FlashKind kind, uint32_t number)
{
	float *numbers = flash_alloc(NUMBERS * sizeof(float));
	uint32_t *indices = flash_alloc(NUMBERS * sizeof(uint32_t));
	uint64_t *elements = flash_alloc(NUMBERS * sizeof(uint64_t));
	FlashValue value = {
		NUMBERS, numbers, indices, elements, shape_of(kind).dimensions, (const uint8_t *) numbers};

	for (uint32_t i = 0; i < NUMBERS; i++)
	{
		uint64_t own = flash_mix64((uint64_t) (TOPICS + number) * NUMBERS + i);
		uint64_t word =
			own % 4 == 0 ? own : flash_mix64((uint64_t) (number % TOPICS) * NUMBERS + i);

		numbers[i] = (float) (int32_t) (word >> 32);
		indices[i] = i * SPARSE_STRIDE + flash_reduce((uint32_t) word, SPARSE_STRIDE);
		elements[i] = (uint64_t) i << ELEMENT_BITS | word >> (64 - ELEMENT_BITS);
	}
	if (kind == FLASH_MULTIVECTOR)
		value.count = NUMBERS / VECTOR_NUMBERS - number % TOPICS;
	else if (kind == FLASH_BITS)
		value.count = value.dimensions;
	return value;
}

/* The rows are still zero. */
static FlashSegment *
open_segment(const FlashSelftest *test, FlashSegmentHeader header)
{
	size_t size = flash_segment_layout(&header).size;
	char *memory = memset(flash_alloc(size + FLASH_CACHE_LINE), 0, size + FLASH_CACHE_LINE);
	FlashSegment *segment = flash_alloc(sizeof(FlashSegment));

	memory += -(uintptr_t) memory % FLASH_CACHE_LINE;
	segment->name = test->name;
	flash_segment_open(segment, memcpy(memory, &header, sizeof(header)), size);
	return segment;
}

static FlashSegment *
make_segment(const FlashSelftest *test, FlashBuckets buckets, const FlashResources *resources)
{
	FlashSegmentOptions options = {shape_of(test->kind), {TABLES}, buckets};
	FlashSegment *segment = open_segment(test, flash_segment_header(&options, ROWS));

	for (uint32_t row = 0; row < ROWS; row++)
	{
		FlashValue value = make_value(test->kind, row);

		flash_hash(&options.shape, &value, flash_segment_hash(segment, row));
	}
	flash_segment_derive(segment, resources);
	return segment;
}

static FlashSegment *
make_segment_with_features(const FlashSelftest *test, FlashShape shape)
{
	bool is_listable = flash_is_listable_kind(test->kind);
	FlashSegmentOptions options = {shape,
								   {is_listable ? TABLES : 0},
								   is_listable ? FLASH_BUCKETS_AUTO : FLASH_BUCKETS_LEARNED};
	FlashShape features_shape = flash_features_shape(shape);
	FlashValue longest = make_value(test->kind, 0);
	FlashResources cpu = on_cpu(test);
	char *features = flash_alloc(ROWS * flash_hash_room(&features_shape, &longest));
	uint32_t *positions = flash_alloc(ROWS * sizeof(uint32_t));
	FlashFeatureTotals totals = {0};
	FlashSegmentHeader header;
	FlashSegment *segment;

	for (uint32_t row = 0; row < ROWS; row++)
	{
		FlashValue value = make_value(test->kind, row);
		FlashFeatures *next = (FlashFeatures *) (features + totals.size);

		flash_hash(&features_shape, &value, (FlashHash *) next);
		positions[row] = flash_count_features(&totals, next);
	}

	/* Secondary lists would keep a join on the CPU. */
	header = flash_plan_segment(&options, ROWS, totals);
	if (!flash_has_lists(&header))
		header.lists = 0;
	segment = open_segment(test, header);
	memcpy(segment->features, features, totals.size);
	for (uint32_t row = 0; row < ROWS; row++)
	{
		FlashRow *entry = flash_segment_row(segment, row);

		entry->features = positions[row];
		*flash_row_hash(entry) = *flash_features_hash(flash_segment_features(segment, row));
	}
	flash_segment_derive(segment, &cpu);
	return segment;
}

static FlashSegment *
usual_segment(const FlashSelftest *test)
{
	FlashResources cpu = on_cpu(test);

	if (test->kind == FLASH_MULTIVECTOR)
		return make_segment_with_features(test, shape_of(test->kind));
	return make_segment(
		test, flash_is_listable_kind(test->kind) ? FLASH_BUCKETS_LSH : FLASH_BUCKETS_LEARNED, &cpu);
}

bool
flash_test_hash(const FlashSelftest *test)
{
	FlashValue *values = flash_alloc(ROWS * sizeof(FlashValue));
	FlashBatch found = {shape_of(test->kind), ROWS, values};
	FlashBatch expected = found;
	size_t size = ROWS * flash_hash_size(&found.shape);

	for (uint32_t row = 0; row < ROWS; row++)
		values[row] = make_value(test->kind, row);
	found.hashes = flash_alloc(size);
	expected.hashes = flash_alloc(size);
	flash_hash_batch(&expected, test->resources.threads);
	return test->resources.device->hash(&found) && memcmp(found.hashes, expected.hashes, size) == 0;
}

static bool
builds_alike(const FlashSelftest *test, FlashBuckets buckets)
{
	FlashResources cpu = on_cpu(test);
	FlashResources device = on_counted_device(test);
	FlashSegment *found = make_segment(test, buckets, &device);
	FlashSegment *expected = make_segment(test, buckets, &cpu);

	return device_did_the_work() &&
		   memcmp(found->header, expected->header, found->layout.size) == 0;
}

bool
flash_test_assign(const FlashSelftest *test)
{
	return builds_alike(test, FLASH_BUCKETS_LEARNED);
}

bool
flash_test_clusters(const FlashSelftest *test)
{
	FlashResources cpu = on_cpu(test);
	FlashResources device = on_counted_device(test);
	const FlashSegment *segment = make_segment(test, FLASH_BUCKETS_LEARNED, &cpu);
	FlashTrainingRow *rows = flash_alloc(TRAINING_ROWS * sizeof(FlashTrainingRow));
	FlashTrainingSet training = {&segment, TRAINING_ROWS, rows};
	FlashClusters found;

	for (uint32_t n = 0; n < TRAINING_ROWS; n++)
		rows[n] = (FlashTrainingRow){0, flash_reduce(flash_mix32(n), ROWS)};
	found = flash_learn_clusters(&training, CLUSTERS, true, &device);
	return device_did_the_work() &&
		   memcmp(found.pack.tiles,
				  flash_learn_clusters(&training, CLUSTERS, true, &cpu).pack.tiles,
				  flash_pack_size(found.pack.count, found.pack.width)) == 0;
}

bool
flash_test_fill(const FlashSelftest *test)
{
	return builds_alike(test, FLASH_BUCKETS_LSH);
}

static int
compare_candidates(const void *a, const void *b)
{
	return flash_is_worse(a, b) - flash_is_worse(b, a);
}

static FlashAnswer
sorted_answer(const FlashRequest *request, const FlashResources *resources)
{
	FlashAnswer answer = {0};

	flash_topk_init(&answer.best, WANTED, INFINITY);
	flash_answer(request, resources, &answer);
	qsort(answer.best.candidates, answer.best.count, sizeof(FlashCandidate), compare_candidates);
	return answer;
}

static bool
answers_alike(const FlashSelftest *test, const FlashRequest *request)
{
	FlashResources cpu = on_cpu(test);
	FlashAnswer found = sorted_answer(request, &test->resources);
	FlashAnswer expected = sorted_answer(request, &cpu);
	bool alike = found.on_device && found.cut == expected.cut && found.best.count == WANTED &&
				 expected.best.count == WANTED;

	for (size_t i = 0; alike && i < WANTED; i++)
	{
		const FlashCandidate *a = &found.best.candidates[i];
		const FlashCandidate *b = &expected.best.candidates[i];

		alike = a->row == b->row && a->key == b->key && a->bound == b->bound;
	}
	return alike;
}

/* Makes the request as it is, and then within a stored bitmap that has empty words and others. */
static bool
searches_alike(const FlashSelftest *test, FlashRequest request)
{
	uint32_t *bitmap = flash_alloc(flash_bitmap_size(ROWS));

	if (!answers_alike(test, &request))
		return false;
	for (uint32_t word = 0; word * FLASH_BLOCK_ROWS < ROWS; word++)
		bitmap[word] = word % EMPTY_WORD_STEP == 0 ? 0 : flash_mix32(word);
	request.allowed.bitmap = bitmap;
	return answers_alike(test, &request);
}

static FlashQuery
make_query(const FlashSelftest *test, const FlashSegment *segment, double recall)
{
	FlashValue value = make_value(test->kind, ROWS);
	FlashQuery query;

	flash_query_prepare(&query, &segment->header->shape, &value, metric_of(test->kind), recall);
	if (flash_has_features(segment->header) && !flash_has_only_features(segment->header))
		flash_query_add_features(&query, &value);
	return query;
}

bool
flash_test_tables(const FlashSelftest *test)
{
	FlashResources cpu = on_cpu(test);
	const FlashSegment *segment = make_segment(test, FLASH_BUCKETS_LSH, &cpu);
	FlashQuery query = make_query(test, segment, RECALL);
	FlashRequest request = {segment, &query, .probes = PROBES, .shortlist = SHORTLIST};
	FlashTableKeys keys;
	FlashProbing probing;

	flash_table_keys(request.segment, query.hash, query.direction, &keys);
	flash_probing_init(&probing, request.segment, &keys, PROBES);
	request.keys = probing.keys;
	if (!searches_alike(test, request))
		return false;
	request.selection = FLASH_SELECT_LOSSY;
	return searches_alike(test, request);
}

static bool
scans_alike(const FlashSelftest *test, const FlashSegment *segment, double recall)
{
	FlashQuery query = make_query(test, segment, recall);
	FlashIvfProbe ivf_probe;

	flash_ivf_probe_init(&ivf_probe, segment, &query, NULL);
	flash_ivf_probe_all(&ivf_probe);
	if (!searches_alike(test, ivf_probe.request))
		return false;
	flash_ivf_probe_shorten(&ivf_probe, INFINITY);
	return ivf_probe.request.short_query == NULL || searches_alike(test, ivf_probe.request);
}

bool
flash_test_scan(const FlashSelftest *test)
{
	const FlashSegment *segment = usual_segment(test);

	return scans_alike(test, segment, RECALL) && scans_alike(test, segment, 1);
}

bool
flash_test_tokens(const FlashSelftest *test)
{
	const FlashSegment *segment = usual_segment(test);
	FlashQuery query = make_query(test, segment, RECALL);
	FlashTokenTable table = flash_token_table(segment, &query, 1);
	FlashVisit all = {0, ROWS, .key = -INFINITY};

	return searches_alike(test, (FlashRequest){segment, &query, .visit_count = 1, .visits = &all,
											   .token_table = &table});
}

bool
flash_test_check(const FlashSelftest *test)
{
	return scans_alike(test, make_segment_with_features(test, shape_of(test->kind)), RECALL);
}

bool
flash_test_lists(const FlashSelftest *test)
{
	const FlashSegment *segment =
		make_segment_with_features(test, flash_features_shape(shape_of(test->kind)));
	FlashQuery query = make_query(test, segment, 1);
	FlashListQuery lists =
		flash_list_query(segment, &query, flash_alloc(NUMBERS * sizeof(FlashListTerm)));

	return searches_alike(test, (FlashRequest){segment, &query, .lists = &lists});
}

static bool
joins_alike(const FlashSelftest *test, const FlashSegment *segment)
{
	FlashResources cpu = on_cpu(test);
	FlashResources device = on_counted_device(test);
	FlashJoinQuery queries[JOIN_QUERIES];
	FlashJoin join = {.segment = segment,
					  .metric = metric_of(test->kind),
					  .recall = RECALL,
					  .wanted = WANTED,
					  .kept = WANTED,
					  .count = JOIN_QUERIES,
					  .queries = queries};
	FlashMatches found;
	FlashMatches expected;
	bool alike;

	for (uint32_t i = 0; i < JOIN_QUERIES; i++)
	{
		uint32_t row = i * (ROWS / JOIN_QUERIES);

		queries[i] = (FlashJoinQuery){flash_segment_hash(join.segment, row), row, INFINITY};
		if (flash_has_features(segment->header))
			queries[i].features = flash_segment_features(segment, row);
	}
	found = flash_join(&join, &device);
	expected = flash_join(&join, &cpu);

	alike = device_did_the_work() &&
			memcmp(found.starts, expected.starts, (JOIN_QUERIES + 1) * sizeof(size_t)) == 0;
	for (size_t i = 0; alike && i < expected.starts[JOIN_QUERIES]; i++)
		alike = found.matches[i].row == expected.matches[i].row &&
				found.matches[i].bound == expected.matches[i].bound &&
				found.matches[i].distance == expected.matches[i].distance;
	return alike;
}

bool
flash_test_join(const FlashSelftest *test)
{
	return joins_alike(test, usual_segment(test));
}

bool
flash_test_checked_join(const FlashSelftest *test)
{
	return joins_alike(test, make_segment_with_features(test, shape_of(test->kind)));
}

static int
compare_visits(const void *a, const void *b)
{
	return flash_compare_visits(a, b);
}

static FlashWalks
make_walks(int threads)
{
	FlashEdges edges = {0};
	FlashNumbering nodes;
	FlashAliasTable alias_table;
	FlashWalks walks = {.terms = {SEED, flash_survival(RESET), WALKS}, .groups = 1, .top = WANTED};

	for (uint32_t i = 0; i < EDGES; i++)
		flash_edges_add(&edges, i % NODES, flash_reduce(flash_mix32(i), NODES), 1);
	nodes = flash_number(&edges, true, threads);
	alias_table = flash_make_alias_table(&edges, &nodes, &nodes, threads);
	walks.terms.edges = alias_table.shape;
	walks.edges = alias_table.words;
	walks.totals = flash_alloc(sizeof(uint64_t));
	walks.found = flash_alloc(WANTED * sizeof(FlashVisits));
	return walks;
}

bool
flash_test_walk(const FlashSelftest *test)
{
	FlashWalks found = make_walks(test->resources.threads);
	FlashWalks expected = make_walks(test->resources.threads);
	bool alike;

	test->walk(&found);
	flash_walk(&expected, test->resources.threads);
	qsort(found.found, found.found_count, sizeof(FlashVisits), compare_visits);
	qsort(expected.found, expected.found_count, sizeof(FlashVisits), compare_visits);

	alike = *found.totals == *expected.totals && found.found_count == expected.found_count;
	for (size_t i = 0; alike && i < found.found_count; i++)
		alike = flash_compare_visits(&found.found[i], &expected.found[i]) == 0;
	return alike;
}

/* The weights have both signs, and are large enough to carry between a counter's halves. */
bool
flash_test_sketch(const FlashSelftest *test)
{
	FlashMatrix found = flash_matrix_create(SKETCH_WIDTH, SKETCH_DEPTH);
	FlashMatrix expected = flash_matrix_create(SKETCH_WIDTH, SKETCH_DEPTH);
	FlashAdd *adds = flash_alloc(ADDS * sizeof(FlashAdd));

	for (uint32_t i = 0; i < ADDS; i++)
		adds[i] = (FlashAdd){flash_mix64(i), (int64_t) flash_mix32(i) - INT32_MAX};
	test->add(&found, adds, ADDS);
	flash_matrix_add(&expected, adds, ADDS);
	return memcmp(found.counters, expected.counters,
				  flash_matrix_count(&found) * sizeof(int64_t)) == 0;
}
