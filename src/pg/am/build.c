/*
 * build.c
 *	  CREATE INDEX: writes a record for each row of the table, and then builds the image.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "pgstat.h"
#include "utils/rel.h"

#include "pg/am/am.h"
#include "pg/am/load.h"
#include "pg/compaction/compaction.h"
#include "pg/gpu/device.h"
#include "pg/segments/build_progress.h"
#include "pg/storage/options.h"
#include "pg/storage/tally.h"
#include "pg/storage/writer.h"

#define LARGE_TABLE_BLOCKS 256

char *
flash_build_phase_name(int64 phase)
{
	switch (phase)
	{
		case PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE:
			return "initializing";
		case FLASH_PHASE_HASH:
			return "hashing rows";
		case FLASH_PHASE_COPY:
			return "copying records";
		case FLASH_PHASE_FIRST_PASS + FLASH_PASS_SURVEY:
			return "sampling and training";
		case FLASH_PHASE_FIRST_PASS + FLASH_PASS_ASSIGN:
			return "assigning rows to cells";
		case FLASH_PHASE_FIRST_PASS + FLASH_PASS_DISTRIBUTE:
			return "sorting rows";
		case FLASH_PHASE_FIRST_PASS + FLASH_PASS_FINISH:
			return "building image";
		default:
			return NULL;
	}
}

static void
write_metapage(Relation index, ForkNumber fork)
{
	FlashMeta meta = flash_initial_meta(index);
	PGAlignedBlock metapage;

	flash_init_metapage(metapage.data, &meta);
	flash_write_page(index, fork, P_NEW, &metapage);
}

/* No row is unseen any more. */
static void
choose_structure(Relation index)
{
	Buffer buffer;

	(void) flash_add_tally(index, &flash_lock_new_metapage(index, &buffer)->meta,
						   (FlashValueTally){0}, 0);
	UnlockReleaseBuffer(buffer);
}

IndexBuildResult *
flash_build(Relation heap, Relation index, IndexInfo *info)
{
	IndexBuildResult *result = palloc0(sizeof(IndexBuildResult));
	pg_atomic_uint64 records;
	FlashLoad load = {heap, index, info, .processes = 1, .records = &records};

	if (RelationGetNumberOfBlocks(index) != 0)
		elog(ERROR, "index \"%s\" already contains data", RelationGetRelationName(index));
	write_metapage(index, MAIN_FORKNUM);
	if (info->ii_Concurrent)
		flash_references_watch(heap, index);

	/*
	 * An OpenCL driver takes seconds to start and to compile the kernels.  Begin that now, so that
	 * it overlaps with the build.
	 */
	if (RelationGetNumberOfBlocks(heap) >= LARGE_TABLE_BLOCKS)
		flash_device_expect();

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, FLASH_PHASE_HASH);
	pg_atomic_init_u64(&records, 0);
	result->heap_tuples = flash_load_in_parallel(&load);
	result->index_tuples = (double) pg_atomic_read_u64(&records);
	choose_structure(index);
	if (RelationNeedsWAL(index))
		log_newpage_range(index, MAIN_FORKNUM, FLASH_META_BLOCK, FLASH_META_BLOCK + 1, true);

	flash_complete_image(index, WARNING);
	return result;
}

void
flash_build_empty(Relation index)
{
	write_metapage(index, INIT_FORKNUM);
	log_newpage_range(index, INIT_FORKNUM, 0, 1, true);
}
