/*
 * build.c
 *	  Launches the kernels of the hash and fill stages.
 */
#include "device/handlers/build.h"

static const FlashKernel hash_kernels[] = {
	[FLASH_DENSE] = FLASH_KERNEL_HASH_DENSE,
	[FLASH_SPARSE] = FLASH_KERNEL_HASH_SPARSE,
	[FLASH_SET] = FLASH_KERNEL_HASH_SET,
};

void
flash_serve_hash(FlashResidents *residents, FlashConnection *connection)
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
	void *output = flash_reply_data(connection, output_size);

	if (output == NULL)
		return;
	flash_buffer_reserve(context, &context->input, input_size);
	flash_buffer_reserve(context, &context->output, output_size);
	flash_buffer_reserve(context, &context->scratch,
						 request->count * FLASH_PROJECTIONS * sizeof(float));

	flash_buffer_write(context, &context->input, 0, request + 1, input_size);
	flash_launch_over(context, hash_kernels[request->shape.kind], input_size, request->count, 1,
					  arguments);
	flash_buffer_read(context, &context->output, output, output_size);
	if (flash_context_wait(context))
		flash_reply(connection, output_size, 0);
}

void
flash_serve_fill(FlashResidents *residents, FlashConnection *connection)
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
	FlashReservoir *reservoirs = flash_reply_data(connection, reservoirs_size + offers_size);

	if (reservoirs == NULL)
		return;
	flash_buffer_reserve(context, &context->input, offers_size);
	flash_buffer_reserve(context, &context->output, reservoirs_size + offers_size);
	flash_buffer_reserve(context, &context->scratch,
						 tables->reservoirs * sizeof(uint32_t) + offers_size);

	flash_buffer_write(context, &context->input, 0, request + 1, offers_size);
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
