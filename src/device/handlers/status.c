/*
 * status.c
 *	  Tells what the device holds and has done, and tries out its memory.
 */
#include "device/handlers/status.h"

#include <string.h>

#include "device/protocol/clock.h"

const char *
flash_check_status(const void *body, size_t size)
{
	return strnlen(body, FLASH_NAME_SIZE) < FLASH_NAME_SIZE ? NULL : "the prefix is too long";
}

void
flash_serve_status(FlashResidents *residents, FlashConnection *connection)
{
	const FlashStatusMessage *request = (const FlashStatusMessage *) connection->body.data;
	FlashContext *context = residents->context;
	size_t size = sizeof(FlashDeviceStatus) + sizeof(context->meter.usages);
	FlashDeviceStatus *status = flash_reply_data(connection, size);
	const FlashResident *resident;

	if (status == NULL)
		return;
	*status = (FlashDeviceStatus){0};
	memcpy(status->name, context->device->name, sizeof(status->name) - 1);
	TAILQ_FOREACH (resident, &residents->list, link)
		if (strncmp(resident->name, request->prefix, strlen(request->prefix)) == 0)
			status->resident_bytes += resident->uploaded;

	memcpy(status + 1, context->meter.usages, sizeof(context->meter.usages));
	if (request->resets)
		flash_meter_reset(&context->meter);
	flash_reply(connection, size, 0);
}

const char *
flash_check_trial(const void *body, size_t size)
{
	uint64_t bytes = ((const FlashTrialMessage *) body)->size;

	return bytes > 0 && bytes <= FLASH_MAX_TRIAL_SIZE && bytes % sizeof(uint64_t) == 0
			   ? NULL
			   : "the trial's size is out of range";
}

static int64_t
time_since(FlashContext *context, int64_t start)
{
	flash_context_wait(context);
	return flash_clock() - start;
}

/* A driver allocates on first use, so the buffer is cleared as part of that. */
static void
try_buffer(FlashContext *context, FlashBuffer *buffer, size_t size, FlashTrialResult *result)
{
	uint64_t *words = (uint64_t *) context->pinned.host;
	int64_t start = flash_clock();

	flash_buffer_create(context, buffer, size);
	flash_buffer_clear(context, buffer, size);
	result->allocation_time = time_since(context, start);

	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		words[i] = flash_mix64(i + 1);
	start = flash_clock();
	flash_buffer_write(context, buffer, 0, words, size);
	result->upload_time = time_since(context, start);

	memset(words, 0, size);
	start = flash_clock();
	flash_buffer_read(context, buffer, words, size);
	result->download_time = time_since(context, start);

	result->wrong_words = 0;
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		result->wrong_words += words[i] != flash_mix64(i + 1);
}

void
flash_serve_trial(FlashResidents *residents, FlashConnection *connection)
{
	size_t size = ((const FlashTrialMessage *) connection->body.data)->size;
	FlashTrialResult *result = flash_reply_data(connection, sizeof(FlashTrialResult));
	FlashContext *context = residents->context;
	FlashBuffer buffer = {0};

	flash_buffer_reserve(context, &context->pinned, size);
	if (result == NULL || !flash_context_wait(context))
		return;
	try_buffer(context, &buffer, size, result);
	flash_buffer_release(context, &buffer);
	if (context->error == CL_SUCCESS)
		flash_reply(connection, sizeof(FlashTrialResult), 0);
}
