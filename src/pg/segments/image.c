/*
 * image.c
 *	  Maps segment files, and keeps them mapped from one query to the next.
 *
 * The directory is read again only when the image's generation counter has changed.  The cache and
 * each running search hold their own references to a mapping, so a cursor keeps its segments even
 * if they are replaced.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/fd.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/segments/image.h"

typedef struct CacheEntry
{
	Oid index;
	FlashImageId id;
	uint32 generation;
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

uint64 flash_last_search_number;

static void
release_mapping(FlashMapping *mapping)
{
	if (--mapping->references > 0)
		return;
	munmap(mapping->segment.header, mapping->segment.layout.size);
	pfree(mapping);
}

static void
release_list(List *mappings)
{
	ListCell *cell;

	foreach (cell, mappings)
		release_mapping(lfirst(cell));
	list_free(mappings);
}

static void
release_reference(void *argument)
{
	ImageReference *reference = argument;

	for (int i = 0; i < reference->count; i++)
		release_mapping(reference->mappings[i]);
}

static void
forget_entry(CacheEntry *entry)
{
	release_list(entry->mappings);
	release_list(entry->search_mappings);
	hash_search(cache, &entry->index, HASH_REMOVE, NULL);
}

/* A dropped index's files take up space while mapped, and an altered one may have a new owner. */
static void
forget_index(Datum argument, Oid index)
{
	HASH_SEQ_STATUS all;
	CacheEntry *entry;

	if (OidIsValid(index))
	{
		entry = hash_search(cache, &index, HASH_FIND, NULL);
		if (entry)
			forget_entry(entry);
		return;
	}

	hash_seq_init(&all, cache);
	while ((entry = hash_seq_search(&all)) != NULL)
		forget_entry(entry);
}

static void
create_cache(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

	cache_context = AllocSetContextCreate(TopMemoryContext, "flash images", ALLOCSET_SMALL_SIZES);
	control.hcxt = cache_context;
	cache = hash_create("flash images", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	CacheRegisterRelcacheCallback(forget_index, (Datum) 0);
}

/* Returns false if the file has gone, or cannot be used. */
static bool
map_file(FlashMapping *mapping)
{
	const char *path = mapping->file.path;
	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	struct stat status;
	void *memory = MAP_FAILED;
	size_t size = 0;

	if (file < 0)
		return false;

	/* An empty file could not be mapped, and would not be seen to be damaged. */
	if (fstat(file, &status) == 0)
	{
		size = status.st_size;
		memory = mmap(NULL, Max(size, 1), PROT_READ, MAP_SHARED, file, 0);
	}
	CloseTransientFile(file);
	if (memory == MAP_FAILED)
		return false;

	mapping->segment.name = path;
	if (flash_segment_open(&mapping->segment, memory, size))
		return true;

	munmap(memory, Max(size, 1));
	unlink(path);
	ereport(LOG, errmsg("removed damaged flash segment \"%s\"", path));
	return false;
}

/* Returns a new reference to the file's mapping, which may be one of those given, or NULL. */
static FlashMapping *
get_mapping(const FlashSegmentFile *file, Oid owner, List *mapped)
{
	FlashMapping *mapping;
	ListCell *cell;

	foreach (cell, mapped)
	{
		mapping = lfirst(cell);
		if (strcmp(mapping->file.path, file->path) == 0)
		{
			mapping->references++;
			return mapping;
		}
	}

	mapping = palloc(sizeof(FlashMapping));
	*mapping = (FlashMapping){.file = *file, .segment.owner = owner, .references = 1};
	if (map_file(mapping))
		return mapping;
	pfree(mapping);
	return NULL;
}

static void
refresh(CacheEntry *entry, const FlashImageId *id, Oid owner)
{
	List *files = flash_list_segments(id);
	MemoryContext caller = MemoryContextSwitchTo(cache_context);
	List *mappings = NIL;
	ListCell *cell;

	foreach (cell, files)
	{
		FlashMapping *mapping = get_mapping(lfirst(cell), owner, entry->mappings);

		if (mapping == NULL)
			break;
		mappings = lappend(mappings, mapping);
	}
	MemoryContextSwitchTo(caller);

	release_list(entry->mappings);
	entry->mappings = mappings;
	if (memcmp(&entry->id, id, sizeof(*id)) != 0)
		entry->search_number = 0;
	entry->id = *id;
}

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
	}
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &reference->callback);
	return (FlashImage){*id, count, reference->mappings};
}

FlashImage
flash_map_image(Relation index, const FlashMeta *meta)
{
	FlashImageId id = flash_image_id(index, meta);
	uint32 generation = pg_atomic_read_u32(&flash_image_counters(&id)->generation);
	Oid oid = RelationGetRelid(index);
	CacheEntry *entry;
	bool found;

	if (cache == NULL)
		create_cache();
	entry = hash_search(cache, &oid, HASH_ENTER, &found);
	if (!found)
		*entry = (CacheEntry){.index = oid};
	if (entry->generation != generation || memcmp(&entry->id, &id, sizeof(id)) != 0)
	{
		refresh(entry, &id, index->rd_rel->relowner);
		entry->generation = generation;
	}
	return reference_image(&id, entry->mappings);
}

FlashImage
flash_continued_image(Relation index, FlashImage latest, const FlashContinuation *continuation)
{
	Oid oid = RelationGetRelid(index);
	CacheEntry *entry = hash_search(cache, &oid, HASH_FIND, NULL);
	MemoryContext caller;
	List *mappings;

	if (entry == NULL)
		return latest;
	if (entry->search_number > continuation->after && entry->search.query == continuation->query &&
		entry->search.sequence == continuation->sequence)
		return reference_image(&entry->id, entry->search_mappings);

	caller = MemoryContextSwitchTo(cache_context);
	mappings = list_copy(entry->mappings);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < list_length(mappings); i++)
		((FlashMapping *) list_nth(mappings, i))->references++;

	release_list(entry->search_mappings);
	entry->search_mappings = mappings;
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
