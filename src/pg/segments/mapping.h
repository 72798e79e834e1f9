/*
 * mapping.h
 *	  One segment file, as one backend has it mapped, with the rows that VACUUM has removed from it.
 */
#ifndef FLASH_SEGMENTS_MAPPING_H
#define FLASH_SEGMENTS_MAPPING_H

#include "core/segment/checksum.h"
#include "pg/segments/deletion_file.h"
#include "pg/segments/sigbus.h"

/* Tells the contents that a path has now from any that it had before. */
typedef struct FlashFileVersion
{
	uint64 inode;
	int64 changed; /* in nanoseconds */
} FlashFileVersion;

typedef struct FlashMapping
{
	FlashImageId id;
	Oid index;
	FlashImageFile file;
	FlashFileVersion version;
	FlashSegment segment;
	FlashVerifier verifier;
	FlashGuard *guard;
	FlashDeletions deletions; /* may be replaced by later ones while a search is running */
	int references;
	int searches; /* those references that are in use */
} FlashMapping;

/*
 * Maps a file if it can be trusted, in memory that lasts until the last reference is released.
 * Otherwise returns NULL.  It then discards the file, unless the file is gone or resources are
 * short.
 */
extern FlashMapping *flash_map_segment(Relation index, const FlashMeta *meta,
									   const FlashImageFile *file);
extern void flash_release_mapping(FlashMapping *mapping);

/* Whether the file has been changed, renamed or removed since it was mapped. */
extern bool flash_mapping_is_outdated(const FlashMapping *mapping);

/* Takes a damaged file out of the image.  The mapping stays. */
extern void flash_discard_mapping(const FlashMapping *mapping);

/* The same for any other fault, which is a sentence for the log. */
extern void flash_discard_mapping_for(const FlashMapping *mapping, const char *fault);

/*
 * For a caller that cannot go on in the index pages: raises an error if the file has failed since
 * it was verified.  What was read before this call may then be zeros.  See sigbus.h.
 */
extern void flash_require_intact(const FlashMapping *mapping);

/* Verifies every checksum, unless a process has done so since the server started. */
extern bool flash_verify_mapping(FlashMapping *mapping, int threads);

/* Spares this backend the verification, if another process has finished it by now. */
extern void flash_adopt_verification(FlashMapping *mapping);

/* Records that the file's checksums are right, until it is changed or the server restarts. */
extern void flash_mark_verified(const FlashImageFile *file);
extern void flash_unmark_verified(const FlashImageFile *file);

/* Whether a search in this process may still read the segment that was created at this time. */
extern bool flash_is_being_searched(uint64 created);

/*
 * Whether the TIDs of the rows that are not deleted can be used without reading the index.  'meta'
 * must have been read after the snapshot was taken.
 */
static inline bool
flash_has_tids(const FlashMapping *mapping, const FlashMeta *meta)
{
	return Max(mapping->file.removed, mapping->deletions.removed) >= meta->removed;
}

static inline bool
flash_is_deleted(const FlashMapping *mapping, uint32 row)
{
	const uint32 *bitmap = mapping->deletions.bitmap;

	return bitmap != NULL && (bitmap[row / 32] >> row % 32 & 1) != 0;
}

/* VACUUM may have removed more, unless flash_has_tids(). */
static inline uint32
flash_deleted_rows(const FlashMapping *mapping)
{
	return mapping->deletions.count;
}

#endif /* FLASH_SEGMENTS_MAPPING_H */
