/*
 * remote.c
 *	  Sends messages to the service and receives its replies: the transport, and the requests that
 *	  load, search and read a segment or fill a table.
 */
#include "device/client/remote.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/lsh/fill.h"
#include "core/search/chunk.h"
#include "core/util/host.h"
#include "device/protocol/clock.h"

#define CENTROIDS_AHEAD 3

static FlashStatus
fail(FlashLink *link, FlashStatus status, const char *cause)
{
	snprintf(link->reply.cause, sizeof(link->reply.cause), "%s", cause);
	return status;
}

FlashStatus
flash_remote_garbled(FlashLink *link)
{
	return fail(link, FLASH_GARBLED, "the device gave an impossible result");
}

int
flash_remote_connect(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd >= 0 && connect(fd, (struct sockaddr *) &address, sizeof(address)) != 0)
	{
		int error = errno;

		close(fd);
		errno = error;
		return -1;
	}
	return fd;
}

/* Sends or receives what the socket allows, but at least a byte, and advances 'parts' past that. */
static FlashStatus
move_bytes(FlashLink *link, struct msghdr *parts, bool sending, size_t *total)
{
	int64_t spin_until = link->reply.is_busy ? 0 : flash_clock() + link->spin;
	ssize_t moved;

	while ((moved = sending ? sendmsg(link->socket, parts, MSG_NOSIGNAL)
							: recvmsg(link->socket, parts, 0)) <= 0)
	{
		if (moved == 0 || (errno != EAGAIN && errno != EINTR))
			return fail(link, FLASH_DISCONNECTED, "the service closed the connection");
		if (flash_clock() < spin_until)
			sched_yield();
		else if (!link->wait(link->socket, sending))
			return fail(link, FLASH_TIMED_OUT, "the service did not respond in time");
	}

	*total += moved;
	for (struct iovec *part = parts->msg_iov; moved > 0; part++)
	{
		size_t taken = FLASH_MIN(part->iov_len, (size_t) moved);

		part->iov_base = (char *) part->iov_base + taken;
		part->iov_len -= taken;
		moved -= (ssize_t) taken;
	}
	return FLASH_DONE;
}

static FlashStatus
transfer(FlashLink *link, struct msghdr *parts, bool sending, size_t *total)
{
	FlashStatus status;

	if (link->announce != NULL)
		link->announce(true);
	status = move_bytes(link, parts, sending, total);
	if (link->announce != NULL)
		link->announce(false);
	return status;
}

FlashStatus
flash_remote_send(FlashLink *link, FlashMessageType type, const struct iovec body[FLASH_BODY_PARTS])
{
	FlashMessage message = {FLASH_WIRE_VERSION, type};
	struct iovec out[1 + FLASH_BODY_PARTS] = {{&message, sizeof(message)}};
	struct msghdr sending = {.msg_iov = out, .msg_iovlen = sizeof(out) / sizeof(out[0])};
	FlashStatus status = FLASH_DONE;
	size_t sent = 0;

	for (int i = 0; i < FLASH_BODY_PARTS; i++)
	{
		out[1 + i] = body[i];
		message.size += body[i].iov_len;
	}
	while (status == FLASH_DONE && sent < sizeof(message) + message.size)
		status = transfer(link, &sending, true, &sent);
	return status;
}

FlashStatus
flash_remote_receive(FlashLink *link, const struct iovec result[2])
{
	FlashReply *reply = &link->reply;
	struct iovec in[] = {{reply, sizeof(FlashReply)}, result[0], result[1]};
	struct msghdr receiving = {.msg_iov = in, .msg_iovlen = sizeof(in) / sizeof(in[0])};
	FlashStatus status = FLASH_DONE;
	size_t received = 0;

	/* A reply with more data than there is room for ends as if the connection had. */
	while (status == FLASH_DONE &&
		   (received < sizeof(FlashReply) || received - sizeof(FlashReply) < reply->size))
		status = transfer(link, &receiving, false, &received);

	reply->cause[sizeof(reply->cause) - 1] = '\0';
	if (status != FLASH_DONE)
		return status;
	if (reply->status > FLASH_INVALID || received != sizeof(FlashReply) + reply->size)
		return flash_remote_garbled(link);
	return (FlashStatus) reply->status;
}

FlashStatus
flash_remote_call(FlashLink *link, FlashMessageType type, const struct iovec body[FLASH_BODY_PARTS],
				  const struct iovec result[2])
{
	FlashStatus status = flash_remote_send(link, type, body);

	return status == FLASH_DONE ? flash_remote_receive(link, result) : status;
}

FlashStatus
flash_remote_fetch(FlashLink *link, FlashMessageType type,
				   const struct iovec body[FLASH_BODY_PARTS], void *result, size_t size)
{
	FlashStatus status = flash_remote_call(link, type, body, (struct iovec[2]){{result, size}});

	return status == FLASH_DONE && link->reply.size != size ? flash_remote_garbled(link) : status;
}

bool
flash_are_below(const uint32_t *numbers, size_t count, uint32_t end)
{
	bool is_outside = false;

	for (size_t i = 0; i < count; i++)
		is_outside |= numbers[i] >= end;
	return !is_outside;
}

/* A name that is too long is left unterminated, which the service refuses. */
void
flash_remote_name(char *name, const FlashSegment *segment)
{
	memcpy(name, segment->name, FLASH_MIN(strlen(segment->name) + 1, FLASH_NAME_SIZE));
}

FlashStatus
flash_remote_load(FlashLink *link, const FlashSegment *segment, FlashLoadMessage terms,
				  bool with_contents)
{
	const FlashChunk *chunk = flash_segment_chunk(segment);
	size_t size = with_contents ? segment->layout.size : 0;
	char *copy = chunk != NULL && with_contents ? flash_alloc(size) : NULL;
	struct iovec body[FLASH_BODY_PARTS] = {{&terms, sizeof(terms)},
										   {copy ? copy : (char *) segment->header, size}};
	FlashStatus status;

	flash_remote_name(terms.name, segment);
	terms.size = segment->layout.device_size;
	terms.whole_size = chunk ? chunk->whole->layout.device_size : terms.size;
	terms.owner = segment->owner;
	terms.first_row = chunk ? chunk->first_row : 0;
	terms.rows = chunk ? chunk->header.rows : 0;
	if (copy != NULL)
		flash_chunk_read(chunk, 0, size, copy);
	status = flash_remote_fetch(link, FLASH_MESSAGE_LOAD, body, NULL, 0);
	if (copy != NULL)
		flash_free(copy);
	return status;
}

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

FlashStatus
flash_remote_answer(FlashLink *link, const FlashRequest *request, FlashAnswer *answer)
{
	const FlashSegmentHeader *header = request->segment->header;
	const FlashQuery *query = request->query;
	const uint32_t *bitmap = stored_bitmap(request);
	bool is_scan = request->probes == 0;
	FlashSearchMessage message = describe_search(request, &answer->best);
	FlashScanRange *ranges = flash_alloc(request->visit_count * sizeof(FlashScanRange));
	uint32_t *words = NULL;

	if (is_scan)
		message.ranges = make_ranges(request, ranges);
	if (bitmap != NULL)
		message.allowed_words = gather_words(bitmap, ranges, message.ranges, &words);

	struct iovec body[FLASH_BODY_PARTS] = {
		{&message, sizeof(message)},
		{query->operand, query->operand_size},
		{is_scan && request->fastscan ? request->fastscan->entries : (void *) request->keys,
		 flash_lookup_size(header, request->probes)},
		{(void *) request->allowed.range_filter, message.range_filter_size},
		{ranges, message.ranges * sizeof(FlashScanRange)},
		{words, message.allowed_words * sizeof(uint32_t)}};
	FlashCandidate *candidates = flash_alloc(message.wanted * sizeof(FlashCandidate));
	struct iovec result[2] = {{candidates, message.wanted * sizeof(FlashCandidate)}};
	FlashStatus status = flash_remote_call(link, FLASH_MESSAGE_SEARCH, body, result);

	if (status == FLASH_DONE && !is_answer(&link->reply, candidates, header->rows))
		status = flash_remote_garbled(link);
	if (status == FLASH_DONE)
	{
		for (size_t i = 0; i < link->reply.size / sizeof(FlashCandidate); i++)
			if (flash_is_allowed(bitmap, (uint32_t) candidates[i].row))
				flash_topk_offer(&answer->best, candidates[i]);
		if (!is_scan)
			answer->cut = link->reply.cut;
	}
	if (words != NULL)
		flash_free(words);
	flash_free(candidates);
	flash_free(ranges);
	return status;
}

FlashStatus
flash_remote_read(FlashLink *link, const FlashSegment *segment, uint32_t passes, uint32_t *bits)
{
	FlashReadMessage message = {.passes = passes};
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)}};

	flash_remote_name(message.name, segment);
	return flash_remote_fetch(link, FLASH_MESSAGE_READ, body, bits, sizeof(*bits));
}

/* Checks that the reservoirs' entries are consecutive, were all received, and are valid rows. */
static bool
is_filled(const FlashFill *fill, size_t size)
{
	size_t reservoirs_size = fill->tables.reservoirs * sizeof(FlashReservoir);
	size_t used = 0;

	for (uint32_t i = 0; i < fill->tables.reservoirs && size >= reservoirs_size; i++)
	{
		if (fill->reservoirs[i].start != used)
			return false;
		used += FLASH_MIN(fill->reservoirs[i].offered, fill->tables.reservoir_size);
	}
	return size == reservoirs_size + used * sizeof(uint32_t) &&
		   flash_are_below(fill->entries, used, fill->rows);
}

FlashStatus
flash_remote_fill(FlashLink *link, const FlashFill *fill)
{
	size_t offers_size = (size_t) fill->rows * fill->tables.insert_probes * sizeof(uint32_t);
	FlashFillMessage message = {.tables = fill->tables, .rows = fill->rows, .order = fill->order};
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)},
										   {(void *) fill->offers, offers_size}};
	struct iovec result[2] = {{fill->reservoirs, fill->tables.reservoirs * sizeof(FlashReservoir)},
							  {fill->entries, offers_size}};
	FlashStatus status = flash_remote_call(link, FLASH_MESSAGE_FILL, body, result);

	if (status == FLASH_DONE && !is_filled(fill, link->reply.size))
		return flash_remote_garbled(link);
	return status;
}
