/*
 * image.h
 *	  A backend's view of an index's image: its segments, mapped.
 */
#ifndef FLASH_IMAGE_H
#define FLASH_IMAGE_H

#include "core/segment.h"
#include "index/store.h"

typedef struct FlashMapping
{
	FlashSegmentFile file;
	FlashSegment segment;
	int references;
} FlashMapping;

/* The segments' spans follow one another from the first stamp on.  There may be none. */
typedef struct FlashImage
{
	FlashImageId id;
	int count;
	FlashMapping **mappings;
} FlashImage;

/* The image as it is now.  It stays mapped until the current memory context is reset. */
extern FlashImage flash_map_image(Relation index, const FlashMeta *meta);

/* The last stamp that the image covers. */
static inline uint64
flash_image_end(const FlashImage *image)
{
	return image->count > 0 ? image->mappings[image->count - 1]->file.span.last : 0;
}

extern uint64 flash_image_rows(const FlashImage *image);

#endif /* FLASH_IMAGE_H */
