/*
 * remote_search.c
 *	  Sends a search to the service.  If the device's keys are only lower bounds, refines its rows.
 */
#include <string.h>

#include "core/inverted/terms.h"
#include "core/search/chunk.h"
#include "core/structure/refine.h"
#include "core/util/host.h"
#include "core/util/sort.h"
#include "device/client/remote.h"
#include "device/protocol/clock.h"

#define CENTROIDS_AHEAD 3

/*
 * The rows in the first reply that the host refines, and how that grows in later ones.  Rows that
 * the device has checked are almost in their final order, so a few more than are wanted will do.
 */
#define FIRST_BATCH 4096
#define SPARE_CHECKED 16
#define BATCH_GROWTH 4
#define MAX_BATCH 65536

#define KEY_SIGN ((uint32_t) 1 << 31)
#define RANK_SIGN ((uint64_t) 1 << 63)

/* A request as it is sent. */
typedef struct Search
{
	FlashLink *link;
	const FlashRequest *request;
	FlashSearchMessage message;
	const FlashSegment *whole; /* the request's segment, or the one that its chunk is of */
	uint32_t first_row;		   /* of the chunk in that, or 0 */

	/* The parts that are made for the message, or NULL. */
	FlashScanRange *ranges;
	uint32_t *words;
	FlashPostingRange *terms;
	float *shares;

	/* Of the latest reply. */
	FlashCandidate *candidates;
	uint32_t count;
} Search;

/* Merges the visits that are consecutive in a cell into ranges, and returns their number. */
static uint32_t
make_ranges(const FlashRequest *request, FlashScanRange *ranges)
{
	uint32_t count = 0;

	if (request->lists != NULL)
		ranges[count++] = (FlashScanRange){.end_row = request->segment->header->rows};
	for (uint32_t i = 0; i < request->visit_count; i++)
	{
		const FlashVisit *visit = &request->visits[i];
		FlashScanRange *range = &ranges[count];

		if (request->fastscan && i + CENTROIDS_AHEAD < request->visit_count)
			flash_prefetch_visit_radius(request, visit + CENTROIDS_AHEAD);
		if (i > 0 && visit->cell == visit[-1].cell && visit->key == visit[-1].key &&
			visit->first_row == visit[-1].end_row)
		{
			range[-1].end_row = visit->end_row;
			continue;
		}
		*range = (FlashScanRange){visit->first_row, visit->end_row, .key = visit->key};
		if (count++ > 0)
			range->first_block = range[-1].first_block + flash_range_blocks(range - 1);
		if (request->fastscan)
			range->radius = flash_visit_radius(request, visit);
	}
	return count;
}

/* The request's stored bitmap, from the first row of its segment or chunk on, or NULL. */
static const uint32_t *
stored_bitmap(const FlashRequest *request)
{
	const FlashChunk *chunk = flash_segment_chunk(request->segment);
	const uint32_t *bitmap = request->allowed.bitmap;

	return bitmap != NULL && chunk != NULL ? bitmap + chunk->first_row / FLASH_BLOCK_ROWS : bitmap;
}

/* Lists the bitmap's words for the blocks of the ranges, and returns their number. */
static uint32_t
gather_words(const uint32_t *bitmap, const FlashScanRange *ranges, uint32_t count, uint32_t **words)
{
	uint32_t blocks = flash_scan_blocks(ranges, count);

	*words = flash_alloc(blocks * sizeof(uint32_t));
	for (const FlashScanRange *range = ranges; range < ranges + count; range++)
		memcpy(*words + range->first_block, bitmap + range->first_row / FLASH_BLOCK_ROWS,
			   flash_range_blocks(range) * sizeof(uint32_t));
	return blocks;
}

static FlashPostingRange *
make_terms(const FlashListQuery *lists)
{
	FlashPostingRange *terms = flash_alloc(lists->count * sizeof(FlashPostingRange));

	for (const FlashListTerm *term = lists->terms; term < lists->terms + lists->count; term++)
		terms[term - lists->terms] = (FlashPostingRange){term->start, term->end, term->weight};
	return terms;
}

/* The query's features, if a segment or chunk has those of its rows.  Otherwise NULL. */
static const FlashKeyTable *
key_table(const FlashQuery *query, const FlashSegment *segment)
{
	const FlashQuery *features = flash_has_lists(segment->header) ? query : query->features;

	return flash_has_features(segment->header) && features != NULL ? features->operand : NULL;
}

static float *
make_shares(const FlashKeyTable *table)
{
	float *shares = flash_alloc(table->count * sizeof(float));
	double factor = table->norm > 0 ? 1 / table->norm : 0;

	for (uint32_t i = 0; i < table->count; i++)
		shares[i] = (float) (table->weights[i] * factor);
	return shares;
}

static bool
is_answer(const FlashReply *reply, const FlashCandidate *candidates, uint32_t rows)
{
	for (size_t i = 0; i < reply->size / sizeof(FlashCandidate); i++)
		if (candidates[i].row >= rows || isnan(candidates[i].key))
			return false;
	return reply->size % sizeof(FlashCandidate) == 0 && reply->cut > 0;
}

/* Fills in all of a message but the numbers of ranges and of allowed words. */
static FlashSearchMessage
describe_search(const FlashRequest *request, const FlashTopK *best)
{
	const FlashQuery *query = request->query;
	const FlashKeyTable *table = key_table(query, request->segment);
	bool wants_shortlist = request->probes > 0 && request->allowed.bitmap != NULL;
	size_t wanted = wants_shortlist ? request->shortlist : best->wanted;
	FlashSearchMessage message = {
		.terms = query->terms,
		.fastscan = request->fastscan ? request->fastscan->terms : (FlashFastscanTerms){0},
		.wanted = (uint32_t) FLASH_MIN(wanted, request->segment->header->rows),
		.limit = best->limit,
		.probes = request->probes,
		.shortlist = request->shortlist,
		.selection = request->selection,
		.operand_size = request->lists ? 0 : (uint32_t) query->operand_size,
		.range_filter_size = (uint32_t) flash_range_filter_size(request->allowed.range_filter),
		.has_short_query = request->probes == 0 && request->short_query != NULL,
		.list_terms = request->lists ? request->lists->count : 0,
		.is_checked = table != NULL,
		.keys = table ? table->count : 0,
		.rounding = (float) query->rounding,
		.is_limit_near = flash_topk_is_full(best),
		.is_exact = flash_is_exact(query),
		.has_grid_query = request->grid_query != NULL,
		.token_groups = request->token_table ? request->token_table->groups : 0,
	};

	flash_remote_name(message.name, request->segment);
	return message;
}

/* The part that flash_lookup_size() describes. */
static const void *
lookup_part(const Search *search)
{
	const FlashRequest *request = search->request;

	if (request->probes > 0)
		return request->keys;
	if (request->lists != NULL)
		return search->terms;
	if (request->grid_query != NULL)
		return request->grid_query;
	if (request->token_table != NULL)
		return request->token_table->entries;
	return request->fastscan ? (const void *) request->fastscan->entries : request->short_query;
}

/* Sends the message, and receives the candidates. */
static FlashStatus
call(Search *search)
{
	const FlashRequest *request = search->request;
	const FlashSegmentHeader *header = request->segment->header;
	const FlashKeyTable *table = key_table(request->query, request->segment);
	const void *parts[FLASH_SEARCH_PARTS] = {
		[FLASH_PART_OPERAND] = request->query->operand,
		[FLASH_PART_LOOKUP] = lookup_part(search),
		[FLASH_PART_RANGE_FILTER] = request->allowed.range_filter,
		[FLASH_PART_RANGES] = search->ranges,
		[FLASH_PART_ALLOWED] = search->words,
		[FLASH_PART_KEYS] = table ? table->keys : NULL,
		[FLASH_PART_SHARES] = search->shares,
	};
	struct iovec body[FLASH_BODY_PARTS] = {{&search->message, sizeof(search->message)}};
	size_t size = search->message.wanted * sizeof(FlashCandidate);
	FlashStatus status;

	for (FlashSearchPart part = 0; part < FLASH_SEARCH_PARTS; part++)
		body[1 + part] =
			(struct iovec){(void *) parts[part], flash_part_size(&search->message, header, part)};
	if (search->candidates != NULL)
		flash_free(search->candidates);
	search->candidates = flash_alloc(size);
	status = flash_remote_call(search->link, FLASH_MESSAGE_SEARCH, body,
							   (struct iovec[2]){{search->candidates, size}});
	if (status != FLASH_DONE)
		return status;
	if (!is_answer(&search->link->reply, search->candidates, header->rows))
		return flash_remote_garbled(search->link);
	search->count = (uint32_t) (search->link->reply.size / sizeof(FlashCandidate));
	return FLASH_DONE;
}

static FlashStatus
refine_on_device(Search *search, FlashAnswer *answer)
{
	const uint32_t *bitmap = stored_bitmap(search->request);
	FlashStatus status = call(search);

	if (status != FLASH_DONE)
		return status;
	for (uint32_t i = 0; i < search->count; i++)
	{
		FlashCandidate candidate = search->candidates[i];

		candidate.row += search->first_row;
		if (flash_is_allowed(bitmap, (uint32_t) search->candidates[i].row))
			flash_topk_offer(&answer->best, candidate);
	}
	return FLASH_DONE;
}

/* The kernels' make_rank(), less 2^63, because flash_sort() takes signed numbers. */
static int64_t
signed_rank(FlashCandidate candidate)
{
	uint32_t bits;

	memcpy(&bits, &candidate.key, sizeof(bits));
	return (int64_t) ((uint64_t) (bits & KEY_SIGN ? bits ^ ~KEY_SIGN : bits) << 32 | candidate.row);
}

static float
rank_key(int64_t rank)
{
	uint32_t order = (uint32_t) ((uint64_t) rank >> 32);
	uint32_t bits = order & KEY_SIGN ? order ^ ~KEY_SIGN : order;
	float key;

	memcpy(&key, &bits, sizeof(key));
	return key;
}

/* Whether a row of this signed rank in a reply, or of a greater one, may yet enter the top k. */
static bool
can_enter(const Search *search, const FlashTopK *best, int64_t rank)
{
	FlashCandidate least = {search->first_row + (uint64_t) (uint32_t) rank, rank_key(rank)};

	return flash_topk_is_full(best) ? flash_is_worse(best->candidates, &least)
									: least.key <= best->limit;
}

/*
 * Refines a reply's rows in the order of their keys, so that the limit falls early and few codes
 * are read.  Returns the greatest of their signed ranks.  The reply must have a row.
 */
static int64_t
refine_batch(const Search *search, FlashTopK *best)
{
	const uint32_t *bitmap = stored_bitmap(search->request);
	int64_t *ranks = flash_alloc(search->count * sizeof(int64_t));
	size_t missing = best->wanted - best->count;
	FlashRefiner refiner;
	int64_t last;

	for (uint32_t i = 0; i < search->count; i++)
		ranks[i] = signed_rank(search->candidates[i]);
	flash_sort(ranks, search->count);

	flash_refine_begin(&refiner, search->request->query, best);
	for (uint32_t i = 0; i < search->count && can_enter(search, best, ranks[i]); i++)
	{
		if (flash_is_allowed(bitmap, (uint32_t) ranks[i]))
			flash_refine_row(&refiner, search->whole, search->first_row + (uint32_t) ranks[i],
							 rank_key(ranks[i]));

		/* The first of the checked rows usually rule out all the others. */
		if (search->message.is_checked && i + 1 == missing)
			flash_refine_flush(&refiner);
	}
	flash_refine_flush(&refiner);

	last = ranks[search->count - 1];
	flash_free(ranks);
	return last;
}

/*
 * Takes the rows in batches, each of which starts where the last one ended.  A row's key never
 * falls when it is refined, so a batch whose last row cannot enter the top k is the last one
 * needed.
 */
static FlashStatus
refine_on_host(Search *search, FlashAnswer *answer)
{
	FlashSearchMessage *message = &search->message;
	FlashTopK best = flash_topk_copy(&answer->best);
	uint32_t batch = message->is_checked ? message->wanted + SPARE_CHECKED : FIRST_BATCH;
	FlashStatus status;
	int64_t time = 0;

	for (;; batch = FLASH_MIN(FLASH_MAX(batch * BATCH_GROWTH, FIRST_BATCH), MAX_BATCH))
	{
		int64_t start;
		int64_t last;

		message->wanted = FLASH_MIN(batch, search->request->segment->header->rows);
		message->limit = best.limit;
		status = call(search);
		if (status != FLASH_DONE)
			break;
		time += search->link->reply.submission_time;
		if (search->count == 0)
			break;

		start = flash_clock();
		last = refine_batch(search, &best);
		time += flash_clock() - start;
		if (((uint64_t) last ^ RANK_SIGN) < message->first_rank)
			status = flash_remote_garbled(search->link);
		if (status != FLASH_DONE || search->count < batch || !can_enter(search, &best, last))
			break;
		message->first_rank = ((uint64_t) last ^ RANK_SIGN) + 1;
		flash_check_interrupts();
	}

	if (status == FLASH_DONE)
		flash_topk_assign(&answer->best, &best);
	flash_free(best.candidates);
	search->link->reply.submission_time = time;
	return status;
}

/* Whether the keys in a reply are those that the CPU gives; see FlashSearchMessage. */
static bool
has_final_keys(const Search *search, const FlashChunk *chunk)
{
	const FlashKeyTable *table = key_table(search->request->query, search->whole);

	if (chunk != NULL)
		return table == NULL && !chunk->is_signatures_only;
	return table == NULL || table->weights == NULL;
}

static void
make_parts(Search *search)
{
	const FlashRequest *request = search->request;
	const FlashKeyTable *table = key_table(request->query, request->segment);
	const uint32_t *bitmap = stored_bitmap(request);

	search->ranges = flash_alloc((request->visit_count + 1) * sizeof(FlashScanRange));
	if (request->probes == 0)
		search->message.ranges = make_ranges(request, search->ranges);
	if (bitmap != NULL)
		search->message.allowed_words =
			gather_words(bitmap, search->ranges, search->message.ranges, &search->words);
	if (request->lists != NULL)
		search->terms = make_terms(request->lists);
	if (table != NULL && table->weights != NULL)
		search->shares = make_shares(table);
}

static void
free_search(Search *search)
{
	void *arrays[] = {search->ranges, search->words, search->terms, search->shares,
					  search->candidates};

	for (size_t i = 0; i < sizeof(arrays) / sizeof(arrays[0]); i++)
		if (arrays[i] != NULL)
			flash_free(arrays[i]);
}

FlashStatus
flash_remote_answer(FlashLink *link, const FlashRequest *request, FlashAnswer *answer)
{
	const FlashChunk *chunk = flash_segment_chunk(request->segment);
	Search search = {.link = link,
					 .request = request,
					 .message = describe_search(request, &answer->best),
					 .whole = chunk != NULL ? chunk->whole : request->segment,
					 .first_row = chunk != NULL ? chunk->first_row : 0};
	FlashStatus status;

	make_parts(&search);
	status = has_final_keys(&search, chunk) ? refine_on_device(&search, answer)
											: refine_on_host(&search, answer);
	if (status == FLASH_DONE && request->probes > 0)
		answer->cut = link->reply.cut;
	if (status == FLASH_DONE && request->lists != NULL)
		answer->postings = request->lists->postings;
	free_search(&search);
	return status;
}
