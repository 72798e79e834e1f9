/*
 * kernel_hash.c
 *	  The device hashes values to the same bytes as the CPU.
 */
#include <string.h>

#include "core/host.h"
#include "support/service.h"
#include "support/unit.h"

/* Ordinary values, and among them zeros, single coordinates, and the ends of a float's range. */
static FlashValue
draw(uint32_t dimensions, size_t n)
{
	static const double scales[] = {1, 0, 1e37, 1e-42, 255};
	float *numbers = flash_alloc(dimensions * sizeof(float));

	for (uint32_t i = 0; i < dimensions; i++)
		numbers[i] = n % 7 == 6 ? i == n % dimensions : (float) (unit_normal() * scales[n % 5]);
	return (FlashValue){dimensions, numbers};
}

static void
check_batch(FlashLink *link, uint32_t dimensions, size_t count)
{
	FlashValue *values = flash_alloc(count * sizeof(FlashValue));
	FlashBatch cpu = {{FLASH_DENSE, dimensions, unit_random()}, count, values};
	FlashBatch device = cpu;
	size_t size = flash_hash_size(&cpu.shape);

	for (size_t i = 0; i < count; i++)
		values[i] = draw(dimensions, i);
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
		check_batch(&link, dimensions[i], 35);

	check_batch(&link, 128, 1);
	check_batch(&link, 1024, FLASH_MAX_HASH_NUMBERS / 1024 + 3); /* two messages */
	return unit_finish();
}
