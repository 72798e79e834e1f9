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

#include "core/quantize/hash.h"
#include "core/util/numeric.h"
#include "core/util/random.h"

#define FLASH_MAX_TABLES 128
#define FLASH_KEY_BITS 32
#define FLASH_MAX_BUCKET_BITS 24
#define FLASH_MAX_RESERVOIR_SIZE 1024
#define FLASH_MAX_INSERT_PROBES 16
#define FLASH_MAX_PROBES 256

/* What the user asked for; 0 leaves the choice to flash_plan_tables().  Stored in the metapage. */
typedef struct FlashTableOptions
{
	uint32_t count;
	uint32_t hashes;
	uint32_t bucket_bits;
	uint32_t reservoir_size;
	uint32_t insert_probes;
	float reservoir_fraction;
} FlashTableOptions;

static_assert(sizeof(FlashTableOptions) == 24, "FlashTableOptions is stored");

/* The tables of one segment. */
typedef struct FlashTables
{
	uint32_t count; /* 0 if the segment is so small that scanning it is as quick */
	uint32_t hashes;
	uint32_t bucket_bits;
	uint32_t reservoirs; /* in each table */
	uint32_t reservoir_size;
	uint32_t insert_probes;
} FlashTables;

static_assert(sizeof(FlashTables) == 24, "FlashTables is in segment files");

/* A uniform sample of the rows that were offered: the first min(offered, size) from 'start'. */
typedef struct FlashReservoir
{
	uint32_t start;
	uint32_t offered;
} FlashReservoir;

/* A hash's key in each table, and how sure each part of it is. */
typedef struct FlashTableKeys
{
	uint32_t keys[FLASH_MAX_TABLES];
	uint32_t hash_bits;									  /* the rest is set only where this is 1 */
	float projections[FLASH_MAX_TABLES * FLASH_KEY_BITS]; /* table by table */
	float radius;										  /* the length of what was projected */
	float error;
} FlashTableKeys;

/* Gives fewer reservoirs and insert probes than were asked for if the tables would be too large. */
extern FlashTables flash_plan_tables(const FlashShape *shape, const FlashTableOptions *options,
									 uint32_t rows);

/* Sets the keys to the signs of the projections. */
extern void flash_keys_from_signs(const FlashTables *tables, FlashTableKeys *spelling);

/* Sets the keys to the runs of bits that a code starts with.  512 bytes do for any tables. */
extern void flash_keys_from_code(const FlashTables *tables, const uint8_t *code, uint32_t hash_bits,
							 FlashTableKeys *spelling);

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

/* The chance that normal noise of this deviation changes a projection's sign. */
static inline float
flash_flip_chance(float projection, double noise)
{
	return erfcf(fabsf(projection) / (float) (noise * M_SQRT2)) / 2;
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
