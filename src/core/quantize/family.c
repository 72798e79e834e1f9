/*
 * family.c
 *	  Hashes values and prepares queries, through the functions of their kind of value.
 */
#include "core/quantize/family.h"

#include "core/util/host.h"
#include "core/util/parallel.h"

#define VALUES_PER_TASK 64

/* With this many standard errors, the bound on a cosine is always 1. */
#define CERTAIN_DEVIATIONS 1e5

size_t
flash_hash_size(const FlashShape *shape)
{
	return sizeof(FlashHash) +
		   (flash_hashes_are_features(shape) ? 0 : flash_family(shape)->code_size(shape));
}

void
flash_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	flash_family(shape)->hash(shape, value, hash);
}

FlashHash *
flash_make_hash(const FlashShape *shape, const FlashValue *value)
{
	FlashHash *hash = flash_alloc(flash_hash_room(shape, value));

	flash_hash(shape, value, hash);
	return hash;
}

void
flash_hash_from_features(const FlashShape *shape, const FlashFeatures *features, FlashHash *hash)
{
	void *room = flash_alloc(features->count * sizeof(uint64_t));
	FlashValue value = flash_decode_features(shape, features, room);

	flash_hash(shape, &value, hash);
	flash_free(room);
}

static void
hash_some(void *argument, size_t task, int thread)
{
	const FlashBatch *batch = argument;
	size_t size = flash_hash_size(&batch->shape);
	size_t end = FLASH_MIN(batch->count, (task + 1) * VALUES_PER_TASK);

	for (size_t i = task * VALUES_PER_TASK; i < end; i++)
		flash_hash(&batch->shape, &batch->values[i], (FlashHash *) (batch->hashes + i * size));
}

void
flash_hash_batch(const FlashBatch *batch, int threads)
{
	flash_parallel_for(hash_some, (void *) batch, flash_divide_up(batch->count, VALUES_PER_TASK),
					   threads);
}

double
flash_deviations(const FlashShape *shape, double recall)
{
	double spent =
		flash_family(shape)->has_signatures ? FLASH_CELLS_MISS_SHARE : FLASH_TABLES_MISS_SHARE;

	return recall < 1 ? flash_normal_quantile((1 - recall) * (1 - spent)) : CERTAIN_DEVIATIONS;
}

static void
begin_query(FlashQuery *query, const FlashShape *shape, FlashMetric metric, double recall)
{
	*query = (FlashQuery){
		.shape = *shape, .miss = 1 - recall, .deviations = flash_deviations(shape, recall)};
	flash_set_metric(query, metric);
}

void
flash_query_prepare(FlashQuery *query, const FlashShape *shape, const FlashValue *value,
					FlashMetric metric, double recall)
{
	begin_query(query, shape, metric, recall);
	query->hash = flash_alloc(flash_hash_room(shape, value));
	query->operand_size = flash_family(shape)->operand_size(shape, value->count);
	query->operand = flash_alloc(query->operand_size);
	flash_family(shape)->prepare(query, value);
	flash_set_norm_terms(&query->terms, query->hash->norm);
}

size_t
flash_operand_size(const FlashShape *shape, const FlashHash *hash)
{
	uint32_t count = flash_hashes_are_features(shape) ? flash_hash_features(hash)->count : 0;

	return flash_family(shape)->operand_size(shape, count);
}

void
flash_query_of_hash(FlashQuery *query, const FlashShape *shape, const FlashHash *hash,
					FlashMetric metric, double recall, void *operand)
{
	begin_query(query, shape, metric, recall);
	query->hash = (FlashHash *) hash;
	query->operand_size = flash_operand_size(shape, hash);
	query->operand = operand;
	flash_family(shape)->prepare_hash(query);
	flash_set_norm_terms(&query->terms, hash->norm);
}

void
flash_query_add_features(FlashQuery *query, const FlashValue *value)
{
	FlashShape shape = flash_features_shape(query->shape);
	FlashQuery *features = flash_alloc(sizeof(FlashQuery));

	flash_query_prepare(features, &shape, value, query->terms.metric, 1 - query->miss);
	features->rounding = query->rounding;
	query->features = features;
}
