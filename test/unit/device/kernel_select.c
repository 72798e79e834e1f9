/*
 * kernel_select.c
 *	  The device's probe, gather, select and refine stages give the CPU's answer, bit for bit.
 */
#include "core/lsh/tables.h"
#include "core/util/host.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

static FlashLink link;
static SampleQuery query;

/* How many answers had left rows out, and how many had not. */
static int cut_answers;
static int whole_answers;

static void
check_probes(uint32_t probes, uint32_t shortlist, size_t wanted)
{
	FlashAnswer answer = sample_empty_answer(wanted, INFINITY);

	sample_probe(&query, probes, shortlist);
	CHECK_THAT(flash_remote_answer(&link, &query.request, &answer) == FLASH_DONE, "%s",
			   link.reply.cause);
	CHECK_THAT(sample_is_right(&query.request, &answer, INFINITY),
			   "%zu of %u rows, from %u probes in %s", wanted, shortlist, probes,
			   query.request.segment->name);
	cut_answers += answer.cut > 1;
	whole_answers += answer.cut == 1 && answer.best.count > 0;
	flash_free(answer.best.candidates);
}

static void
check_sample(FlashKind kind, uint32_t dimensions, uint32_t rows, FlashTableOptions tables)
{
	Sample *sample =
		sample_make((SampleSpec){dimensions, rows, 20, true, tables, kind, .columns = 2});

	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	for (int i = 0; i < 6; i++)
	{
		sample_query(&query, sample, sample_draw(sample),
					 kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3, 0.95);
		query.request.allowed.range_filter =
			i == 3 ? flash_make_range_filter(&sample->segment, sample_filter(sample)) : NULL;
		query.request.allowed.bitmap = i == 3 || i == 4 ? sample_bitmap(sample) : NULL;
		query.request.selection = i < 5 ? FLASH_SELECT_COUNT : FLASH_SELECT_LOSSY;

		/* Where all that are selected are wanted, the answer shows the selection itself. */
		check_probes(1, 1, 1);
		check_probes(4, 64, 64);
		check_probes(4, 333, 10);
		check_probes(7, 2 * rows, rows);
		check_probes(FLASH_MAX_PROBES, 500, 500);
	}
}

int
main(void)
{
	service_start("serve");
	link = service_connect();

	check_sample(FLASH_DENSE, 2, 3001, (FlashTableOptions){0});
	check_sample(FLASH_DENSE, 100, 20011, (FlashTableOptions){0});
	check_sample(FLASH_DENSE, 128, 5003,
				 (FlashTableOptions){.reservoir_fraction = 0.02F, .reservoir_size = 8});
	check_sample(FLASH_DENSE, 128, 4099, (FlashTableOptions){.count = 5, .insert_probes = 4});
	check_sample(FLASH_DENSE, 784, 1500, (FlashTableOptions){.hashes = 32, .bucket_bits = 16});
	check_sample(FLASH_DENSE, 9000, 1030, (FlashTableOptions){0});

	check_sample(FLASH_SPARSE, 50, 2000, (FlashTableOptions){0});
	check_sample(FLASH_SET, 50, 2000, (FlashTableOptions){.insert_probes = 2});

	/* Rows turn up more often than FLASH_MAX_COUNT. */
	check_sample(FLASH_DENSE, 64, 1100,
				 (FlashTableOptions){.count = FLASH_MAX_TABLES,
									 .hashes = 3,
									 .reservoir_size = FLASH_MAX_RESERVOIR_SIZE,
									 .insert_probes = 4});

	CHECK(cut_answers > 0 && whole_answers > 0);
	return unit_finish();
}
