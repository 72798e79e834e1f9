/*
 * remote_hash.c
 *	  Has the service hash a batch.  The steps that need double precision stay on this side.
 */
#include "device/client/remote.h"

#include <string.h>

#include "core/util/host.h"

/* What a message holds after its FlashHashMessage. */
typedef struct Input
{
	void *data;
	size_t size;
} Input;

static FlashHash *
nth_hash(const FlashBatch *batch, size_t n)
{
	return (FlashHash *) (batch->hashes + n * flash_hash_size(&batch->shape));
}

static size_t
numbers_in(const FlashShape *shape, const FlashValue *value)
{
	return shape->kind == FLASH_DENSE ? flash_dense_width(shape) : value->count;
}

static Input
pack_dense(const FlashBatch *batch)
{
	uint32_t width = flash_dense_width(&batch->shape);
	size_t size = batch->count * width * sizeof(float);
	float *units = flash_alloc(size);

	for (size_t i = 0; i < batch->count; i++)
		nth_hash(batch, i)->norm =
			flash_dense_normalise(&batch->values[i], width, units + i * width);
	return (Input){units, size};
}

static void
pack_features(const FlashValue *value, FlashHash *hash, uint64_t *items)
{
	double factor = flash_projection_begin(value, hash);

	for (uint32_t i = 0; i < value->count; i++)
		items[i] = (uint64_t) value->indices[i] << 32 |
				   (uint32_t) flash_feature_level(value->numbers[i], factor);
}

static Input
pack_lists(const FlashBatch *batch, size_t numbers)
{
	size_t size = (batch->count + 1 + numbers) * sizeof(uint64_t);
	uint64_t *starts = flash_alloc(size);
	uint64_t *items = starts + batch->count + 1;

	starts[0] = 0;
	for (size_t i = 0; i < batch->count; i++)
	{
		const FlashValue *value = &batch->values[i];

		starts[i + 1] = starts[i] + value->count;
		*nth_hash(batch, i) = (FlashHash){.norm = (float) value->count};
		if (batch->shape.kind == FLASH_SPARSE)
			pack_features(value, nth_hash(batch, i), items + starts[i]);
		else if (value->count > 0)
			memcpy(items + starts[i], value->elements, value->count * sizeof(uint64_t));
	}
	return (Input){starts, size};
}

static void
finish(const FlashShape *shape, const char *hashed, FlashHash *hash)
{
	memcpy(hash->code, hashed + flash_sums_size(shape), flash_hash_size(shape) - sizeof(FlashHash));
	if (shape->kind == FLASH_DENSE)
		flash_dense_finish(hash, flash_dense_width(shape), *(const FlashCodeSums *) hashed);
	else if (shape->kind == FLASH_SPARSE)
		flash_projection_finish(hash, *(const FlashProjectionSums *) hashed);
}

/* Hashes a batch that fits one message. */
static FlashStatus
hash_slice(FlashLink *link, const FlashBatch *batch, size_t numbers)
{
	size_t hashed_size = flash_hashed_size(&batch->shape);
	char *hashed = flash_alloc(batch->count * hashed_size);
	Input input = batch->shape.kind == FLASH_DENSE ? pack_dense(batch) : pack_lists(batch, numbers);
	FlashHashMessage message = {batch->shape, batch->count};
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)}, {input.data, input.size}};
	FlashStatus status =
		flash_remote_fetch(link, FLASH_MESSAGE_HASH, body, hashed, batch->count * hashed_size);

	for (size_t i = 0; i < batch->count && status == FLASH_DONE; i++)
		finish(&batch->shape, hashed + i * hashed_size, nth_hash(batch, i));
	flash_free(input.data);
	flash_free(hashed);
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
