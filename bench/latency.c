/*
 * latency.c
 *	  Times searches through the device service and on the CPU, without PostgreSQL.
 *
 *	  bench/latency MODE ROWS DIMENSIONS [CLIENTS...]
 *
 *	  stages	  each stage alone, from send to receive, beside one thread of the CPU
 *	  profile	  each kernel of a scan of all rows
 *	  bandwidth	  such a scan, beside a kernel that only reads
 *	  clients	  searches of learned cells by so many processes, under each flash.device
 *
 * The rows are generated.  Like embeddings, they lie near a space of few dimensions.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/lsh/fill.h"
#include "core/structure/registry.h"
#include "core/util/host.h"
#include "core/util/latency_model.h"
#include "core/util/parallel.h"
#include "core/util/random.h"
#include "device/protocol/clock.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define QUERIES 200
#define CHECKED_QUERIES 8
#define ROUNDS 10
#define WANTED 16
#define RECALL 0.99
#define HASHED_VALUES 8192
#define MIN_ROWS 1000

#define FACTORS 32
#define NOISE 1.0F
#define ROWS_PER_TASK 1024

#define WARM_UP (200 * FLASH_MILLISECOND)
#define DURATION (600 * FLASH_MILLISECOND)
#define MAX_CLIENTS 1024
#define MAX_SEARCHES (1 << 20)

/* What the clients' processes share. */
typedef struct Tally
{
	int64_t start; /* of the timing; 0 until all of them exist */
	uint32_t count;
	uint32_t on_device;
	int64_t times[MAX_SEARCHES];
} Tally;

static const FlashResources one_thread = {NULL, 1};
static SampleQuery queries[QUERIES];
static FlashLink service;

static FlashLatencyModel latency_model;
static size_t paced_size;
static int64_t paced_since;

/* Between -1 and 1. */
static float
draw(uint32_t number)
{
	return (float) (int32_t) flash_mix32(number) / (float) INT32_MAX;
}

/* The sample's centres serve as the axes of the space. */
static FlashValue
make_vector(const Sample *sample, uint64_t number, float *restrict numbers)
{
	uint32_t dimensions = sample->spec.dimensions;
	uint32_t seed = (uint32_t) flash_mix64(number + 1);

#pragma omp simd
	for (uint32_t i = 0; i < dimensions; i++)
		numbers[i] = NOISE * draw(seed + FACTORS + i);
	for (size_t factor = 0; factor < FACTORS; factor++)
	{
		const float *axis = sample->centres + factor * dimensions;
		float share = draw(seed + factor) / sqrtf(1 + (float) factor / 4);

#pragma omp simd
		for (size_t i = 0; i < dimensions; i++)
			numbers[i] += share * axis[i];
	}
	return (FlashValue){dimensions, numbers};
}

static void
make_rows(void *argument, size_t task, int thread)
{
	const Sample *sample = argument;
	float numbers[FLASH_MAX_WIDTH];

	for (size_t row = task * ROWS_PER_TASK;
		 row < FLASH_MIN(sample->spec.rows, (task + 1) * ROWS_PER_TASK); row++)
	{
		FlashValue value = make_vector(sample, row, numbers);

		flash_hash(&sample->segment.header->shape, &value,
				   flash_segment_hash(&sample->segment, row));
	}
}

static const Sample *
prepare(SampleSpec spec)
{
	Sample *sample = sample_begin(spec);
	const FlashSegment *segment = &sample->segment;
	float numbers[FLASH_MAX_WIDTH];
	int64_t start;

	flash_parallel_for(make_rows, sample, flash_divide_up(spec.rows, ROWS_PER_TASK),
					   flash_processor_count());
	sample_finish(sample);
	for (size_t i = 0; i < QUERIES; i++)
		sample_query(&queries[i], sample, make_vector(sample, spec.rows + i, numbers), FLASH_COSINE,
					 RECALL);

	start = flash_clock();
	CHECK_EQUAL(service_load(&service, segment, -1), FLASH_DONE);
	printf("upload of %zu kB, with %zu kB of signatures: %lld us\n", segment->layout.size / 1024,
		   flash_segment_scan_size(segment) / 1024, (long long) (flash_clock() - start));
	return sample;
}

static int
compare_times(const void *a, const void *b)
{
	return (int) (*(const int64_t *) a - *(const int64_t *) b);
}

static long long
percentile(int64_t *times, size_t count, size_t percent)
{
	qsort(times, count, sizeof(int64_t), compare_times);
	return times[count * percent / 100];
}

static bool
answer_on_device(const FlashRequest *request, FlashAnswer *answer)
{
	if (!CHECK_THAT(flash_remote_answer(&service, request, answer) == FLASH_DONE, "%s",
					service.reply.cause))
		exit(EXIT_FAILURE);
	return true;
}

static bool
answer_by_latency_model(const FlashRequest *request, FlashAnswer *answer)
{
	paced_size = flash_request_size(request);
	paced_since = flash_clock();
	if (!flash_latency_model_choose(&latency_model, paced_size))
		return false;
	answer_on_device(request, answer);
	flash_latency_model_note(&latency_model, paced_size, true,
							 flash_latency_model_device_time((double) (flash_clock() - paced_since),
															 (double) service.reply.submission_time,
															 service.reply.is_busy));
	return true;
}

static void
note_cpu(void)
{
	flash_latency_model_note(&latency_model, paced_size, false,
							 (double) (flash_clock() - paced_since));
}

static int64_t
time_answer(const FlashRequest *request, bool on_device, bool checks)
{
	FlashAnswer answer = sample_empty_answer(WANTED, INFINITY);
	int64_t time = -flash_clock();

	if (on_device)
		answer_on_device(request, &answer);
	else
		flash_answer(request, &one_thread, &answer);
	time += flash_clock();

	if (checks)
		CHECK(sample_is_right(request, &answer, INFINITY));
	flash_free(answer.best.candidates);
	return time;
}

/* Returns the median. */
static double
time_answers(const char *title, bool on_device)
{
	static int64_t times[ROUNDS * QUERIES];
	int count = on_device ? ROUNDS * QUERIES : QUERIES;

	for (int i = 0; i < CHECKED_QUERIES && on_device; i++)
		time_answer(&queries[i].request, true, true);
	for (int i = 0; i < count; i++)
		times[i] = time_answer(&queries[i % QUERIES].request, on_device, false);

	printf("%s on the %s: median %lld us, 99th percentile %lld us\n", title,
		   on_device ? "device" : "CPU", percentile(times, count, 50),
		   percentile(times, count, 99));
	return (double) percentile(times, count, 50);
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
time_stages(const Sample *sample)
{
	time_answers("scan", true);
	time_answers("scan", false);
	for (int i = 0; i < QUERIES; i++)
		sample_probe(&queries[i], 4, 256);
	time_answers("tables", true);
	time_answers("tables", false);
	time_hash(&service, sample);
	time_fill(&service, sample->segment.header);
}

/* The service prints its times when it has been idle, and the kernel "best" is the last of them. */
static void
profile_scans(void)
{
	char line[256] = "";

	for (int i = 0; i < ROUNDS * QUERIES; i++)
		time_answer(&queries[i % QUERIES].request, true, false);
	while (strncmp(line, "best", 4) != 0 && fgets(line, sizeof(line), service_output) != NULL)
		if (line[0] != '\n')
			fputs(line, stdout);
}

/* The ceiling is the best of several long reads.  The scan is the median of whole round trips. */
static void
time_bandwidth(const FlashSegment *segment)
{
	size_t size = flash_segment_scan_size(segment);
	double scan = (double) size / time_answers("scan", true) / 1000;
	double ceiling = 0;

	for (int i = 0; i < ROUNDS; i++)
	{
		int64_t start = flash_clock();
		uint32_t bits;

		CHECK_EQUAL(flash_remote_read(&service, segment, FLASH_MAX_READ_PASSES, &bits), FLASH_DONE);
		ceiling = fmax(ceiling, (double) segment->layout.size * FLASH_MAX_READ_PASSES /
									(double) (flash_clock() - start) / 1000);
	}
	printf("bandwidth bytes=%zu scan_gb_s=%.1f read_gb_s=%.1f ratio=%.3f\n", size, scan, ceiling,
		   scan / ceiling);
}

static void
run_client(int number, const FlashResources *resources, Tally *tally)
{
	int64_t start;

	service = service_connect();
	while ((start = __atomic_load_n(&tally->start, __ATOMIC_RELAXED)) == 0)
		usleep(1000);
	for (int64_t now = flash_clock(), i = (int64_t) number * ROUNDS; now < start + DURATION; i++)
	{
		FlashIvfProbe *ivf_probe = &queries[i % QUERIES].ivf_probe;
		FlashAnswer answer = sample_empty_answer(WANTED, INFINITY);
		int64_t before = now;

		flash_ivf_probe(ivf_probe, resources, &answer.best);
		flash_free(answer.best.candidates);
		now = flash_clock();
		if (now >= start && now < start + DURATION)
		{
			tally->times[__atomic_fetch_add(&tally->count, 1, __ATOMIC_RELAXED) % MAX_SEARCHES] =
				now - before;
			__atomic_fetch_add(&tally->on_device, ivf_probe->on_device, __ATOMIC_RELAXED);
		}
	}
}

static void
time_clients(int count, const char *title, const FlashDevice *device)
{
	Tally *tally =
		mmap(NULL, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (!CHECK(tally != MAP_FAILED))
		return;
	fflush(stdout);
	for (int i = 0; i < count; i++)
	{
		if (fork() == 0)
		{
			/* A backend is a session of its own, and so a group of its own to the scheduler. */
			setsid();
			run_client(i, &(FlashResources){device, 1}, tally);
			_exit(EXIT_SUCCESS);
		}
	}
	__atomic_store_n(&tally->start, flash_clock() + WARM_UP, __ATOMIC_RELAXED);
	for (int i = 0, status = 0; i < count; i++)
		CHECK(wait(&status) > 0 && status == 0);

	printf("clients count=%d device=%s per_second=%.0f median_us=%lld p99_us=%lld on_device=%.3f\n",
		   count, title, (double) tally->count * FLASH_SECOND / DURATION,
		   percentile(tally->times, FLASH_MIN(tally->count, MAX_SEARCHES), 50),
		   percentile(tally->times, FLASH_MIN(tally->count, MAX_SEARCHES), 99),
		   (double) tally->on_device / tally->count);
	munmap(tally, sizeof(Tally));
}

static void
time_searches(char **counts)
{
	static const FlashDevice required = {.answer = answer_on_device};
	static const FlashDevice optional = {.answer = answer_by_latency_model, .note_cpu = note_cpu};
	size_t listed = 0;
	size_t visited = 0;

	for (int i = 0; i < QUERIES; i++)
	{
		FlashIvfProbe *ivf_probe = &queries[i].ivf_probe;
		FlashAnswer answer = sample_empty_answer(WANTED, INFINITY);

		flash_ivf_probe(ivf_probe, &(FlashResources){&required, 1}, &answer.best);
		listed += flash_request_rows(&ivf_probe->request);
		visited += ivf_probe->rows;
		if (i < CHECKED_QUERIES)
			time_answer(&ivf_probe->request, true, true);
	}
	printf("a search lists %zu rows, of which its last limit leaves %zu\n", listed / QUERIES,
		   visited / QUERIES);

	for (; *counts != NULL; counts++)
	{
		int count = (int) flash_clamp(strtof(*counts, NULL), 1, MAX_CLIENTS);

		time_clients(count, "cpu", NULL);
		time_clients(count, "gpu", &required);
		time_clients(count, "auto", &optional);
	}
}

int
main(int argc, char **argv)
{
	long rows = argc >= 4 ? strtol(argv[2], NULL, 10) : 0;
	long dimensions = argc >= 4 ? strtol(argv[3], NULL, 10) : 0;
	const char *mode = argc >= 4 ? argv[1] : "";
	bool is_stages = strcmp(mode, "stages") == 0;
	bool is_profile = strcmp(mode, "profile") == 0;
	bool is_clients = strcmp(mode, "clients") == 0;
	const Sample *sample;

	if (!(is_stages || is_profile || is_clients || strcmp(mode, "bandwidth") == 0) ||
		is_clients != (argc > 4) || rows < MIN_ROWS || rows > FLASH_MAX_SEGMENT_ROWS ||
		dimensions < 1 || dimensions > FLASH_MAX_WIDTH)
	{
		fprintf(stderr,
				"usage: %s stages|profile|bandwidth ROWS DIMENSIONS\n"
				"       %s clients ROWS DIMENSIONS COUNT...\n"
				"with at least %d rows\n",
				argv[0], argv[0], MIN_ROWS);
		return EXIT_FAILURE;
	}

	service_start(is_profile ? "profile" : "serve");
	service = service_connect();
	sample = prepare(
		(SampleSpec){dimensions, rows, FACTORS, .tables.count = is_stages || is_clients ? 0 : 1,
					 .buckets = is_clients ? FLASH_BUCKETS_LEARNED : FLASH_BUCKETS_LSH});
	if (is_stages)
		time_stages(sample);
	else if (is_profile)
		profile_scans();
	else if (is_clients)
		time_searches(argv + 4);
	else
		time_bandwidth(&sample->segment);
	return unit_finish();
}
