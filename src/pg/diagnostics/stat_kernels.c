/*
 * stat_kernels.c
 *	  The view flash_stat_kernels: the service's counts, joined with the backends' fallbacks.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "pg/call/output.h"
#include "pg/gpu/service.h"
#include "pg/gpu/usage.h"

#define NANOSECONDS_PER_MILLISECOND 1e6

/* The kernels whose work "auto" may mean for a GPU, and so may count a fallback for. */
static const FlashKernel optional_kernels[] = {
	FLASH_KERNEL_ASSIGN,		  FLASH_KERNEL_PROBE,
	FLASH_KERNEL_SCAN_SIGNATURES, FLASH_KERNEL_SCAN_SHORT_CODES,
	FLASH_KERNEL_SCAN_CODES,	  FLASH_KERNEL_ACCUMULATE,
	FLASH_KERNEL_JOIN_DENSE,	  FLASH_KERNEL_JOIN_SPARSE,
	FLASH_KERNEL_JOIN_SET,		  FLASH_KERNEL_WALK,
	FLASH_KERNEL_ASSIGN_RESIDENT, FLASH_KERNEL_SCAN_BITS,
	FLASH_KERNEL_SCAN_GRID,		  FLASH_KERNEL_SCAN_TOKENS,
};

PG_FUNCTION_INFO_V1(flash_stat_get_kernels);
PG_FUNCTION_INFO_V1(flash_stat_reset_kernels);

/* If there is no GPU, no work is sent to one, so report that as the cause of the fallbacks. */
static void
put_fallbacks(FlashOutput *output, const char *kernel)
{
	FlashFallbacks fallbacks = {0};

	for (size_t i = 0; i < lengthof(optional_kernels); i++)
	{
		if (strcmp(flash_kernel_names[optional_kernels[i]], kernel) != 0)
			continue;
		fallbacks = flash_fallbacks(optional_kernels[i]);
		if (flash_gpu_is_absent())
			strlcpy(fallbacks.cause, flash_why_no_gpu(), FLASH_CAUSE_SIZE);
	}
	flash_put(output, Int64GetDatum((int64) fallbacks.count));
	flash_put_text(output, fallbacks.cause[0] != '\0' ? fallbacks.cause : NULL);
}

static void
put_kernel(FlashOutput *output, const FlashUsage *usage, bool is_known)
{
	double mean = (double) usage->time / (double) Max(usage->timed_calls, 1);
	TimestampTz reset_at = flash_usage_reset_time();

	flash_put_text(output, usage->name);
	flash_put_if(output, is_known, Int64GetDatum((int64) usage->calls));
	flash_put_if(output, is_known, Int64GetDatum((int64) usage->timed_calls));
	flash_put_if(output, usage->timed_calls > 0,
				 Float8GetDatum(mean * (double) usage->calls / NANOSECONDS_PER_MILLISECOND));
	flash_put_if(output, usage->bytes > 0, Int64GetDatum((int64) usage->bytes));
	flash_put_if(output, usage->timed_bytes > 0 && usage->time > 0,
				 Float8GetDatum((double) usage->timed_bytes / (double) Max(usage->time, 1)));
	put_fallbacks(output, usage->name);
	flash_put_if(output, reset_at != 0, TimestampTzGetDatum(reset_at));
	flash_end_row(output);
}

/* Only the service knows all kernels.  Without it, those that have fallbacks are listed. */
Datum
flash_stat_get_kernels(PG_FUNCTION_ARGS)
{
	FlashOutput output = flash_output_begin(fcinfo);
	const FlashServiceStatus *status = flash_service_status("");
	int count = status ? status->count : 0;

	for (int i = 0; i < count; i++)
		put_kernel(&output, &status->usages[i], true);
	for (size_t i = 0; count == 0 && i < lengthof(optional_kernels); i++)
	{
		FlashUsage usage = {0};

		strlcpy(usage.name, flash_kernel_names[optional_kernels[i]], sizeof(usage.name));
		put_kernel(&output, &usage, status != NULL);
	}
	return (Datum) 0;
}

Datum
flash_stat_reset_kernels(PG_FUNCTION_ARGS)
{
	flash_reset_usage();
	PG_RETURN_VOID();
}
