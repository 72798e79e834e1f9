/*
 * image.c
 *	  Keeps the segments of each index mapped from one query to the next.
 *
 * The directory is read again when the image's generation counter has changed, or a file has.  The
 * cache and each running search hold their own references to a mapping, so a cursor keeps its
 * segments even if they are replaced.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/gpu/device.h"
#include "pg/segments/image.h"
#include "pg/segments/publish.h"

/* Within one statement, an image's files are checked for changes at most this often. */
#define FILE_CHECK_MS 1

typedef struct CacheEntry
{
	Oid index;
	FlashImageId id;
	uint32 generation;
	TimestampTz checked_at;
	bool is_invalid; /* the index may be dropped or have a new owner, or a file is unmapped */
	bool is_checked; /* every file of the directory has been either trusted or retired */
	List *mappings;

	/* The latest approximate search that continued no other. */
	uint64 search_number; /* 0 if there was none */
	FlashContinuation search;
	List *search_mappings;
} CacheEntry;

typedef struct ImageReference
{
	MemoryContextCallback callback;
	int count;
	FlashMapping *mappings[FLEXIBLE_ARRAY_MEMBER];
} ImageReference;

static MemoryContext cache_context;
static HTAB *cache;
static bool has_new_invalid_entries;

uint64 flash_last_search_number;

/* Makes a list of the cache refer to these mappings instead. */
static void
replace_list(List **list, List *mappings)
{
	MemoryContext caller = MemoryContextSwitchTo(cache_context);
	List *copy = list_copy(mappings);
	ListCell *cell;

	MemoryContextSwitchTo(caller);
	foreach (cell, copy)
		((FlashMapping *) lfirst(cell))->references++;
	foreach (cell, *list)
		flash_release_mapping(lfirst(cell));
	list_free(*list);
	*list = copy;
}

static void
release_reference(void *argument)
{
	ImageReference *reference = argument;

	for (int i = 0; i < reference->count; i++)
	{
		reference->mappings[i]->searches--;
		flash_release_mapping(reference->mappings[i]);
	}
}

/* The mappings stay until the current memory context is reset. */
static FlashImage
reference_image(const FlashImageId *id, List *mappings)
{
	int count = list_length(mappings);
	ImageReference *reference =
		palloc(offsetof(ImageReference, mappings) + count * sizeof(FlashMapping *));

	reference->callback = (MemoryContextCallback){.func = release_reference, .arg = reference};
	reference->count = count;
	for (int i = 0; i < count; i++)
	{
		reference->mappings[i] = list_nth(mappings, i);
		reference->mappings[i]->references++;
		reference->mappings[i]->searches++;
	}
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &reference->callback);
	return (FlashImage){*id, count, reference->mappings};
}

/* This unmaps nothing, because every VACUUM and ANALYZE sends an invalidation. */
static void
invalidate_index(Datum argument, Oid index)
{
	HASH_SEQ_STATUS all;
	CacheEntry *entry;

	if (OidIsValid(index))
	{
		entry = hash_search(cache, &index, HASH_FIND, NULL);
		if (entry != NULL)
			entry->is_invalid = has_new_invalid_entries = true;
		return;
	}

	hash_seq_init(&all, cache);
	while ((entry = hash_seq_search(&all)) != NULL)
		entry->is_invalid = has_new_invalid_entries = true;
}

static void
forget_dropped_indexes(void)
{
	HASH_SEQ_STATUS all;
	CacheEntry *entry;

	has_new_invalid_entries = false;
	hash_seq_init(&all, cache);
	while ((entry = hash_seq_search(&all)) != NULL)
	{
		if (entry->is_invalid && flash_index_is_gone(&entry->id))
		{
			replace_list(&entry->mappings, NIL);
			replace_list(&entry->search_mappings, NIL);
			hash_search(cache, &entry->index, HASH_REMOVE, NULL);
		}
	}
}

static void
create_cache(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

	cache_context = AllocSetContextCreate(TopMemoryContext, "flash images", ALLOCSET_SMALL_SIZES);
	control.hcxt = cache_context;
	cache = hash_create("flash images", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	CacheRegisterRelcacheCallback(invalidate_index, (Datum) 0);
}

static CacheEntry *
find_entry(Relation index, const FlashMeta *meta)
{
	FlashImageId id = flash_image_id(index, meta);
	Oid oid = RelationGetRelid(index);
	CacheEntry *entry;
	bool found;

	if (cache == NULL)
		create_cache();
	if (has_new_invalid_entries)
		forget_dropped_indexes();

	entry = hash_search(cache, &oid, HASH_ENTER, &found);
	if (found && memcmp(&entry->id, &id, sizeof(id)) == 0)
		return entry;
	if (found)
	{
		replace_list(&entry->mappings, NIL);
		replace_list(&entry->search_mappings, NIL);
	}
	*entry = (CacheEntry){oid, id, .is_invalid = true};
	return entry;
}

static bool
is_usable(const FlashMapping *mapping)
{
	return !flash_is_damaged(&mapping->segment) && !flash_mapping_is_outdated(mapping);
}

static FlashMapping *
find_mapping(const CacheEntry *entry, const FlashImageFile *file)
{
	ListCell *cell;

	foreach (cell, entry->mappings)
	{
		FlashMapping *mapping = lfirst(cell);

		if (strcmp(mapping->file.path, file->path) == 0 && is_usable(mapping))
			return mapping;
	}
	return NULL;
}

/* Returns the mapping of a file, which stays until the current memory context is reset, or NULL. */
static FlashMapping *
get_mapping(const CacheEntry *entry, Relation index, const FlashMeta *meta,
			const FlashImageFile *file)
{
	FlashMapping *mapping = find_mapping(entry, file);

	if (mapping != NULL)
		flash_adopt_verification(mapping);
	else if ((mapping = flash_map_segment(index, meta, file)) != NULL)
	{
		(void) reference_image(&entry->id, list_make1(mapping));
		flash_release_mapping(mapping);
	}
	return mapping;
}

static bool
is_gone(const FlashImageFile *file)
{
	struct stat status;

	return lstat(file->path, &status) != 0 && errno == ENOENT;
}

/* Returns false if a listed segment has been discarded or replaced: another may take its place. */
static bool
map_files(CacheEntry *entry, Relation index, const FlashMeta *meta)
{
	List *files = flash_list_files(&entry->id);
	List *chain = flash_choose_segments(&entry->id, files);
	List *mappings = NIL;
	ListCell *cell;

	foreach (cell, chain)
	{
		FlashMapping *mapping = get_mapping(entry, index, meta, lfirst(cell));
		FlashImageFile *deletions = flash_choose_deletions(lfirst(cell), files);

		if (mapping == NULL && is_gone(lfirst(cell)))
			return false;
		if (mapping == NULL)
			break;
		mapping->segment.owner = index->rd_rel->relowner;
		if (deletions != NULL && deletions->removed > mapping->deletions.removed)
			flash_read_deletions(index, meta, deletions, mapping->segment.header->rows,
								 &mapping->deletions);
		mappings = lappend(mappings, mapping);
	}
	replace_list(&entry->mappings, mappings);

	/* If resources were short, the next search tries again. */
	entry->is_invalid = list_length(mappings) < list_length(chain);
	if (!entry->is_checked && !entry->is_invalid)
	{
		flash_retire_leftovers(&entry->id, entry->index, files);
		entry->is_checked = true;
	}
	return true;
}

static uint32
current_generation(const CacheEntry *entry)
{
	return pg_atomic_read_u32(&flash_image_counters(&entry->id)->generation);
}

static void
refresh(CacheEntry *entry, Relation index, const FlashMeta *meta)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash image files", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint32 generation = current_generation(entry);

	while (!map_files(entry, index, meta))
		CHECK_FOR_INTERRUPTS();
	entry->generation = generation;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Whether a mapped file is damaged, or has been changed or removed by another program. */
static bool
has_unusable_files(CacheEntry *entry)
{
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	if (entry->checked_at >= GetCurrentStatementStartTimestamp() && entry->checked_at <= now &&
		!TimestampDifferenceExceeds(entry->checked_at, now, FILE_CHECK_MS))
		return false;
	foreach (cell, entry->mappings)
		if (!is_usable(lfirst(cell)))
			return true;
	entry->checked_at = now;
	return false;
}

FlashImage
flash_map_image(Relation index, const FlashMeta *meta)
{
	CacheEntry *entry = find_entry(index, meta);

	if (entry->is_invalid || entry->generation != current_generation(entry) ||
		has_unusable_files(entry))
		refresh(entry, index, meta);
	return reference_image(&entry->id, entry->mappings);
}

FlashImage
flash_map_verified_image(Relation index, const FlashMeta *meta)
{
	FlashImage image = flash_map_image(index, meta);

	for (int i = 0; i < image.count; i++)
		if (!image.mappings[i]->verifier.is_complete &&
			!flash_verify_mapping(image.mappings[i], flash_resources().threads))
			image.count = i;
	return image;
}

void
flash_check_image_files(Relation index, const FlashMeta *meta)
{
	CacheEntry *entry = find_entry(index, meta);

	if (!entry->is_checked)
		refresh(entry, index, meta);
}

/* Touching a replaced file keeps it for a while longer.  See reclaim.c. */
static bool
can_continue(const CacheEntry *entry)
{
	ListCell *cell;

	foreach (cell, entry->search_mappings)
	{
		const FlashMapping *mapping = lfirst(cell);

		if (!list_member_ptr(entry->mappings, mapping) &&
			(flash_is_damaged(&mapping->segment) ||
			 utimensat(
				 AT_FDCWD,
				 flash_file_path(&entry->id, &mapping->file, FLASH_FILE_REPLACED, entry->index),
				 NULL, 0) != 0))
			return false;
	}
	return true;
}

FlashImage
flash_continued_image(Relation index, const FlashMeta *meta, FlashImage latest,
					  const FlashContinuation *continuation)
{
	Oid oid = RelationGetRelid(index);
	CacheEntry *entry = hash_search(cache, &oid, HASH_FIND, NULL);

	if (entry == NULL)
		return latest;
	if (entry->search_number > continuation->after && entry->search.query == continuation->query &&
		entry->search.sequence == continuation->sequence && can_continue(entry))
		return reference_image(&entry->id, entry->search_mappings);

	flash_note_continuable_search(&entry->id, meta);
	replace_list(&entry->search_mappings, entry->mappings);
	entry->search = *continuation;
	entry->search_number = ++flash_last_search_number;
	return latest;
}

uint64
flash_image_rows(const FlashImage *image)
{
	uint64 rows = 0;

	for (int i = 0; i < image->count; i++)
		rows += image->mappings[i]->segment.header->rows;
	return rows;
}
