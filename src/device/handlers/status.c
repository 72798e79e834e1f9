/*
 * status.c
 *	  Serves the diagnostic requests: the device's usage, a test of its transfers, and a
 *	  measurement of its memory bandwidth.
 */
#include "device/handlers/handler.h"

#include <string.h>

#include "core/util/random.h"
#include "device/protocol/clock.h"
#include "device/server/validate.h"

static const char *
check_status(const void *body, size_t size)
{
	return strnlen(body, FLASH_NAME_SIZE) < FLASH_NAME_SIZE ? NULL : "the prefix is too long";
}

static void
count_resident(FlashDeviceStatus *status, const FlashResident *resident)
{
	status->resident_bytes +=
		resident->upload != NULL ? resident->upload->done : resident->layout.size;
	if (resident->upload != NULL)
		status->uploads++;
	else if (resident->is_signatures_only)
		status->signature_chunks++;
	else if (resident->is_chunk)
		status->code_chunks++;
}

static void
serve_status(FlashResidents *residents, FlashConnection *connection)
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
			count_resident(status, resident);

	memcpy(status + 1, context->meter.usages, sizeof(context->meter.usages));
	if (request->resets)
		flash_meter_reset(&context->meter);
	flash_reply(connection, size, 0);
}

const FlashHandler flash_status_handler = {sizeof(FlashStatusMessage), check_status, serve_status};

static const char *
check_trial(const void *body, size_t size)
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

static void
serve_trial(FlashResidents *residents, FlashConnection *connection)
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

const FlashHandler flash_trial_handler = {sizeof(FlashTrialMessage), check_trial, serve_trial};

static const char *
check_read(const void *body, size_t size)
{
	if (!flash_is_within(((const FlashReadMessage *) body)->passes, 1, FLASH_MAX_READ_PASSES))
		return "the number of passes is out of range";
	return flash_check_name(body, size);
}

static void
serve_read(FlashResidents *residents, FlashConnection *connection)
{
	const FlashReadMessage *request = (const FlashReadMessage *) connection->body.data;
	const FlashResident *resident = flash_residents_use(residents, connection);
	FlashContext *context = residents->context;
	cl_ulong count;
	cl_uint *bits;

	if (resident == NULL || (bits = flash_reply_data(connection, sizeof(*bits))) == NULL)
		return;

	count = resident->layout.device_size / sizeof(cl_uint4);
	flash_buffer_reserve(context, &context->output, sizeof(*bits));
	flash_buffer_clear(context, &context->output, sizeof(*bits));
	for (uint32_t pass = 0; pass < request->passes; pass++)
		flash_launch_over(context, FLASH_KERNEL_READ_THROUGH, resident->layout.device_size,
						  flash_groups_for(context, count), 1,
						  (FlashArgument[]){FLASH_ARGUMENT(resident->buffer.memory),
											FLASH_ARGUMENT(context->output.memory),
											FLASH_ARGUMENT(count),
											{0}});
	flash_reply_with_output(context, connection, bits, sizeof(*bits));
}

const FlashHandler flash_read_handler = {sizeof(FlashReadMessage), check_read, serve_read};
