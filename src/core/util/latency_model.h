/*
 * latency_model.h
 *	  Learns from measured times whether the CPU or a device is faster at one kind of request.
 *
 * Requests go to the faster side.  Now and then a trial sends a few to the slower side, to time it
 * again.  Sizes are in bytes scanned, or in as many bytes as the CPU scans in the same time.  Times
 * are in microseconds, and include waiting for other clients, so the choice also follows the load.
 */
#ifndef FLASH_UTIL_LATENCY_MODEL_H
#define FLASH_UTIL_LATENCY_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FLASH_LATENCY_MODEL_CLASSES 64

/* What is known about the sizes between two powers of two. */
typedef struct FlashLatencyModelClass
{
	float excess[2]; /* mean time / default estimate - 1, for the CPU and for the device */
	float savings;	 /* the time that trials may still lose */
	uint8_t trial;	 /* the requests left in the current trial */
	bool was_on_device;
} FlashLatencyModelClass;

/* It starts as zeros. */
typedef struct FlashLatencyModel
{
	FlashLatencyModelClass classes[FLASH_LATENCY_MODEL_CLASSES];
} FlashLatencyModel;

extern bool flash_latency_model_favours_device(const FlashLatencyModel *latency_model, size_t size);

/* Returns whether to send a request to the device.  During a trial this picks the slower side. */
extern bool flash_latency_model_choose(FlashLatencyModel *latency_model, size_t size);

/* Records the time of a request that ran where flash_latency_model_choose() said. */
extern void flash_latency_model_note(FlashLatencyModel *latency_model, size_t size, bool on_device,
									 double time);

/*
 * Returns the time to record for a request on the device, given the time of its submission.  A
 * request waits for at most two submissions.  Any longer wait was for a processor, which is no
 * reason to give the processors more work.  While they are busy, the time is also discounted.
 */
extern double flash_latency_model_device_time(double time, double submission_time, bool is_busy);

#endif /* FLASH_UTIL_LATENCY_MODEL_H */
