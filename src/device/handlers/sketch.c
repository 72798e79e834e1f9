/*
 * sketch.c
 *	  Serves a request to sum a batch of adds to a count-min sketch.
 */
#include "device/handlers/handler.h"

#include "device/protocol/wire_sketch.h"
#include "device/server/validate.h"

static const char *
check_sketch(const void *body, size_t size)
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

static void
serve_sketch(FlashResidents *residents, FlashConnection *connection)
{
	FlashContext *context = residents->context;
	const FlashSketchMessage *request = (const FlashSketchMessage *) connection->body.data;
	size_t input_size = request->adds * sizeof(FlashAdd);
	size_t output_size = (size_t) request->rows * request->width * sizeof(FlashSum);
	FlashArgument arguments[] = {
		FLASH_ARGUMENT(context->input.memory), FLASH_ARGUMENT(context->output.memory),
		FLASH_ARGUMENT(request->adds),		   FLASH_ARGUMENT(request->width),
		FLASH_ARGUMENT(request->first_row),	   {0}};
	void *output =
		flash_upload_input(context, connection, sizeof(*request), input_size, output_size);

	if (output == NULL)
		return;
	flash_buffer_clear(context, &context->output, output_size);
	flash_launch_over(context, FLASH_KERNEL_SKETCH, input_size * request->rows,
					  flash_groups_for(context, request->adds), request->rows, arguments);
	flash_reply_with_output(context, connection, output, output_size);
}

const FlashHandler flash_sketch_handler = {sizeof(FlashSketchMessage), check_sketch, serve_sketch};
