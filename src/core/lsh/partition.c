/*
 * partition.c
 *	  Finds the rows that have two parts in common with a query, and refines them.
 */
#include "core/lsh/partition.h"

#include "core/segment/checksum.h"
#include "core/structure/refine.h"
#include "core/util/host.h"
#include "core/util/random.h"
#include "core/util/sort.h"

/* Covers the rounding of a key. */
#define KEY_ROUNDING 1e-6

/* The cost of reading one entry, and of refining its row now and then, as in request.h. */
#define ENTRY_COST 100

#define ENTRIES_PER_CHECK 65536

/* The entries of a bucket, and the key that is looked for in them. */
typedef struct Bucket
{
	const uint32_t *entries;
	uint32_t count;
	uint32_t key;
} Bucket;

typedef struct Buckets
{
	size_t count;
	size_t entries; /* in them all */
	Bucket *each;
} Buckets;

void
flash_locate_classes(const FlashSegment *segment, FlashClassTables *classes)
{
	uint32_t *words = segment->partition + FLASH_SIZE_CLASSES;

	for (uint32_t i = 0; i < FLASH_SIZE_CLASSES; i++)
	{
		uint32_t rows = segment->partition[i];

		classes[i] =
			(FlashClassTables){flash_class_parts(i), rows, rows / FLASH_PART_LOAD + 1, words};
		words = flash_part_starts(&classes[i], classes[i].parts);
	}
}

/* A key is a sum of its elements' hashes. */
void
flash_part_keys(const FlashShape *shape, const FlashFeatures *set, uint32_t parts, uint32_t *keys)
{
	FlashFeatureReader reader = flash_feature_reader(set);
	uint64_t salt = flash_element_salt(shape->seed);

	memset(keys, 0, parts * sizeof(uint32_t));
	while (reader.next < reader.count)
	{
		uint64_t elements[FLASH_KEY_CHUNK];
		uint32_t count = flash_read_keys_chunk(&reader, elements);

		for (uint32_t i = 0; i < count; i++)
		{
			uint64_t hashed = flash_hash_element(elements[i], salt);

			keys[flash_reduce((uint32_t) (hashed >> 32), parts)] += (uint32_t) hashed;
		}
	}
}

/* A damaged bucket is empty. */
static Bucket
read_bucket(const FlashSegment *segment, const FlashClassTables *tables, size_t part, uint32_t key)
{
	const uint32_t *start = flash_part_starts(tables, part) + flash_reduce(key, tables->buckets);
	uint32_t first;
	uint32_t end;

	if (!flash_verify(segment, start, 2 * sizeof(uint32_t)))
		return (Bucket){0};
	first = start[0];
	end = start[1];
	return (Bucket){flash_part_entries(tables, part) + first, FLASH_MAX(first, end) - first, key};
}

/* Adds the 'wanted' smallest of the query's buckets in the tables of a class. */
static void
choose_buckets(const FlashRequest *request, const FlashClassTables *tables, uint32_t wanted,
			   Buckets *chosen)
{
	const FlashQuery *query = request->query;
	uint32_t keys[FLASH_MAX_PARTS];
	Bucket buckets[FLASH_MAX_PARTS];
	int64_t order[FLASH_MAX_PARTS];

	flash_part_keys(&query->shape, flash_hash_features(query->features->hash), tables->parts, keys);
	for (uint32_t part = 0; part < tables->parts; part++)
		__builtin_prefetch(flash_part_starts(tables, part) +
						   flash_reduce(keys[part], tables->buckets));
	for (uint32_t part = 0; part < tables->parts; part++)
	{
		buckets[part] = read_bucket(request->segment, tables, part, keys[part]);
		order[part] = (int64_t) buckets[part].count << 32 | part;
	}
	flash_sort(order, tables->parts);

	for (uint32_t i = 0; i < wanted; i++)
	{
		Bucket bucket = buckets[(uint32_t) order[i]];

		__builtin_prefetch(bucket.entries);
		chosen->each[chosen->count++] = bucket;
		chosen->entries += bucket.count;
	}
}

/*
 * Returns false if rows this far may have no parts, or too few.  Two sets with a elements between
 * them, counting the shared ones twice, differ in a d / (2 - d) at a dissimilarity of d.
 */
static bool
choose_all_buckets(const FlashRequest *request, double dissimilarity, Buckets *chosen)
{
	const FlashSegment *segment = request->segment;
	double size = request->query->hash->norm;
	double least = ceil(size * (1 - dissimilarity));
	double most = floor(fmin(size / (1 - dissimilarity), segment->header->max_norm));
	FlashClassTables classes[FLASH_SIZE_CLASSES];
	uint32_t first;
	uint32_t last;

	if (least > most)
		return true;
	if (most > FLASH_MAX_CLASS_SIZE ||
		!flash_verify(segment, segment->partition, FLASH_SIZE_CLASSES * sizeof(uint32_t)))
		return false;

	flash_locate_classes(segment, classes);
	first = flash_size_class((uint32_t) least);
	last = flash_size_class((uint32_t) most);
	chosen->each = flash_alloc((size_t) (last - first + 1) * classes[last].parts * sizeof(Bucket));
	for (uint32_t i = first; i <= last; i++)
	{
		double between = size + fmin(most, flash_class_size(i));
		uint32_t differing = (uint32_t) (between * dissimilarity / (2 - dissimilarity));

		if (differing + 2 > classes[i].parts)
			return false;
		choose_buckets(request, &classes[i], differing + 2, chosen);
	}
	return true;
}

/* Refines each row when it is met for the second time.  Each has two bits to count that. */
static void
refine_repeated(const FlashRequest *request, const Buckets *buckets, FlashRefiner *refiner)
{
	const FlashSegment *segment = request->segment;
	uint32_t bits = flash_fingerprint_bits(segment->header);
	size_t size = flash_divide_up(segment->header->rows, 4);
	uint8_t *counts = memset(flash_alloc(size), 0, size);

	for (const Bucket *bucket = buckets->each; bucket < buckets->each + buckets->count; bucket++)
	{
		if (bucket->count == 0 ||
			!flash_verify(segment, bucket->entries, bucket->count * sizeof(uint32_t)))
			continue;
		for (uint32_t i = 0; i < bucket->count; i++)
		{
			uint32_t entry = bucket->entries[i];
			uint32_t row = entry >> bits;
			uint32_t count;

			if (i % ENTRIES_PER_CHECK == 0)
				flash_check_interrupts();
			if ((entry ^ bucket->key) << (32 - bits) != 0)
				continue;
			count = counts[row / 4] >> row % 4 * 2 & 3;
			counts[row / 4] += (count < 2) << row % 4 * 2;
			if (count == 1 && flash_allowed_row(&request->allowed, segment, row))
				flash_refine_row(refiner, segment, row, -INFINITY);
		}
	}
	flash_free(counts);
}

bool
flash_search_partition(const FlashRequest *request, double most_cost, FlashTopK *best,
					   FlashStep *step)
{
	const FlashSegmentHeader *header = request->segment->header;
	double dissimilarity =
		flash_key_dissimilarity(request->query, best->limit, header->min_norm, header->max_norm) +
		KEY_ROUNDING;
	Buckets buckets = {0};
	bool is_done = dissimilarity < 1 && choose_all_buckets(request, dissimilarity, &buckets) &&
				   (double) buckets.entries * ENTRY_COST <= most_cost;

	if (is_done && buckets.count > 0)
	{
		FlashRefiner refiner;

		flash_refine_begin(&refiner, request->query, best);
		refine_repeated(request, &buckets, &refiner);
		flash_refine_flush(&refiner);
	}
	if (is_done)
		*step = (FlashStep){FLASH_STAGE_PARTITION, false, buckets.count, buckets.entries};
	if (buckets.each != NULL)
		flash_free(buckets.each);
	return is_done;
}
