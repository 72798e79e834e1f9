/*
 * usage.h
 *	  What the device has done, and what the CPU did in its place.
 */
#ifndef FLASH_GPU_USAGE_H
#define FLASH_GPU_USAGE_H

#include "datatype/timestamp.h"

#include "device/protocol/wire_status.h"

/* The work that "auto" may want a GPU for.  Each is named by its main kernel. */
typedef enum FlashWork
{
	FLASH_WORK_ASSIGN,
	FLASH_WORK_PROBE,
	FLASH_WORK_SCAN_SIGNATURES,
	FLASH_WORK_SCAN_CODES,
	FLASH_WORK_JOIN_DENSE, /* these three go by FlashKind */
	FLASH_WORK_JOIN_SPARSE,
	FLASH_WORK_JOIN_SET,
	FLASH_WORK_WALK,
	FLASH_WORKS
} FlashWork;

extern const char *const flash_work_kernels[FLASH_WORKS];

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

/* Notes that work which was meant for a GPU is left to the CPU.  Returns false. */
extern bool flash_fall_back(FlashWork work, const char *cause);

extern FlashFallbacks flash_fallbacks(FlashWork work);

/*
 * Asks the service, under any flash.device.  If none is running, none is started, and the status is
 * all zeros.  If it does not answer, gives a warning and returns NULL.
 */
extern FlashServiceStatus *flash_service_status(const char *prefix);

/* Sets all counts to zero.  The second function gives the time of that, or 0. */
extern void flash_reset_usage(void);
extern TimestampTz flash_usage_reset_time(void);

#endif /* FLASH_GPU_USAGE_H */
