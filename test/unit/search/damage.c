/*
 * damage.c
 *	  A search of a damaged segment either finds the damage, or gives what it gave without it.
 */
#include <stdlib.h>
#include <string.h>

#include "core/search/segment_search.h"
#include "core/segment/checksum.h"
#include "core/segment/tid_map.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "support/sample.h"
#include "support/unit.h"

#define LISTED_TIDS 300
#define NEAR_DISTANCE 0.2
#define STEPS 3
#define TRIALS 6

typedef enum Scenario
{
	NEAREST,
	WIDENED,
	EXACT,
	NEAR_COPY,
	PROBED,
	FILTERED,
	FEW_FILTERED,
	LISTED,
	HEAP_PAGES,
	SCENARIOS
} Scenario;

typedef enum Damage
{
	FLIPPED_BIT,
	ZEROED_BLOCK,
	RANDOM_BLOCK,
	DAMAGES
} Damage;

typedef struct Subject
{
	Sample *sample;
	FlashSegment *segment;
	char *bytes;
	char *original;
	FlashVerifier verifier;
	uint64_t expected[SCENARIOS];
} Subject;

typedef struct Part
{
	const char *name;
	size_t start;
	size_t end;
} Part;

/* Does what a host does when it maps the file.  Returns false if that finds damage. */
static bool
map_afresh(Subject *subject)
{
	FlashSegment opened;

	subject->verifier = (FlashVerifier){
		.verified = memset(subject->verifier.verified, 0, flash_verifier_size(subject->segment))};
	subject->segment->verifier = &subject->verifier;
	return flash_segment_open(&opened, subject->bytes, subject->segment->layout.size) &&
		   flash_verify_head(subject->segment);
}

static uint32_t *
list_rows(const FlashSegment *segment, Scenario scenario)
{
	uint32_t rows = segment->header->rows;
	uint32_t *bitmap = memset(flash_alloc(flash_bitmap_size(rows)), 0, flash_bitmap_size(rows));
	FlashTid tids[LISTED_TIDS];

	for (size_t i = 0; i < LISTED_TIDS; i++)
		tids[i] = sample_tid(unit_random() % rows);
	if (scenario == LISTED)
		flash_allow_tids(segment, bitmap, tids, LISTED_TIDS, 1);
	else
		for (size_t i = 0; i < LISTED_TIDS / SAMPLE_ROWS_PER_PAGE; i++)
			flash_allow_heap_block(segment, bitmap, tids[i].block_low);
	return bitmap;
}

static FlashAllowedRows
allow_rows(const Subject *subject, Scenario scenario)
{
	static const FlashFilterKeyRange one_key = {7, 7};
	static const FlashFilter few = {1, {{.column = 1, .count = 1, .ranges = &one_key}}};

	if (scenario == FILTERED)
		return flash_allowed_by_filter(subject->segment, sample_filter(subject->sample));
	if (scenario == FEW_FILTERED)
		return flash_allowed_by_filter(subject->segment, &few);
	if (scenario == LISTED || scenario == HEAP_PAGES)
		return (FlashAllowedRows){list_rows(subject->segment, scenario)};
	return (FlashAllowedRows){0};
}

/* Returns a digest of every answer and frontier.  A scenario always has the same query. */
static uint64_t
search(const Subject *subject, Scenario scenario)
{
	const FlashShape *shape = &subject->segment->header->shape;
	uint64_t resume = unit_random();
	int steps = scenario == NEAREST || scenario == PROBED ? 1 : STEPS;
	FlashResources resources = {NULL, 1};
	FlashGoal goal = {INFINITY, INFINITY};
	FlashSegmentSearch state;
	FlashAllowedRows allowed;
	FlashQuery query;
	FlashValue value;
	uint64_t digest = 0;

	unit_seed(scenario + 1);
	value = sample_draw(subject->sample);
	flash_query_prepare(&query, shape, &value,
						sample_has_metric(subject->sample, FLASH_COSINE)
							? FLASH_COSINE
							: sample_metric(subject->sample),
						scenario == EXACT || scenario == NEAR_COPY ? 1 : 0.95);
	if (flash_has_features(subject->segment->header) && !flash_hashes_are_features(shape))
		flash_query_add_features(&query, &value);
	if (scenario == NEAR_COPY)
		goal.needed = goal.enough = flash_distance_key(&query, NEAR_DISTANCE);
	allowed = allow_rows(subject, scenario);
	flash_segment_search_init(&state, subject->segment, &query, allowed,
							  (FlashSearchOptions){scenario == PROBED ? 4 : 0});

	for (int step = 0; step < steps && !state.progress.exhausted; step++)
	{
		FlashTopK found;

		flash_segment_search_next(&state, goal, &resources, &found);
		digest = flash_mix64(digest ^ unit_checksum(&state.progress.frontier, sizeof(float)));
		for (size_t i = 0; i < found.count; i++)
			digest += flash_mix64(found.candidates[i].row) ^
					  unit_checksum(&found.candidates[i].bound, sizeof(float));
		if (scenario != NEAR_COPY)
			goal.needed = state.progress.cutoff;
		if (found.candidates != NULL)
			flash_free(found.candidates);
	}
	unit_seed(resume);
	return digest;
}

static void
fill_randomly(char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(uint64_t))
	{
		uint64_t word = unit_random();

		memcpy(bytes + i, &word, FLASH_MIN(sizeof(word), size - i));
	}
}

static void
repair(const Subject *subject)
{
	memcpy(subject->bytes, subject->original, subject->segment->layout.size);
}

/*
 * Overwrites every block that a search has not verified, which must make no difference to it.
 * Returns the share of the blocks that it has verified.
 */
static double
test_reads_only_verified(Subject *subject, Scenario scenario)
{
	size_t blocks = subject->segment->layout.checksums / FLASH_CHECKSUM_BLOCK;
	uint32_t verified;

	CHECK(map_afresh(subject));
	CHECK_EQUAL(search(subject, scenario), subject->expected[scenario]);
	verified = flash_count_allowed(subject->verifier.verified, 0, (uint32_t) blocks);
	for (uint32_t block = 0; block < blocks; block++)
		if (!flash_is_allowed(subject->verifier.verified, block))
			fill_randomly(subject->bytes + (size_t) block * FLASH_CHECKSUM_BLOCK,
						  FLASH_CHECKSUM_BLOCK);

	CHECK(map_afresh(subject));
	CHECK_THAT(search(subject, scenario) == subject->expected[scenario] &&
				   !flash_is_damaged(subject->segment),
			   "%s: scenario %d reads what it has not verified", subject->sample->name, scenario);
	repair(subject);
	return (double) verified / (double) blocks;
}

static void
inflict(const Subject *subject, Part part, Damage damage)
{
	size_t place = part.start + unit_random() % (part.end - part.start);
	size_t block = place - place % FLASH_CHECKSUM_BLOCK;
	size_t start = FLASH_MAX(block, part.start);
	size_t size = FLASH_MIN(block + FLASH_CHECKSUM_BLOCK, part.end) - start;

	if (damage == FLIPPED_BIT)
		((uint8_t *) subject->bytes)[place] ^= 1U << unit_random() % 8;
	else if (damage == ZEROED_BLOCK)
		memset(subject->bytes + start, 0, size);
	else
		fill_randomly(subject->bytes + start, size);
}

static void
test_part(Subject *subject, Part part)
{
	for (int trial = 0; trial < TRIALS && part.start < part.end; trial++)
	{
		bool is_changed;

		inflict(subject, part, trial % DAMAGES);
		is_changed = memcmp(subject->bytes + part.start, subject->original + part.start,
							part.end - part.start) != 0;
		for (Scenario scenario = 0; scenario < SCENARIOS && map_afresh(subject); scenario++)
			CHECK_THAT(search(subject, scenario) == subject->expected[scenario] ||
						   flash_is_damaged(subject->segment),
					   "%s: scenario %d is misled by the %s", subject->sample->name, scenario,
					   part.name);
		CHECK_THAT(is_changed != (map_afresh(subject) && flash_verify_segment(subject->segment, 1)),
				   "%s: a whole verification misjudges the %s", subject->sample->name, part.name);
		repair(subject);
	}
}

static void
test_parts(Subject *subject)
{
	const FlashLayout *at = &subject->segment->layout;
	const Part parts[] = {
		{"header", 0, sizeof(FlashSegmentHeader)},
		{"rows", at->rows, at->mean},
		{"mean", at->mean, at->cells},
		{"cells", at->cells, at->centroids},
		{"centroids", at->centroids, at->radii},
		{"radii", at->radii, at->pack},
		{"pack", at->pack, at->blocks},
		{"signatures", at->blocks, at->reservoirs},
		{"reservoirs", at->reservoirs, at->entries},
		{"entries", at->entries, FLASH_MIN(at->lists, at->columns)},
		{"lists", at->lists, at->postings},
		{"postings", at->postings, at->norm_ranges},
		{"columns", at->columns, at->features},
		{"features", at->features, at->device_size},
		{"partition", at->partition, at->tid_starts},
		{"TID buckets", at->tid_starts, at->tid_entries},
		{"TIDs", at->tid_entries, at->extreme_rows},
		{"checksums", at->checksums,
		 at->checksums + at->checksums / FLASH_CHECKSUM_BLOCK * sizeof(uint32_t)},
	};

	for (size_t i = 0; i < LENGTH(parts); i++)
		test_part(subject, parts[i]);
}

/* After a failed read, a host leaves only the header and the cells, and searches run on. */
static void
test_zeros(Subject *subject)
{
	const FlashLayout *at = &subject->segment->layout;

	CHECK(map_afresh(subject) && flash_verify_segment(subject->segment, 1));
	flash_watch_for_truncation(subject->segment);
	CHECK(!flash_is_damaged(subject->segment));

	memset(subject->bytes + at->rows, 0, at->cells - at->rows);
	memset(subject->bytes + at->centroids, 0, at->size - at->centroids);
	for (Scenario scenario = 0; scenario < SCENARIOS; scenario++)
		(void) search(subject, scenario);
	CHECK(flash_is_damaged(subject->segment));
	repair(subject);
}

/* Returns the share of the segment that a search for the nearest rows verifies. */
static double
test_segment(SampleSpec spec)
{
	Subject subject;
	double shares[SCENARIOS];
	size_t size;

	spec.columns = 2;
	spec.has_tid_map = true;
	subject = (Subject){sample_make(spec)};
	subject.segment = &subject.sample->segment;
	subject.bytes = (char *) subject.segment->header;
	size = subject.segment->layout.size;
	subject.original = memcpy(flash_alloc(size), subject.bytes, size);
	subject.verifier.verified = flash_alloc(flash_verifier_size(subject.segment));

	for (Scenario scenario = 0; scenario < SCENARIOS; scenario++)
		subject.expected[scenario] = search(&subject, scenario);
	for (Scenario scenario = 0; scenario < SCENARIOS; scenario++)
		shares[scenario] = test_reads_only_verified(&subject, scenario);
	test_parts(&subject);
	test_zeros(&subject);
	subject.segment->verifier = NULL;
	return shares[NEAREST];
}

int
main(void)
{
	double share = test_segment((SampleSpec){32, 20000, 200, .buckets = FLASH_BUCKETS_LEARNED});

	CHECK_THAT(share < 0.25, "a search of cells verifies %g of the segment", share);
	test_segment((SampleSpec){32, 500, 10, .buckets = FLASH_BUCKETS_LEARNED});
	test_segment((SampleSpec){32, 6000, 200, .tables = {.count = 8, .reservoir_size = 8}});
	test_segment((SampleSpec){24, 4000, 200, .kind = FLASH_SPARSE});
	test_segment((SampleSpec){24, 4000, 200, .kind = FLASH_SET});
	test_segment((SampleSpec){24, 4000, 200, .kind = FLASH_SPARSE, .has_features = true});
	test_segment((SampleSpec){24, 4000, 200, .kind = FLASH_SET, .has_features = true});
	test_segment((SampleSpec){24, 4000, 200, .kind = FLASH_SPARSE_FEATURES});
	test_segment((SampleSpec){24, 4000, 200, .kind = FLASH_SET_FEATURES});
	test_segment((SampleSpec){200, 8000, 200, .kind = FLASH_BITS});
	test_segment((SampleSpec){32, 8000, 200, .kind = FLASH_DENSE_L1});
	test_segment((SampleSpec){16, 6000, 200, .kind = FLASH_MULTIVECTOR, .vectors = 8});
	return unit_finish();
}
