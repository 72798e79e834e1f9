/*
 * store.h
 *	  The files of the images: a directory for each build of an index, a file for each segment.
 *
 * A segment is written under a temporary name, renamed, and never changed after that.  Any file may
 * be removed at any time.  Nothing here needs a database connection.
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
	int32 backend; /* of a temporary index; else -1 */
	uint64 build_id;
} FlashImageId;

typedef struct FlashSegmentFile
{
	FlashSpan span;
	uint64 removed; /* FlashMeta.removed when the segment was built */
	char path[FLASH_MAX_PATH];
} FlashSegmentFile;

typedef enum FlashSpaceLimit
{
	FLASH_LIMIT_DISK,	  /* the free space, or flash.max_image_size */
	FLASH_LIMIT_TEMPORARY /* temp_file_limit, for a session's temporary indexes together */
} FlashSpaceLimit;

/* The bytes by which an image may still grow, and the limit that it would then reach. */
typedef struct FlashRoom
{
	uint64 bytes;
	FlashSpaceLimit limit;
} FlashRoom;

extern FlashImageId flash_image_id(Relation index, const FlashMeta *meta);
extern char *flash_image_directory(const FlashImageId *id);
extern FlashCounters *flash_image_counters(const FlashImageId *id);

/* Lists the FlashSegmentFiles whose spans are consecutive from sequence number 1. */
extern List *flash_list_segments(const FlashImageId *id);

/* Creates a file to write a segment to, and names it.  Returns -1, with errno set, on failure. */
extern int flash_create_segment_file(const FlashImageId *id, char path[FLASH_MAX_PATH]);

/* Renames a finished file, and removes the segments that it overlaps.  Sets errno on failure. */
extern bool flash_publish_segment(const FlashImageId *id, const FlashSegmentFile *finished);

/* How much the image may still grow.  flash_directory() must exist. */
extern FlashRoom flash_image_room(const FlashImageId *id);

/* Removes the images of indexes that are gone.  Returns whether any image is left. */
extern bool flash_remove_dropped_images(void);

#endif /* FLASH_SEGMENTS_STORE_H */
