/*
 * hash.c
 *	  The hash stage on the CPU.  The arithmetic is each family's own.
 */
#include "core/quantize/hash.h"

#include "core/quantize/family.h"
#include "core/util/numeric.h"
#include "core/util/parallel.h"

#define VALUES_PER_TASK 64

size_t
flash_hash_size(const FlashShape *shape)
{
	return sizeof(FlashHash) + flash_family(shape)->code_size(shape);
}

void
flash_hash(const FlashShape *shape, const FlashValue *value, FlashHash *hash)
{
	flash_family(shape)->hash(shape, value, hash);
}

static void
hash_some(void *argument, size_t task, int thread)
{
	const FlashBatch *batch = argument;
	size_t size = flash_hash_size(&batch->shape);
	size_t end = FLASH_MIN(batch->count, (task + 1) * VALUES_PER_TASK);

	for (size_t i = task * VALUES_PER_TASK; i < end; i++)
		flash_hash(&batch->shape, &batch->values[i], (FlashHash *) (batch->hashes + i * size));
}

void
flash_hash_batch(const FlashBatch *batch, int threads)
{
	flash_parallel_for(hash_some, (void *) batch, flash_divide_up(batch->count, VALUES_PER_TASK),
					   threads);
}
