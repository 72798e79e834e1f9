/*
 * meter.h
 *	  Counts every kernel launch and transfer, and times a sample of them, for flash_stat_kernels.
 */
#ifndef FLASH_RUNTIME_METER_H
#define FLASH_RUNTIME_METER_H

#include "device/protocol/wire_status.h"
#include "device/runtime/opencl.h"

/* Transfers are counted after the kernels. */
#define FLASH_USAGE_UPLOAD FLASH_KERNELS
#define FLASH_USAGE_DOWNLOAD (FLASH_KERNELS + 1)
#define FLASH_USAGES (FLASH_KERNELS + 2)

static_assert(FLASH_USAGES <= FLASH_MAX_USAGES, "clients have room for all usages");

#define FLASH_MAX_TIMINGS 64

typedef struct FlashTiming
{
	cl_event event;
	int usage;
	size_t bytes;
} FlashTiming;

typedef struct FlashMeter
{
	FlashUsage usages[FLASH_USAGES];
	bool times_all;
	bool is_timing; /* whether the commands since the last wait are timed */
	int64_t next_timing_at;
	int count;
	FlashTiming timings[FLASH_MAX_TIMINGS];
} FlashMeter;

extern void flash_meter_init(FlashMeter *meter, bool times_all);

/* Decides whether the commands from now until the next wait are timed. */
extern bool flash_meter_samples(FlashMeter *meter);

/* Counts a command.  Returns where to put its event if it is to be timed, and otherwise NULL. */
extern cl_event *flash_meter_count(FlashMeter *meter, int usage, size_t bytes);

/* Reads the times from those events, after the wait. */
extern void flash_meter_collect(FlashMeter *meter);
extern void flash_meter_reset(FlashMeter *meter);

/* If all commands are timed, prints the mean time of each kernel, and resets the meter. */
extern void flash_meter_print(FlashMeter *meter);

#endif /* FLASH_RUNTIME_METER_H */
