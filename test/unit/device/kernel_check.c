/*
 * kernel_check.c
 *	  Searches that end with the rows' features give the CPU's answer, bit for bit: those of
 *	  inverted lists, and the scans and probes of LSH segments.
 */
#include "core/util/host.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define MAX_FEATURES 4500
#define COPIES 4200

static FlashLink link;
static SampleQuery query;

static uint32_t indices[MAX_FEATURES];
static uint64_t elements[MAX_FEATURES];
static float numbers[MAX_FEATURES];

/*
 * Values of every form that features have.  They are of any length, their gaps have from 0 to 64
 * bits, and their weights have both signs, any size, and a palette or none.
 */
static FlashValue
draw_varied(const Sample *sample)
{
	static const uint64_t strides[] = {1, 1, 1, 1000, (uint64_t) 1 << 42};
	uint32_t count = (uint32_t) pow(sample->spec.dimensions + 2, unit_uniform()) - 1;
	uint64_t stride = strides[unit_random() % LENGTH(strides)];
	uint32_t spread = 1 + unit_random() % 4;
	uint32_t choices = unit_random() % 2 ? 1 + unit_random() % FLASH_MAX_PALETTE : 1000;
	double scale = unit_random() % 8 == 0 ? pow(10, 79 * unit_uniform() - 44) : 1;
	uint32_t index = unit_random() % 8;

	count = FLASH_MIN(count, sample->spec.dimensions);
	for (uint32_t i = 0; i < count; i++, index += 1 + unit_random() % spread)
	{
		uint32_t choice = 1 + unit_random() % choices;

		indices[i] = index;
		elements[i] = (index - (uint64_t) 4) * stride;
		numbers[i] = (float) (scale * (choice % 5 == 0 ? -1 : 1) * choice);
	}
	if (count > 1 && unit_random() % 8 == 0)
		elements[0] = (uint64_t) INT64_MIN;
	return (FlashValue){count, numbers, indices, elements};
}

/* Nearly all rows are one value, so more of them tie than two replies hold. */
static FlashValue
draw_copy(const Sample *sample)
{
	indices[0] = elements[0] = unit_random() % 1000 == 0;
	indices[1] = elements[1] = 2;
	numbers[0] = 0.3F;
	numbers[1] = 0.7F;
	return (FlashValue){2, numbers, indices, elements};
}

/* Returns the limit that the answer ends with. */
static float
check_answer(size_t wanted, float limit)
{
	const FlashSegmentHeader *header = query.request.segment->header;
	FlashAnswer answer = sample_empty_answer(wanted, limit);

	CHECK_THAT(flash_remote_answer(&link, &query.request, &answer) == FLASH_DONE, "%s",
			   link.reply.cause);
	CHECK_THAT(sample_is_right(&query.request, &answer, limit),
			   "%zu within %g, of %u rows of kind %u, by metric %u, with %u probes", wanted, limit,
			   header->rows, header->shape.kind, query.query.terms.metric, query.request.probes);
	flash_free(answer.best.candidates);
	return answer.best.limit;
}

static void
check_request(const Sample *sample, bool wants_all)
{
	float tenth = check_answer(10, INFINITY);

	check_answer(100, tenth);
	check_answer(100, nextafterf(tenth, -INFINITY));
	if (wants_all)
		check_answer(sample->spec.rows + 5, INFINITY);
}

static FlashMetric
nth_metric(const Sample *sample, int n)
{
	if (flash_value_kind(&sample->segment.header->shape) == FLASH_SET)
		return n % 2 ? FLASH_CONTAINMENT : FLASH_JACCARD;
	return FLASH_L2 + n % 3;
}

static void
check_sample(SampleSpec spec, FlashValue (*draw)(const Sample *sample), int queries)
{
	Sample *sample = sample_make_of(spec, draw);
	const FlashSegment *segment = &sample->segment;

	CHECK_EQUAL(service_load(&link, segment, -1), FLASH_DONE);
	for (int i = 0; i < queries; i++)
	{
		FlashValue value = draw(sample);

		value.count = i == 6 ? 0 : value.count;
		sample_query(&query, sample, value, nth_metric(sample, i), i % 4 == 3 ? 1 : 0.95);
		if (i % 5 == 4)
			query.request.allowed.range_filter =
				flash_make_range_filter(segment, sample_filter(sample));
		query.request.allowed.bitmap = i == 4 || i == 5 ? sample_bitmap(sample) : NULL;

		if (!flash_has_lists(segment->header) && i != 1)
			sample_shorten(&query, INFINITY);
		check_request(sample, i < 3 && spec.rows < FLASH_DEVICE_WINDOW);
		if (flash_has_tables(segment->header))
		{
			sample_probe(&query, 4, 64);
			check_answer(10, INFINITY);
		}
	}
}

/* A host that sums in single precision has wider bounds where products are negative. */
static void
check_rounding(void)
{
	Sample *sample =
		sample_make_of((SampleSpec){30, 300, 1, .kind = FLASH_SPARSE_FEATURES}, draw_varied);

	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	for (int i = 0; i < 6; i++)
	{
		sample_query(&query, sample, draw_varied(sample), nth_metric(sample, i), 1);
		query.query.rounding = 1e-3;
		check_request(sample, true);
	}
}

int
main(void)
{
	service_start("serve");
	link = service_connect();

	for (FlashKind kind = FLASH_SPARSE; kind <= FLASH_SET_FEATURES; kind++)
	{
		check_sample((SampleSpec){3, 1, 1, .kind = kind, .columns = 1}, draw_varied, 3);
		check_sample((SampleSpec){MAX_FEATURES, 150, 1, .kind = kind, .columns = 1}, draw_varied,
					 10);
		check_sample((SampleSpec){20, 8300, 200, true, .kind = kind, .columns = 2}, sample_draw, 7);
		check_sample((SampleSpec){2, COPIES, 1, .kind = kind}, draw_copy, 1);
	}
	check_rounding();
	return unit_finish();
}
