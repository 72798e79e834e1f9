/*
 * publish.c
 *	  Decides which files a new one replaces.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "pg/common/compat.h"
#include "pg/segments/mapping.h"
#include "pg/segments/publish.h"

/* A number that changes when a page is opened.  A search is continued across a VACUUM. */
static uint32
index_state(const FlashMeta *meta)
{
	return (uint32) (meta->build_id + meta->sequence);
}

void
flash_note_continuable_search(const FlashImageId *id, const FlashMeta *meta)
{
	pg_atomic_uint32 *searched = &flash_image_counters(id)->searched;

	/* Most searches only read the shared cache line. */
	if (pg_atomic_read_u32(searched) != index_state(meta))
		pg_atomic_write_u32(searched, index_state(meta));
}

static bool
may_be_continued(const FlashImageId *id, const FlashMeta *meta)
{
	return pg_atomic_read_u32(&flash_image_counters(id)->searched) == index_state(meta);
}

static void
retire(const FlashImageId *id, FlashImageFile *file, FlashFileKind kind, Oid index)
{
	flash_unmark_verified(file);
	(void) flash_retire_file(id, file, kind, index);
}

static void
remove_obsolete_deletions(const FlashImageId *id, List *files)
{
	List *current = NIL;
	ListCell *cell;

	foreach (cell, files)
		if (((FlashImageFile *) lfirst(cell))->kind == FLASH_FILE_SEGMENT)
			current = lappend(current, flash_choose_deletions(lfirst(cell), files));
	foreach (cell, files)
	{
		FlashImageFile *file = lfirst(cell);

		if (file->kind == FLASH_FILE_DELETIONS && !list_member_ptr(current, file))
			(void) flash_retire_file(id, file, FLASH_FILE_UNUSED, InvalidOid);
	}
}

static void
initialise_sequences(void *memory)
{
	for (int i = 0; i < FLASH_COUNTER_SETS; i++)
		pg_atomic_init_u64((pg_atomic_uint64 *) memory + i, 0);
}

/*
 * Records the metapage's sequence number, and returns whether pages have been opened since the
 * previous segment was published.  The spans do not tell, because a merge leaves out new pages.
 */
static bool
note_publication(const FlashImageId *id, uint64 sequence)
{
	static pg_atomic_uint64 *sequences;
	ptrdiff_t set = flash_image_counters(id) - flash_shared()->counters;

	if (sequences == NULL)
		sequences = flash_attach_shared(
			"flash publications", FLASH_COUNTER_SETS * sizeof(*sequences), initialise_sequences);
	return pg_atomic_exchange_u64(&sequences[set], sequence) != sequence;
}

bool
flash_publish_segment(Relation index, const FlashMeta *meta, const FlashImageFile *draft,
					  int descriptor)
{
	FlashImageId id = flash_image_id(index, meta);
	FlashImageFile published = *draft;
	FlashMeta latest;
	List *files;
	bool has_changed;
	FlashFileKind retired;
	ListCell *cell;

	if (!flash_rename_draft(&id, &published, descriptor))
		return false;
	flash_mark_verified(&published);

	files = flash_list_files(&id);
	latest = flash_read_meta(index);
	retired = may_be_continued(&id, &latest) ? FLASH_FILE_REPLACED : FLASH_FILE_UNUSED;
	has_changed = note_publication(&id, latest.sequence);
	foreach (cell, files)
	{
		FlashImageFile *file = lfirst(cell);

		/* No search is continued across a change to the table. */
		if (file->kind == FLASH_FILE_REPLACED && has_changed)
			retire(&id, file, FLASH_FILE_UNUSED, file->index);
		if (file->kind != FLASH_FILE_SEGMENT || strcmp(file->path, published.path) == 0)
			continue;

		/* The index may have turned to LSH while this file was built for its lists. */
		if (file->build_id != latest.build_id)
			retire(&id, file, FLASH_FILE_UNUSED, RelationGetRelid(index));
		else if (file->build_id == id.build_id && file->span.after < draft->span.last &&
				 file->span.last > draft->span.after)
			retire(&id, file, retired, RelationGetRelid(index));
	}
	remove_obsolete_deletions(&id, files);
	flash_announce_change(&id);
	return true;
}

void
flash_publish_deletions(const FlashImageId *id)
{
	remove_obsolete_deletions(id, flash_list_files(id));
	flash_announce_change(id);
}

void
flash_retire_leftovers(const FlashImageId *id, Oid index, List *files)
{
	List *chain = flash_choose_segments(id, files);
	bool has_retired = false;
	ListCell *cell;

	foreach (cell, files)
	{
		FlashImageFile *file = lfirst(cell);

		if (file->kind == FLASH_FILE_SEGMENT && !list_member_ptr(chain, file))
		{
			retire(id, file, FLASH_FILE_REPLACED, index);
			has_retired = true;
		}
	}
	remove_obsolete_deletions(id, files);
	if (has_retired)
		flash_sync_directory(id);
}
