/*
 * usage.h
 *	  What the device has done, and what the CPU did in its place.
 */
#ifndef FLASH_GPU_USAGE_H
#define FLASH_GPU_USAGE_H

#include "datatype/timestamp.h"

#include "device/protocol/wire_status.h"

typedef struct FlashFallbacks
{
	uint64 count;
	char cause[FLASH_CAUSE_SIZE]; /* of the latest */
} FlashFallbacks;

typedef struct FlashServiceStatus
{
	FlashDeviceStatus device;
	FlashUsage usages[FLASH_MAX_USAGES];
	int count;
} FlashServiceStatus;

/* Counts work that was meant for a GPU but is left to the CPU.  Returns false. */
extern bool flash_fall_back(FlashKernel kernel, const char *cause);

extern FlashFallbacks flash_fallbacks(FlashKernel kernel);

/*
 * Asks the service, under any flash.device.  If none is running, none is started, and the status is
 * all zeros.  If it does not answer, gives a warning and returns NULL.
 */
extern FlashServiceStatus *flash_service_status(const char *prefix);

/* Sets all counts to zero.  The second function gives the time of that, or 0. */
extern void flash_reset_usage(void);
extern TimestampTz flash_usage_reset_time(void);

#endif /* FLASH_GPU_USAGE_H */
