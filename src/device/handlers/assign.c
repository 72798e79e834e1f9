/*
 * assign.c
 *	  Serves the assignment step of k-means, which finds the nearest centroid of each row.
 */
#include "device/handlers/handler.h"

#include "device/server/validate.h"

/* More than the cells of a segment with 2^32 rows. */
#define MAX_DIRECTIONS (1U << 17)

static const char *
check_pack(const FlashAssignMessage *message)
{
	if (message->width == 0 || message->width > FLASH_MAX_WIDTH ||
		message->width % FLASH_GROUP != 0)
		return "the width is out of range";
	if (message->directions == 0 || message->directions > MAX_DIRECTIONS ||
		message->directions % FLASH_TILE_LANES != 0)
		return "the number of directions is out of range";
	return NULL;
}

static const char *
check_assign(const void *body, size_t size)
{
	const FlashAssignMessage *message = body;

	if (check_pack(message) != NULL)
		return check_pack(message);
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

static const char *
check_resident(const void *body, size_t size)
{
	const FlashAssignResidentMessage *message = body;
	const FlashAssignMessage *sizes = &message->sizes;

	if (check_pack(sizes) != NULL)
		return check_pack(sizes);
	if (sizes->rows == 0 ||
		sizes->rows > FLASH_MAX_ASSIGN_PRODUCTS / sizes->directions / sizes->width)
		return "the number of rows is out of range";
	if (size != sizeof(*message) + flash_pack_size(sizes->directions, sizes->width) +
					sizes->directions * sizeof(float) + sizes->rows * sizeof(uint32_t))
		return FLASH_WRONG_SIZE;
	return flash_check_name(body, size);
}

static const char *
check_rows(const FlashConnection *connection, const FlashResident *resident)
{
	const FlashAssignMessage *sizes =
		&((const FlashAssignResidentMessage *) connection->body.data)->sizes;
	const uint32_t *end = (const uint32_t *) (connection->body.data + connection->message.size);

	if (resident->header.shape.kind != FLASH_DENSE || resident->is_signatures_only ||
		flash_dense_width(&resident->header.shape) != sizes->width ||
		flash_dense_is_packed(sizes->width))
		return "the segment has no 8-bit codes of that width";
	for (const uint32_t *row = end - sizes->rows; row < end; row++)
		if (*row >= resident->header.rows)
			return "a row is out of range";
	return NULL;
}

static void
launch_resident(FlashContext *context, const FlashAssignResidentMessage *request,
				const FlashResident *resident)
{
	cl_ulong codes_at = resident->layout.rows + FLASH_ROW_CODE_OFFSET;
	cl_uint row_size = (cl_uint) resident->layout.row_size;
	cl_uint count = (cl_uint) request->sizes.rows;
	FlashArgument arguments[] = {FLASH_ARGUMENT(context->input.memory),
								 FLASH_ARGUMENT(context->output.memory),
								 FLASH_ARGUMENT(request->sizes.width),
								 FLASH_ARGUMENT(request->sizes.directions),
								 FLASH_ARGUMENT(resident->buffer.memory),
								 FLASH_ARGUMENT(codes_at),
								 FLASH_ARGUMENT(row_size),
								 FLASH_ARGUMENT(count),
								 FLASH_ARGUMENT(request->inverse_unit),
								 {0}};

	flash_launch_over(context, FLASH_KERNEL_ASSIGN_RESIDENT, (size_t) count * request->sizes.width,
					  flash_divide_up(count, FLASH_ASSIGN_ROWS), 1, arguments);
}

static void
serve_resident(FlashResidents *residents, FlashConnection *connection)
{
	const FlashAssignResidentMessage *request =
		(const FlashAssignResidentMessage *) connection->body.data;
	const FlashResident *resident = flash_residents_use(residents, connection);
	size_t size = request->sizes.rows * (sizeof(uint32_t) + sizeof(float));
	const char *fault;
	void *output;

	if (resident == NULL)
		return;
	if ((fault = check_rows(connection, resident)) != NULL)
	{
		flash_refuse_invalid(connection, fault);
		return;
	}

	output = flash_upload_input(residents->context, connection, sizeof(*request),
								connection->message.size - sizeof(*request), size);
	if (output == NULL)
		return;
	launch_resident(residents->context, request, resident);
	flash_reply_with_output(residents->context, connection, output, size);
}

const FlashHandler flash_assign_resident_handler = {sizeof(FlashAssignResidentMessage),
													check_resident, serve_resident};
