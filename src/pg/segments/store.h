/*
 * store.h
 *	  The files of the images: a directory for each index, under pg_flash in the data directory.
 *
 * A file is written as a draft, synced, renamed, and never changed after that.  Once it has been
 * replaced, it is renamed again, and reclaim.h frees its space.  Any file may be lost at any time.
 * Nothing here needs a database connection.
 */
#ifndef FLASH_SEGMENTS_STORE_H
#define FLASH_SEGMENTS_STORE_H

#include "nodes/pg_list.h"

#include "pg/common/shared.h"
#include "pg/storage/page.h"

#define FLASH_MAX_PATH 256

/* One build of one index.  Has no padding, so that it can be hashed and compared as bytes. */
typedef struct FlashImageId
{
	Oid tablespace;
	Oid database;
	Oid file_number;
	int32 backend;		 /* of a temporary index; else -1 */
	uint64 is_permanent; /* neither temporary nor unlogged */
	uint64 build_id;	 /* all builds in one relation file share a directory */
} FlashImageId;

typedef enum FlashFileKind
{
	FLASH_FILE_SEGMENT,
	FLASH_FILE_DELETIONS, /* the rows that VACUUM has removed from a segment */
	FLASH_FILE_DRAFT,	  /* is being written */
	FLASH_FILE_REPLACED,  /* a segment that only continued searches may begin to use */
	FLASH_FILE_UNUSED,	  /* no search may begin to use it */
	FLASH_FILE_OTHER	  /* a draft from before a crash, or a name that flash did not give */
} FlashFileKind;

/* What a file's name says.  Deletions have the span and the time of creation of their segment. */
typedef struct FlashImageFile
{
	FlashFileKind kind;
	Oid index; /* of a replaced or unused file: whoever reads it has this index locked */
	uint64 build_id;
	FlashSpan span;
	uint64 removed; /* FlashMeta.removed when the pages were read */
	uint64 created; /* a timestamp, so that a name is never reused for other contents */
	char path[FLASH_MAX_PATH];
} FlashImageFile;

extern FlashImageId flash_image_id(Relation index, const FlashMeta *meta);
extern char *flash_image_directory(const FlashImageId *id);
extern FlashCounters *flash_image_counters(const FlashImageId *id);

/* Makes every backend list the image's files again before its next search. */
extern void flash_announce_change(const FlashImageId *id);

/* The FlashImageIds of all directories.  Their build ids are 0. */
extern List *flash_list_images(void);

/* All FlashImageFiles in an image's directory. */
extern List *flash_list_files(const FlashImageId *id);

/* Chooses, from those, the segments whose spans are consecutive from sequence number 1. */
extern List *flash_choose_segments(const FlashImageId *id, List *files);

/* Chooses a segment's latest deletions.  Returns NULL if it has none. */
extern FlashImageFile *flash_choose_deletions(const FlashImageFile *segment, List *files);

/* Whether the index has been dropped, or has been given a new relation file. */
extern bool flash_index_is_gone(const FlashImageId *id);

/* Describes a segment that is about to be built from the pages as they are now. */
extern FlashImageFile flash_new_segment_file(const FlashMeta *meta, FlashSpan span);

/* Creates a draft, and sets the file's path to it.  Returns -1, with errno set, on failure. */
extern int flash_create_draft(const FlashImageId *id, FlashImageFile *file);

/* Syncs a finished draft, and gives it its lasting name and path.  Sets errno on failure. */
extern bool flash_rename_draft(const FlashImageId *id, FlashImageFile *file, int descriptor);

/*
 * Takes a file out of the image.  A segment, which others may have mapped, is renamed to the given
 * kind, and its path is updated.  Any other file is removed.  Returns false if it was not there.
 */
extern bool flash_retire_file(const FlashImageId *id, FlashImageFile *file, FlashFileKind kind,
							  Oid index);

/* Retires a file that cannot be used, and logs the fault, which is a sentence. */
extern void flash_discard_file(const FlashImageId *id, FlashImageFile *file, Oid index,
							   const char *fault);

/* The path that a segment has while it is of this kind. */
extern char *flash_file_path(const FlashImageId *id, const FlashImageFile *segment,
							 FlashFileKind kind, Oid index);

/* Makes the changes to an image's directory survive a failure of the operating system. */
extern void flash_sync_directory(const FlashImageId *id);

static inline List *
flash_list_segments(const FlashImageId *id)
{
	return flash_choose_segments(id, flash_list_files(id));
}

#endif /* FLASH_SEGMENTS_STORE_H */
