/*
 * latency_model.h
 *	  Learns whether the CPU or a device is quicker at one kind of work, from the times of both.
 *
 * Sizes are in bytes scanned, or what takes the CPU as long.  Times are in microseconds, and
 * include the wait for other clients' work, so the choice follows the load too.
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
	float excess[2]; /* of the CPU's time and the device's over the guess, as shares of that */
	float savings;	 /* the time that may be lost on a trial of the slower */
	uint8_t trial;	 /* the requests left in one */
	bool was_on_device;
} FlashLatencyModelClass;

/* It starts as zeros. */
typedef struct FlashLatencyModel
{
	FlashLatencyModelClass classes[FLASH_LATENCY_MODEL_CLASSES];
} FlashLatencyModel;

extern bool flash_latency_model_favours_device(const FlashLatencyModel *latency_model, size_t size);

/* Whether a request should go to the device.  Now and then this is the slower, to time it anew. */
extern bool flash_latency_model_choose(FlashLatencyModel *latency_model, size_t size);

/* Takes note of the time of a request that went where it should. */
extern void flash_latency_model_note(FlashLatencyModel *latency_model, size_t size, bool on_device,
									 double time);

/*
 * The time to note for a device's answer, given that of the submission that it was in.  A request
 * waits for two of those at most.  Any more was a wait for a processor, which is no reason to give
 * the processors more work.  While they are busy, even a wait for the device counts for less.
 */
extern double flash_latency_model_device_time(double time, double submission_time, bool is_busy);

#endif /* FLASH_UTIL_LATENCY_MODEL_H */
