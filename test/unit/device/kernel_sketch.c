/*
 * kernel_sketch.c
 *	  The device gives a sketch the CPU's counters, whatever the weights.
 */
#include <string.h>

#include "core/util/host.h"
#include "device/protocol/wire_sketch.h"
#include "support/service.h"
#include "support/unit.h"

static FlashLink service;

/* Weights are 'least' plus so many random bits.  The second round finds counters that are set. */
static void
compare(uint32_t width, uint32_t depth, size_t count, uint32_t keys, int64_t least, int bits)
{
	FlashMatrix expected = flash_matrix_create(width, depth);
	FlashMatrix matrix = flash_matrix_create(width, depth);
	FlashAdd *adds = flash_alloc(count * sizeof(FlashAdd));

	for (int round = 0; round < 2; round++)
	{
		for (size_t i = 0; i < count; i++)
			adds[i] = (FlashAdd){flash_mix64(unit_random() % keys),
								 least + (int64_t) (unit_random() % (1ULL << bits))};
		flash_matrix_add(&expected, adds, count);
		CHECK_EQUAL(flash_remote_sketch(&service, &matrix, adds, count), FLASH_DONE);
		CHECK_THAT(memcmp(matrix.counters, expected.counters,
						  flash_matrix_count(&matrix) * sizeof(int64_t)) == 0,
				   "%zu adds of %d bits to %u by %u", count, bits, width, depth);
	}
	flash_free(adds);
	flash_free(matrix.counters);
	flash_free(expected.counters);
}

static void
check_refused(FlashSketchMessage message, const char *cause)
{
	FlashAdd add = {0};
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)}, {&add, sizeof(add)}};
	struct iovec nothing[2] = {0};

	CHECK_EQUAL(flash_remote_call(&service, FLASH_MESSAGE_SKETCH, body, nothing), FLASH_INVALID);
	CHECK_THAT(strstr(service.reply.cause, cause) != NULL, "%s", service.reply.cause);
}

int
main(void)
{
	service_start("serve");
	service = service_connect();

	compare(1, 1, 1, 1, 1, 0);
	compare(1000, 5, 100003, 50000, 1, 0);
	compare(3, FLASH_MAX_SKETCH_DEPTH, 20000, 5, 0, 32); /* many carry into one counter at once */
	compare(7, 3, 20000, 20, -1, 2);					 /* counters cross zero again and again */
	compare(64, 4, 4000, 300, -(1LL << 47), 48);
	compare(2, 2, 1, 1, INT64_MAX / 2, 0);
	compare(2, 2, 1, 1, INT64_MIN / 2, 0);
	compare(400001, 5, 5000, 5000, -5, 4); /* in three messages */

	check_refused((FlashSketchMessage){0, 0, 1, 1}, "shape");
	check_refused((FlashSketchMessage){8, UINT32_MAX, 2, 1}, "shape");
	check_refused((FlashSketchMessage){8, 1, 0, 1}, "rows");
	check_refused((FlashSketchMessage){FLASH_MAX_SKETCH_WIDTH, 0, 2, 1}, "rows");
	check_refused((FlashSketchMessage){8, 0, 1, 0}, "adds");
	check_refused((FlashSketchMessage){8, 0, 1, 2}, "size");
	return unit_finish();
}
