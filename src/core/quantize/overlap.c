/*
 * overlap.c
 *	  Finds the features that a row shares with a query, through a hash table of the query's keys.
 *
 * A filter of one bit a lookup first rules out nearly all other keys, without a branch.  So the
 * branches of the table's own lookups are predictable.  Most rows are faster to merge with the
 * query, though, and key_merge.h is tried first.
 */
#include "core/quantize/overlap.h"

#include "core/values/exact.h"
#include "core/values/sparse.h"

#define MIN_SLOT_BITS 6
#define WORD_BITS 5

typedef struct Overlap
{
	uint32_t shared;
	double dot;
	double negative; /* the sum of the products that are below 0 */
	double lesser;	 /* the sum of the squares of the lesser weight of each product */
} Overlap;

/* A row that is being merged with a query. */
typedef struct Weighing
{
	const float *query_weights;
	FlashFeatureReader row;
	Overlap overlap;
} Weighing;

/* At most half of the slots are used. */
static uint32_t
slot_bits(uint32_t count)
{
	return FLASH_MAX(flash_log2(2 * count + 1) + 1, MIN_SLOT_BITS);
}

size_t
flash_key_table_size(uint32_t count)
{
	return sizeof(FlashKeyTable) + count * (sizeof(uint64_t) + sizeof(float)) +
		   (2 * sizeof(uint32_t) << slot_bits(count)) +
		   (count + FLASH_MERGE_PADDING) * sizeof(uint32_t);
}

/* A key's first slot, followed by its bit in that slot's word of the filter. */
FLASH_INLINE uint64_t
filter_position(uint32_t bits, uint64_t key)
{
	return key * 0x9e3779b97f4a7c15U >> (64 - WORD_BITS - bits);
}

static void
add_key(FlashKeyTable *table, uint32_t position)
{
	uint64_t bit = filter_position(table->slot_bits, table->keys[position]);
	uint32_t slot = bit >> WORD_BITS;

	table->filter[slot] |= 1U << bit % 32;
	while (table->slots[slot] != 0)
		slot = (slot + 1) % (1U << table->slot_bits);
	table->slots[slot] = position + 1;
}

void
flash_fill_key_table(FlashKeyTable *table, const FlashFeatures *features)
{
	FlashFeatureReader reader = flash_feature_reader(features);
	size_t slots = (size_t) 1 << slot_bits(reader.count);
	double squares = 0;

	*table =
		(FlashKeyTable){reader.count, slot_bits(reader.count), .keys = (uint64_t *) (table + 1)};
	table->slots = memset(table->keys + reader.count, 0, 2 * slots * sizeof(uint32_t));
	table->filter = table->slots + slots;
	while (reader.next < reader.count)
		(void) flash_read_keys_chunk(&reader, table->keys + reader.next);
	for (uint32_t i = 0; i < reader.count; i++)
		add_key(table, i);
	table->narrow =
		flash_narrow_keys(table->keys, reader.count, table->filter + slots + reader.count);

	if (features->palette == FLASH_NO_WEIGHTS)
		return;
	table->weights = (float *) (table->filter + slots);
	for (uint32_t i = 0; i < reader.count; i++)
	{
		table->weights[i] = flash_feature_weight(&reader, i);
		squares += (double) table->weights[i] * table->weights[i];
	}
	table->squares = squares;
	table->norm = sqrt(squares);
}

/* Returns 1 + the key's position in the query, or 0. */
FLASH_INLINE uint32_t
find_key(const FlashKeyTable *table, uint64_t key)
{
	uint32_t slot = filter_position(table->slot_bits, key) >> WORD_BITS;

	while (table->slots[slot] != 0 && table->keys[table->slots[slot] - 1] != key)
		slot = (slot + 1) % (1U << table->slot_bits);
	return table->slots[slot];
}

FLASH_INLINE void
add_product(Overlap *overlap, float a, float b)
{
	double product = (double) a * b;

	overlap->dot += product;
	overlap->negative += FLASH_MIN(product, 0.0);
	overlap->lesser += (double) FLASH_MIN(a, b) * FLASH_MIN(a, b);
}

FLASH_INLINE Overlap
find_overlap(const FlashKeyTable *table, const FlashFeatures *row, bool has_weights)
{
	FlashFeatureReader reader = flash_feature_reader(row);
	const uint32_t *filter = table->filter;
	uint32_t bits = table->slot_bits;
	Overlap overlap = {0};

	while (reader.next < reader.count)
	{
		uint64_t keys[FLASH_KEY_CHUNK];
		uint32_t passed[FLASH_KEY_CHUNK];
		uint32_t first = reader.next;
		uint32_t count = flash_read_keys_chunk(&reader, keys);
		uint32_t passed_count = 0;

		for (uint32_t i = 0; i < count; i++)
		{
			uint64_t bit = filter_position(bits, keys[i]);

			passed[passed_count] = i;
			passed_count += filter[bit >> WORD_BITS] >> bit % 32 & 1;
		}
		for (uint32_t i = 0; i < passed_count; i++)
		{
			/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript) */
			uint32_t found = find_key(table, keys[passed[i]]);

			overlap.shared += found > 0;
			if (has_weights && found > 0)
				add_product(&overlap, table->weights[found - 1],
							flash_feature_weight(&reader, first + passed[i]));
		}
	}
	return overlap;
}

uint32_t
flash_count_shared(const FlashQuery *query, const FlashFeatures *row)
{
	const FlashKeyTable *table = query->operand;
	uint32_t shared;

	if (flash_merge_keys(&table->narrow, row, NULL, NULL, &shared))
		return shared;
	return find_overlap(table, row, false).shared;
}

static void
add_products(void *argument, const uint32_t *in_query, const uint32_t *in_row, uint32_t count)
{
	Weighing *weighing = argument;
	Overlap overlap = weighing->overlap;

	for (uint32_t i = 0; i < count; i++)
		add_product(&overlap, weighing->query_weights[in_query[i]],
					flash_feature_weight(&weighing->row, in_row[i]));
	weighing->overlap = overlap;
}

static Overlap
weigh_overlap(const FlashQuery *query, const FlashFeatures *row)
{
	const FlashKeyTable *table = query->operand;
	Weighing weighing = {table->weights, flash_feature_reader(row)};

	if (flash_merge_keys(&table->narrow, row, add_products, &weighing, &weighing.overlap.shared))
		return weighing.overlap;
	return find_overlap(table, row, true);
}

double
flash_features_dot(const FlashQuery *query, const FlashFeatures *row)
{
	return weigh_overlap(query, row).dot;
}

/*
 * flash_key_distance() allows for the host's rounding as a share of the sum, but terms cancel.
 *
 * For numbers of one sign, |x - y| = |x| + |y| - 2 min(|x|, |y|).  So if the weights are roots, the
 * lesser squares in place of the products turn the squared Euclidean distance into the L1 distance.
 */
static float
vector_dissimilarity(const FlashQuery *query, const FlashFeatures *row, Overlap overlap)
{
	const FlashKeyTable *table = query->operand;
	double dot =
		query->has_roots ? overlap.lesser : overlap.dot - 2 * query->rounding * overlap.negative;
	double norms = dot != 0 ? table->norm * flash_features_norm(row) : 0;

	return flash_vector_dissimilarity(norms > 0 ? dot / norms : 0);
}

static float
dissimilarity(const FlashQuery *query, const FlashFeatures *row)
{
	const FlashKeyTable *table = query->operand;

	if (table->weights == NULL)
		return flash_set_dissimilarity(table->count, row->count, flash_count_shared(query, row));
	return vector_dissimilarity(query, row, weigh_overlap(query, row));
}

float
flash_features_key(const FlashQuery *query, const FlashFeatures *row)
{
	return flash_key(&query->terms, query->terms.metric, dissimilarity(query, row), row->norm);
}

/* The sum of the squared differences, in the order of the keys. */
static double
squared_differences(const FlashKeyTable *table, const FlashFeatures *row)
{
	FlashFeatureReader reader = flash_feature_reader(row);
	uint32_t next = 0;
	double sum = 0;

	while (reader.next < reader.count)
	{
		uint64_t keys[FLASH_KEY_CHUNK];
		uint32_t first = reader.next;
		uint32_t count = flash_read_keys_chunk(&reader, keys);

		for (uint32_t i = 0; i < count; i++)
		{
			double difference = flash_feature_weight(&reader, first + i);

			for (; next < table->count && table->keys[next] < keys[i]; next++)
				sum += (double) table->weights[next] * table->weights[next];
			if (next < table->count && table->keys[next] == keys[i])
				difference -= table->weights[next++];
			sum += difference * difference;
		}
	}
	for (; next < table->count; next++)
		sum += (double) table->weights[next] * table->weights[next];
	return sum;
}

static double
vector_distance(const FlashQuery *query, const FlashFeatures *row, double dot)
{
	const FlashKeyTable *table = query->operand;
	FlashFeatureReader reader = flash_feature_reader(row);
	FlashSparse a = {.count = row->count};
	FlashSparse b = {.count = table->count, .squares = table->squares};

	if (query->terms.metric == FLASH_INNER_PRODUCT)
		return 0 - dot;
	for (uint32_t i = 0; i < reader.count; i++)
		a.squares += (double) flash_feature_weight(&reader, i) * flash_feature_weight(&reader, i);
	if (query->terms.metric == FLASH_COSINE)
		return flash_sparse_cosine_by_dot(&a, &b, dot);
	return flash_sparse_l2_cancels(&a, &b, dot) ? sqrt(squared_differences(table, row))
												: flash_sparse_l2_by_dot(&a, &b, dot);
}

FlashMeasure
flash_measure_features(const FlashQuery *query, const FlashFeatures *row, double limit)
{
	const FlashKeyTable *table = query->operand;
	FlashMetric metric = query->terms.metric;
	Overlap overlap;
	double distance;
	double bound;

	if (table->weights == NULL)
	{
		uint32_t shared = flash_count_shared(query, row);

		distance = metric == FLASH_JACCARD
					   ? flash_jaccard_distance(row->count, table->count, shared)
					   : flash_containment_distance(table->count, shared);
		return (FlashMeasure){distance, distance};
	}

	overlap = weigh_overlap(query, row);
	bound =
		flash_key_distance(query, flash_key(&query->terms, metric,
											vector_dissimilarity(query, row, overlap), row->norm));
	distance = bound > limit || query->has_roots ? bound : vector_distance(query, row, overlap.dot);
	return (FlashMeasure){distance, query->rounding > 0 ? bound : distance};
}

void
flash_bound_features(const FlashQuery *query, const FlashHash *const *hashes, uint32_t count,
					 float *dissimilarities)
{
	for (uint32_t row = 0; row < count; row++)
		dissimilarities[row] = dissimilarity(query, flash_hash_features(hashes[row]));
}

void
flash_prepare_features(FlashQuery *query, const FlashShape *shape, const FlashFeatures *features,
					   FlashMetric metric, void *operand)
{
	*query = (FlashQuery){.shape = *shape,
						  .hash = (FlashHash *) flash_features_hash(features),
						  .operand = operand,
						  .operand_size = flash_key_table_size(features->count)};
	flash_set_metric(query, metric);
	flash_fill_key_table(operand, features);
	flash_set_norm_terms(&query->terms, features->norm);
}
