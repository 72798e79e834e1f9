/*
 * kernel_fill.c
 *	  The device fills reservoirs with the same rows as the CPU, in the same order.
 */
#include <string.h>

#include "core/lsh/fill.h"
#include "core/lsh/probe.h"
#include "core/util/host.h"
#include "support/service.h"
#include "support/unit.h"

/* 'hot' is the share of the rows that all have one key. */
static uint32_t *
draw_offers(const FlashTables *tables, uint32_t rows, double hot)
{
	uint32_t *offers = flash_alloc((size_t) rows * tables->insert_probes * sizeof(uint32_t));

	for (size_t row = 0; row < rows; row++)
	{
		uint32_t keys[FLASH_MAX_INSERT_PROBES];
		uint32_t key = unit_uniform() < hot ? 0 : (uint32_t) unit_random();

		for (uint32_t i = 0; i < tables->insert_probes; i++)
			keys[i] = key ^ i;
		flash_probe_reservoirs(tables, 0, keys, tables->insert_probes,
							   offers + row * tables->insert_probes);
	}
	return offers;
}

/* The entries start out alike, so comparing all shows that the unused ones are left alone. */
static void
check_fill(FlashLink *link, FlashTables tables, uint32_t rows, double hot)
{
	size_t reservoirs_size = tables.reservoirs * sizeof(FlashReservoir);
	size_t entries_size = (size_t) rows * tables.insert_probes * sizeof(uint32_t);
	FlashFill cpu = {tables, rows, unit_random(), draw_offers(&tables, rows, hot)};
	FlashFill device = cpu;

	cpu.reservoirs = flash_alloc(reservoirs_size);
	cpu.entries = flash_alloc(entries_size);
	device.reservoirs = flash_alloc(reservoirs_size);
	device.entries = flash_alloc(entries_size);

	flash_fill(&cpu);
	CHECK_THAT(flash_remote_fill(link, &device) == FLASH_DONE, "%s", link->reply.cause);
	CHECK_THAT(memcmp(cpu.reservoirs, device.reservoirs, reservoirs_size) == 0,
			   "reservoirs of %u rows", rows);
	CHECK_THAT(memcmp(cpu.entries, device.entries, entries_size) == 0, "entries of %u rows", rows);
}

static FlashTables
tables(uint32_t bucket_bits, uint32_t reservoirs, uint32_t reservoir_size, uint32_t insert_probes)
{
	return (FlashTables){1, bucket_bits, bucket_bits, reservoirs, reservoir_size, insert_probes};
}

int
main(void)
{
	FlashLink link;

	service_start("serve");
	link = service_connect();

	check_fill(&link, tables(8, 256, 64, 1), 1, 0);
	check_fill(&link, tables(8, 256, 64, 1), 1024, 0);
	check_fill(&link, tables(15, 32768, 64, 1), 150001, 0);
	check_fill(&link, tables(20, 1 << 20, 64, 2), 1025, 0); /* nearly all empty */
	check_fill(&link, tables(10, 77, 16, 1), 5003, 0);		/* shared, and overflowing */
	check_fill(&link, tables(6, 5, 1024, 16), 3001, 0);		/* probes that meet */
	check_fill(&link, tables(1, 1, 1, 4), 2000, 0);
	check_fill(&link, tables(12, 4096, 64, 3), 60001, 0.9);
	return unit_finish();
}
