/*
 * sketch.c
 *	  Checks a FlashSketchMessage, and launches its kernel.
 */
#include "device/handlers/sketch.h"

#include "device/server/validate.h"

const char *
flash_check_sketch(const void *body, size_t size)
{
	const FlashSketchMessage *message = body;

	if (!flash_matrix_is_allowed(message->width, (int64_t) message->first_row + message->rows))
		return "its matrix has an impossible shape";
	if (message->rows == 0 || message->rows > flash_sketch_rows_at_once(message->width))
		return "the number of rows is out of range";
	if (message->adds == 0 || message->adds > FLASH_MAX_SKETCH_ADDS)
		return "the number of adds is out of range";
	if (size != sizeof(*message) + message->adds * sizeof(FlashAdd))
		return FLASH_WRONG_SIZE;
	return NULL;
}

void
flash_serve_sketch(FlashResidents *residents, FlashConnection *connection)
{
	FlashContext *context = residents->context;
	const FlashSketchMessage *request = (const FlashSketchMessage *) connection->body.data;
	size_t input_size = request->adds * sizeof(FlashAdd);
	size_t output_size = (size_t) request->rows * request->width * sizeof(FlashSum);
	FlashArgument arguments[] = {
		FLASH_ARGUMENT(context->input.memory), FLASH_ARGUMENT(context->output.memory),
		FLASH_ARGUMENT(request->adds),		   FLASH_ARGUMENT(request->width),
		FLASH_ARGUMENT(request->first_row),	   {0}};
	void *output = flash_reply_data(connection, output_size);

	if (output == NULL)
		return;
	flash_buffer_reserve(context, &context->input, input_size);
	flash_buffer_reserve(context, &context->output, output_size);

	flash_buffer_write(context, &context->input, 0, request + 1, input_size);
	flash_buffer_clear(context, &context->output, output_size);
	flash_launch_over(context, FLASH_KERNEL_SKETCH, input_size * request->rows,
					  flash_groups_for(context, request->adds), request->rows, arguments);
	flash_buffer_read(context, &context->output, output, output_size);
	if (flash_context_wait(context))
		flash_reply(connection, output_size, 0);
}
