/*
 * shared.c
 *	  Attaches to the cluster's shared state on first use.
 *
 * The directory is among the server's temporary files, so that it is left out of backups and
 * removed at the next start.  Its name has the nonce, so no file in it outlives a crash.
 */
#include "postgres.h"

#include "common/file_utils.h"
#include "common/pg_prng.h"
#include "storage/fd.h"

#include "pg/common/compat.h"
#include "pg/common/shared.h"

#define TEMPORARY_FILES "base/" PG_TEMP_FILES_DIR

static void
initialise(void *memory)
{
	FlashShared *shared = memory;

	shared->nonce = pg_prng_uint64(&pg_global_prng_state);
	pg_atomic_init_u64(&shared->sweeper_lease, 0);
	for (int i = 0; i < FLASH_COUNTER_SETS; i++)
	{
		pg_atomic_init_u32(&shared->counters[i].generation, 0);
		pg_atomic_init_u32(&shared->counters[i].searched, 0);
		pg_atomic_init_u64(&shared->counters[i].scan_cost, 0);
		pg_atomic_init_u64(&shared->counters[i].drift_cost, 0);
		pg_atomic_init_u64(&shared->counters[i].busy_until, 0);
	}
}

FlashShared *
flash_shared(void)
{
	static FlashShared *shared;

	if (shared == NULL)
		shared = flash_attach_shared("flash", sizeof(FlashShared), initialise);
	return shared;
}

const char *
flash_directory(void)
{
	static char path[64];

	if (path[0] == '\0')
		snprintf(path, sizeof(path), TEMPORARY_FILES "/" PG_TEMP_FILE_PREFIX "_flash.%016llx",
				 (unsigned long long) flash_shared()->nonce);
	return path;
}

bool
flash_make_directory(void)
{
	return (MakePGDirectory(TEMPORARY_FILES) == 0 || errno == EEXIST) &&
		   (MakePGDirectory(flash_directory()) == 0 || errno == EEXIST);
}
