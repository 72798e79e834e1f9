/*
 * lsh_recall.c
 *	  The tables miss rows as often as flash_miss_chance() says, or a little less often.
 */
#include "core/lsh/lsh_recall.h"
#include "core/lsh/probe.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define DIMENSIONS 128
#define TABLES 6
#define HASHES 10
#define CUTS 3
#define QUERIES 1500
#define TRIALS 20000

/* The number of tables in which a row with random flips is probed and has been kept. */
static uint32_t
simulate_hits(const FlashProbing *probing, const float *flips)
{
	uint32_t hits = 0;

	for (uint32_t table = 0; table < TABLES; table++)
	{
		uint32_t first = table * probing->probes;
		uint32_t key = probing->keys[first];

		for (uint32_t hash = 0; hash < HASHES; hash++)
			key ^= (uint32_t) (unit_uniform() < flips[table * HASHES + hash]) << hash;
		for (uint32_t i = first; i < first + probing->probes; i++)
			hits += probing->keys[i] == key && unit_uniform() < probing->retention[i];
	}
	return hits;
}

static FlashTableKeys
query_keys(const Cloud *cloud, const float *x, double angle, float *flips)
{
	FlashQuery query = cloud_query(cloud, x, FLASH_COSINE, 0.95);
	FlashTableKeys table_keys;

	flash_table_keys(&cloud->segment, query.hash, query.direction, &table_keys);
	flash_flip_chances(&cloud->segment, &table_keys, 1 - cos(angle), flips);
	return table_keys;
}

/* The arithmetic, on rows that behave exactly as the model has it. */
static void
test_model(const Cloud *cloud, uint32_t probes, double angle)
{
	const FlashTables *tables = &cloud->segment.header->tables;
	float flips[TABLES * HASHES];
	float nearer[TABLES * HASHES];
	FlashTableKeys table_keys = query_keys(cloud, cloud->vectors, angle, flips);
	FlashProbing probing;
	double misses[CUTS + 1] = {0};

	query_keys(cloud, cloud->vectors, angle / 2, nearer);
	flash_probing_init(&probing, &cloud->segment, &table_keys, probes);
	for (int trial = 0; trial < TRIALS; trial++)
		for (uint32_t cut = simulate_hits(&probing, flips) + 1; cut <= CUTS; cut++)
			misses[cut]++;

	for (uint32_t cut = 1; cut <= CUTS; cut++)
	{
		double chance = flash_miss_chance(tables, &probing, flips, cut);

		CHECK_NEAR(misses[cut] / TRIALS, chance, unit_margin(chance, TRIALS) + 1.0 / TRIALS);
		CHECK(flash_miss_chance(tables, &probing, nearer, cut) <= chance + 1e-6);
		CHECK(flash_least_miss_chance(tables, probes, flips) <= chance + 1e-6);
	}
	CHECK(flash_miss_chance(tables, &probing, flips, TABLES + 1) == 1);
	flash_probing_free(&probing);
}

static uint32_t
times_gathered(const FlashSegment *segment, const FlashProbing *probing, uint32_t row)
{
	static FlashExtent extents[TABLES * FLASH_MAX_PROBES];
	size_t count = flash_probe(segment, probing->keys, probing->probes, extents);
	uint32_t *rows = flash_alloc(count * sizeof(uint32_t));
	uint32_t times = 0;

	CHECK(count <= probing->gathered);
	flash_gather(extents, (size_t) TABLES * probing->probes, rows);
	for (size_t i = 0; i < count; i++)
		times += rows[i] == row;
	flash_free(rows);
	return times;
}

/* The model, on real rows: each query lies at 'angle' from one. */
static void
test_real_rows(const Cloud *cloud, uint32_t probes, double angle)
{
	const FlashSegment *segment = &cloud->segment;
	double predicted[CUTS + 1] = {0};
	double missed[CUTS + 1] = {0};

	for (uint32_t n = 0; n < QUERIES; n++)
	{
		uint32_t row = unit_random() % cloud->rows;
		float x[DIMENSIONS];
		float flips[TABLES * HASHES];
		FlashTableKeys table_keys;
		FlashProbing probing;
		uint32_t times;

		cloud_neighbour(cloud_row(cloud, row), DIMENSIONS, angle, x);
		table_keys = query_keys(cloud, x, angle, flips);
		flash_probing_init(&probing, segment, &table_keys, probes);
		times = times_gathered(segment, &probing, row);
		flash_probing_allow_for_duplicates(
			&probing, segment,
			&(FlashTopK){.count = 1, .candidates = &(FlashCandidate){.row = row}});
		for (uint32_t cut = 1; cut <= CUTS; cut++)
		{
			predicted[cut] += flash_miss_chance(&segment->header->tables, &probing, flips, cut);
			missed[cut] += times < cut;
		}
		flash_probing_free(&probing);
	}

	for (uint32_t cut = 1; cut <= CUTS; cut++)
	{
		double chance = predicted[cut] / QUERIES;
		double share = missed[cut] / QUERIES;

		CHECK_THAT(share <= chance + unit_margin(chance, QUERIES) && share >= chance / 2 - 0.1,
				   "%g are missed and %g predicted: reservoirs of %u, %u probes, angle %g, cut %u",
				   share, chance, segment->header->tables.reservoir_size, probes, angle, cut);
	}
}

int
main(void)
{
	static const uint32_t reservoir_sizes[] = {1024, 8};
	Cloud cloud = cloud_create(8000, DIMENSIONS, 20, 0.2);

	for (size_t i = 0; i < LENGTH(reservoir_sizes); i++)
	{
		cloud_index(&cloud, (FlashTableOptions){.count = TABLES,
												.hashes = HASHES,
												.bucket_bits = 14,
												.reservoir_size = reservoir_sizes[i]});
		for (uint32_t probes = 1; probes <= 16; probes *= 4)
		{
			test_model(&cloud, probes, 0.5);
			test_real_rows(&cloud, probes, 0.2);
			test_real_rows(&cloud, probes, 0.5);
		}
	}
	return unit_finish();
}
