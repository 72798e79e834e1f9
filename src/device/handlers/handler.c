/*
 * handler.c
 *	  The transfers that the handlers of short requests have in common.
 */
#include "device/handlers/handler.h"

/* The reply is allocated first, because a refusal may free the body while it is being uploaded. */
void *
flash_upload_input(FlashContext *context, FlashConnection *connection, size_t header_size,
				   size_t input_size, size_t output_size)
{
	void *data = flash_reply_data(connection, output_size);

	if (data == NULL)
		return NULL;
	flash_buffer_reserve(context, &context->input, input_size);
	flash_buffer_reserve(context, &context->output, output_size);
	flash_buffer_write(context, &context->input, 0, connection->body.data + header_size,
					   connection->message.size - header_size);
	return data;
}

void
flash_reply_with_output(FlashContext *context, FlashConnection *connection, void *data, size_t size)
{
	flash_buffer_read(context, &context->output, data, size);
	if (flash_context_wait(context))
		flash_reply(connection, size, 0);
}
