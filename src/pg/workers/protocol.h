/*
 * protocol.h
 *	  What the launcher and a worker say to each other.
 *
 * They share a segment of dynamic shared memory, whose handle is the worker's argument.  It has two
 * shm_mq's.  The launcher sends an order, and sends no other until the worker has sent a reply.  An
 * order is the OID of an index to serve, or InvalidOid to list the database's indexes.  The
 * launcher dismisses the worker, whether that is idle or busy, by detaching.
 *
 * After an upgrade, a launcher with the old library starts workers that load the new one.  So a
 * change to this file needs a new name for the worker's function.
 */
#ifndef FLASH_WORKERS_PROTOCOL_H
#define FLASH_WORKERS_PROTOCOL_H

#include "storage/shm_mq.h"

#define FLASH_WORKER_FUNCTION "flash_worker_main"

/* The size of each queue.  A longer message passes through it in parts. */
#define FLASH_MESSAGE_QUEUE_SIZE ((size_t) 8192)

/* The contents of a worker's bgw_extra. */
typedef struct FlashWorkerDatabase
{
	Oid oid;
	Oid owner;
} FlashWorkerDatabase;

typedef struct FlashWorkerReply
{
	bool is_done; /* false if the index is to be served again */
	bool is_last; /* the worker asks to be dismissed */
	Oid indexes[FLEXIBLE_ARRAY_MEMBER];
} FlashWorkerReply;

static inline shm_mq *
flash_order_queue(dsm_segment *segment)
{
	return dsm_segment_address(segment);
}

static inline shm_mq *
flash_reply_queue(dsm_segment *segment)
{
	return (shm_mq *) ((char *) dsm_segment_address(segment) + FLASH_MESSAGE_QUEUE_SIZE);
}

#endif /* FLASH_WORKERS_PROTOCOL_H */
