/*
 * query_hashes.c
 *	  Encodes the queries' features, and hashes them on threads.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/quantize/family.h"
#include "core/util/host.h"
#include "pg/scan/query_hashes.h"

/* Encoding takes several times the room of the features, so they are copied from there. */
static const FlashFeatures *
encode_query(const FlashShape *shape, const FlashValue *value)
{
	FlashShape own = flash_features_shape(*shape);
	FlashHash *room = flash_make_hash(&own, value);
	size_t size = flash_size_of_hash(&own, room);
	FlashFeatures *features = memcpy(palloc(size), room, size);

	pfree(room);
	return features;
}

FlashJoinQuery *
flash_hash_queries(const FlashShape *shape, bool has_features, const FlashValue *values,
				   uint32 count, int threads)
{
	size_t size = flash_hashes_are_features(shape) ? 0 : flash_hash_size(shape);
	FlashBatch hashing = {*shape, count, values, flash_alloc(count * size)};
	FlashJoinQuery *queries = flash_alloc(count * sizeof(FlashJoinQuery));

	for (uint32 i = 0; i < count; i++)
	{
		const FlashFeatures *features = has_features ? encode_query(shape, &values[i]) : NULL;
		const FlashHash *hash =
			size > 0 ? (FlashHash *) (hashing.hashes + i * size) : flash_features_hash(features);

		CHECK_FOR_INTERRUPTS();
		queries[i] = (FlashJoinQuery){hash, FLASH_NO_ROW, INFINITY, features};
	}
	if (size > 0)
		flash_hash_batch(&hashing, threads);
	return queries;
}
