/*
 * partition.c
 *	  The partition finds every set within its reach, whatever the sizes, and declines beyond that.
 */
#include "core/lsh/partition.h"

#include "core/quantize/overlap.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "support/sample.h"
#include "support/unit.h"

#define ROWS 6000
#define CLUSTERS 300
#define MOST_ELEMENTS 1400
#define QUERIES 300

/* A cluster's size is from 1 to beyond the last class.  A row has lost or gained up to a fifth. */
static FlashValue
draw_variant(const Sample *sample)
{
	static uint64_t elements[MOST_ELEMENTS];
	uint64_t cluster = unit_random() % CLUSTERS;
	uint32_t size = (uint32_t) pow(1100, (double) cluster / CLUSTERS);
	uint32_t changes = unit_random() % (size / 4 + 2);
	uint32_t lost = unit_random() % 2 == 0 ? unit_random() % (changes + 1) : changes;
	uint32_t count = 0;

	for (uint32_t i = FLASH_MIN(lost, size); i < size; i++)
		elements[count++] = cluster << 32 | i;
	for (uint32_t i = 0; i < changes - lost; i++)
		elements[count++] = cluster << 32 | (size + 64 * i + unit_random() % 64);
	return (FlashValue){.count = count, .elements = elements};
}

static bool
is_among(const FlashTopK *found, uint32_t row)
{
	for (size_t i = 0; i < found->count; i++)
		if (found->candidates[i].row == row)
			return true;
	return false;
}

/* Returns the number of rows within the radius, or -1 if the partition has declined. */
static int
test_query(const Sample *sample, FlashValue value, double radius)
{
	const FlashSegment *segment = &sample->segment;
	FlashQuery query;
	FlashRequest request = {segment, &query};
	FlashTopK found;
	FlashStep step;
	int within = 0;

	flash_query_prepare(&query, &segment->header->shape, &value, FLASH_JACCARD, 1);
	flash_query_add_features(&query, &value);
	flash_topk_init(&found, ROWS + 1, flash_distance_key(&query, nextafter(radius, 1)));
	if (!flash_search_partition(&request, INFINITY, &found, &step))
		return -1;

	CHECK(step.rows < ROWS * 5);
	for (uint32_t row = 0; row < ROWS; row++)
	{
		const FlashFeatures *features = flash_segment_features(segment, row);

		if (flash_measure_features(query.features, features, radius).distance > radius)
			continue;
		CHECK_THAT(is_among(&found, row), "a set of %u misses one of %u within %g", value.count,
				   features->count, radius);
		within++;
	}
	flash_free(found.candidates);
	return within;
}

static void
test_classes(void)
{
	for (uint32_t size = 0; size <= FLASH_MAX_CLASS_SIZE; size++)
	{
		uint32_t size_class = flash_size_class(size);

		CHECK(size_class < FLASH_SIZE_CLASSES && size <= flash_class_size(size_class));
		CHECK(size_class == 0 || size > flash_class_size(size_class - 1));
		CHECK(flash_set_parts(size) <= FLASH_MAX_PARTS);
	}
	CHECK_EQUAL(flash_set_parts(FLASH_MAX_CLASS_SIZE + 1), 0);
}

int
main(void)
{
	static const double radii[] = {0, 0.05, 0.125, FLASH_PARTITION_REACH};
	Sample *sample =
		sample_make_of((SampleSpec){MOST_ELEMENTS, ROWS, 1, .kind = FLASH_SET}, draw_variant);
	int found = 0;

	test_classes();
	CHECK(flash_has_partition(sample->segment.header));
	for (int i = 0; i < QUERIES; i++)
	{
		FlashValue value = draw_variant(sample);
		double radius = radii[i % LENGTH(radii)];
		int within = test_query(sample, value, radius);

		/* A near row of a larger set may have no class. */
		if (value.count >= 1 && value.count <= FLASH_MAX_CLASS_SIZE * (1 - radius) - 1)
			CHECK_THAT(within >= 0, "a set of %u is declined within %g", value.count, radius);
		if (value.count > 50)
			CHECK(test_query(sample, value, 0.5) == -1);
		found += FLASH_MAX(within, 0);
	}
	CHECK_THAT(found > 2 * QUERIES, "only %d rows were near", found);
	return unit_finish();
}
