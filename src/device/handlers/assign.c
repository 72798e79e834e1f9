/*
 * assign.c
 *	  Checks a FlashAssignMessage, and launches its kernel.
 */
#include "device/handlers/assign.h"

#include "device/server/validate.h"

/* More than the cells of the largest segment. */
#define MAX_DIRECTIONS (1U << 14)

const char *
flash_check_assign(const void *body, size_t size)
{
	const FlashAssignMessage *message = body;

	if (message->width == 0 || message->width > FLASH_MAX_WIDTH ||
		message->width % FLASH_GROUP != 0)
		return "the width is out of range";
	if (message->directions == 0 || message->directions > MAX_DIRECTIONS ||
		message->directions % FLASH_TILE_LANES != 0)
		return "the number of directions is out of range";
	if (message->rows == 0 || message->rows > FLASH_MAX_ASSIGN_BYTES / message->width)
		return "the number of rows is out of range";
	if (size != sizeof(*message) + flash_pack_size(message->directions, message->width) +
					message->rows * message->width)
		return FLASH_WRONG_SIZE;
	return NULL;
}

void
flash_serve_assign(FlashResidents *residents, FlashConnection *connection)
{
	FlashContext *context = residents->context;
	const FlashAssignMessage *request = (const FlashAssignMessage *) connection->body.data;
	size_t rows = flash_round_up(request->rows, FLASH_ASSIGN_ROWS);
	size_t output_size = request->rows * sizeof(uint32_t);
	FlashArgument arguments[] = {FLASH_ARGUMENT(context->input.memory),
								 FLASH_ARGUMENT(context->output.memory),
								 FLASH_ARGUMENT(request->width),
								 FLASH_ARGUMENT(request->directions),
								 {0}};
	void *output = flash_reply_data(connection, output_size);

	if (output == NULL)
		return;
	flash_buffer_reserve(context, &context->input,
						 flash_pack_size(request->directions, request->width) +
							 rows * request->width);
	flash_buffer_reserve(context, &context->output, rows * sizeof(uint32_t));

	flash_buffer_write(context, &context->input, 0, request + 1,
					   connection->message.size - sizeof(*request));
	flash_launch_over(context, FLASH_KERNEL_ASSIGN, rows * request->width, rows / FLASH_ASSIGN_ROWS,
					  1, arguments);
	flash_buffer_read(context, &context->output, output, output_size);
	if (flash_context_wait(context))
		flash_reply(connection, output_size, 0);
}
