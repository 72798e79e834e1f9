/*
 * loops.c
 *	  Gives the same work to each of the core's inner loops, to show what each of them is for.
 *
 *	  bench/loops dense|sparse|set ROWS DIMENSIONS CLUSTERS [RADIUS]
 *
 * The rows are generated.  All times are processor time on one thread, and include no exact
 * distances.  With a radius, sparse vectors and sets are also searched for all pairs within it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/join/band_selfjoin.h"
#include "core/search/segment_search.h"
#include "core/util/host.h"
#include "support/sample.h"
#include "support/unit.h"

/* A batch has QUERIES queries, of which the first SINGLES are also asked one at a time. */
#define QUERIES 16384
#define SINGLES 512

#define WANTED 16
#define RECALL 0.95
#define MEMORY ((size_t) 64 << 20)

static const FlashResources one_thread = {NULL, 1, MEMORY};
static size_t selfjoin_pairs;

static double
microseconds_each(clock_t start, size_t count)
{
	return (double) (clock() - start) * 1e6 / CLOCKS_PER_SEC / (double) count;
}

/* Searches up to a key, or for the first WANTED rows if that is infinite. */
static void
search_one(const FlashSegment *segment, const FlashQuery *query, float key)
{
	bool is_top_k = key == INFINITY;
	FlashSegmentSearch search;

	flash_segment_search_init(&search, segment, query, (FlashAllowedRows){0},
							  (FlashSearchOptions){0});
	if (is_top_k)
		search.progress.first_wanted = WANTED;
	while (!search.progress.exhausted && search.progress.frontier < key)
	{
		FlashTopK found;

		flash_segment_search_next(&search, (FlashGoal){key, key}, &one_thread, &found);
		if (is_top_k && found.count >= WANTED)
			key = FLASH_MIN(key, found.limit);
		if (found.candidates != NULL)
			flash_free(found.candidates);
	}
}

static void
time_searches(const FlashSegment *segment, const FlashQuery *queries, double radius)
{
	clock_t start = clock();

	for (const FlashQuery *query = queries; query < queries + SINGLES; query++)
		search_one(segment, query,
				   radius < INFINITY ? flash_distance_key(query, radius) : INFINITY);
	printf("  single searches: %.1f\n", microseconds_each(start, SINGLES));
}

static void
time_joins(const char *title, FlashJoin join, uint32_t block_size)
{
	uint32_t count = join.count;
	clock_t start = clock();
	size_t matches = 0;

	for (uint32_t done = 0; done < count; done += join.count, join.queries += join.count)
	{
		FlashMatches found;

		join.count = FLASH_MIN(block_size, count - done);
		found = flash_join(&join, &one_thread);
		matches += found.starts[join.count];
		flash_matches_free(&found);
	}
	printf("  %s: %.1f (%zu matches)\n", title, microseconds_each(start, count), matches);
}

static void
count_pairs(FlashBandSelfjoin *selfjoin, FlashPair *pairs, size_t count)
{
	selfjoin_pairs += count;
}

static void
ignore_progress(FlashBandSelfjoin *selfjoin, double share_done)
{
}

static void
time_pairs(FlashJoin join, double radius)
{
	const FlashSegment *segment = join.segment;
	uint32_t rows = segment->header->rows;
	uint32_t block_size = flash_join_block_size(segment, WANTED, MEMORY);
	FlashJoinQuery *queries = flash_alloc(rows * sizeof(FlashJoinQuery));
	const FlashHash **hashes = flash_alloc(rows * sizeof(FlashHash *));
	FlashBandSelfjoin selfjoin = {
		segment->header->shape,	  join.metric,	 radius,		   RECALL,
		.trusts_estimates = true, .count = rows, .hashes = hashes, .emit = count_pairs,
		.report = ignore_progress};
	clock_t start;

	for (uint32_t row = 0; row < rows; row++)
	{
		hashes[row] = flash_segment_hash(segment, row);
		queries[row] = (FlashJoinQuery){hashes[row], row, radius};
	}
	join.trusts_estimates = join.looks_ahead = true;
	join.count = rows;
	join.queries = queries;
	time_joins("joins, by bands if that is planned", join, block_size);

	/* Bands miss some pairs, so this recall rules them out. */
	join.recall = 1;
	time_joins("joins by tiles", join, block_size);

	start = clock();
	if (flash_band_selfjoin(&selfjoin, &one_thread))
		printf("  the self-join by bands: %.1f (%zu matches)\n", microseconds_each(start, rows),
			   selfjoin_pairs);
}

int
main(int argc, char **argv)
{
	static FlashQuery queries[QUERIES];
	static FlashJoinQuery join_queries[QUERIES];
	FlashJoin join = {
		.recall = RECALL, .wanted = WANTED, .count = SINGLES, .queries = join_queries};
	Sample *sample;

	if (argc != 5 && argc != 6)
	{
		fputs("usage: bench/loops dense|sparse|set ROWS DIMENSIONS CLUSTERS [RADIUS]\n", stderr);
		return EXIT_FAILURE;
	}
	sample = sample_make(sample_parse_spec(argv + 1));
	remove(sample->name);
	join.segment = &sample->segment;
	join.metric = sample->spec.kind == FLASH_SET ? FLASH_JACCARD : FLASH_COSINE;
	for (size_t i = 0; i < QUERIES; i++)
	{
		FlashValue value = sample_draw(sample);

		flash_query_prepare(&queries[i], &join.segment->header->shape, &value, join.metric, RECALL);
		join_queries[i] = (FlashJoinQuery){queries[i].hash, FLASH_NO_ROW, INFINITY};
	}

	printf("microseconds for a query's %d nearest rows\n", WANTED);
	time_searches(join.segment, queries, INFINITY);
	time_joins("joins of one query", join, 1);
	join.count = QUERIES;
	time_joins("one join of all queries", join, QUERIES);

	if (argc == 6 && flash_family(&join.segment->header->shape)->has_symbols)
	{
		double radius = strtod(argv[5], NULL);

		printf("microseconds for a row's pairs within %g\n", radius);
		time_searches(join.segment, queries, radius);
		time_pairs(join, radius);
	}
	return unit_finish();
}
