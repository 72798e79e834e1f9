/*
 * fill.c
 *	  A reservoir is a uniform sample of what it was offered, and tables sample independently.
 */
#include "core/lsh/fill.h"
#include "support/unit.h"

#define MAX_ROWS 5000
#define MAX_PROBES 3
#define MAX_RESERVOIRS 100
#define TRIALS 4000

static uint32_t offers[MAX_ROWS * MAX_PROBES];
static uint32_t entries[MAX_ROWS * MAX_PROBES];
static FlashReservoir reservoirs[MAX_RESERVOIRS];

static void
fill(FlashTables tables, uint32_t rows, uint64_t order)
{
	flash_fill(&(FlashFill){.tables = tables,
							.rows = rows,
							.order = order,
							.offers = offers,
							.reservoirs = reservoirs,
							.entries = entries});
}

static void
test_queue_has_every_row(uint32_t rows)
{
	uint32_t bits = flash_queue_bits(rows);
	uint64_t order = unit_random();
	uint8_t seen[2 * MAX_ROWS + 2] = {0};

	CHECK(1U << bits >= rows);
	for (uint32_t place = 0; place < 1U << bits; place++)
		CHECK(seen[flash_queue_row(place, bits, order)]++ == 0);
}

static bool
was_offered(uint32_t row, uint32_t probes, uint32_t reservoir)
{
	for (uint32_t probe = 0; probe < probes; probe++)
		if (offers[row * probes + probe] == reservoir)
			return true;
	return false;
}

/* Low reservoirs overflow, and high ones may stay empty. */
static void
test_contents(uint32_t rows, uint32_t probes, uint32_t size)
{
	FlashTables tables = {
		.reservoirs = MAX_RESERVOIRS, .reservoir_size = size, .insert_probes = probes};
	uint32_t start = 0;

	for (uint32_t i = 0; i < rows * probes; i++)
	{
		uint32_t reservoir = (uint32_t) (pow(unit_uniform(), 4) * MAX_RESERVOIRS);

		offers[i] = reservoir % probes == i % probes ? reservoir : FLASH_NO_RESERVOIR;
	}
	fill(tables, rows, unit_random());

	for (uint32_t reservoir = 0; reservoir < MAX_RESERVOIRS; reservoir++)
	{
		uint8_t seen[MAX_ROWS] = {0};
		uint32_t offered = 0;

		for (uint32_t row = 0; row < rows; row++)
			offered += was_offered(row, probes, reservoir);
		CHECK_EQUAL(reservoirs[reservoir].offered, offered);
		CHECK_EQUAL(reservoirs[reservoir].start, start);

		for (uint32_t i = 0; i < FLASH_MIN(offered, size); i++)
		{
			uint32_t row = entries[start++];

			CHECK(row < rows && was_offered(row, probes, reservoir) && seen[row]++ == 0);
		}
	}
}

/* One reservoir is offered every 'stride'th row, and keeps a quarter of them. */
#define OFFERED 64
#define KEPT 16
#define SAMPLED_ROWS 1500

static uint64_t
kept_rows(uint32_t stride, uint64_t seed, uint32_t table)
{
	FlashTables tables = {.reservoirs = 1, .reservoir_size = KEPT, .insert_probes = 1};
	uint64_t kept = 0;

	for (uint32_t row = 0; row < SAMPLED_ROWS; row++)
		offers[row] = row % stride == 0 && row / stride < OFFERED ? 0 : FLASH_NO_RESERVOIR;
	fill(tables, SAMPLED_ROWS, flash_random(seed, FLASH_STREAM_RESERVOIR, table));
	for (int i = 0; i < KEPT; i++)
		kept |= (uint64_t) 1 << entries[i] / stride;
	return kept;
}

static void
test_sampling(uint32_t stride)
{
	const double share = (double) KEPT / OFFERED;
	const double pair_share = share * (KEPT - 1) / (OFFERED - 1);
	double alone[OFFERED] = {0};
	double with_next_row[OFFERED] = {0};
	double in_both_tables[OFFERED] = {0};

	for (uint64_t seed = 0; seed < TRIALS; seed++)
	{
		uint64_t first = kept_rows(stride, seed, 0);
		uint64_t second = kept_rows(stride, seed, 1);

		for (int i = 0; i < OFFERED; i++)
		{
			alone[i] += first >> i & 1;
			with_next_row[i] += first >> i & first >> (i + 1) % OFFERED & 1;
			in_both_tables[i] += (first & second) >> i & 1;
		}
	}
	for (int i = 0; i < OFFERED; i++)
	{
		CHECK_NEAR(alone[i] / TRIALS, share, unit_margin(share, TRIALS));
		CHECK_NEAR(with_next_row[i] / TRIALS, pair_share, unit_margin(pair_share, TRIALS));
		CHECK_NEAR(in_both_tables[i] / TRIALS, share * share, unit_margin(share * share, TRIALS));
	}
}

int
main(void)
{
	static const uint32_t sizes[] = {0, 1, 2, 31, 1023, 1024, 1025, MAX_ROWS};

	for (size_t i = 0; i < LENGTH(sizes); i++)
	{
		test_queue_has_every_row(sizes[i]);
		test_contents(sizes[i], 1, 1);
		test_contents(sizes[i], 1, 32);
		test_contents(sizes[i], MAX_PROBES, 8);
	}
	test_sampling(1);
	test_sampling(16);
	test_sampling(23);
	return unit_finish();
}
