/*
 * tables.c
 *	  No options make a segment much larger than its records, and the usual ones are followed.
 */
#include "core/build/derive.h"
#include "core/lsh/tables.h"
#include "support/unit.h"

#define TRIALS 20000

/*
 * What a page takes for a record beside its hash and filter keys: a TID, a sequence number and a
 * line pointer.
 */
#define RECORD_OVERHEAD 16

static const FlashShape shapes[] = {
	{FLASH_DENSE, 1},	 {FLASH_DENSE, 64},		{FLASH_DENSE, 384},			 {FLASH_DENSE, 8000},
	{FLASH_DENSE, 8001}, {FLASH_SPARSE, 30000}, {FLASH_SET, FLASH_SET_BINS},
};

/* Leaves the option out, or takes its greatest value, or any. */
static uint32_t
draw_option(uint32_t most)
{
	uint32_t alias_table[] = {0, most, 1 + (uint32_t) (unit_random() % most)};

	return alias_table[unit_random() % LENGTH(alias_table)];
}

static void
test_size(void)
{
	FlashShape shape = shapes[unit_random() % LENGTH(shapes)];
	FlashSegmentOptions options = {shape, .columns = draw_option(FLASH_MAX_COLUMNS)};
	uint32_t rows = (uint32_t) exp2(10 + 16 * unit_uniform());
	size_t record_size =
		RECORD_OVERHEAD + options.columns * sizeof(uint64_t) + flash_hash_size(&shape);
	FlashSegmentHeader header;
	double ratio;

	options.buckets = FLASH_BUCKETS_LSH;
	options.tables.count = draw_option(FLASH_MAX_TABLES);
	options.tables.hashes = draw_option(FLASH_KEY_BITS / flash_family(&shape)->hash_bits);
	options.tables.bucket_bits = draw_option(FLASH_MAX_BUCKET_BITS);
	options.tables.insert_probes = draw_option(FLASH_MAX_INSERT_PROBES);
	options.tables.reservoir_fraction = (float) draw_option(1000) / 1000;
	header = flash_segment_header(&options, rows);
	ratio = (double) flash_segment_layout(&header).size / (double) (rows * record_size);

	CHECK_THAT(ratio <= 10, "%u rows of %u dimensions take %g times their records", rows,
			   shape.dimensions, ratio);
	CHECK(options.tables.count == 0 || header.tables.count == options.tables.count);
	CHECK(header.tables.insert_probes >= 1 && header.tables.reservoirs >= 1);
}

static void
check_plan(FlashShape shape, FlashTableOptions options, uint32_t insert_probes, uint32_t reservoirs)
{
	FlashTables tables = flash_plan_tables(&shape, &options, 4096);

	CHECK_EQUAL(tables.insert_probes, insert_probes);
	CHECK_EQUAL(tables.reservoirs, reservoirs);
}

int
main(void)
{
	FlashShape shortest = {FLASH_DENSE, 1};
	FlashShape sets = {FLASH_SET, FLASH_SET_BINS};
	FlashTableOptions largest = {.count = 128, .bucket_bits = 24, .insert_probes = 16};

	for (int i = 0; i < TRIALS; i++)
		test_size();

	check_plan(shortest, (FlashTableOptions){.count = 128}, 1, 1024);
	check_plan(shortest, (FlashTableOptions){.insert_probes = 8}, 8, 1024);
	check_plan(sets, (FlashTableOptions){.hashes = 8, .insert_probes = 16}, 16, 1024);
	check_plan(shortest, largest, 1, 1024);
	largest.hashes = 8;
	check_plan(sets, largest, 8, 1024);
	return unit_finish();
}
