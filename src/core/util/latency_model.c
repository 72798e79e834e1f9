/*
 * latency_model.c
 *	  Keeps running means of times, and pays for trials out of a share of them.
 */
#include "core/util/latency_model.h"

#include <math.h>

/* The guess that holds until something is measured: bytes a microsecond, and a round trip. */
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
	return FLASH_PACE_CLASSES - 1 - __builtin_clzll(size | 1);
}

static double
guess(size_t size, bool on_device)
{
	return on_device ? DEVICE_LATENCY + (double) size / DEVICE_SPEED
					 : 1 + (double) size / CPU_SPEED;
}

static double
estimate(const FlashPace *pace, size_t size, bool on_device)
{
	return guess(size, on_device) * (1 + pace->classes[class_of(size)].excess[on_device]);
}

bool
flash_pace_favours_device(const FlashPace *pace, size_t size)
{
	return estimate(pace, size, true) < estimate(pace, size, false);
}

bool
flash_pace_choose(FlashPace *pace, size_t size)
{
	FlashPaceClass *class = &pace->classes[class_of(size)];
	bool quicker = flash_pace_favours_device(pace, size);
	double time = estimate(pace, size, quicker);
	double loss = fmax(estimate(pace, size, !quicker) - time, LEAST_LOSS * time);

	if (class->trial == 0 && class->savings >= TRIAL_REQUESTS * loss)
		class->trial = TRIAL_REQUESTS;
	if (class->trial == 0)
		return quicker;
	class->trial--;
	return !quicker;
}

void
flash_pace_note(FlashPace *pace, size_t size, bool on_device, double time)
{
	FlashPaceClass *class = &pace->classes[class_of(size)];
	bool is_trial = on_device != flash_pace_favours_device(pace, size);
	double weight = is_trial ? TRIAL_WEIGHT : WEIGHT;
	double quicker = estimate(pace, size, on_device != is_trial);
	double mean = estimate(pace, size, on_device);

	/* A trial costs what it loses, and so that those of near equals are rare, at least a little. */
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
	if (is_trial && (class->savings < 0 || on_device == flash_pace_favours_device(pace, size)))
		class->trial = 0;
}

double
flash_pace_device_time(double time, double submission_time, bool is_busy)
{
	return fmin(time, DEVICE_LATENCY + 2 * submission_time) * (is_busy ? BUSY_SHARE : 1);
}
