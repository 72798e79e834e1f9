/*
 * progress.c
 *	  A few gauges in shared memory.  The server's own progress reports are for its own commands.
 */
#include "postgres.h"

#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/common/compat.h"
#include "pg/join/progress.h"

struct FlashProgressSlot
{
	slock_t mutex;
	FlashReading reading;
};

static void
initialise(void *memory)
{
	FlashProgressSlot *gauges = memory;

	for (int i = 0; i < FLASH_GAUGES; i++)
	{
		SpinLockInit(&gauges[i].mutex);
		gauges[i].reading.pid = 0;
	}
}

static FlashProgressSlot *
shared_gauges(void)
{
	static FlashProgressSlot *gauges;

	if (gauges == NULL)
		gauges = flash_attach_shared("flash progress", FLASH_GAUGES * sizeof(FlashProgressSlot),
									 initialise);
	return gauges;
}

FlashProgressSlot *
flash_progress_slot_acquire(const char *function, Oid index)
{
	FlashReading reading = {.pid = MyProcPid,
							.database = MyDatabaseId,
							.role = GetUserId(),
							.index = index,
							.started = GetCurrentTimestamp(),
							.total = FLASH_UNKNOWN_TOTAL};
	FlashProgressSlot *gauges = shared_gauges();
	FlashProgressSlot *gauge;

	namestrcpy(&reading.function, function);
	for (gauge = gauges; gauge < gauges + FLASH_GAUGES; gauge++)
	{
		bool is_free;

		SpinLockAcquire(&gauge->mutex);
		is_free = gauge->reading.pid == 0;
		if (is_free)
			gauge->reading = reading;
		SpinLockRelease(&gauge->mutex);
		if (is_free)
			return gauge;
	}

	gauge = palloc0(sizeof(FlashProgressSlot));
	SpinLockInit(&gauge->mutex);
	return gauge;
}

void
flash_progress_slot_release(FlashProgressSlot *gauge)
{
	SpinLockAcquire(&gauge->mutex);
	gauge->reading.pid = 0;
	SpinLockRelease(&gauge->mutex);
}

void
flash_progress_slot_enter(FlashProgressSlot *gauge, FlashPhase phase, int64 total)
{
	SpinLockAcquire(&gauge->mutex);
	gauge->reading.phase = phase;
	gauge->reading.done = 0;
	gauge->reading.total = total;
	SpinLockRelease(&gauge->mutex);
}

void
flash_progress_slot_advance(FlashProgressSlot *gauge, int64 rows)
{
	SpinLockAcquire(&gauge->mutex);
	gauge->reading.done += rows;
	SpinLockRelease(&gauge->mutex);
}

FlashReading
flash_progress_slot_read(int number)
{
	FlashProgressSlot *gauge = &shared_gauges()[number];
	FlashReading reading;

	SpinLockAcquire(&gauge->mutex);
	reading = gauge->reading;
	SpinLockRelease(&gauge->mutex);
	return reading;
}
