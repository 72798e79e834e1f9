/*
 * progress.c
 *	  Progress slots in shared memory.  PostgreSQL's own progress reports serve only its commands.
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
	FlashProgressReport report;
};

static void
initialise(void *memory)
{
	FlashProgressSlot *slots = memory;

	for (int i = 0; i < FLASH_PROGRESS_SLOTS; i++)
	{
		SpinLockInit(&slots[i].mutex);
		slots[i].report.pid = 0;
	}
}

static FlashProgressSlot *
shared_slots(void)
{
	static FlashProgressSlot *slots;

	if (slots == NULL)
		slots = flash_attach_shared("flash progress",
									FLASH_PROGRESS_SLOTS * sizeof(FlashProgressSlot), initialise);
	return slots;
}

FlashProgressSlot *
flash_progress_slot_acquire(const char *function, Oid index)
{
	FlashProgressReport report = {.pid = MyProcPid,
								  .database = MyDatabaseId,
								  .role = GetUserId(),
								  .index = index,
								  .started = GetCurrentTimestamp(),
								  .total = FLASH_UNKNOWN_TOTAL};
	FlashProgressSlot *slots = shared_slots();
	FlashProgressSlot *progress;

	namestrcpy(&report.function, function);
	for (progress = slots; progress < slots + FLASH_PROGRESS_SLOTS; progress++)
	{
		bool is_free;

		SpinLockAcquire(&progress->mutex);
		is_free = progress->report.pid == 0;
		if (is_free)
			progress->report = report;
		SpinLockRelease(&progress->mutex);
		if (is_free)
			return progress;
	}

	return flash_progress_slot_private();
}

FlashProgressSlot *
flash_progress_slot_private(void)
{
	FlashProgressSlot *progress = palloc0(sizeof(FlashProgressSlot));

	SpinLockInit(&progress->mutex);
	return progress;
}

void
flash_progress_slot_release(FlashProgressSlot *progress)
{
	SpinLockAcquire(&progress->mutex);
	progress->report.pid = 0;
	SpinLockRelease(&progress->mutex);
}

void
flash_progress_slot_enter(FlashProgressSlot *progress, FlashPhase phase, int64 total)
{
	SpinLockAcquire(&progress->mutex);
	progress->report.phase = phase;
	progress->report.done = 0;
	progress->report.total = total;
	SpinLockRelease(&progress->mutex);
}

void
flash_progress_slot_advance(FlashProgressSlot *progress, int64 rows)
{
	SpinLockAcquire(&progress->mutex);
	progress->report.done += rows;
	SpinLockRelease(&progress->mutex);
}

FlashProgressReport
flash_progress_slot_read(int number)
{
	FlashProgressSlot *progress = &shared_slots()[number];
	FlashProgressReport report;

	SpinLockAcquire(&progress->mutex);
	report = progress->report;
	SpinLockRelease(&progress->mutex);
	return report;
}
