/*
 * latency.c
 *	  Times the stages through the device service and on one thread of the CPU, without PostgreSQL.
 *
 *	  bench/latency serve|profile ROWS DIMENSIONS
 *
 * The rows are made up, in clusters.  "serve" times requests from send to receive.  "profile" has
 * the service wait for each kernel, and prints their times instead.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/host.h"
#include "device/clock.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define QUERIES 200
#define ROUNDS 10
#define WANTED 32
#define ROWS_PER_CLUSTER 8000
#define HASHED_VALUES 8192

static const FlashResources one_thread = {NULL, 1};
static SampleQuery queries[QUERIES];

static int
compare_times(const void *a, const void *b)
{
	return (int) (*(const int64_t *) a - *(const int64_t *) b);
}

/* Without a link, on the CPU. */
static int64_t
time_answer(FlashLink *link, const FlashRequest *request, bool checks)
{
	FlashAnswer answer = sample_empty_answer(WANTED, INFINITY);
	int64_t start = flash_clock();
	int64_t time;

	if (link != NULL)
		CHECK_EQUAL(flash_remote_answer(link, request, &answer), FLASH_DONE);
	else
		flash_answer(request, &one_thread, &answer);
	time = flash_clock() - start;

	if (checks)
		CHECK(sample_is_right(request, &answer, INFINITY));
	flash_free(answer.best.candidates);
	return time;
}

static void
time_answers(const char *title, FlashLink *link)
{
	static int64_t times[ROUNDS * QUERIES];
	int count = link != NULL ? ROUNDS * QUERIES : QUERIES;

	for (int i = 0; i < QUERIES && link != NULL; i++)
		time_answer(link, &queries[i].request, true);
	for (int i = 0; i < count; i++)
		times[i] = time_answer(link, &queries[i % QUERIES].request, false);

	qsort(times, count, sizeof(int64_t), compare_times);
	printf("%s on the %s: median %lld us, 99th percentile %lld us\n", title,
		   link != NULL ? "device" : "CPU", (long long) times[count / 2],
		   (long long) times[count * 99 / 100]);
}

static void
time_clients(int count)
{
	int64_t start = flash_clock();

	for (int i = 0; i < count; i++)
	{
		if (fork() == 0)
		{
			FlashLink link = service_connect();

			for (int n = 0; n < ROUNDS * QUERIES; n++)
				time_answer(&link, &queries[(i + n) % QUERIES].request, false);
			_exit(link.reply.status != FLASH_DONE);
		}
	}
	for (int i = 0, status = 0; i < count; i++)
		CHECK(wait(&status) > 0 && status == 0);
	printf("scans by %d clients: %.0f a second\n", count,
		   1e6 * count * ROUNDS * QUERIES / (double) (flash_clock() - start));
}

/* The first of each two calls to the service makes its buffers grow. */
static void
time_hash(FlashLink *link, const Sample *sample)
{
	static FlashValue values[HASHED_VALUES];
	FlashBatch batch = {sample->segment.header->shape, HASHED_VALUES, values};
	int64_t times[3];

	batch.hashes = flash_alloc(HASHED_VALUES * flash_hash_size(&batch.shape));
	for (size_t i = 0; i < HASHED_VALUES; i++)
		values[i] = sample_draw(sample);

	flash_remote_hash(link, &batch);
	times[0] = flash_clock();
	CHECK_EQUAL(flash_remote_hash(link, &batch), FLASH_DONE);
	times[1] = flash_clock();
	flash_hash_batch(&batch, 1);
	times[2] = flash_clock();
	printf("hash of %d values: %lld us on the device, %lld us on the CPU\n", HASHED_VALUES,
		   (long long) (times[1] - times[0]), (long long) (times[2] - times[1]));
}

static void
time_fill(FlashLink *link, const FlashSegmentHeader *header)
{
	uint32_t *offers = flash_alloc(header->rows * sizeof(uint32_t));
	FlashFill fill = {header->tables, header->rows, unit_random(), offers};
	int64_t times[3];

	fill.reservoirs = flash_alloc(header->tables.reservoirs * sizeof(FlashReservoir));
	fill.entries = flash_alloc(header->rows * sizeof(uint32_t));
	for (size_t i = 0; i < header->rows; i++)
		offers[i] = unit_random() % header->tables.reservoirs;

	flash_remote_fill(link, &fill);
	times[0] = flash_clock();
	CHECK_EQUAL(flash_remote_fill(link, &fill), FLASH_DONE);
	times[1] = flash_clock();
	flash_fill(&fill);
	times[2] = flash_clock();
	printf("fill of one table: %lld us on the device, %lld us on the CPU\n",
		   (long long) (times[1] - times[0]), (long long) (times[2] - times[1]));
}

static void
time_everything(FlashLink *link, const Sample *sample)
{
	time_answers("scan", link);
	time_answers("scan", NULL);
	time_clients(8);
	time_clients(32);

	for (int i = 0; i < QUERIES; i++)
		sample_probe(&queries[i], 4, 256);
	time_answers("tables", link);
	time_answers("tables", NULL);
	time_hash(link, sample);
	time_fill(link, sample->segment.header);
}

/* The service prints its times when it has been idle, and the kernel "best" is the last of them. */
static void
profile_scans(FlashLink *link)
{
	char line[256] = "";

	for (int i = 0; i < ROUNDS * QUERIES; i++)
		time_answer(link, &queries[i % QUERIES].request, false);
	while (strncmp(line, "best", 4) != 0 && fgets(line, sizeof(line), service_output) != NULL)
		if (line[0] != '\n')
			fputs(line, stdout);
}

int
main(int argc, char **argv)
{
	long rows = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	long dimensions = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
	Sample *sample;
	FlashLink link;
	int64_t start;

	if (rows < ROWS_PER_CLUSTER || rows > FLASH_MAX_SEGMENT_ROWS || dimensions < 1 ||
		dimensions > FLASH_MAX_WIDTH)
	{
		fprintf(stderr, "usage: %s serve|profile ROWS DIMENSIONS, with at least %d rows\n", argv[0],
				ROWS_PER_CLUSTER);
		return EXIT_FAILURE;
	}

	service_start(argv[1]);
	link = service_connect();
	sample = sample_make((SampleSpec){dimensions, rows, rows / ROWS_PER_CLUSTER});
	for (int i = 0; i < QUERIES; i++)
		sample_query(&queries[i], sample, sample_draw(sample), FLASH_L2, 0.95);

	start = flash_clock();
	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	printf("upload of %zu kB, with %zu kB of signatures: %lld us\n",
		   sample->segment.layout.size / 1024, flash_segment_scan_size(&sample->segment) / 1024,
		   (long long) (flash_clock() - start));

	if (strcmp(argv[1], "profile") == 0)
		profile_scans(&link);
	else
		time_everything(&link, sample);
	return unit_finish();
}
