/*
 * tables.c
 *	  Sizes a segment's tables, and orders the probes of a key.
 */
#include "core/tables.h"

#include "core/family.h"

#define MIN_ROWS 1024
#define DEFAULT_TABLES 16
#define DEFAULT_RESERVOIR_SIZE 64

/* A bucket has about 2 to the power of this many rows. */
#define BUCKET_LOAD_BITS 2

static uint32_t
chosen(uint32_t option, uint32_t otherwise)
{
	return option > 0 ? option : otherwise;
}

FlashTables
flash_plan_tables(const FlashShape *shape, const FlashTableOptions *options, uint32_t rows)
{
	FlashTables tables = {0};
	uint32_t bits;

	if (rows < MIN_ROWS)
		return tables;

	bits = FLASH_MIN(flash_log2(rows) - BUCKET_LOAD_BITS, FLASH_MAX_BUCKET_BITS);
	tables.count = chosen(options->count, DEFAULT_TABLES);
	tables.hashes =
		chosen(options->hashes, (uint32_t) flash_divide_up(bits, flash_family(shape)->hash_bits));
	tables.bucket_bits = chosen(options->bucket_bits, bits);
	tables.reservoirs = 1U << tables.bucket_bits;
	if (options->reservoir_fraction > 0)
		tables.reservoirs =
			(uint32_t) ceilf((float) tables.reservoirs * options->reservoir_fraction);
	tables.reservoir_size = chosen(options->reservoir_size, DEFAULT_RESERVOIR_SIZE);
	tables.insert_probes = FLASH_MIN(chosen(options->insert_probes, 1), flash_max_probes(&tables));
	return tables;
}

void
flash_spell_signs(const FlashTables *tables, FlashSpelling *spelling)
{
	const float *projection = spelling->projections;

	for (uint32_t table = 0; table < tables->count; table++)
	{
		uint32_t key = 0;

		for (uint32_t hash = 0; hash < tables->hashes; hash++)
			key |= (uint32_t) (*projection++ > 0) << hash;
		spelling->keys[table] = key;
	}
}

/* The hash with the smallest projection, of those whose bit is not set in 'taken'. */
static uint32_t
least_sure(const float *projections, uint32_t hashes, uint32_t taken)
{
	uint32_t found = 0;
	float least = INFINITY;

	for (uint32_t hash = 0; hash < hashes; hash++)
	{
		if (!(taken >> hash & 1) && fabsf(projections[hash]) < least)
		{
			least = fabsf(projections[hash]);
			found = hash;
		}
	}
	return found;
}

void
flash_probe_keys(const FlashTables *tables, const FlashSpelling *spelling, uint32_t table,
				 uint32_t probes, uint32_t *keys)
{
	const float *projections = spelling->projections + (size_t) table * tables->hashes;
	uint32_t taken = 0;

	keys[0] = spelling->keys[table];
	for (uint32_t made = 1; made < probes; made *= 2)
	{
		uint32_t flip = 1U << least_sure(projections, tables->hashes, taken);

		taken |= flip;
		for (uint32_t i = 0; i < made && made + i < probes; i++)
			keys[made + i] = keys[i] ^ flip;
	}
}
