/*
 * tables.h
 *	  How a hash finds its reservoirs: key, then bucket, then reservoir.
 *
 * A table is keyed by a few hashes.  A second hash folds the key to a bucket, and a bucket uses one
 * of the table's reservoirs, which it shares with others if there are fewer of those than buckets.
 * All of this may run on a thread.
 */
#ifndef FLASH_LSH_TABLES_H
#define FLASH_LSH_TABLES_H

#include "core/segment/segment.h"
#include "core/util/random.h"

#define FLASH_MAX_BUCKET_BITS 24
#define FLASH_MAX_RESERVOIR_SIZE 1024
#define FLASH_MAX_INSERT_PROBES 16
#define FLASH_MAX_PROBES 256

/* Gives fewer reservoirs and insert probes than were asked for if the tables would be too large. */
extern FlashTables flash_plan_tables(const FlashShape *shape, const FlashTableOptions *options,
									 uint32_t rows);

/* Gives a hash's key in each of a segment's tables.  'direction' is a query's, or else NULL. */
extern void flash_table_keys(const FlashSegment *segment, const FlashHash *hash,
							 const float *direction, FlashTableKeys *keys);

/* Gives the chance that a row at this dissimilarity differs from the query in each hash. */
extern void flash_flip_chances(const FlashSegment *segment, const FlashTableKeys *query,
							   double dissimilarity, float *chances);

/*
 * Gives the keys of a table's first 'probes' buckets.  Probe i flips those of the least sure hashes
 * that the binary digits of i name.  There are no more than flash_max_probes().
 *
 * A hash of several bits has no one likely other value, so it is blanked instead.  Such a probe
 * finds the rows that were filed under it, and is of no use beyond the insert probes.
 */
extern void flash_probe_keys(const FlashTables *tables, const FlashTableKeys *spelling,
							 uint32_t table, uint32_t probes, uint32_t *keys);

static inline uint32_t
flash_max_probes(const FlashTables *tables)
{
	return 1U << FLASH_MIN(tables->hashes, flash_log2(FLASH_MAX_PROBES));
}

/* What makes a table's second hash its own. */
static inline uint32_t
flash_table_salt(const FlashShape *shape, uint32_t table)
{
	return (uint32_t) flash_random(shape->seed, FLASH_STREAM_BUCKET, table);
}

static inline uint32_t
flash_key_bucket(const FlashTables *tables, uint32_t salt, uint32_t key)
{
	return flash_mix32(key ^ salt) >> (32 - tables->bucket_bits);
}

static inline uint32_t
flash_key_reservoir(const FlashTables *tables, uint32_t salt, uint32_t key)
{
	uint32_t bucket = flash_key_bucket(tables, salt, key);

	return flash_reduce(bucket << (32 - tables->bucket_bits), tables->reservoirs);
}

#endif /* FLASH_LSH_TABLES_H */
