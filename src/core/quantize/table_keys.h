/*
 * table_keys.h
 *	  The keys under which a value is filed in LSH tables.
 *
 * A key is made of a few hashes: signs of projections for a vector, and minhash symbols for a set.
 * All of this may run on a thread.
 */
#ifndef FLASH_QUANTIZE_TABLE_KEYS_H
#define FLASH_QUANTIZE_TABLE_KEYS_H

#include "core/quantize/hash.h"
#include "core/util/numeric.h"

#define FLASH_MAX_TABLES 128
#define FLASH_KEY_BITS 32

/* What a segment's keys depend on. */
typedef struct FlashKeyScheme
{
	FlashShape shape;
	uint32_t tables;
	uint32_t hashes; /* in each key */
	uint32_t insert_probes;
	const float *mean; /* of dense rows, from which their projections are taken */
	float max_error;   /* of the rows' codes */
} FlashKeyScheme;

/* A value's key in each table, and how reliable each of the key's hashes is. */
typedef struct FlashTableKeys
{
	uint32_t keys[FLASH_MAX_TABLES];
	uint32_t hash_bits; /* in one hash; the fields below are set only if this is 1 */
	float projections[FLASH_MAX_TABLES * FLASH_KEY_BITS]; /* table by table */
	float radius;										  /* the length of what was projected */
	float error;										  /* of the value's code */
} FlashTableKeys;

/* Sets the keys to the signs of the projections. */
extern void flash_keys_from_signs(const FlashKeyScheme *scheme, FlashTableKeys *keys);

/* Sets the keys to consecutive runs of a code's bits.  512 bytes are enough for any tables. */
extern void flash_keys_from_code(const FlashKeyScheme *scheme, const uint8_t *code,
								 uint32_t hash_bits, FlashTableKeys *keys);

/* The chance that normal noise with this standard deviation changes a projection's sign. */
static inline float
flash_flip_chance(float projection, double noise)
{
	return erfcf(fabsf(projection) / (float) (noise * M_SQRT2)) / 2;
}

#endif /* FLASH_QUANTIZE_TABLE_KEYS_H */
