/*
 * main.c
 *	  The program flash_service, which owns a cluster's OpenCL context.
 *
 * It is a program of its own because a crash in a driver must not restart the server.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/util/host.h"
#include "device/server/serve.h"

#define EXIT_USAGE 2

static FlashInventory inventory;

/* The functions of core/util/host.h.  The service calls nothing in the core that allocates. */
void *
flash_alloc(size_t size)
{
	abort();
}

void
flash_free(void *pointer)
{
	abort();
}

void
flash_check_interrupts(void)
{
}

static int
list(const char *name)
{
	flash_take_inventory(&inventory);
	for (const FlashDeviceInfo *device = inventory.devices;
		 device < inventory.devices + inventory.count; device++)
		printf(FLASH_LINE_DEVICE "%d\t%s\t%s\t%s\t%" PRIu64 "\t%s\n", device->number, device->type,
			   device->name, device->platform, (uint64_t) device->memory,
			   device->rejection != NULL ? device->rejection : "");
	return flash_choose_device(&inventory, false, name) != NULL ? EXIT_SUCCESS
																: FLASH_EXIT_NO_DEVICE;
}

/* Every backend may come to have a connection. */
static void
allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
	{
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Invites the OOM killer, because a backend's death would restart the server, and ours does not. */
static void
offer_to_die_first(void)
{
	FILE *file = fopen("/proc/self/oom_score_adj", "w");

	if (file != NULL)
	{
		fputs("1000", file);
		fclose(file);
	}
}

static int
serve(const char *path, bool gpu_only, bool profile, const char *name)
{
	const FlashDeviceInfo *device;
	FlashContext context;

	flash_take_inventory(&inventory);
	device = flash_choose_device(&inventory, gpu_only, name);
	if (device == NULL)
		return FLASH_EXIT_NO_DEVICE;

	allow_many_files();
	offer_to_die_first();
	flash_context_open(&context, device, profile);
	if (context.error == CL_SUCCESS)
		flash_serve(&context, path);
	else
		puts(context.cause);
	return EXIT_FAILURE;
}

int
main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	if ((argc == 2 || argc == 3) && strcmp(argv[1], "list") == 0)
		return list(argc == 3 ? argv[2] : "");
	if ((argc == 4 || argc == 5) &&
		(strcmp(argv[1], "serve") == 0 || strcmp(argv[1], "profile") == 0) &&
		(strcmp(argv[2], FLASH_TYPE_GPU) == 0 || strcmp(argv[2], "any") == 0))
		return serve(argv[3], strcmp(argv[2], FLASH_TYPE_GPU) == 0, strcmp(argv[1], "profile") == 0,
					 argc == 5 ? argv[4] : "");

	puts("usage: flash_service list [DEVICE]\n"
		 "       flash_service serve|profile gpu|any SOCKET [DEVICE]");
	return EXIT_USAGE;
}
