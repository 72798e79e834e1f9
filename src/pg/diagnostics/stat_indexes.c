/*
 * stat_indexes.c
 *	  The view flash_stat_indexes: the size and state of each index, for monitoring.
 *
 * Its reader need have no right to the tables, and may ask every few seconds.  So it reads only the
 * metapage and the sizes of files, waits for no lock, and reports damage without raising an error.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/relation.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "pg/call/output.h"
#include "pg/gpu/device.h"
#include "pg/segments/store.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"

PG_FUNCTION_INFO_V1(flash_stat_get_index);

static void
put_bytes(FlashOutput *output, BlockNumber blocks)
{
	flash_put(output, Int64GetDatum((int64) blocks * BLCKSZ));
}

/* Copies the metapage's fields.  Returns false if this build cannot use them. */
static bool
try_read_meta(Relation index, FlashMeta *meta)
{
	Buffer buffer = ReadBuffer(index, FLASH_META_BLOCK);
	const FlashMetaPage *metapage = (FlashMetaPage *) PageGetContents(BufferGetPage(buffer));
	bool is_usable;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	*meta = metapage->meta;
	is_usable = meta->magic == FLASH_MAGIC && flash_meta_has_known_version(meta) &&
				!flash_meta_uses_reserved(meta) && flash_metapage_fault(index, metapage) == NULL;
	UnlockReleaseBuffer(buffer);
	return is_usable && flash_value_kind(&meta->shape) == flash_column_type(index)->kind;
}

static void
put_image(FlashOutput *output, Relation index, const FlashMeta *meta)
{
	FlashImageId id = flash_image_id(index, meta);
	List *files = flash_list_segments(&id);
	uint64 covered = 0;
	int64 bytes = 0;
	ListCell *cell;

	foreach (cell, files)
	{
		const FlashImageFile *file = lfirst(cell);
		struct stat status;

		/* A compaction may have replaced the file since it was listed. */
		if (stat(file->path, &status) == 0)
			bytes += status.st_size;
		covered = Min(file->span.last, meta->sequence);
	}

	flash_put(output, Int64GetDatum(bytes));
	flash_put(output, Int32GetDatum(list_length(files)));

	/* A page that is reused takes a new sequence number each time. */
	put_bytes(output, (BlockNumber) Min(meta->sequence - covered, meta->blocks - 1));
	flash_put_text(output, flash_device_state(flash_image_directory(&id), bytes));
}

static void
put_state(FlashOutput *output, Relation index)
{
	BlockNumber blocks;
	FlashMeta meta;

	if (RELATION_IS_OTHER_TEMP(index) || (!RelationIsPermanent(index) && RecoveryInProgress()))
	{
		flash_put_text(output, "inaccessible");
		return;
	}

	blocks = RelationGetNumberOfBlocks(index);
	if (index->rd_index->indisvalid && blocks > 0 && try_read_meta(index, &meta))
	{
		flash_put_text(output, "valid");
		put_bytes(output, blocks);
		put_image(output, index, &meta);
	}
	else
	{
		flash_put_text(output, index->rd_index->indisvalid ? "unreadable" : "invalid");
		put_bytes(output, blocks);
	}
}

/* Returns no row unless the relation is a flash index that has pages. */
Datum
flash_stat_get_index(PG_FUNCTION_ARGS)
{
	FlashOutput output = flash_output_begin(fcinfo);
	Oid oid = PG_GETARG_OID(0);
	Relation index;

	if (!flash_oid_is_index(oid))
		return (Datum) 0;
	if (!ConditionalLockRelationOid(oid, AccessShareLock))
	{
		flash_put_text(&output, "locked");
		flash_end_row(&output);
		return (Datum) 0;
	}

	/* It may have been dropped before we had the lock. */
	index = try_relation_open(oid, NoLock);
	if (index != NULL)
	{
		if (index->rd_rel->relkind == RELKIND_INDEX)
		{
			put_state(&output, index);
			flash_end_row(&output);
		}
		relation_close(index, NoLock);
	}
	UnlockRelationOid(oid, AccessShareLock);
	return (Datum) 0;
}
