/*
 * connection.c
 *	  Receives messages and sends replies, as far as a non-blocking socket allows at each call.
 */
#include "device/server/connection.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* The size of a connection's two buffers while it is idle.  An ordinary search fits them. */
#define KEPT_SIZE ((size_t) 32 << 10)

static bool
resize(FlashBytes *bytes, size_t capacity)
{
	char *data = bytes->capacity == capacity ? bytes->data : realloc(bytes->data, capacity);

	if (data != NULL)
		*bytes = (FlashBytes){data, capacity};
	return data != NULL;
}

static bool
reserve(FlashBytes *bytes, size_t size)
{
	return size <= bytes->capacity || resize(bytes, size);
}

static bool
watch(FlashConnection *connection, int operation, bool for_writing)
{
	struct epoll_event event = {for_writing ? EPOLLOUT : EPOLLIN, {.ptr = connection}};

	connection->is_blocked = for_writing;
	return epoll_ctl(connection->poller, operation, connection->socket, &event) == 0;
}

/* Shutting down makes the poller report the socket, so the connection is freed in one place. */
static void
hang_up(FlashConnection *connection)
{
	shutdown(connection->socket, SHUT_RDWR);
	connection->phase = FLASH_CLOSED;
}

static bool
start_receiving(FlashConnection *connection)
{
	connection->phase = FLASH_RECEIVING;
	connection->moved = 0;
	connection->is_skipping = false;
	return resize(&connection->body, KEPT_SIZE) && resize(&connection->reply, KEPT_SIZE);
}

FlashConnection *
flash_connection_open(int socket, int poller)
{
	FlashConnection *connection = malloc(sizeof(FlashConnection));
	struct ucred peer = {0};

	if (connection == NULL)
	{
		close(socket);
		return NULL;
	}
	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	*connection = (FlashConnection){.socket = socket, .poller = poller, .client = peer.pid};
	if (start_receiving(connection) && watch(connection, EPOLL_CTL_ADD, false))
		return connection;
	flash_connection_free(connection);
	return NULL;
}

/* A driver's child process may hold the socket too, so closing it would not end the watch. */
void
flash_connection_free(FlashConnection *connection)
{
	epoll_ctl(connection->poller, EPOLL_CTL_DEL, connection->socket, NULL);
	close(connection->socket);
	free(connection->body.data);
	free(connection->reply.data);
	free(connection);
}

/* Counts the bytes that a system call transferred.  Returns false if there were none. */
static bool
count_moved(FlashConnection *connection, ssize_t moved)
{
	if (moved > 0)
		connection->moved += moved;
	else if (moved == 0 || (errno != EAGAIN && errno != EINTR))
		hang_up(connection);
	return moved > 0;
}

static void
send_some(FlashConnection *connection)
{
	size_t size = sizeof(FlashReply) + ((FlashReply *) connection->reply.data)->size;
	bool is_unfinished;

	count_moved(connection, send(connection->socket, connection->reply.data + connection->moved,
								 size - connection->moved, MSG_NOSIGNAL));
	if (connection->phase == FLASH_CLOSED)
		return;

	is_unfinished = connection->moved < size;
	if ((is_unfinished != connection->is_blocked &&
		 !watch(connection, EPOLL_CTL_MOD, is_unfinished)) ||
		(!is_unfinished && !start_receiving(connection)))
		hang_up(connection);
}

static void
receive_some(FlashConnection *connection, size_t limit)
{
	FlashMessage *message = &connection->message;
	FlashBytes *body = &connection->body;
	size_t in_header = FLASH_MIN(connection->moved, sizeof(FlashMessage));
	size_t in_body = connection->is_skipping ? 0 : connection->moved - in_header;
	struct iovec parts[] = {{(char *) message + in_header, sizeof(FlashMessage) - in_header},
							{body->data + in_body, body->capacity - in_body}};

	if (!count_moved(connection, readv(connection->socket, parts, 2)) ||
		connection->moved < sizeof(FlashMessage))
		return;

	in_body = connection->moved - sizeof(FlashMessage);
	if (in_body > message->size)
		hang_up(connection);
	else if (in_body < message->size)
		connection->is_skipping =
			connection->is_skipping || message->size > limit || !reserve(body, message->size);
	else if (message->version != FLASH_WIRE_VERSION)
		flash_refuse(connection, FLASH_INVALID,
					 "the service and the server's library are of different versions");
	else if (connection->is_skipping)
		flash_refuse(connection, FLASH_NO_MEMORY,
					 "the service has no room for a request of %" PRIu64 " bytes", message->size);
	else
		connection->phase = FLASH_WAITING;
}

void
flash_connection_advance(FlashConnection *connection, size_t limit)
{
	if (connection->phase == FLASH_RECEIVING)
		receive_some(connection, limit);
	else if (connection->phase == FLASH_SENDING)
		send_some(connection);
	else
		hang_up(connection); /* the client has left, or has sent more before its reply */
}

static void
start_sending(FlashConnection *connection)
{
	connection->phase = FLASH_SENDING;
	connection->moved = 0;
	send_some(connection);
}

void *
flash_reply_data(FlashConnection *connection, size_t size)
{
	if (reserve(&connection->reply, sizeof(FlashReply) + size))
		return connection->reply.data + sizeof(FlashReply);
	flash_refuse(connection, FLASH_NO_MEMORY, "the service has no room for a reply of %zu bytes",
				 size);
	return NULL;
}

void
flash_reply(FlashConnection *connection, size_t size, uint32_t cut)
{
	*(FlashReply *) connection->reply.data = (FlashReply){
		FLASH_DONE, cut, size, connection->is_busy, .submission_time = connection->submission_time};
	start_sending(connection);
}

void
flash_refuse(FlashConnection *connection, FlashStatus status, const char *format, ...)
{
	FlashReply *reply = (FlashReply *) connection->reply.data;
	va_list arguments;

	*reply = (FlashReply){status, .room = connection->room, .damaged_at = connection->damaged_at};
	va_start(arguments, format);
	vsnprintf(reply->cause, sizeof(reply->cause), format, arguments);
	va_end(arguments);
	start_sending(connection);
}
