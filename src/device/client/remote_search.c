/*
 * remote_search.c
 *	  Sends a search to the service.  If the device has only signatures, refines the rows that pass.
 */
#include <string.h>

#include "core/search/chunk.h"
#include "core/structure/refine.h"
#include "core/util/host.h"
#include "core/util/sort.h"
#include "device/client/remote.h"
#include "device/protocol/clock.h"

#define CENTROIDS_AHEAD 3

/* The rows in the first reply from a scan of signatures, and how that grows in later ones. */
#define FIRST_BATCH 4096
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
	FlashScanRange *ranges;
	uint32_t *words;
	uint32_t first_row; /* of the chunk in its segment, or 0 */

	/* Of the latest reply. */
	FlashCandidate *candidates;
	uint32_t count;
} Search;

/* Merges the visits that are consecutive in a cell into ranges, and returns their number. */
static uint32_t
make_ranges(const FlashRequest *request, FlashScanRange *ranges)
{
	uint32_t count = 0;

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
		.operand_size = (uint32_t) query->operand_size,
		.range_filter_size = (uint32_t) flash_range_filter_size(request->allowed.range_filter),
		.is_limit_near = flash_topk_is_full(best),
		.is_exact = flash_is_exact(query),
	};

	flash_remote_name(message.name, request->segment);
	return message;
}

/* Sends the message, and receives the candidates. */
static FlashStatus
call(Search *search)
{
	const FlashRequest *request = search->request;
	const FlashSegmentHeader *header = request->segment->header;
	const FlashSearchMessage *message = &search->message;
	bool has_entries = request->probes == 0 && request->fastscan != NULL;
	size_t size = message->wanted * sizeof(FlashCandidate);
	struct iovec body[FLASH_BODY_PARTS] = {
		{&search->message, sizeof(*message)},
		{request->query->operand, message->operand_size},
		{has_entries ? request->fastscan->entries : (void *) request->keys,
		 flash_lookup_size(header, request->probes)},
		{(void *) request->allowed.range_filter, message->range_filter_size},
		{search->ranges, message->ranges * sizeof(FlashScanRange)},
		{search->words, message->allowed_words * sizeof(uint32_t)}};
	FlashStatus status;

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
	if (search->request->probes > 0)
		answer->cut = search->link->reply.cut;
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

/*
 * Refines a reply's rows in the order of their keys, so that the limit falls early and few codes
 * are read.  Returns the greatest of their signed ranks.  The reply must have a row.
 */
static int64_t
refine_batch(const Search *search, const FlashSegment *whole, FlashTopK *best)
{
	int64_t *ranks = flash_alloc(search->count * sizeof(int64_t));
	FlashRefiner refiner;
	int64_t last;

	for (uint32_t i = 0; i < search->count; i++)
		ranks[i] = signed_rank(search->candidates[i]);
	flash_sort(ranks, search->count);

	flash_refine_begin(&refiner, search->request->query, best);
	for (uint32_t i = 0; i < search->count && rank_key(ranks[i]) <= best->limit; i++)
		flash_refine_row(&refiner, whole, search->first_row + (uint32_t) ranks[i],
						 rank_key(ranks[i]));
	flash_refine_flush(&refiner);

	last = ranks[search->count - 1];
	flash_free(ranks);
	return last;
}

/*
 * Takes the rows in batches, each of which starts where the last one ended.  A row's key never
 * falls when it is refined, so a batch that ends beyond the limit is the last one needed.
 */
static FlashStatus
refine_on_host(Search *search, const FlashChunk *chunk, FlashAnswer *answer)
{
	FlashSearchMessage *message = &search->message;
	FlashTopK best = flash_topk_copy(&answer->best);
	FlashStatus status;
	int64_t time = 0;

	for (uint32_t batch = FIRST_BATCH;; batch = FLASH_MIN(batch * BATCH_GROWTH, MAX_BATCH))
	{
		int64_t start;
		int64_t last;

		message->wanted = FLASH_MIN(batch, chunk->header.rows);
		message->limit = best.limit;
		status = call(search);
		if (status != FLASH_DONE)
			break;
		time += search->link->reply.submission_time;
		if (search->count == 0)
			break;

		start = flash_clock();
		last = refine_batch(search, chunk->whole, &best);
		time += flash_clock() - start;
		if (((uint64_t) last ^ RANK_SIGN) < message->first_rank)
			status = flash_remote_garbled(search->link);
		if (status != FLASH_DONE || search->count < batch || rank_key(last) > best.limit)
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

FlashStatus
flash_remote_answer(FlashLink *link, const FlashRequest *request, FlashAnswer *answer)
{
	const FlashChunk *chunk = flash_segment_chunk(request->segment);
	const uint32_t *bitmap = stored_bitmap(request);
	Search search = {.link = link,
					 .request = request,
					 .message = describe_search(request, &answer->best),
					 .ranges = flash_alloc(request->visit_count * sizeof(FlashScanRange)),
					 .first_row = chunk != NULL ? chunk->first_row : 0};
	FlashStatus status;

	if (request->probes == 0)
		search.message.ranges = make_ranges(request, search.ranges);
	if (bitmap != NULL)
		search.message.allowed_words =
			gather_words(bitmap, search.ranges, search.message.ranges, &search.words);

	status = chunk != NULL && chunk->is_signatures_only ? refine_on_host(&search, chunk, answer)
														: refine_on_device(&search, answer);

	if (search.words != NULL)
		flash_free(search.words);
	flash_free(search.candidates);
	flash_free(search.ranges);
	return status;
}
