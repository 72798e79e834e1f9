/*
 * assign.c
 *	  Serves the assignment step of k-means, which finds the nearest centroid of each row.
 */
#include "device/handlers/handler.h"

#include "device/server/validate.h"

/* More than the cells of a segment with 2^32 rows. */
#define MAX_DIRECTIONS (1U << 17)

static const char *
check_assign(const void *body, size_t size)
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

static void
serve_assign(FlashResidents *residents, FlashConnection *connection)
{
	FlashContext *context = residents->context;
	const FlashAssignMessage *request = (const FlashAssignMessage *) connection->body.data;
	size_t rows = flash_round_up(request->rows, FLASH_ASSIGN_ROWS);
	size_t input_size =
		flash_pack_size(request->directions, request->width) + rows * request->width;
	FlashArgument arguments[] = {FLASH_ARGUMENT(context->input.memory),
								 FLASH_ARGUMENT(context->output.memory),
								 FLASH_ARGUMENT(request->width),
								 FLASH_ARGUMENT(request->directions),
								 {0}};
	void *output = flash_upload_input(context, connection, sizeof(*request), input_size,
									  rows * sizeof(uint32_t));

	if (output == NULL)
		return;
	flash_launch_over(context, FLASH_KERNEL_ASSIGN, rows * request->width, rows / FLASH_ASSIGN_ROWS,
					  1, arguments);
	flash_reply_with_output(context, connection, output, request->rows * sizeof(uint32_t));
}

const FlashHandler flash_assign_handler = {sizeof(FlashAssignMessage), check_assign, serve_assign};
