/*
 * remote_hash.c
 *	  Has the service hash a batch of values, in as many messages as that takes.
 */
#include "device/client/remote.h"

#include <string.h>

#include "core/util/host.h"

static FlashHash *
nth_hash(const FlashBatch *batch, size_t n)
{
	return (FlashHash *) (batch->hashes + n * flash_hash_size(&batch->shape));
}

static size_t
numbers_in(const FlashShape *shape, const FlashValue *value)
{
	return flash_device_kind(shape->kind)->is_list ? value->count : flash_dense_width(shape);
}

/* Hashes a batch that fits one message.  Its values have 'numbers' numbers or elements in all. */
static FlashStatus
hash_slice(FlashLink *link, const FlashBatch *batch, size_t numbers)
{
	const FlashShape *shape = &batch->shape;
	const FlashDeviceKind *kind = flash_device_kind(shape->kind);
	size_t number_size = kind->is_list ? sizeof(uint64_t) : sizeof(float);
	size_t starts_size = (batch->count + 1) * sizeof(uint64_t);
	size_t hashed_size = flash_hashed_size(shape);
	uint64_t *starts = flash_alloc(starts_size);
	char *input = flash_alloc(numbers * number_size);
	char *output = flash_alloc(batch->count * hashed_size);
	FlashHashMessage message = {*shape, batch->count};
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)},
										   {starts, kind->is_list ? starts_size : 0},
										   {input, numbers * number_size}};
	FlashStatus status;

	starts[0] = 0;
	for (size_t i = 0; i < batch->count; i++)
	{
		starts[i + 1] = starts[i] + numbers_in(shape, &batch->values[i]);
		*nth_hash(batch, i) = (FlashHash){0};
		kind->pack(shape, &batch->values[i], nth_hash(batch, i), input + starts[i] * number_size);
	}

	status = flash_remote_fetch(link, FLASH_MESSAGE_HASH, body, output, batch->count * hashed_size);
	for (size_t i = 0; i < batch->count && status == FLASH_DONE; i++)
	{
		const char *sums = output + i * hashed_size;

		memcpy(nth_hash(batch, i)->code, sums + kind->sums_size, hashed_size - kind->sums_size);
		if (kind->finish != NULL)
			kind->finish(shape, sums, nth_hash(batch, i));
	}
	flash_free(output);
	flash_free(input);
	flash_free(starts);
	return status;
}

FlashStatus
flash_remote_hash(FlashLink *link, const FlashBatch *batch)
{
	FlashStatus status = FLASH_DONE;

	for (size_t done = 0; done < batch->count && status == FLASH_DONE;)
	{
		FlashBatch slice = {batch->shape, 0, batch->values + done, (char *) nth_hash(batch, done)};
		size_t numbers = 0;

		for (; done < batch->count && slice.count < FLASH_MAX_HASH_VALUES; done++, slice.count++)
		{
			size_t more = numbers_in(&batch->shape, &batch->values[done]);

			if (slice.count > 0 && numbers + more > FLASH_MAX_HASH_NUMBERS)
				break;
			numbers += more;
		}
		flash_check_interrupts();
		status = hash_slice(link, &slice, numbers);
	}
	return status;
}
