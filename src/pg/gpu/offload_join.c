/*
 * offload_join.c
 *	  Sends a join to the device, if that is required or the join is large.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/join/tiling.h"
#include "core/search/chunk.h"
#include "pg/common/settings.h"
#include "pg/gpu/offload.h"
#include "pg/gpu/offload_join.h"
#include "pg/gpu/service.h"
#include "pg/gpu/upload.h"
#include "pg/gpu/usage.h"

/*
 * A join's size is its number of queries times the bytes of one scan.  From the first size on it is
 * worth sending to a GPU, and from the second on it is worth waiting for the service to start.
 */
#define MIN_JOIN_SIZE 2e9
#define LONG_JOIN_SIZE 1e12

/* For fewer queries, a join's many launches take longer than the CPU does. */
#define MIN_JOIN_QUERIES 128

/*
 * A join that has begun.  If the segment is on the device whole, the join was sent on a link of its
 * own.  If it is in chunks, nothing is sent until flash_device_finish_join().
 */
typedef struct Ticket
{
	FlashLink *link;
	uint32 chunk_rows;
} Ticket;

/* The kernel under which fallbacks to the CPU are counted. */
static FlashKernel
join_kernel(const FlashTiling *tiling)
{
	return flash_device_kind(tiling->segment->header->shape.kind)->join_kernel;
}

static Ticket *
send_join(const FlashTiling *tiling, uint32 chunk_rows)
{
	Ticket *ticket = palloc(sizeof(Ticket));

	*ticket =
		(Ticket){chunk_rows == 0 ? flash_open_own_link(join_kernel(tiling)) : NULL, chunk_rows};
	if (chunk_rows > 0 || (ticket->link != NULL &&
						   flash_device_succeeded(join_kernel(tiling), ticket->link,
												  flash_remote_begin_join(ticket->link, tiling))))
		return ticket;
	return NULL;
}

static void *
required_begin_join(const FlashTiling *tiling)
{
	FlashLink *link = flash_link_await();
	FlashChunking chunking;

	if (link == NULL || !flash_upload_await(link, tiling->segment, FLASH_FOR_JOINS, &chunking))
		return NULL;
	return send_join(tiling, chunking.rows);
}

static bool
join_at_once(FlashTiling *tiling)
{
	Ticket *ticket = required_begin_join(tiling);

	CHECK_FOR_INTERRUPTS();
	return ticket != NULL && flash_device_finish_join(ticket, tiling);
}

bool
flash_device_finish_join(void *argument, FlashTiling *tiling)
{
	const Ticket *ticket = argument;

	while (ticket != NULL && ticket->chunk_rows == 0)
	{
		FlashStatus status = flash_remote_finish_join(ticket->link, tiling);

		flash_link_close(ticket->link);
		if (status != FLASH_NOT_LOADED)
			return flash_device_succeeded(join_kernel(tiling), ticket->link, status);

		/* Another backend has had the segment evicted while the join waited or ran. */
		flash_upload_forget(tiling->segment, status);
		if (flash_link_is_optional())
			return flash_fall_back(join_kernel(tiling), ticket->link->reply.cause);
		ticket = required_begin_join(tiling);
	}
	return ticket != NULL && flash_join_in_chunks(tiling, ticket->chunk_rows, join_at_once);
}

/* A join runs while the backend does other work, so it is judged by size and not by timing. */
static void *
optional_begin_join(const FlashTiling *tiling)
{
	double size = (double) tiling->count * (double) flash_segment_scan_size(tiling->segment);
	FlashChunking chunking;

	if (tiling->count < MIN_JOIN_QUERIES || size < MIN_JOIN_SIZE)
		return NULL;
	if (size >= LONG_JOIN_SIZE && !flash_service_is_avoided() &&
		flash_upload_is_due(tiling->segment, FLASH_FOR_JOINS))
	{
		FlashLink *link = flash_await_link_for(tiling->segment);

		if (link != NULL)
			flash_upload_await(link, tiling->segment, FLASH_FOR_JOINS, &chunking);
	}
	return flash_is_ready(join_kernel(tiling), tiling->segment, FLASH_FOR_JOINS, &chunking)
			   ? send_join(tiling, chunking.rows)
			   : NULL;
}

void *
flash_device_begin_join(const FlashTiling *tiling)
{
	if (flash_device_is_required())
		return required_begin_join(tiling);
	return flash_link_is_optional() ? optional_begin_join(tiling) : NULL;
}
