/*
 * walks.c
 *	  Chooses between the device and the CPU for walks, and says what they took.
 */
#include "postgres.h"

#include "device/protocol/clock.h"
#include "device/protocol/wire_walk.h"
#include "pg/gpu/device.h"
#include "pg/gpu/link.h"
#include "pg/gpu/service.h"
#include "pg/gpu/usage.h"
#include "pg/pagerank/walks.h"

/* What "auto" reckons with: visits or bytes a second, and seconds.  A modest GPU will do. */
#define THREAD_VISITS 1e8
#define GPU_VISITS 5e9
#define GPU_COUNTERS 2e10
#define SENT_BYTES 1e9
#define CALL_TIME 0.005
#define START_TIME 3.0

/* The seconds that a GPU should save. */
static double
gpu_gain(const FlashWalks *walks, int threads)
{
	FlashWalkSizes sizes = flash_walk_sizes(&walks->terms);
	double visits = flash_expected_visits(&walks->terms) * walks->groups;
	double found = Min(visits, (double) walks->top * walks->groups);
	double bytes = (double) (sizes.edges + sizes.starts) + found * sizeof(FlashVisits);
	double counters = (double) walks->terms.edges.rows * walks->groups;

	/* A walk is one thread's work, and those of a GPU are slow. */
	if ((double) walks->terms.walks * walks->groups < FLASH_WORK_GROUP_SIZE * threads)
		return 0;
	return visits / (THREAD_VISITS * threads) -
		   (CALL_TIME + bytes / SENT_BYTES + visits / GPU_VISITS + counters / GPU_COUNTERS);
}

static bool
reaches_device(const FlashWalks *walks, const FlashResources *resources)
{
	double gain;

	if (resources->device == NULL)
		return false;
	if (!flash_link_is_optional())
		return flash_link_await() != NULL;

	gain = gpu_gain(walks, resources->threads);
	if (gain <= 0)
		return false;
	if (!flash_service_is_avoided() &&
		(gain > START_TIME ? flash_link_await() : flash_link_try()) != NULL)
		return true;
	return flash_fall_back(FLASH_WORK_WALK, flash_why_no_gpu());
}

static bool
walk_on_device(FlashWalks *walks)
{
	FlashLink *link = flash_link_open();

	if (link == NULL || !flash_link_succeeded(link, flash_remote_walk(link, walks)))
		return flash_fall_back(FLASH_WORK_WALK, link ? link->reply.cause : flash_why_no_gpu());
	flash_link_close(link);
	return true;
}

void
flash_run_walks(FlashWalks *walks)
{
	FlashResources resources = flash_resources();
	bool on_device = reaches_device(walks, &resources);
	int64 start = flash_clock();
	uint64 visits = 0;

	on_device = on_device && walk_on_device(walks);
	if (!on_device)
		flash_walk(walks, resources.threads);

	for (uint32 i = 0; i < walks->groups; i++)
		visits += walks->totals[i];
	ereport(DEBUG1, errmsg_internal("flash made " UINT64_FORMAT " visits on the %s in %.3f ms",
									visits, on_device ? "device" : "CPU",
									(double) (flash_clock() - start) / FLASH_MILLISECOND));
}
