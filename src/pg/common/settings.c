/*
 * settings.c
 *	  Defines the configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "common/hashfn.h"
#include "utils/guc.h"

#include "core/lsh/tables.h"
#include "core/util/parallel.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/common/trim.h"

#define MAX_THREADS 256
#define DEFAULT_MAX_WORKERS 2

/* In milliseconds.  An idle service shows that it is alive once a second. */
#define DEFAULT_DEVICE_TIMEOUT 60000
#define MIN_DEVICE_TIMEOUT 2000

int flash_device_setting = FLASH_DEVICE_AUTO;
int flash_device_memory = -1;
int flash_device_timeout = DEFAULT_DEVICE_TIMEOUT;
char *flash_device_program = NULL;
char *flash_device_name = NULL;
uint32 flash_device_name_hash;
int flash_probes = 0;
int flash_selection = FLASH_SELECT_COUNT;
int flash_max_image_size = -1;
int flash_max_workers = DEFAULT_MAX_WORKERS;

static double recall = FLASH_DEFAULT_RECALL;
static bool recall_is_set = false;
static int threads = 0;
static int max_threads = 0;

static const struct config_enum_entry devices[] = {
	{"auto", FLASH_DEVICE_AUTO, false},
	{"cpu", FLASH_DEVICE_CPU, false},
	{"gpu", FLASH_DEVICE_GPU, false},
	{"opencl", FLASH_DEVICE_OPENCL, false},
	{NULL, 0, false},
};

static const struct config_enum_entry selections[] = {
	{"count", FLASH_SELECT_COUNT, false},
	{"lossy", FLASH_SELECT_LOSSY, false},
	{NULL, 0, false},
};

/*
 * An index's option "recall" applies only while flash.recall is not set, even if it is set to its
 * default value.  'extra' records that it is set, in a way that follows RESET and rollback.
 */
static bool
check_recall(double *value, void **extra, GucSource source)
{
	if (source == PGC_S_DEFAULT)
		return true;
	*extra = flash_guc_malloc(1);
	return *extra != NULL;
}

static void
assign_recall(double value, void *extra)
{
	recall_is_set = extra != NULL;
}

static bool
check_device_name(char **value, void **extra, GucSource source)
{
	size_t length;
	const char *start = flash_trim(*value, &length);

	memmove(*value, start, length);
	(*value)[length] = '\0';
	return true;
}

static void
assign_device_name(const char *value, void *extra)
{
	flash_device_name_hash = hash_bytes((const unsigned char *) value, (int) strlen(value)) | 1;
}

/* A lower limit holds for the threads that the session has started already, too. */
static void
assign_max_threads(int value, void *extra)
{
	flash_limit_idle_threads(value > 0 ? value : flash_processor_count());
}

void
flash_define_settings(void)
{
	DefineCustomRealVariable(
		"flash.recall", "Sets the share of the nearest rows that a search finds, at least.",
		"1 makes searches exact.", &recall, FLASH_DEFAULT_RECALL, FLASH_MIN_RECALL, 1, PGC_USERSET,
		GUC_EXPLAIN, check_recall, assign_recall, NULL);
	DefineCustomEnumVariable("flash.device", "Sets where searches and builds run.", NULL,
							 &flash_device_setting, FLASH_DEVICE_AUTO, devices, PGC_USERSET,
							 GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomStringVariable(
		"flash.device_name", "Picks the device, by a part of its name or by its number.",
		"Empty means the best of those that flash_devices() lists.", &flash_device_name, "",
		PGC_SIGHUP, 0, check_device_name, assign_device_name, NULL);
	DefineCustomIntVariable(
		"flash.device_memory",
		"Limits the device memory that the images of all indexes take together.",
		"-1 means three quarters of the device's memory.", &flash_device_memory, -1, -1, INT_MAX,
		PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("flash.device_timeout",
							"Sets the longest time for which the device service may not respond.",
							NULL, &flash_device_timeout, DEFAULT_DEVICE_TIMEOUT, MIN_DEVICE_TIMEOUT,
							INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomStringVariable(
		"flash.device_program", "Sets the program that is the device service.",
		"Empty means the flash_service that is installed with the extension.",
		&flash_device_program, "", PGC_SIGHUP, GUC_SUPERUSER_ONLY, NULL, NULL, NULL);
	DefineCustomIntVariable("flash.probes", "Sets the number of buckets probed in each table.",
							"0 lets flash.recall decide.", &flash_probes, 0, 0, FLASH_MAX_PROBES,
							PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomEnumVariable("flash.selection",
							 "Sets how the rows that turn up most often in the tables are found.",
							 NULL, &flash_selection, FLASH_SELECT_COUNT, selections, PGC_USERSET,
							 GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("flash.threads", "Sets the most threads that one statement uses.",
							"0 means one for each processor that a GPU does not need.", &threads, 0,
							0, MAX_THREADS, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("flash.max_threads",
							"Limits the threads of each process, whatever flash.threads asks for.",
							"0 means one for each processor.", &max_threads, 0, 0, MAX_THREADS,
							PGC_SUSET, GUC_EXPLAIN, NULL, assign_max_threads, NULL);
	DefineCustomIntVariable("flash.max_image_size",
							"Limits the disk space that the images of all indexes take together.",
							"-1 means no limit.", &flash_max_image_size, -1, -1, INT_MAX, PGC_SUSET,
							GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"flash.max_workers", "Sets the most background workers that update images at once.",
		"0 leaves that work to the sessions that use the indexes.", &flash_max_workers,
		DEFAULT_MAX_WORKERS, 0, FLASH_MAX_WORKERS, PGC_SIGHUP, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("flash");
}

double
flash_recall_in_force(double index_recall)
{
	return recall_is_set || index_recall == 0 ? recall : index_recall;
}

int
flash_threads_leaving(int spare)
{
	static int processors = 0;
	int wanted;
	int allowed;

	if (processors == 0)
		processors = flash_processor_count();
	wanted = threads > 0 ? threads : processors - Min(spare, processors / 4);
	allowed = max_threads > 0 ? max_threads : processors;
	return Min(wanted, allowed);
}

int
flash_threads(void)
{
	return flash_threads_leaving(0);
}
