/*
 * usage.c
 *	  Counts fallbacks in shared memory, and asks the service for its own counts.
 */
#include "postgres.h"

#include "storage/spin.h"
#include "utils/timestamp.h"

#include "pg/common/compat.h"
#include "pg/gpu/link.h"
#include "pg/gpu/service.h"
#include "pg/gpu/usage.h"

typedef struct Shared
{
	slock_t mutex;
	TimestampTz reset_at;
	FlashFallbacks fallbacks[FLASH_KERNELS];
} Shared;

static void
initialise(void *memory)
{
	Shared *shared = memset(memory, 0, sizeof(Shared));

	SpinLockInit(&shared->mutex);
}

static Shared *
lock_shared(void)
{
	static Shared *shared;

	if (shared == NULL)
		shared = flash_attach_shared("flash usage", sizeof(Shared), initialise);
	SpinLockAcquire(&shared->mutex);
	return shared;
}

bool
flash_fall_back(FlashKernel kernel, const char *cause)
{
	Shared *shared = lock_shared();

	shared->fallbacks[kernel].count++;
	strlcpy(shared->fallbacks[kernel].cause, cause, FLASH_CAUSE_SIZE);
	SpinLockRelease(&shared->mutex);
	return false;
}

FlashFallbacks
flash_fallbacks(FlashKernel kernel)
{
	Shared *shared = lock_shared();
	FlashFallbacks copy = shared->fallbacks[kernel];

	SpinLockRelease(&shared->mutex);
	return copy;
}

static FlashServiceStatus *
ask_service(FlashStatusMessage message)
{
	FlashServiceStatus *status = palloc0(sizeof(FlashServiceStatus));
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)}};
	struct iovec result[2] = {{&status->device, sizeof(status->device)},
							  {status->usages, sizeof(status->usages)}};
	FlashReply reply;

	if (flash_current_run().number == 0)
		return status;

	reply = flash_link_inquire(FLASH_MESSAGE_STATUS, body, result);
	if (reply.status != FLASH_DONE)
	{
		ereport(WARNING, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not ask the flash device service: %s", reply.cause));
		return NULL;
	}
	if (reply.size > sizeof(FlashDeviceStatus))
		status->count = (int) ((reply.size - sizeof(FlashDeviceStatus)) / sizeof(FlashUsage));
	return status;
}

FlashServiceStatus *
flash_service_status(const char *prefix)
{
	FlashStatusMessage message = {0};

	strlcpy(message.prefix, prefix, sizeof(message.prefix));
	return ask_service(message);
}

void
flash_reset_usage(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Shared *shared = lock_shared();

	memset(shared->fallbacks, 0, sizeof(shared->fallbacks));
	shared->reset_at = now;
	SpinLockRelease(&shared->mutex);
	(void) ask_service((FlashStatusMessage){.resets = true});
}

TimestampTz
flash_usage_reset_time(void)
{
	Shared *shared = lock_shared();
	TimestampTz time = shared->reset_at;

	SpinLockRelease(&shared->mutex);
	return time;
}
