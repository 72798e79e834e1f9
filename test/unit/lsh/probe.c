/*
 * probe.c
 *	  Probing and gathering find the rows whose keys lead to the query's reservoirs.
 */
#include <string.h>

#include "core/lsh/probe.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define ROWS 1500
#define DIMENSIONS 48
#define TABLES 5
#define MAX_RESERVOIRS 1024

static FlashTableKeys
row_keys(const Cloud *cloud, uint32_t row)
{
	FlashTableKeys table_keys;

	flash_table_keys(&cloud->segment, flash_segment_hash(&cloud->segment, row), NULL, &table_keys);
	return table_keys;
}

/* The keys differ, and each flips only hashes that are among the least sure. */
static void
check_keys(const FlashTables *tables, const FlashTableKeys *table_keys, uint32_t table,
		   const uint32_t *keys, uint32_t probes)
{
	const float *projections = table_keys->projections + (size_t) table * tables->hashes;

	CHECK_EQUAL(keys[0], table_keys->keys[table]);
	for (uint32_t probe = 1; probe < probes; probe++)
	{
		for (uint32_t earlier = 0; earlier < probe; earlier++)
			CHECK(keys[earlier] != keys[probe]);

		for (uint32_t flips = keys[probe] ^ keys[0]; flips != 0; flips &= flips - 1)
		{
			uint32_t less_sure = 0;

			for (uint32_t hash = 0; hash < tables->hashes; hash++)
				less_sure += fabsf(projections[hash]) < fabsf(projections[__builtin_ctz(flips)]);
			CHECK(less_sure < probe);
		}
	}
}

/* Marks the reservoirs of a row's first probes. */
static void
mark_reservoirs(const Cloud *cloud, const FlashTableKeys *table_keys, uint32_t table,
				uint32_t probes, bool *marks)
{
	const FlashTables *tables = &cloud->segment.header->tables;
	uint32_t keys[FLASH_MAX_PROBES];

	memset(marks, 0, MAX_RESERVOIRS);
	flash_probe_keys(tables, table_keys, table, probes, keys);
	for (uint32_t probe = 0; probe < probes; probe++)
		marks[flash_key_reservoir(tables, flash_table_salt(&cloud->shape, table), keys[probe])] =
			true;
}

/* Counts the query's reservoirs that each row was offered to, and returns the rows they hold. */
static size_t
count_naively(const Cloud *cloud, const FlashTableKeys *query, uint32_t probes, uint32_t *counts)
{
	const FlashTables *tables = &cloud->segment.header->tables;
	uint32_t offered[TABLES][MAX_RESERVOIRS] = {0};
	bool probed[TABLES][MAX_RESERVOIRS];
	size_t total = 0;

	for (uint32_t table = 0; table < TABLES; table++)
		mark_reservoirs(cloud, query, table, probes, probed[table]);

	for (uint32_t row = 0; row < ROWS; row++)
	{
		FlashTableKeys table_keys = row_keys(cloud, row);

		for (uint32_t table = 0; table < TABLES; table++)
		{
			bool filed[MAX_RESERVOIRS];

			mark_reservoirs(cloud, &table_keys, table, tables->insert_probes, filed);
			for (uint32_t i = 0; i < tables->reservoirs; i++)
			{
				if (filed[i] && probed[table][i])
				{
					counts[row]++;
					total += ++offered[table][i] <= tables->reservoir_size;
				}
			}
		}
	}
	return total;
}

static void
test_gathered(const Cloud *cloud, uint32_t probes)
{
	static uint32_t keys[TABLES * FLASH_MAX_PROBES];
	static FlashExtent extents[TABLES * FLASH_MAX_PROBES];
	const FlashTables *tables = &cloud->segment.header->tables;
	FlashTableKeys query = row_keys(cloud, unit_random() % ROWS);
	uint32_t counts[ROWS] = {0};
	uint32_t *rows;
	size_t total;

	for (uint32_t table = 0; table < TABLES; table++)
	{
		flash_probe_keys(tables, &query, table, probes, keys + table * probes);
		check_keys(tables, &query, table, keys + table * probes, probes);
	}
	total = flash_probe(&cloud->segment, keys, probes, extents);
	CHECK(total >= TABLES);
	CHECK_EQUAL(total, count_naively(cloud, &query, probes, counts));

	/* With the totals equal, this is equality wherever no reservoir overflowed. */
	rows = flash_alloc(total * sizeof(uint32_t));
	flash_gather(extents, (size_t) TABLES * probes, rows);
	for (size_t i = 0; i < total; i++)
		CHECK(rows[i] < ROWS && counts[rows[i]]-- > 0);
	flash_free(rows);
}

int
main(void)
{
	static const FlashTableOptions options[] = {
		{.count = TABLES, .hashes = 9, .bucket_bits = 10, .reservoir_size = 1024},
		{.count = TABLES, .hashes = 8, .bucket_bits = 8, .reservoir_size = 3},
		{.count = TABLES, .hashes = 32, .bucket_bits = 4, .insert_probes = 5},
		{.count = TABLES, .hashes = 12, .bucket_bits = 12, .reservoir_fraction = 0.1F},
	};
	static const uint32_t probes[] = {1, 2, 7, FLASH_MAX_PROBES};
	Cloud cloud = cloud_create(ROWS, DIMENSIONS, 10, 0.3);

	for (size_t i = 0; i < LENGTH(options); i++)
	{
		cloud_index(&cloud, options[i]);
		for (size_t j = 0; j < LENGTH(probes); j++)
			test_gathered(&cloud, probes[j]);
	}
	return unit_finish();
}
