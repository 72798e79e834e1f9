/*
 * kernel_scan.c
 *	  The device's scan, refine and top-k kernels give the CPU's answer, bit for bit.
 */
#include "core/util/host.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define VECTORS 40

static FlashLink link;
static SampleQuery query;
static uint32_t words_seen; /* a bit for each length of short code, which is a power of two */

/* Returns the limit that the answer ends with. */
static float
check_scan(size_t wanted, float limit)
{
	const FlashSegmentHeader *header = query.request.segment->header;
	FlashAnswer answer = sample_empty_answer(wanted, limit);

	CHECK_THAT(flash_remote_answer(&link, &query.request, &answer) == FLASH_DONE, "%s",
			   link.reply.cause);
	CHECK_THAT(sample_is_right(&query.request, &answer, limit),
			   "%zu within %g, of %u rows of %u dimensions, by metric %u", wanted, limit,
			   header->rows, header->shape.dimensions, query.query.terms.metric);
	if (limit == INFINITY)
		CHECK_EQUAL(
			answer.best.count,
			FLASH_MIN(wanted, flash_count_allowed(query.request.allowed.bitmap, 0, header->rows)));
	flash_free(answer.best.candidates);
	return answer.best.limit;
}

static void
check_query(uint32_t rows)
{
	float tenth = check_scan(10, INFINITY);

	check_scan(1, INFINITY);
	check_scan(32, INFINITY);
	check_scan(rows / 3 + 1, INFINITY);
	check_scan(rows, INFINITY);
	check_scan(rows + 5, INFINITY);
	check_scan(100, tenth);
	check_scan(100, nextafterf(tenth, -INFINITY));
	check_scan(100, -0.0F);
}

/* A narrow limit has fewer words compared. */
static void
check_short_codes(const Sample *sample)
{
	static const float limits[] = {INFINITY, 0.5F, 0.1F};

	for (size_t i = 0; i < LENGTH(limits) && flash_has_short_codes(&sample->segment); i++)
	{
		sample_shorten(&query, limits[i]);
		if (query.request.short_query == NULL)
			return;
		words_seen |= query.request.short_query->terms.words;
		check_scan(10, limits[i]);
		check_scan(sample->spec.rows, limits[i]);
	}
}

/* The bitmap stays where it is, and loses the rows of each answer. */
static void
check_bitmap(const Sample *sample)
{
	uint32_t *bitmap = sample_bitmap(sample);

	query.request.allowed.bitmap = bitmap;
	for (int step = 0; step < 2; step++)
	{
		FlashAnswer answer = sample_empty_answer(10, check_scan(10, INFINITY));

		CHECK_EQUAL(flash_remote_answer(&link, &query.request, &answer), FLASH_DONE);
		for (size_t i = 0; i < answer.best.count; i++)
			flash_set_allowed(bitmap, answer.best.candidates[i].row, false);
	}
	check_scan(sample->spec.rows, INFINITY);
	memset(bitmap, 0, flash_bitmap_size(sample->spec.rows));
	check_scan(10, INFINITY);
}

static void
check_sample(FlashKind kind, uint32_t dimensions, uint32_t rows)
{
	static const float zeros[FLASH_MAX_WIDTH];
	static const double recalls[] = {0.95, 0.5, 1};
	Sample *sample = sample_make((SampleSpec){dimensions, rows, 20, true, .kind = kind,
											  .vectors = kind == FLASH_MULTIVECTOR ? VECTORS : 0});
	FlashValue zero = {kind == FLASH_MULTIVECTOR ? 1
					   : kind >= FLASH_BITS		 ? dimensions
												 : 0,
					   zeros, .dimensions = dimensions, .bits = (const uint8_t *) zeros};

	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
	{
		if (!sample_has_metric(sample, metric))
			continue;
		for (size_t i = 0; i < sizeof(recalls) / sizeof(recalls[0]); i++)
		{
			sample_query(&query, sample, sample_draw(sample), metric, recalls[i]);
			check_query(rows);
			check_short_codes(sample);
		}
		sample_query(&query, sample, zero, metric, recalls[0]);
		check_query(rows);
	}
	sample_query(&query, sample, sample_draw(sample), sample_metric(sample), recalls[0]);
	if (kind < FLASH_BITS)
		sample_shorten(&query, INFINITY);
	check_bitmap(sample);
}

/* The queries have up to five groups of vectors, of which a table takes four. */
static void
check_tokens(uint32_t dimensions, uint32_t rows)
{
	Sample *sample =
		sample_make((SampleSpec){dimensions, rows, 50, true, .kind = FLASH_MULTIVECTOR,
								 .buckets = FLASH_BUCKETS_LEARNED, .vectors = VECTORS});

	CHECK(flash_has_tokens(sample->segment.header));
	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	sample->spec.vectors = 5 * FLASH_TOKEN_LANES;
	for (int i = 0; i < 12; i++)
	{
		sample_query(&query, sample, sample_draw(sample), FLASH_MAXSIM, 0.95);
		sample_estimate(&query);
		check_query(rows);
	}
	check_bitmap(sample);
}

/* Cells end in the middle of blocks, have keys of their own, and need not all be visited. */
static void
check_cell_probes(FlashKind kind, uint32_t rows, FlashBuckets buckets)
{
	Sample *sample = sample_make(
		(SampleSpec){100, rows, 20, true, .kind = kind, .buckets = buckets, .columns = 3});

	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	for (int i = 0; i < 18; i++)
	{
		FlashAnswer answer = sample_empty_answer(i % 3 == 0 ? 200 : 10, INFINITY);

		sample_query(&query, sample, sample_draw(sample),
					 kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3, i < 12 ? 0.95 : 1);
		query.ivf_probe.request.allowed.range_filter =
			i % 4 == 0 ? NULL : flash_make_range_filter(&sample->segment, sample_filter(sample));
		query.ivf_probe.request.allowed.bitmap = i % 5 < 2 ? sample_bitmap(sample) : NULL;
		if (i % 2 == 1)
			sample_shorten(&query, INFINITY);
		flash_ivf_probe(&query.ivf_probe, &(FlashResources){NULL, 1}, &answer.best);

		answer = sample_empty_answer(answer.best.wanted, INFINITY);
		CHECK_THAT(flash_remote_answer(&link, &query.ivf_probe.request, &answer) == FLASH_DONE,
				   "%s", link.reply.cause);
		CHECK_THAT(sample_is_right(&query.ivf_probe.request, &answer, INFINITY), "probe %d of %s",
				   i, sample->name);
	}
}

int
main(void)
{
	service_start("serve");
	link = service_connect();

	check_sample(FLASH_DENSE, 2, 3001);
	check_sample(FLASH_DENSE, 100, 1);
	check_sample(FLASH_DENSE, 100, 33);
	check_sample(FLASH_DENSE, 128, 1024);
	check_sample(FLASH_DENSE, 128, 40007);
	check_sample(FLASH_DENSE, 384, 4200);
	check_sample(FLASH_DENSE, 784, 2050);
	check_sample(FLASH_DENSE, 1100, 301); /* more than one tile of lookup entries */
	check_sample(FLASH_DENSE, 9000, 131); /* 4-bit codes */
	check_sample(FLASH_DENSE, FLASH_MAX_WIDTH, 70);
	for (FlashKind kind = FLASH_SPARSE; kind <= FLASH_SET; kind++)
	{
		check_sample(kind, 3, 1);
		check_sample(kind, 3, 1057);
		check_sample(kind, 100, 8300); /* enough rows for a sampling pass */
	}
	check_sample(FLASH_BITS, 1, 70);
	check_sample(FLASH_BITS, 64, 40007);
	check_sample(FLASH_BITS, 385, 2050);
	check_sample(FLASH_BITS, FLASH_MAX_WIDTH, 131);
	check_sample(FLASH_DENSE_L1, 3, 1057);
	check_sample(FLASH_DENSE_L1, 61, 700);
	check_sample(FLASH_DENSE_L1, 128, 9001);
	check_sample(FLASH_DENSE_L1, 9000, 131);
	check_sample(FLASH_MULTIVECTOR, 3, 33);
	check_sample(FLASH_MULTIVECTOR, 128, 301);
	check_sample(FLASH_MULTIVECTOR, 1100, 40);
	check_tokens(20, 9001);
	check_tokens(128, 700);
	check_cell_probes(FLASH_DENSE, 20011, FLASH_BUCKETS_LEARNED);
	check_cell_probes(FLASH_DENSE, 2011, FLASH_BUCKETS_LSH);
	check_cell_probes(FLASH_SET, 2011, FLASH_BUCKETS_LSH);
	CHECK_EQUAL(words_seen, 8 | 16 | 32);
	return unit_finish();
}
