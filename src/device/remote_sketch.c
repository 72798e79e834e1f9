/*
 * remote_sketch.c
 *	  Has the service sum a batch of adds, a few rows at a time, and adds the sums to the matrix.
 */
#include "device/wire_sketch.h"

#include "core/host.h"

FlashStatus
flash_remote_sketch(FlashLink *link, const FlashMatrix *matrix, const FlashAdd *adds, size_t count)
{
	uint32_t most = FLASH_MIN(matrix->depth, flash_sketch_rows_at_once(matrix->width));
	FlashSum *sums = flash_alloc((size_t) most * matrix->width * sizeof(FlashSum));
	FlashStatus status = FLASH_DONE;

	for (uint32_t row = 0; row < matrix->depth && status == FLASH_DONE; row += most)
	{
		FlashSketchMessage message = {matrix->width, row, FLASH_MIN(most, matrix->depth - row),
									  count};
		size_t summed = (size_t) message.rows * matrix->width;
		int64_t *counters = matrix->counters + (size_t) row * matrix->width;
		struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)},
											   {(void *) adds, count * sizeof(FlashAdd)}};
		struct iovec result[2] = {{sums, summed * sizeof(FlashSum)}};

		status = flash_remote_call(link, FLASH_MESSAGE_SKETCH, body, result);
		for (size_t i = 0; i < summed && status == FLASH_DONE; i++)
			counters[i] += (int64_t) ((uint64_t) sums[i].high << 32 | sums[i].low);
	}
	flash_free(sums);
	return status;
}
