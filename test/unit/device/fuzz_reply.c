/*
 * fuzz_reply.c
 *	  A backend's calls, with any reply: each fails, or gives a result that is safe to use.
 */
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support/calls.h"
#include "support/fuzz.h"

#define LONGEST_SEED 1024
#define SEEDS_PER_CALL 4

/* An input starts with this, and the rest is the reply's data. */
typedef struct Head
{
	uint8_t call;
	uint8_t status;
	uint8_t cut;
	int8_t size_error;
} Head;

bool
fuzz_try(const uint8_t *input, size_t size)
{
	FlashReply reply;
	FlashLink link;
	FlashStatus status;
	int service;
	Head head;

	if (size < sizeof(head))
		return false;
	memcpy(&head, input, sizeof(head));
	size -= sizeof(head);
	memset(&reply, 'x', sizeof(reply));
	reply.status = head.status;
	reply.cut = head.cut;
	reply.size = size + head.size_error;

	link = calls_loop_back(&service);
	CHECK(writev(service,
				 (struct iovec[]){{&reply, sizeof(reply)}, {(void *) (input + sizeof(head)), size}},
				 2) > 0);
	status = calls_make(head.call % CALLS, &link);
	CHECK(status <= FLASH_GARBLED &&
		  strnlen(link.reply.cause, FLASH_CAUSE_SIZE) < FLASH_CAUSE_SIZE);
	close(link.socket);
	close(service);
	return status == FLASH_DONE;
}

/* Zeros are a possible result of every call, if there are as many as it expects. */
size_t
fuzz_set_up(void)
{
	uint8_t input[LONGEST_SEED] = {0};

	calls_prepare();
	for (uint8_t call = 0; call < CALLS; call++)
	{
		int seeds = 0;

		memcpy(input, &(Head){call, FLASH_DONE, 1}, sizeof(Head));
		for (size_t size = sizeof(Head); size < LONGEST_SEED && seeds < SEEDS_PER_CALL; size += 4)
		{
			if (fuzz_try(input, size))
			{
				fuzz_seed(input, size);
				seeds++;
			}
		}
		CHECK_THAT(seeds > 0, "call %d accepts no reply", call);
	}
	return 30000;
}
