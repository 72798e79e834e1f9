/*
 * tables.c
 *	  Sizes a segment's tables, and orders the probes of a key.
 */
#include "core/lsh/tables.h"

#define MIN_ROWS 1024

/* A bucket has about 2 to the power of this many rows. */
#define BUCKET_LOAD_BITS 2

/* The options apply to an index's small segments too, where more reservoirs would stay empty. */
#define MAX_RESERVOIRS_PER_OFFER 4

/* Tables take at most this many times the size of the rows, which just fits the most tables. */
#define MAX_SIZE_RATIO 8

static uint32_t
chosen(uint32_t option, uint32_t otherwise)
{
	return option > 0 ? option : otherwise;
}

/*
 * Cuts the tables down to MAX_SIZE_RATIO times the size of the rows.  The reservoirs beyond the
 * default number go first, since most of them would be empty, and then insert probes.  The number
 * of tables stays: with one insert probe and the default reservoirs, each takes 6 bytes a row.
 */
static void
limit_size(FlashTables *tables, const FlashShape *shape, uint32_t rows)
{
	uint64_t row_size = FLASH_ROW_HASH_OFFSET + flash_hash_size(shape);
	uint64_t table_size = MAX_SIZE_RATIO * row_size * rows / tables->count;
	uint64_t probe_size = (uint64_t) rows * sizeof(uint32_t);
	uint64_t kept = FLASH_MIN(tables->reservoirs, rows >> BUCKET_LOAD_BITS);
	uint64_t probes = (table_size - kept * sizeof(FlashReservoir)) / probe_size;
	uint64_t reservoirs;

	tables->insert_probes = (uint32_t) FLASH_MIN(tables->insert_probes, probes);
	reservoirs = (table_size - tables->insert_probes * probe_size) / sizeof(FlashReservoir);
	tables->reservoirs = (uint32_t) FLASH_MIN(tables->reservoirs, reservoirs);
}

FlashTables
flash_plan_tables(const FlashShape *shape, const FlashTableOptions *options, uint32_t rows)
{
	const FlashFamily *family = flash_family(shape);
	FlashTables tables = {0};
	uint32_t bits;

	if (rows < MIN_ROWS)
		return tables;

	bits = FLASH_MIN(flash_log2(rows) - BUCKET_LOAD_BITS, FLASH_MAX_BUCKET_BITS);
	tables.count = chosen(options->count, family->tables);

	/*
	 * Many sets share common elements, so a symbol is taken to be worth one bit less than it has.
	 */
	tables.hashes = chosen(options->hashes,
						   (uint32_t) flash_divide_up(bits, FLASH_MAX(family->hash_bits - 1, 1)));
	tables.bucket_bits = chosen(options->bucket_bits, bits);
	tables.reservoirs = 1U << tables.bucket_bits;
	if (options->reservoir_fraction > 0)
		tables.reservoirs =
			(uint32_t) ceilf((float) tables.reservoirs * options->reservoir_fraction);
	tables.reservoir_size = chosen(options->reservoir_size, family->reservoir_size);
	tables.insert_probes = FLASH_MIN(chosen(options->insert_probes, 1), flash_max_probes(&tables));
	tables.reservoirs = (uint32_t) FLASH_MIN(
		tables.reservoirs, (uint64_t) MAX_RESERVOIRS_PER_OFFER * rows * tables.insert_probes);
	limit_size(&tables, shape, rows);
	return tables;
}

static FlashKeyScheme
key_scheme(const FlashSegment *segment)
{
	const FlashSegmentHeader *header = segment->header;

	return (FlashKeyScheme){
		.shape = header->shape,
		.tables = header->tables.count,
		.hashes = header->tables.hashes,
		.insert_probes = header->tables.insert_probes,
		.mean = segment->mean,
		.max_error = header->max_error,
	};
}

void
flash_table_keys(const FlashSegment *segment, const FlashHash *hash, const float *direction,
				 FlashTableKeys *keys)
{
	FlashKeyScheme scheme = key_scheme(segment);

	flash_family(&scheme.shape)->table_keys(&scheme, hash, direction, keys);
}

void
flash_flip_chances(const FlashSegment *segment, const FlashTableKeys *query, double dissimilarity,
				   float *chances)
{
	FlashKeyScheme scheme = key_scheme(segment);

	flash_family(&scheme.shape)->flip_chances(&scheme, query, dissimilarity, chances);
}

/* The hash with the smallest projection, of those whose bit is not set in 'taken'. */
static uint32_t
least_reliable(const float *projections, uint32_t hashes, uint32_t taken)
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
flash_probe_keys(const FlashTables *tables, const FlashTableKeys *table_keys, uint32_t table,
				 uint32_t probes, uint32_t *keys)
{
	const float *projections = table_keys->projections + (size_t) table * tables->hashes;
	uint32_t taken = 0;

	keys[0] = table_keys->keys[table];
	for (uint32_t made = 1; made < probes; made *= 2)
	{
		uint32_t bits = table_keys->hash_bits;
		uint32_t hash =
			bits == 1 ? least_reliable(projections, tables->hashes, taken) : flash_log2(made);
		uint32_t mask = ((1U << bits) - 1) << hash * bits;

		taken |= mask;
		for (uint32_t i = 0; i < made && made + i < probes; i++)
			keys[made + i] = bits == 1 ? keys[i] ^ mask : keys[i] | mask;
	}
}
