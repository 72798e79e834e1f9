/*
 * search.c
 *	  Refines rows in the order of their estimates, as deep as depth.h says.
 */
#include "core/plaid/search.h"

#include "core/plaid/depth.h"
#include "core/plaid/train.h"
#include "core/segment/checksum.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/read_ahead.h"

#define FIRST_DEPTH 64
#define FIRST_LISTED 2048
#define LISTED_GROWTH 8

/* A search that needs more than one of so many rows, or more than fit, scans all codes. */
#define SCANNED_RATIO 2

/* A thread is worth waking for so many bytes.  On a busy machine, waiting for it takes far longer.
 */
#define BYTES_PER_THREAD ((size_t) 1 << 20)

#define ROWS_PER_TASK 16
#define CENTROIDS_PER_TASK 2048

#define TILES_PER_GROUP (FLASH_TOKEN_LANES / FLASH_TILE_LANES)

typedef struct Tabulation
{
	FlashVectorCodes centroids;
	FlashPack query;
	FlashTokenTable table;
} Tabulation;

typedef struct Refinement
{
	const FlashRequest *request;
	FlashCandidate *candidates;
	uint32_t count;
} Refinement;

static int
useful_threads(int threads, size_t size)
{
	return (int) FLASH_MIN((size_t) threads, size / BYTES_PER_THREAD + 1);
}

/* Fills in half of the lanes of 16 centroids, from one tile of the query. */
FLASH_INLINE void
tabulate_tile(const Tabulation *tabulation, uint32_t tile, size_t first, uint8_t *restrict entries)
{
	const FlashVectorCodes *centroids = &tabulation->centroids;
	float scores[FLASH_SCORED_ROWS][FLASH_TILE_LANES];

	flash_pack_scores(&tabulation->query, tile * FLASH_TILE_LANES,
					  centroids->levels + first * centroids->width, FLASH_SCORED_ROWS, scores);
	for (size_t n = 0; n < FLASH_SCORED_ROWS; n++)
	{
		float factor = centroids->factors[first + n] * (FLASH_TOKEN_ZERO - 1);

#pragma omp simd
		for (size_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			entries[n * FLASH_TOKEN_LANES + lane] =
				(uint8_t) (flash_round(scores[n][lane] * factor) + FLASH_TOKEN_ZERO);
	}
}

FLASH_SIMD_VARIANTS(void, tabulate_tile,
					(const Tabulation *tabulation, uint32_t tile, size_t first, uint8_t *entries),
					tabulate_tile(tabulation, tile, first, entries))

static void
tabulate_some(void *argument, size_t task, int thread)
{
	const Tabulation *tabulation = argument;
	size_t count = tabulation->centroids.count;
	FlashWindow part = flash_nth_part((FlashWindow){0, count}, CENTROIDS_PER_TASK, task);
	uint32_t tiles = tabulation->query.count / FLASH_TILE_LANES;
	uint32_t taken = FLASH_MIN(tiles, tabulation->table.groups * TILES_PER_GROUP);

	if (taken % TILES_PER_GROUP != 0)
		memset(tabulation->table.entries[taken / TILES_PER_GROUP * count + part.first],
			   FLASH_TOKEN_ZERO, (size_t) part.count * FLASH_TOKEN_LANES);
	for (size_t first = part.first; first < flash_window_end(part); first += FLASH_SCORED_ROWS)
	{
		for (size_t n = 0; n < taken; n++)
		{
			uint8_t *entries = tabulation->table.entries[n / TILES_PER_GROUP * count + first];

			FLASH_SIMD_PICK(tabulate_tile)
			(tabulation, n * tiles / taken, first,
			 entries + n % TILES_PER_GROUP * FLASH_TILE_LANES);
		}
	}
}

FlashTokenTable
flash_token_table(const FlashSegment *segment, const FlashQuery *query, int threads)
{
	Tabulation tabulation = {flash_token_centroids(segment), flash_query_pack(query)};
	FlashTokenTable *table = &tabulation.table;

	table->groups = FLASH_MIN(flash_divide_up(tabulation.query.count, FLASH_TOKEN_LANES),
							  FLASH_MAX_TOKEN_GROUPS);
	table->entries = flash_alloc(flash_token_table_size(segment->header, table->groups));
	threads =
		useful_threads(threads, (size_t) tabulation.centroids.count * tabulation.centroids.width *
									table->groups * TILES_PER_GROUP);
	flash_parallel_for(tabulate_some, &tabulation,
					   flash_divide_up(tabulation.centroids.count, CENTROIDS_PER_TASK), threads);
	return *table;
}

/* Lists so many rows in the order of their estimates.  The first are those that were refined. */
static void
list_rows(FlashTopSearch *search, FlashRanking *ranking, size_t count)
{
	const FlashResources *resources = search->resources;
	FlashResources own = *resources;
	FlashTopK listed;

	/* Each thread has a list of its own. */
	own.threads = (int) flash_afford_threads(resources, count * sizeof(FlashCandidate));
	search->resources = &own;
	flash_topk_init(&listed, count, INFINITY);
	flash_scan_method.search(search, &listed);
	search->resources = resources;
	flash_heap_sort(listed.candidates, listed.count);
	if (ranking->listed.candidates != NULL)
	{
		memcpy(listed.candidates, ranking->listed.candidates,
			   ranking->depth * sizeof(FlashCandidate));
		flash_free(ranking->listed.candidates);
	}
	ranking->listed = listed;
}

/* A damaged row gets an infinite key. */
static void
refine_some(void *argument, size_t task, int thread)
{
	const Refinement *refinement = argument;
	const FlashSegment *segment = refinement->request->segment;
	const FlashQuery *query = refinement->request->query;
	FlashWindow part = flash_nth_part((FlashWindow){0, refinement->count}, ROWS_PER_TASK, task);

	for (uint32_t n = part.first; n < flash_window_end(part); n++)
	{
		FlashCandidate *candidate = &refinement->candidates[n];
		const FlashHash *hash;
		float dissimilarity;

		candidate->key = INFINITY;
		if (!flash_verify_row(segment, candidate->row))
			continue;
		hash = flash_segment_hash(segment, candidate->row);
		flash_family(&query->shape)->bound_codes(query, &hash, 1, &dissimilarity);
		candidate->key = flash_key(&query->terms, query->terms.metric, dissimilarity, hash->norm);
	}
}

/* A row's own size is in the features that have yet to be read. */
static void
read_codes_ahead(const Refinement *refinement)
{
	const FlashSegment *segment = refinement->request->segment;
	FlashReadAhead ahead = {0};

	for (uint32_t n = 0; n < refinement->count; n++)
	{
		const FlashRow *row = flash_segment_row(segment, refinement->candidates[n].row);

		if (flash_verify(segment, row, segment->layout.row_size))
			flash_read_ahead_add(&ahead,
								 flash_segment_features(segment, refinement->candidates[n].row),
								 flash_features_size(flash_hash_features(flash_row_hash(row))));
	}
	flash_read_ahead_flush(&ahead);
}

static void
refine_to(const FlashTopSearch *search, FlashRanking *ranking, size_t depth)
{
	Refinement refinement = {&search->request, ranking->listed.candidates + ranking->depth,
							 (uint32_t) (depth - ranking->depth)};
	size_t size =
		flash_query_scan_size(search->request.segment, search->request.query, refinement.count);

	if (flash_should_read_ahead())
		read_codes_ahead(&refinement);
	flash_parallel_for(refine_some, &refinement, flash_divide_up(refinement.count, ROWS_PER_TASK),
					   useful_threads(search->resources->threads, size));
	for (; ranking->depth < depth; ranking->depth++)
		flash_topk_offer(
			&ranking->places,
			(FlashCandidate){ranking->depth, ranking->listed.candidates[ranking->depth].key});
}

/* Returns false if the search has to go so deep that it should scan all codes instead. */
static bool
refine_in_order(FlashTopSearch *search, FlashRanking *ranking, float limit)
{
	size_t room = search->resources->memory / (2 * sizeof(FlashCandidate));
	size_t most = FLASH_MAX(FLASH_MIN(ranking->rows / SCANNED_RATIO, room), FIRST_LISTED);
	size_t needed = FLASH_MAX(FIRST_DEPTH, ranking->places.wanted);

	list_rows(search, ranking, FLASH_MAX(FIRST_LISTED, needed));
	while (needed > ranking->depth)
	{
		if (ranking->depth == ranking->listed.count)
		{
			if (!flash_topk_is_full(&ranking->listed))
				break;
			if (needed > most)
				return false;
			list_rows(search, ranking, FLASH_MIN(ranking->listed.wanted * LISTED_GROWTH, most));

			/* A damaged segment lists no more rows. */
			if (ranking->listed.count < ranking->depth)
				break;
		}
		refine_to(search, ranking, FLASH_MIN(needed, ranking->listed.count));
		needed = flash_needed_depth(ranking, limit, search->request.query->miss);
	}
	return true;
}

static void
search_by_tokens(FlashTopSearch *search, FlashTopK *best)
{
	const FlashSegment *segment = search->request.segment;
	FlashRanking ranking = {.rows = segment->header->rows};
	FlashTokenTable table;
	bool is_done;

	if (!flash_verify(segment, segment->centroids,
					  segment->layout.radii - segment->layout.centroids))
		return;

	table = flash_token_table(segment, search->request.query, search->resources->threads);
	search->request.token_table = &table;
	flash_topk_init(&ranking.places, best->wanted, INFINITY);
	is_done = refine_in_order(search, &ranking, best->limit);
	search->request.token_table = NULL;
	search->step = (FlashStep){FLASH_STAGE_SCAN, search->step.on_device, .rows = ranking.depth};

	for (size_t i = 0; is_done && i < ranking.places.count; i++)
	{
		FlashCandidate found = ranking.listed.candidates[ranking.places.candidates[i].row];

		flash_topk_offer(best, (FlashCandidate){found.row, found.key, found.key});
	}
	if (!is_done)
		flash_scan_method.search(search, best);

	flash_free(ranking.places.candidates);
	flash_free(ranking.listed.candidates);
	flash_free(table.entries);
}

const FlashTopMethod flash_plaid_method = {false, flash_visits_size, search_by_tokens};
