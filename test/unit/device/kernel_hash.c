/*
 * kernel_hash.c
 *	  The device hashes values to the same bytes as the CPU.
 */
#include <string.h>

#include "core/util/host.h"
#include "support/service.h"
#include "support/unit.h"

/* Ordinary values, and among them zeros, single coordinates, and the ends of a float's range. */
static FlashValue
draw(FlashKind kind, uint32_t dimensions, size_t n)
{
	static const double scales[] = {1, 0, 1e37, 1e-42, 255};
	float *numbers = flash_alloc(dimensions * sizeof(float));
	uint32_t *indices = flash_alloc(dimensions * sizeof(uint32_t));
	uint64_t *elements = flash_alloc(dimensions * sizeof(uint64_t));

	for (uint32_t i = 0; i < dimensions; i++)
	{
		numbers[i] = n % 7 == 6 ? i == n % dimensions : (float) (unit_normal() * scales[n % 5]);
		indices[i] = i * 1000 + (uint32_t) n;
		elements[i] = unit_random();
	}
	return (FlashValue){kind == FLASH_DENSE ? dimensions : dimensions >> n % 16, numbers, indices,
						elements};
}

static void
check_batch(FlashLink *link, FlashKind kind, uint32_t dimensions, size_t count)
{
	FlashValue *values = flash_alloc(count * sizeof(FlashValue));
	FlashBatch cpu = {
		{kind, kind == FLASH_SET ? FLASH_SET_BINS : dimensions, unit_random()}, count, values};
	FlashBatch device = cpu;
	size_t size = flash_hash_size(&cpu.shape);

	for (size_t i = 0; i < count; i++)
		values[i] = draw(kind, dimensions, i);
	cpu.hashes = flash_alloc(count * size);
	device.hashes = flash_alloc(count * size);

	flash_hash_batch(&cpu, 1);
	CHECK_THAT(flash_remote_hash(link, &device) == FLASH_DONE, "%s", link->reply.cause);
	for (size_t i = 0; i < count; i++)
		CHECK_THAT(memcmp(cpu.hashes + i * size, device.hashes + i * size, size) == 0,
				   "value %zu of %u dimensions", i, dimensions);
}

int
main(void)
{
	static const uint32_t dimensions[] = {1, 2, 100, 128, 300, 784, 8000, 9000, FLASH_MAX_WIDTH};
	FlashLink link;

	service_start("serve");
	link = service_connect();
	for (size_t i = 0; i < sizeof(dimensions) / sizeof(dimensions[0]); i++)
		check_batch(&link, FLASH_DENSE, dimensions[i], 35);

	check_batch(&link, FLASH_DENSE, 128, 1);
	check_batch(&link, FLASH_DENSE, 1024, FLASH_MAX_HASH_NUMBERS / 1024 + 3); /* two messages */
	for (FlashKind kind = FLASH_SPARSE; kind <= FLASH_SET; kind++)
	{
		check_batch(&link, kind, 9000, 48);
		check_batch(&link, kind, 1000000, 3);
		check_batch(&link, kind, 40, FLASH_MAX_HASH_VALUES + 1);
	}
	return unit_finish();
}
