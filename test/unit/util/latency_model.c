/*
 * latency_model.c
 *	  Routing by measured times costs little more than the quicker side, as that changes too.
 */
#include <math.h>

#include "core/util/latency_model.h"
#include "support/unit.h"

#define MEGABYTE ((size_t) 1 << 20)
#define REQUESTS 20000

/* Routes requests whose times vary around these.  Returns the mean, over the quicker side's. */
static double
slowdown(FlashLatencyModel *latency_model, size_t size, double cpu, double device, int requests)
{
	double total = 0;

	for (int i = 0; i < requests; i++)
	{
		bool on_device = flash_latency_model_choose(latency_model, size);
		double time = (on_device ? device : cpu) * (0.5 + unit_uniform());

		flash_latency_model_note(latency_model, size, on_device, time);
		total += time;
	}
	return total / requests / fmin(cpu, device);
}

static void
test_first_requests(void)
{
	FlashLatencyModel latency_model = {0};

	CHECK(!flash_latency_model_choose(&latency_model, 0));
	CHECK(!flash_latency_model_choose(&latency_model, MEGABYTE / 8));
	CHECK(flash_latency_model_choose(&latency_model, 8 * MEGABYTE));
	CHECK(flash_latency_model_choose(&latency_model, SIZE_MAX));
}

/* The guess favours the CPU at the first size, and the device at the second. */
static void
test_any_speeds(void)
{
	static const double times[] = {20, 60, 200, 3000};

	for (size_t size = MEGABYTE / 4; size <= 2 * MEGABYTE; size *= 8)
	{
		for (size_t i = 0; i < 16; i++)
		{
			FlashLatencyModel latency_model = {0};
			double cpu = times[i / 4];
			double device = times[i % 4];
			double ratio;

			slowdown(&latency_model, size, cpu, device, REQUESTS);
			ratio = slowdown(&latency_model, size, cpu, device, 5 * REQUESTS);
			CHECK_THAT(ratio < 1.05, "%g us and %g us: %g times the quicker", cpu, device, ratio);
		}
	}
}

static void
test_changing_load(void)
{
	FlashLatencyModel latency_model = {0};

	CHECK(slowdown(&latency_model, 4 * MEGABYTE, 400, 100, REQUESTS) < 1.05);
	CHECK(slowdown(&latency_model, 4 * MEGABYTE, 400, 2000, 1000) < 1.1);
	CHECK(!flash_latency_model_favours_device(&latency_model, 4 * MEGABYTE));
	CHECK(flash_latency_model_favours_device(&latency_model, 16 * MEGABYTE));

	slowdown(&latency_model, 4 * MEGABYTE, 400, 100, REQUESTS / 2);
	CHECK(slowdown(&latency_model, 4 * MEGABYTE, 400, 100, REQUESTS) < 1.05);

	flash_latency_model_note(&latency_model, 4 * MEGABYTE, true, 100);
	flash_latency_model_note(&latency_model, 4 * MEGABYTE, true, 1e6);
	CHECK(flash_latency_model_favours_device(&latency_model, 4 * MEGABYTE));
}

/* With every processor taken, a quick device's answers are late too.  A slow one is still left. */
static void
test_busy_processors(double submission_time, bool is_busy, bool is_favoured)
{
	FlashLatencyModel latency_model = {0};

	for (int i = 0; i < REQUESTS; i++)
	{
		bool on_device = flash_latency_model_choose(&latency_model, 8 * MEGABYTE);

		flash_latency_model_note(
			&latency_model, 8 * MEGABYTE, on_device,
			on_device ? flash_latency_model_device_time(5000, submission_time, is_busy) : 2000);
	}
	CHECK_EQUAL(flash_latency_model_favours_device(&latency_model, 8 * MEGABYTE), is_favoured);
}

int
main(void)
{
	test_first_requests();
	test_any_speeds();
	test_changing_load();
	test_busy_processors(200, false, true);
	test_busy_processors(1500, false, false);
	test_busy_processors(1500, true, true);
	test_busy_processors(3000, true, false);
	return unit_finish();
}
