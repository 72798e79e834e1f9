/*
 * latency_model.c
 *	  Keeps moving averages of times, and limits the time that is lost on trials.
 */
#include "core/util/latency_model.h"

#include <math.h>

/* The default estimate: speeds in bytes per microsecond, and a round trip in microseconds. */
#define CPU_SPEED 1e4
#define DEVICE_SPEED 5e5
#define DEVICE_LATENCY 50

/* Trials of the slower side lose at most this share of the time. */
#define TRIAL_SHARE 0.01
#define TRIAL_REQUESTS 4
#define LEAST_LOSS 0.5

/* The weight of one time in a mean.  The slower side's is old, so a trial counts for more. */
#define WEIGHT 0.0625
#define TRIAL_WEIGHT 0.5

/* With all processors busy, a request on one keeps another waiting for as long again. */
#define BUSY_SHARE 0.5

static int
class_of(size_t size)
{
	return FLASH_LATENCY_MODEL_CLASSES - 1 - __builtin_clzll(size | 1);
}

static double
guess(size_t size, bool on_device)
{
	return on_device ? DEVICE_LATENCY + (double) size / DEVICE_SPEED
					 : 1 + (double) size / CPU_SPEED;
}

static double
estimate(const FlashLatencyModel *latency_model, size_t size, bool on_device)
{
	return guess(size, on_device) * (1 + latency_model->classes[class_of(size)].excess[on_device]);
}

bool
flash_latency_model_favours_device(const FlashLatencyModel *latency_model, size_t size)
{
	return estimate(latency_model, size, true) < estimate(latency_model, size, false);
}

bool
flash_latency_model_choose(FlashLatencyModel *latency_model, size_t size)
{
	FlashLatencyModelClass *class = &latency_model->classes[class_of(size)];
	bool quicker = flash_latency_model_favours_device(latency_model, size);
	double time = estimate(latency_model, size, quicker);
	double loss = fmax(estimate(latency_model, size, !quicker) - time, LEAST_LOSS * time);

	if (class->trial == 0 && class->savings >= TRIAL_REQUESTS * loss)
		class->trial = TRIAL_REQUESTS;
	if (class->trial == 0)
		return quicker;
	class->trial--;
	return !quicker;
}

void
flash_latency_model_note(FlashLatencyModel *latency_model, size_t size, bool on_device, double time)
{
	FlashLatencyModelClass *class = &latency_model->classes[class_of(size)];
	bool is_trial = on_device != flash_latency_model_favours_device(latency_model, size);
	double weight = is_trial ? TRIAL_WEIGHT : WEIGHT;
	double quicker = estimate(latency_model, size, on_device != is_trial);
	double mean = estimate(latency_model, size, on_device);

	/* A trial is charged the time that it lost, with a minimum that keeps close trials rare. */
	if (!is_trial)
		class->savings += (float) (TRIAL_SHARE * mean);
	else
		class->savings -= (float) fmax(time - quicker, LEAST_LOSS * quicker);

	/* The first request after a change of sides finds caches cold, or the service asleep. */
	if (on_device != class->was_on_device)
	{
		class->was_on_device = on_device;
		return;
	}

	/* One stall at most doubles a mean. */
	mean += fmin(weight * (fmax(time, 1) - mean), mean);
	class->excess[on_device] = (float) (mean / guess(size, on_device) - 1);
	if (is_trial && (class->savings < 0 ||
					 on_device == flash_latency_model_favours_device(latency_model, size)))
		class->trial = 0;
}

double
flash_latency_model_device_time(double time, double submission_time, bool is_busy)
{
	return fmin(time, DEVICE_LATENCY + 2 * submission_time) * (is_busy ? BUSY_SHARE : 1);
}
