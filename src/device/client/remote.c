/*
 * remote.c
 *	  Sends messages to the service and receives its replies: the transport, and the requests that
 *	  load and read a segment or fill a table.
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
#include "core/segment/checksum.h"
#include "core/util/host.h"
#include "device/protocol/clock.h"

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
	if (reply->status > FLASH_DAMAGED || received != sizeof(FlashReply) + reply->size)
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

/* Sends a chunk's bytes, with new checksums.  Those of the segment are verified here. */
static FlashStatus
send_chunk(FlashLink *link, const FlashChunk *chunk, FlashLoadMessage *terms)
{
	size_t size = flash_sent_chunk(NULL, terms->size).layout.size;
	char *copy = flash_alloc(size);
	FlashSegment sent = flash_sent_chunk(copy, terms->size);
	struct iovec body[FLASH_BODY_PARTS] = {{terms, sizeof(*terms)}, {copy, size}};
	FlashStatus status;
	size_t damaged_at;

	if (flash_chunk_read(chunk, 0, sent.layout.checksums, copy, &damaged_at))
	{
		flash_checksum_range(&sent, 0, sent.layout.checksums, 1);
		status = flash_remote_fetch(link, FLASH_MESSAGE_LOAD, body, NULL, 0);
	}
	else
		status = fail(link, FLASH_DAMAGED, "the segment has a wrong checksum");
	flash_free(copy);
	return status;
}

FlashStatus
flash_remote_load(FlashLink *link, const FlashSegment *segment, FlashLoadMessage terms,
				  bool with_contents)
{
	const FlashChunk *chunk = flash_segment_chunk(segment);
	const FlashSegment *whole = chunk != NULL ? chunk->whole : segment;
	struct iovec body[FLASH_BODY_PARTS] = {{&terms, sizeof(terms)},
										   {whole->header, with_contents ? whole->layout.size : 0}};

	flash_remote_name(terms.name, segment);
	terms.size = segment->layout.device_size;
	terms.owner = segment->owner;
	if (chunk != NULL)
	{
		terms.first_row = chunk->first_row;
		terms.rows = chunk->header.rows;
		terms.is_signatures_only = chunk->is_signatures_only;
	}
	terms.chunks_size = flash_chunk_layout(whole->header, terms.is_signatures_only).size;

	/* Features cannot be divided by rows, so the service must not ask for their chunks. */
	if (flash_has_only_features(whole->header))
	{
		terms.chunks_size = UINT64_MAX;
		terms.may_stream = false;
	}

	if (chunk != NULL && with_contents)
		return send_chunk(link, chunk, &terms);
	return flash_remote_fetch(link, FLASH_MESSAGE_LOAD, body, NULL, 0);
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
