/*
 * join.c
 *	  Times a kNN graph through the device service and on all of the CPU, without PostgreSQL.
 *
 *	  bench/join serve|profile dense|sparse|set ROWS DIMENSIONS CLUSTERS
 *
 * The rows are generated.  With one cluster they have no structure, and a query probes most cells.
 * The CPU does only the first block, whose matches must be the device's.
 */
#include <stdlib.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "device/protocol/clock.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define WANTED 10
#define MEMORY ((size_t) 256 << 20)
#define BATCH 10000
#define MAX_RUNS 15
#define REPEATED_SECONDS 0.4

static double
seconds_since(int64_t start)
{
	return (double) (flash_clock() - start) / FLASH_SECOND;
}

/* Each block is begun before the last is finished. */
static void
time_graph(FlashJoin join, const FlashResources *resources)
{
	const FlashJoinQuery *end = join.queries + join.segment->header->rows;
	FlashPendingJoin *last = NULL;
	int64_t start = flash_clock();

	do
	{
		FlashPendingJoin *next;

		join.count = FLASH_MIN(join.count, end - join.queries);
		next = join.count > 0 ? flash_join_begin(&join, resources) : NULL;
		if (last != NULL)
		{
			FlashMatches found = flash_join_finish(last);

			flash_matches_free(&found);
		}
		last = next;
		join.queries += join.count;
	} while (last != NULL);
	printf("the graph on the device: %.3f s\n", seconds_since(start));
}

static int
compare_times(const void *left, const void *right)
{
	double a = *(const double *) left;
	double b = *(const double *) right;

	return (a > b) - (a < b);
}

/* The median time of as many runs as start within REPEATED_SECONDS. */
static double
time_join(const FlashJoin *join, const FlashResources *resources, FlashMatches *found)
{
	int64_t first_start = flash_clock();
	double times[MAX_RUNS];
	size_t runs = 0;

	do
	{
		int64_t start;

		if (runs > 0)
			flash_matches_free(found);
		start = flash_clock();
		*found = flash_join(join, resources);
		times[runs++] = seconds_since(start);
	} while (runs < MAX_RUNS && seconds_since(first_start) < REPEATED_SECONDS);
	qsort(times, runs, sizeof(double), compare_times);
	return times[runs / 2];
}

static void
time_both(const char *title, const FlashJoin *join, const FlashResources *resources)
{
	FlashResources on_cpu = {NULL, resources->threads};
	FlashMatches found;
	FlashMatches expected;
	double device = time_join(join, resources, &found);
	double cpu = time_join(join, &on_cpu, &expected);

	printf("%s of %u: %.4f s on the device, %.4f s on %d threads\n", title, join->count, device,
		   cpu, on_cpu.threads);
	CHECK(sample_are_same(&found, &expected, join->count));
}

static void
time_joins(const Sample *sample)
{
	const FlashSegment *segment = &sample->segment;
	const FlashShape *shape = &segment->header->shape;
	uint32_t rows = segment->header->rows;
	FlashJoinQuery *queries = flash_alloc(FLASH_MAX(rows, BATCH) * sizeof(FlashJoinQuery));
	FlashResources resources = {&service_device, flash_processor_count()};
	FlashJoin join = {segment,
					  {0},
					  shape->kind == FLASH_SET ? FLASH_JACCARD : FLASH_COSINE,
					  0.95,
					  .trusts_estimates = true,
					  .wanted = WANTED,
					  .queries = queries};

	for (uint32_t row = 0; row < rows; row++)
		queries[row] = (FlashJoinQuery){flash_segment_hash(segment, row), row, INFINITY};
	join.count = FLASH_MIN(flash_join_block_size(segment, WANTED, MEMORY), rows);
	time_graph(join, &resources);
	time_both("a block", &join, &resources);

	for (uint32_t i = 0; i < BATCH; i++)
	{
		FlashValue value = sample_draw(sample);
		FlashHash *hash = flash_alloc(flash_hash_size(shape));

		flash_hash(shape, &value, hash);
		queries[i] = (FlashJoinQuery){hash, FLASH_NO_ROW, INFINITY};
	}
	join.count = BATCH;
	time_both("a batch", &join, &resources);
}

int
main(int argc, char **argv)
{
	FlashLink link;
	Sample *sample;
	char line[256];

	if (argc != 6)
	{
		fputs("usage: bench/join serve|profile dense|sparse|set ROWS DIMENSIONS CLUSTERS\n",
			  stderr);
		return EXIT_FAILURE;
	}

	service_start(argv[1]);
	sample = sample_make(sample_parse_spec(argv + 2));
	link = service_connect();
	CHECK_EQUAL(service_load(&link, &sample->segment, -1), FLASH_DONE);
	time_joins(sample);

	/* The service prints its kernels' times once it has been idle.  join_sort is the last. */
	while (strcmp(argv[1], "profile") == 0 && fgets(line, sizeof(line), service_output) != NULL)
	{
		fputs(line[0] != '\n' ? line : "", stdout);
		if (strncmp(line, "join_sort", strlen("join_sort")) == 0)
			break;
	}
	return unit_finish();
}
