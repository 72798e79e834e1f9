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

struct FlashGauge
{
	slock_t mutex;
	FlashReading reading;
};

static void
initialise(void *memory)
{
	FlashGauge *gauges = memory;

	for (int i = 0; i < FLASH_GAUGES; i++)
	{
		SpinLockInit(&gauges[i].mutex);
		gauges[i].reading.pid = 0;
	}
}

static FlashGauge *
shared_gauges(void)
{
	static FlashGauge *gauges;

	if (gauges == NULL)
		gauges =
			flash_attach_shared("flash progress", FLASH_GAUGES * sizeof(FlashGauge), initialise);
	return gauges;
}

FlashGauge *
flash_gauge_acquire(const char *function, Oid index)
{
	FlashReading reading = {.pid = MyProcPid,
							.database = MyDatabaseId,
							.role = GetUserId(),
							.index = index,
							.started = GetCurrentTimestamp(),
							.total = FLASH_UNKNOWN_TOTAL};
	FlashGauge *gauges = shared_gauges();
	FlashGauge *gauge;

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

	gauge = palloc0(sizeof(FlashGauge));
	SpinLockInit(&gauge->mutex);
	return gauge;
}

void
flash_gauge_release(FlashGauge *gauge)
{
	SpinLockAcquire(&gauge->mutex);
	gauge->reading.pid = 0;
	SpinLockRelease(&gauge->mutex);
}

void
flash_gauge_enter(FlashGauge *gauge, FlashPhase phase, int64 total)
{
	SpinLockAcquire(&gauge->mutex);
	gauge->reading.phase = phase;
	gauge->reading.done = 0;
	gauge->reading.total = total;
	SpinLockRelease(&gauge->mutex);
}

void
flash_gauge_advance(FlashGauge *gauge, int64 rows)
{
	SpinLockAcquire(&gauge->mutex);
	gauge->reading.done += rows;
	SpinLockRelease(&gauge->mutex);
}

FlashReading
flash_gauge_read(int number)
{
	FlashGauge *gauge = &shared_gauges()[number];
	FlashReading reading;

	SpinLockAcquire(&gauge->mutex);
	reading = gauge->reading;
	SpinLockRelease(&gauge->mutex);
	return reading;
}
