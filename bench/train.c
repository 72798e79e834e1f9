/*
 * train.c
 *	  Times a dense segment's stages on all of the CPU and on a device, without PostgreSQL.
 *
 *	  bench/train ROWS DIMENSIONS TOPICS
 *
 * The rows are generated: a topic, one of its 100 subjects, and noise, in equal parts.
 */
#include <stdlib.h>
#include <string.h>

#include "core/build/derive.h"
#include "core/ivf/assign.h"
#include "core/ivf/coarse_assign.h"
#include "core/ivf/ivf_probe.h"
#include "core/ivf/train.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "device/protocol/clock.h"
#include "support/service.h"
#include "support/unit.h"

#define SUBJECTS 100
#define ROWS_PER_TASK 1024
#define FLAT_ROWS 200000
#define SEARCHES 20

static uint32_t topics;

static double
stopwatch(void)
{
	static int64_t last;
	int64_t start = last;

	last = flash_clock();
	return (double) (last - start) / FLASH_SECOND;
}

static FlashValue
make_value(uint32_t row, uint32_t dimensions, float *numbers)
{
	uint32_t subject = flash_mix32(row) % (topics * SUBJECTS);
	uint32_t seeds[] = {flash_mix32(~(subject % topics)), flash_mix32(~(topics + subject)),
						flash_mix32(row)};

	for (uint32_t i = 0; i < dimensions; i++)
		numbers[i] = (float) (int32_t) flash_mix32(seeds[0] + i) +
					 (float) (int32_t) flash_mix32(seeds[1] + i) +
					 (float) (int32_t) flash_mix32(seeds[2] + i);
	return (FlashValue){dimensions, numbers};
}

static void
make_rows(void *argument, size_t task, int thread)
{
	const FlashSegment *segment = argument;
	const FlashShape *shape = &segment->header->shape;
	size_t end = FLASH_MIN(segment->header->rows, (task + 1) * ROWS_PER_TASK);
	float numbers[FLASH_MAX_WIDTH];

	for (uint32_t row = task * ROWS_PER_TASK; row < end; row++)
	{
		FlashValue value = make_value(row, shape->dimensions, numbers);

		flash_segment_row(segment, row)->slot = row;
		flash_hash(shape, &value, flash_segment_hash(segment, row));
	}
}

/* Returns a checksum of the rows' cells. */
static uint64_t
time_training(FlashSegment *segment, const FlashResources *resources, uint32_t *cells)
{
	FlashWindow all = {0, segment->header->rows};
	FlashSample sample = flash_sample(segment);
	FlashAssigner *assigner;

	flash_copy_to_sample(&sample, all);
	stopwatch();
	flash_train(segment, resources);
	printf("on %s: learning %.3f s, ", resources->device ? "the device" : "the CPU", stopwatch());
	assigner = flash_assigner_create(segment, resources);
	flash_assign_window(assigner, all, cells);
	flash_assigner_free(assigner);
	printf("assigning in one window %.3f s\n", stopwatch());
	return unit_checksum(cells, all.count * sizeof(uint32_t));
}

/* Shows from how many directions on the device is faster. */
static void
time_packs(const FlashSegment *segment, const FlashResources *cpu, const FlashResources *device,
		   uint32_t *cells)
{
	FlashAssignment some = {segment, segment->pack, FLASH_MIN(segment->header->rows, FLAT_ROWS),
							NULL, cells};

	for (some.pack.count = 256; some.pack.count <= segment->pack.count; some.pack.count *= 4)
	{
		stopwatch();
		flash_assign(&some, cpu);
		printf("%u directions, ns a row: %.0f on the CPU, ", some.pack.count,
			   1e9 * stopwatch() / some.count);
		flash_assign(&some, device);
		printf("%.0f on the device\n", 1e9 * stopwatch() / some.count);
	}
}

/* Rows from all over the segment, up to its last, must find themselves. */
static void
check_searches(const FlashSegment *segment, const FlashResources *resources)
{
	const FlashShape *shape = &segment->header->shape;
	float numbers[FLASH_MAX_WIDTH];

	for (uint64_t i = 1; i <= SEARCHES; i++)
	{
		uint64_t row = (segment->header->rows - 1) * i / SEARCHES;
		FlashValue value =
			make_value(flash_segment_row(segment, row)->slot, shape->dimensions, numbers);
		FlashQuery query;
		FlashIvfProbe ivf_probe;
		FlashTopK best;

		flash_query_prepare(&query, shape, &value, FLASH_COSINE, 0.999);
		flash_ivf_probe_init(&ivf_probe, segment, &query, NULL);
		flash_topk_init(&best, 1, INFINITY);
		flash_ivf_probe_nearest(&ivf_probe, segment->header->cells / 16, resources, &best);
		CHECK_EQUAL(best.candidates[0].row, row);
	}
}

int
main(int argc, char **argv)
{
	FlashResources cpu = {NULL, flash_processor_count(), (size_t) 64 << 20};
	FlashResources device = {&service_device, cpu.threads, cpu.memory};
	FlashSegmentOptions options = {{FLASH_DENSE}, .buckets = FLASH_BUCKETS_LEARNED};
	FlashSegment segment;
	uint32_t *cells;
	FlashSegmentHeader header;
	uint64_t checksum;
	size_t size;

	if (argc != 4 || strtoul(argv[1], NULL, 10) < 1024 ||
		(options.shape.dimensions = strtoul(argv[2], NULL, 10)) - 1 >= FLASH_MAX_WIDTH ||
		(topics = strtoul(argv[3], NULL, 10)) == 0)
	{
		fputs("usage: bench/train ROWS DIMENSIONS TOPICS, with 1024 rows or more\n", stderr);
		return EXIT_FAILURE;
	}
	header = flash_segment_header(&options, strtoul(argv[1], NULL, 10));
	size = flash_segment_layout(&header).size;
	CHECK(flash_segment_open(&segment, memcpy(calloc(1, size), &header, sizeof(header)), size));
	cells = flash_alloc(header.rows * sizeof(uint32_t));

	setlinebuf(stdout);
	service_start("serve");
	printf("%u rows, %u cells, %zu MB, %d threads with %s\n", header.rows, header.cells, size >> 20,
		   cpu.threads, flash_simd_name(flash_simd));
	stopwatch();
	flash_parallel_for(make_rows, &segment, flash_divide_up(header.rows, ROWS_PER_TASK),
					   cpu.threads);
	printf("making and hashing the rows: %.3f s\n", stopwatch());

	checksum = time_training(&segment, &cpu, cells);
	time_packs(&segment, &cpu, &device, cells);
	CHECK(time_training(&segment, &device, cells) == checksum);

	stopwatch();
	flash_segment_derive(&segment, &cpu);
	printf("the whole segment from its rows, on the CPU: %.3f s\n", stopwatch());
	check_searches(&segment, &cpu);
	return unit_finish();
}
