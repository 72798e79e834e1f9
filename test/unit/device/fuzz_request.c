/*
 * fuzz_request.c
 *	  The service, with any message: it replies or refuses, and goes on serving.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/calls.h"
#include "support/fuzz.h"
#include "support/idle_device.h"
#include "support/service.h"

#define LONGEST_SEED 65536
#define LONGEST_REPLY ((size_t) 64 << 20)

/* It is linked only where there is OpenCL. */
#pragma weak idle_device_serve

static FlashLink client;
static void *reply;

/* A message may have had them evicted. */
static void
load_segments(void)
{
	for (uint32_t call = 0; call < CALLS_LOADING; call++)
		CHECK_THAT(calls_make(call, &client) != FLASH_DISCONNECTED, "%s", client.reply.cause);
}

size_t
fuzz_set_up(void)
{
	static char message[LONGEST_SEED];

	if (idle_device_serve == NULL)
		unit_skip("the service was not built");
	calls_prepare();
	idle_device_serve(SERVICE_SOCKET);
	client = service_connect();
	reply = malloc(LONGEST_REPLY);
	load_segments();

	for (uint32_t call = 0; call < CALLS; call++)
	{
		int service;
		FlashLink link = calls_loop_back(&service);

		CHECK_EQUAL(calls_make(call, &link), FLASH_TIMED_OUT);
		fuzz_seed(message, read(service, message, sizeof(message)));
		close(link.socket);
		close(service);
	}
	return 20000;
}

/* The client leaves without waiting, since the service may be waiting for more. */
static void
send_and_leave(const uint8_t *input, size_t size)
{
	FlashLink stranger = service_connect();

	send(stranger.socket, input, size, MSG_NOSIGNAL);
	close(stranger.socket);
	load_segments();
}

/* With the right version, an input is sent with its true size.  Any other is sent as it is. */
bool
fuzz_try(const uint8_t *input, size_t size)
{
	FlashMessage header = {0};
	FlashStatus status;

	if (size >= sizeof(header))
		memcpy(&header, input, sizeof(header));
	if (header.version != FLASH_WIRE_VERSION)
	{
		send_and_leave(input, size);
		return false;
	}

	status = flash_remote_call(&client, header.type,
							   (struct iovec[FLASH_BODY_PARTS]){
								   {(void *) (input + sizeof(header)), size - sizeof(header)}},
							   (struct iovec[2]){{reply, LONGEST_REPLY}});
	CHECK_THAT(status < FLASH_DISCONNECTED, "%s", client.reply.cause);
	CHECK(status == FLASH_DONE || client.reply.cause[0] != '\0');
	if (header.type == FLASH_MESSAGE_LOAD)
		load_segments();
	return status == FLASH_DONE;
}
