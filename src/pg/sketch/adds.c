/*
 * adds.c
 *	  Chooses between the device and the CPU for a sketch's adds.
 *
 * "auto" stays on the CPU.  A batch has about one add for each column, so its sums are as many as
 *its additions, and receiving a sum takes longer than making an addition.  "bench sketch" measures
 *that.
 */
#include "postgres.h"

#include "device/protocol/wire_sketch.h"
#include "pg/common/settings.h"
#include "pg/gpu/link.h"
#include "pg/sketch/adds.h"

void
flash_run_adds(const FlashMatrix *matrix, const FlashAdd *adds, size_t count)
{
	FlashLink *link;

	if (!flash_device_is_required())
	{
		flash_matrix_add(matrix, adds, count);
		return;
	}

	/* Both raise any failure, since the device is required. */
	link = flash_link_await();
	(void) flash_link_succeeded(link, flash_remote_sketch(link, matrix, adds, count));
}
