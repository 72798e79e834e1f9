/*
 * search.c
 *	  Refines rows in the order of their estimates, until that has long stopped changing the top k.
 *
 * How good the estimates are depends on the query: a rare word is far from every centroid.  So the
 * depth is not fixed.  A row's place is its position in that order.  The search goes on until it is
 * some factor deeper than the last place at which it has found one of its top k.  If the estimates
 * say nothing, such rows keep turning up, and it ends by scanning all codes.
 */
#include "core/plaid/search.h"

#include "core/plaid/train.h"
#include "core/segment/checksum.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/read_ahead.h"

/*
 * On ColBERTv2's vectors, the factor f misses about 0.2 * f^-3.6 of the top 10.  This allows for
 * twice as many.
 */
#define MISS_AT_ONE 0.4
#define MISS_EXPONENT 3.6
#define MIN_FACTOR 1.1

#define FIRST_DEPTH 64
#define FIRST_LISTED 2048
#define LISTED_GROWTH 8

/* A search that needs more than one of so many rows scans all codes, which a device can do. */
#define SCANNED_RATIO 2

#define ROWS_PER_TASK 16
#define CENTROIDS_PER_TASK 2048

#define TILES_PER_GROUP (FLASH_TOKEN_LANES / FLASH_TILE_LANES)

typedef struct Tabulation
{
	FlashVectorCodes centroids;
	FlashPack query;
	FlashTokenTable table;
} Tabulation;

typedef struct Ranking
{
	FlashTopSearch *search;
	FlashTopK listed; /* the rows of the least estimates, in order; refining replaces their keys */
	FlashTopK places; /* the top k whatever the limit, with their places as their rows */
	size_t depth;	  /* the number of rows that have been refined */
	size_t goal;
} Ranking;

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
	flash_parallel_for(tabulate_some, &tabulation,
					   flash_divide_up(tabulation.centroids.count, CENTROIDS_PER_TASK), threads);
	return *table;
}

/* Lists so many rows in the order of their estimates.  The first are those that were listed before.
 */
static void
list_rows(Ranking *ranking, size_t count)
{
	FlashTopK listed;

	flash_topk_init(&listed, count, INFINITY);
	flash_scan_method.search(ranking->search, &listed);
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
	const Ranking *ranking = argument;
	const FlashSegment *segment = ranking->search->request.segment;
	const FlashQuery *query = ranking->search->request.query;
	FlashWindow part = flash_nth_part((FlashWindow){ranking->depth, ranking->goal - ranking->depth},
									  ROWS_PER_TASK, task);

	for (uint32_t place = part.first; place < flash_window_end(part); place++)
	{
		FlashCandidate *candidate = &ranking->listed.candidates[place];
		const FlashHash *hash;
		float dissimilarity;

		candidate->key = candidate->bound = INFINITY;
		if (!flash_verify_row(segment, candidate->row))
			continue;
		hash = flash_segment_hash(segment, candidate->row);
		flash_family(&query->shape)->bound_codes(query, &hash, 1, &dissimilarity);
		candidate->key = candidate->bound =
			flash_key(&query->terms, query->terms.metric, dissimilarity, hash->norm);
	}
}

/* A row's own size is in the features that have yet to be read. */
static void
read_codes_ahead(const Ranking *ranking)
{
	const FlashSegment *segment = ranking->search->request.segment;
	FlashReadAhead ahead = {0};

	for (size_t place = ranking->depth; place < ranking->goal; place++)
	{
		const FlashRow *row = flash_segment_row(segment, ranking->listed.candidates[place].row);

		if (flash_verify(segment, row, segment->layout.row_size))
			flash_read_ahead_add(
				&ahead, flash_segment_features(segment, ranking->listed.candidates[place].row),
				flash_features_size(flash_hash_features(flash_row_hash(row))));
	}
	flash_read_ahead_flush(&ahead);
}

static void
refine_to_goal(Ranking *ranking)
{
	if (flash_should_read_ahead())
		read_codes_ahead(ranking);
	flash_parallel_for(refine_some, ranking,
					   flash_divide_up(ranking->goal - ranking->depth, ROWS_PER_TASK),
					   ranking->search->resources->threads);
	for (; ranking->depth < ranking->goal; ranking->depth++)
		flash_topk_offer(
			&ranking->places,
			(FlashCandidate){ranking->depth, ranking->listed.candidates[ranking->depth].key});
}

/*
 * The depth that the top k so far calls for.  Of a large k, a few rows may be at any depth: half as
 * many as may be missed.
 */
static size_t
needed_depth(const Ranking *ranking)
{
	double miss = ranking->search->request.query->miss;
	double factor = fmax(pow(MISS_AT_ONE / miss, 1 / MISS_EXPONENT), MIN_FACTOR);
	FlashTopK deepest;
	size_t depth;

	flash_topk_init(&deepest, (size_t) ((double) ranking->places.count * miss / 2) + 1, INFINITY);
	for (size_t i = 0; i < ranking->places.count; i++)
		flash_topk_offer(&deepest, (FlashCandidate){i, -(float) ranking->places.candidates[i].row});
	depth = deepest.count > 0 ? (size_t) (factor * (1 - deepest.limit)) : 0;
	flash_free(deepest.candidates);
	return depth;
}

/* Returns false if the search has to go so deep that it should scan all codes instead. */
static bool
refine_in_order(Ranking *ranking)
{
	const FlashTopSearch *search = ranking->search;
	size_t most = FLASH_MAX(search->request.segment->header->rows / SCANNED_RATIO, FIRST_LISTED);
	size_t needed = FLASH_MAX(FIRST_DEPTH, ranking->places.wanted);

	list_rows(ranking, FLASH_MAX(FIRST_LISTED, needed));
	while (needed > ranking->depth)
	{
		if (ranking->depth == ranking->listed.count)
		{
			if (!flash_topk_is_full(&ranking->listed))
				break;
			if (needed > most)
				return false;
			list_rows(ranking, FLASH_MIN(ranking->listed.wanted * LISTED_GROWTH, most));
		}
		ranking->goal = FLASH_MIN(needed, ranking->listed.count);
		refine_to_goal(ranking);
		needed = needed_depth(ranking);
	}
	return true;
}

static void
search_by_tokens(FlashTopSearch *search, FlashTopK *best)
{
	const FlashSegment *segment = search->request.segment;
	Ranking ranking = {search};
	FlashTokenTable table;
	bool is_done;

	if (!flash_verify(segment, segment->centroids,
					  segment->layout.radii - segment->layout.centroids))
		return;

	table = flash_token_table(segment, search->request.query, search->resources->threads);
	search->request.token_table = &table;
	flash_topk_init(&ranking.places, best->wanted, INFINITY);
	is_done = refine_in_order(&ranking);
	search->request.token_table = NULL;
	search->step = (FlashStep){FLASH_STAGE_SCAN, search->step.on_device, .rows = ranking.depth};

	for (size_t i = 0; is_done && i < ranking.places.count; i++)
		flash_topk_offer(best, ranking.listed.candidates[ranking.places.candidates[i].row]);
	if (!is_done)
		flash_scan_method.search(search, best);

	flash_free(ranking.places.candidates);
	flash_free(ranking.listed.candidates);
	flash_free(table.entries);
}

const FlashTopMethod flash_plaid_method = {false, flash_visits_size, search_by_tokens};
