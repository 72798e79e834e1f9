/*
 * remote_sketch.c
 *	  Has the service sum a batch of adds, a few rows at a time, and adds the sums to the matrix.
 */
#include "device/client/remote.h"

#include "core/util/host.h"

/*
 * Adds the sums to the counters.  The sums of each row must add up to the total weight of the
 * batch.  Returns false if they do not, and the counters are then wrong.
 */
static bool
add_sums(const FlashSketchMessage *message, const FlashSum *sums, uint64_t total, int64_t *counters)
{
	for (uint32_t row = 0; row < message->rows; row++)
	{
		uint64_t rest = total;

		for (uint32_t i = 0; i < message->width; i++, sums++, counters++)
		{
			uint64_t sum = (uint64_t) sums->high << 32 | sums->low;

			*counters = (int64_t) ((uint64_t) *counters + sum);
			rest -= sum;
		}
		if (rest != 0)
			return false;
	}
	return true;
}

FlashStatus
flash_remote_sketch(FlashLink *link, const FlashMatrix *matrix, const FlashAdd *adds, size_t count)
{
	uint32_t most = FLASH_MIN(matrix->depth, flash_sketch_rows_at_once(matrix->width));
	FlashSum *sums = flash_alloc((size_t) most * matrix->width * sizeof(FlashSum));
	FlashStatus status = FLASH_DONE;
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += (uint64_t) adds[i].weight;
	for (uint32_t row = 0; row < matrix->depth && status == FLASH_DONE; row += most)
	{
		FlashSketchMessage message = {matrix->width, row, FLASH_MIN(most, matrix->depth - row),
									  count};
		size_t summed = (size_t) message.rows * matrix->width;
		int64_t *counters = matrix->counters + (size_t) row * matrix->width;
		struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)},
											   {(void *) adds, count * sizeof(FlashAdd)}};

		status =
			flash_remote_fetch(link, FLASH_MESSAGE_SKETCH, body, sums, summed * sizeof(FlashSum));
		if (status == FLASH_DONE && !add_sums(&message, sums, total, counters))
			status = flash_remote_garbled(link);
	}
	flash_free(sums);
	return status;
}
