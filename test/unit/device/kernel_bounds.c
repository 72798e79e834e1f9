/*
 * kernel_bounds.c
 *	  No search kernel leaves its buffers, whatever follows a segment's header.
 *
 * These segments have no checksums, so the service accepts them.  A stray access would end it, or
 * lose its context.
 */
#include <stdlib.h>

#include "core/util/host.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define ROWS 1100

static FlashLink link;

/* Replaces one word in 'step' of the sample's file.  The segment in memory stays as it is. */
static void
scramble_file(const Sample *sample, size_t step)
{
	size_t size = sample->segment.layout.size;
	uint32_t *words = memcpy(flash_alloc(size), sample->segment.header, size);
	FILE *file = fopen(sample->name, "w");

	for (size_t i = sizeof(FlashSegmentHeader) / sizeof(uint32_t); i < size / sizeof(uint32_t); i++)
		if (unit_random() % step == 0)
			words[i] = (uint32_t) unit_random();
	CHECK(file != NULL && fwrite(words, size, 1, file) == 1 && fclose(file) == 0);
	flash_free(words);
}

static void
check_answer(const FlashRequest *request)
{
	FlashAnswer answer = sample_empty_answer(10, INFINITY);
	FlashStatus status = flash_remote_answer(&link, request, &answer);

	/* A key that is not a number garbles a reply. */
	CHECK_THAT(status == FLASH_DONE || status == FLASH_GARBLED, "%s", link.reply.cause);
	flash_free(answer.best.candidates);
}

static void
check_sample(SampleSpec spec, size_t step)
{
	static SampleQuery query;
	Sample *sample = sample_make(spec);

	scramble_file(sample, step);
	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	for (int i = 0; i < 2; i++)
	{
		sample_query(&query, sample, sample_draw(sample), sample_metric(sample), 0.95);
		query.request.allowed.range_filter =
			i == 0 ? NULL : flash_make_range_filter(&sample->segment, sample_filter(sample));
		check_answer(&query.request);
		if (flash_has_short_codes(&sample->segment))
		{
			sample_shorten(&query, INFINITY);
			check_answer(&query.request);
		}
		if (flash_has_tokens(sample->segment.header))
		{
			sample_estimate(&query);
			check_answer(&query.request);
		}
		if (flash_has_tables(sample->segment.header))
		{
			sample_probe(&query, 4, 64);
			check_answer(&query.request);
		}
	}
}

int
main(void)
{
	service_start("serve");
	link = service_connect();

	for (size_t step = 1; step <= 10; step *= 10)
		for (FlashKind kind = FLASH_DENSE; kind < FLASH_KINDS; kind++)
			check_sample((SampleSpec){20, ROWS, 4, .kind = kind, .columns = 2,
									  .has_features = flash_is_listable_kind(kind),
									  .vectors = kind == FLASH_MULTIVECTOR ? 12 : 0},
						 step);
	return unit_finish();
}
