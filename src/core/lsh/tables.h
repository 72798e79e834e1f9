/*
 * tables.h
 *	  How a value finds its place in LSH tables: by key, then bucket, then reservoir.
 *
 * A table's key is made of a few locality-sensitive hashes.  An ordinary hash function maps the key
 * to a bucket.  The bucket's rows are kept in one of the table's reservoirs, which it shares with
 * other buckets if there are fewer reservoirs than buckets.  All of this may run on a thread.
 */
#ifndef FLASH_LSH_TABLES_H
#define FLASH_LSH_TABLES_H

#include "core/segment/checksum.h"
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
 * Gives the keys of a table's first 'probes' buckets, which number at most flash_max_probes().  The
 * hashes are ordered by the magnitude of their projections, least first, and probe i flips hash j
 * of that order if bit j of i is set.
 *
 * A hash of several bits has no single likely other value, so it is masked instead of flipped.
 * Such a probe finds only the rows that were inserted under the same masked key, so more probes
 * than the insert probes are of no use.
 */
extern void flash_probe_keys(const FlashTables *tables, const FlashTableKeys *table_keys,
							 uint32_t table, uint32_t probes, uint32_t *keys);

static inline uint32_t
flash_max_probes(const FlashTables *tables)
{
	return 1U << FLASH_MIN(tables->hashes, flash_log2(FLASH_MAX_PROBES));
}

/* The salt of the function that maps a table's keys to its buckets. */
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

/* A damaged reservoir is empty. */
static inline FlashReservoir
flash_read_reservoir(const FlashSegment *segment, uint32_t table, uint32_t number)
{
	const FlashReservoir *reservoir = &flash_table_reservoirs(segment, table)[number];

	return flash_verify(segment, reservoir, sizeof(*reservoir)) ? *reservoir : (FlashReservoir){0};
}

#endif /* FLASH_LSH_TABLES_H */
