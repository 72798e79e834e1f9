/*
 * build.c
 *	  Serves the requests of an index build: to hash values, and to fill an LSH table.
 */
#include "device/handlers/handler.h"

#include "core/lsh/fill.h"
#include "core/quantize/projection.h"
#include "device/server/validate.h"

static const char *
check_lists(const FlashHashMessage *message, size_t size)
{
	const uint64_t *starts = (const uint64_t *) (message + 1);
	size_t words = (size - sizeof(*message)) / sizeof(uint64_t);

	if (size % sizeof(uint64_t) != 0 || words <= message->count ||
		starts[message->count] != words - message->count - 1)
		return FLASH_WRONG_SIZE;
	if (starts[message->count] >
		(message->count == 1 ? FLASH_MAX_SET_SIZE : FLASH_MAX_HASH_NUMBERS))
		return "the values are too long";
	for (size_t i = 0; i < message->count; i++)
		if (starts[i] > starts[i + 1])
			return "a value ends before it starts";
	return NULL;
}

static const char *
check_hash(const void *body, size_t size)
{
	const FlashHashMessage *message = body;
	const char *fault = flash_check_shape(&message->shape);
	uint32_t width = flash_dense_width(&message->shape);

	if (fault != NULL)
		return fault;
	if (flash_device_kind(message->shape.kind)->pack == NULL)
		return "this kind of column has no codes";
	if (!flash_is_within(message->count, 1, FLASH_MAX_HASH_VALUES))
		return "the number of values is out of range";
	if (flash_device_kind(message->shape.kind)->is_list)
		return check_lists(message, size);
	if (message->count * width > FLASH_MAX_HASH_NUMBERS)
		return "the values are too long";
	return size == sizeof(*message) + message->count * width * sizeof(float) ? NULL
																			 : FLASH_WRONG_SIZE;
}

static void
serve_hash(FlashResidents *residents, FlashConnection *connection)
{
	FlashContext *context = residents->context;
	const FlashHashMessage *request = (const FlashHashMessage *) connection->body.data;
	size_t input_size = connection->message.size - sizeof(*request);
	size_t output_size = request->count * flash_hashed_size(&request->shape);
	cl_uint width = flash_dense_width(&request->shape);
	FlashArgument arguments[] = {
		FLASH_ARGUMENT(context->input.memory),	 FLASH_ARGUMENT(context->output.memory),
		FLASH_ARGUMENT(context->scratch.memory), FLASH_ARGUMENT(width),
		FLASH_ARGUMENT(request->shape.seed),	 {0}};
	void *output =
		flash_upload_input(context, connection, sizeof(*request), input_size, output_size);

	if (output == NULL)
		return;
	flash_buffer_reserve(context, &context->scratch,
						 request->count * FLASH_PROJECTIONS * sizeof(float));
	flash_launch_over(context, flash_device_kind(request->shape.kind)->hash_kernel, input_size,
					  request->count, 1, arguments);
	flash_reply_with_output(context, connection, output, output_size);
}

const FlashHandler flash_hash_handler = {sizeof(FlashHashMessage), check_hash, serve_hash};

static const char *
check_fill(const void *body, size_t size)
{
	const FlashFillMessage *message = body;
	const char *fault = flash_check_tables(&message->tables, message->rows);
	const uint32_t *offers = (const uint32_t *) (message + 1);
	size_t count = (size_t) message->rows * message->tables.insert_probes;
	bool is_outside = false;

	if (fault != NULL)
		return fault;
	if (message->tables.count == 0 || message->rows == 0)
		return "there is nothing to fill";
	if (size != sizeof(*message) + count * sizeof(uint32_t))
		return FLASH_WRONG_SIZE;

	for (size_t i = 0; i < count; i++)
		is_outside |= offers[i] >= message->tables.reservoirs && offers[i] != FLASH_NO_RESERVOIR;
	return is_outside ? "a row is offered to a reservoir that does not exist" : NULL;
}

static void
serve_fill(FlashResidents *residents, FlashConnection *connection)
{
	FlashContext *context = residents->context;
	const FlashFillMessage *request = (const FlashFillMessage *) connection->body.data;
	const FlashTables *tables = &request->tables;
	size_t offers_size = connection->message.size - sizeof(*request);
	size_t reservoirs_size = tables->reservoirs * sizeof(FlashReservoir);
	size_t groups = flash_groups_for(context, request->rows);
	FlashArgument arguments[] = {FLASH_ARGUMENT(context->input.memory),
								 FLASH_ARGUMENT(context->output.memory),
								 FLASH_ARGUMENT(context->scratch.memory),
								 FLASH_ARGUMENT(request->tables),
								 FLASH_ARGUMENT(request->rows),
								 FLASH_ARGUMENT(request->order),
								 {0}};
	FlashReservoir *reservoirs = flash_upload_input(context, connection, sizeof(*request),
													offers_size, reservoirs_size + offers_size);

	if (reservoirs == NULL)
		return;
	flash_buffer_reserve(context, &context->scratch,
						 tables->reservoirs * sizeof(uint32_t) + offers_size);
	flash_buffer_clear(context, &context->output, reservoirs_size);
	flash_launch_over(context, FLASH_KERNEL_FILL_COUNT, offers_size, groups, 1, arguments);
	flash_launch_over(context, FLASH_KERNEL_FILL_PLACE, reservoirs_size, 1, 1, arguments);
	flash_launch_over(context, FLASH_KERNEL_FILL_LINE_UP, offers_size, groups, 1, arguments);
	flash_launch(context, FLASH_KERNEL_FILL_TAKE, groups, 1, arguments);
	flash_buffer_read(context, &context->output, reservoirs, reservoirs_size + offers_size);

	if (flash_context_wait(context))
	{
		FlashReservoir last = reservoirs[tables->reservoirs - 1];
		size_t used = (size_t) last.start + FLASH_MIN(last.offered, tables->reservoir_size);

		flash_reply(connection, reservoirs_size + FLASH_MIN(used * sizeof(uint32_t), offers_size),
					0);
	}
}

const FlashHandler flash_fill_handler = {sizeof(FlashFillMessage), check_fill, serve_fill};
