/*
 * meter.c
 *	  Counts every kernel launch and transfer, and times a sample of them.
 *
 * A queue that records timestamps is slower, so the context has one with and one without.  All
 * commands between two waits go to the same queue.  Under light load all of them are timed.
 */
#include "device/runtime/meter.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "device/protocol/clock.h"

/* A token bucket: BURST batches of commands may be timed in a row, and then one per INTERVAL. */
#define BURST 32
#define INTERVAL (50 * FLASH_MILLISECOND)

void
flash_meter_init(FlashMeter *meter, bool times_all)
{
	*meter = (FlashMeter){
		.usages = {[FLASH_USAGE_UPLOAD] = {"upload"}, [FLASH_USAGE_DOWNLOAD] = {"download"}},
		.times_all = times_all};
	for (int i = 0; i < FLASH_KERNELS; i++)
		snprintf(meter->usages[i].name, FLASH_USAGE_NAME_SIZE, "%s", flash_kernel_names[i]);
}

bool
flash_meter_samples(FlashMeter *meter)
{
	int64_t now = flash_clock();

	meter->is_timing = meter->times_all || meter->next_timing_at <= now;
	if (meter->is_timing)
		meter->next_timing_at = FLASH_MAX(meter->next_timing_at, now - BURST * INTERVAL) + INTERVAL;
	return meter->is_timing;
}

cl_event *
flash_meter_count(FlashMeter *meter, int usage, size_t bytes)
{
	meter->usages[usage].calls++;
	meter->usages[usage].bytes += bytes;
	if (!meter->is_timing || meter->count == FLASH_MAX_TIMINGS)
		return NULL;
	meter->timings[meter->count] = (FlashTiming){NULL, usage, bytes};
	return &meter->timings[meter->count++].event;
}

static bool
ask_time(cl_event event, cl_profiling_info moment, cl_ulong *time)
{
	return clGetEventProfilingInfo(event, moment, sizeof(*time), time, NULL) == CL_SUCCESS;
}

void
flash_meter_collect(FlashMeter *meter)
{
	for (FlashTiming *timing = meter->timings; timing < meter->timings + meter->count; timing++)
	{
		FlashUsage *usage = &meter->usages[timing->usage];
		cl_ulong start;
		cl_ulong end;

		if (timing->event == NULL)
			continue;
		if (usage->timed_calls < usage->calls &&
			ask_time(timing->event, CL_PROFILING_COMMAND_START, &start) &&
			ask_time(timing->event, CL_PROFILING_COMMAND_END, &end) && end >= start)
		{
			usage->timed_calls++;
			usage->timed_bytes += timing->bytes;
			usage->time += end - start;
		}
		clReleaseEvent(timing->event);
	}
	meter->count = 0;
}

void
flash_meter_reset(FlashMeter *meter)
{
	for (FlashUsage *usage = meter->usages; usage < meter->usages + FLASH_USAGES; usage++)
		memset(&usage->calls, 0, sizeof(FlashUsage) - offsetof(FlashUsage, calls));
	meter->next_timing_at = 0;
}

void
flash_meter_print(FlashMeter *meter)
{
	if (!meter->times_all)
		return;
	for (const FlashUsage *usage = meter->usages; usage < meter->usages + FLASH_KERNELS; usage++)
		if (usage->timed_calls > 0)
			printf("%s: %" PRIu64 " launches, %.1f us each\n", usage->name, usage->calls,
				   (double) usage->time / (double) usage->timed_calls / 1000);
	flash_meter_reset(meter);
}
