/*
 * connection.h
 *	  The service's side of a connection.  Nothing here blocks, so no client can delay another.
 */
#ifndef FLASH_SERVER_CONNECTION_H
#define FLASH_SERVER_CONNECTION_H

#include <sys/queue.h>
#include <sys/types.h>

#include "device/protocol/wire.h"

typedef struct FlashBytes
{
	char *data;
	size_t capacity;
} FlashBytes;

typedef enum FlashConnectionPhase
{
	FLASH_RECEIVING,
	FLASH_WAITING, /* its message is whole, and has had no reply */
	FLASH_SENDING,
	FLASH_CLOSED
} FlashConnectionPhase;

typedef struct FlashConnection
{
	int socket;
	int poller; /* the epoll instance that watches the socket */
	pid_t client;
	FlashConnectionPhase phase;
	FlashMessage message;
	FlashBytes body; /* of that message */
	FlashBytes reply;
	size_t moved;	  /* the bytes received or sent so far */
	bool is_skipping; /* the body is too large, and is read only to be dropped */
	bool is_blocked;  /* the poller is waiting for room to write */
	bool is_busy;	  /* this field and the next three are copied into its replies */
	uint32_t room;
	uint64_t damaged_at;
	int64_t submission_time;
	int64_t counted_at;		/* the end of the last period in which it searched */
	struct FlashTask *task; /* once a scheduler has started on its message */
	TAILQ_ENTRY(FlashConnection) link;
} FlashConnection;

typedef TAILQ_HEAD(FlashQueue, FlashConnection) FlashQueue;

/* Takes over the socket, and adds it to the poller with the connection as its data.  May fail. */
extern FlashConnection *flash_connection_open(int socket, int poller);
extern void flash_connection_free(FlashConnection *connection);

/* Reads or writes what the socket allows.  A body larger than 'limit' is refused. */
extern void flash_connection_advance(FlashConnection *connection, size_t limit);

/*
 * Returns room for a reply's data, which flash_reply() then sends.  If there is no memory for it,
 * refuses the message and returns NULL.
 */
extern void *flash_reply_data(FlashConnection *connection, size_t size);
extern void flash_reply(FlashConnection *connection, size_t size, uint32_t cut);

/* Replies with a status and its cause. */
extern void flash_refuse(FlashConnection *connection, FlashStatus status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

static inline void
flash_refuse_invalid(FlashConnection *connection, const char *fault)
{
	flash_refuse(connection, FLASH_INVALID, "a request is invalid: %s", fault);
}

static inline void
flash_refuse_damaged(FlashConnection *connection, const char *path, size_t damaged_at)
{
	connection->damaged_at = damaged_at;
	flash_refuse(connection, FLASH_DAMAGED, "file \"%s\" has a wrong checksum", path);
}

#endif /* FLASH_SERVER_CONNECTION_H */
