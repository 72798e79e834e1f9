/*
 * measure_pairs.c
 *	  Compares the features of pairs on threads, and prepares a query once for a run of its pairs.
 */
#include "core/join/measure_pairs.h"

#include "core/quantize/overlap.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define FEATURES_PER_TASK ((size_t) 1 << 17)

/* A pair costs as much as this many features besides its own. */
#define FEATURES_PER_PAIR 32

typedef struct Measuring
{
	const FlashFeaturePairs *batch;
	size_t task_pairs;
	size_t table_size;
	char *tables; /* a FlashKeyTable for each thread */
} Measuring;

static void
measure_some(void *argument, size_t task, int thread)
{
	const Measuring *job = argument;
	const FlashFeaturePairs *batch = job->batch;
	FlashShape shape = flash_features_shape(batch->shape);
	size_t end = FLASH_MIN(batch->count, (task + 1) * job->task_pairs);

	for (size_t i = task * job->task_pairs; i < end;)
	{
		const FlashFeatures *features = batch->pairs[i].query;
		FlashQuery query;

		flash_prepare_features(&query, &shape, features, batch->metric,
							   job->tables + thread * job->table_size);
		for (; i < end && batch->pairs[i].query == features; i++)
			batch->distances[i] =
				flash_measure_features(&query, batch->pairs[i].row, INFINITY).distance;
	}
}

void
flash_measure_pairs(const FlashFeaturePairs *batch, const FlashResources *resources)
{
	Measuring job = {batch};
	uint64_t cost = 1;
	uint32_t most = 0;
	size_t tasks;
	uint32_t threads;

	for (const FlashFeaturePair *pair = batch->pairs; pair < batch->pairs + batch->count; pair++)
	{
		most = FLASH_MAX(most, pair->query->count);
		cost += pair->query->count + pair->row->count + FEATURES_PER_PAIR;
	}
	job.task_pairs = FEATURES_PER_TASK * batch->count / cost + 1;
	tasks = flash_divide_up(batch->count, job.task_pairs);

	job.table_size = flash_round_up(flash_key_table_size(most), FLASH_CACHE_LINE);
	threads = tasks > 1 ? flash_afford_threads(resources, job.table_size) : 1;
	job.tables = flash_alloc(threads * job.table_size);
	flash_parallel_for(measure_some, &job, tasks, (int) threads);
	flash_free(job.tables);
}
