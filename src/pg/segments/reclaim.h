/*
 * reclaim.h
 *	  The disk space of the images: how much they take, how much more they may, and getting it back.
 *
 * Nothing here needs a database connection.
 */
#ifndef FLASH_SEGMENTS_RECLAIM_H
#define FLASH_SEGMENTS_RECLAIM_H

#include "pg/segments/store.h"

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

/* The bytes of all files of an image, or of all images.  Drafts and retired files count too. */
extern uint64 flash_image_disk_size(const FlashImageId *id);
extern uint64 flash_total_disk_size(void);

/*
 * How much an image that has a draft may still grow.  If that is less than is wanted, this first
 * frees what it can without waiting.
 */
extern FlashRoom flash_image_room(const FlashImageId *id, uint64 wanted);

/*
 * Frees the files of dropped indexes, and those retired files that no transaction can be reading.
 * On a busy index that takes several calls from the same process.  Returns whether any image is
 * left.
 */
extern bool flash_reclaim_space(void);

#endif /* FLASH_SEGMENTS_RECLAIM_H */
