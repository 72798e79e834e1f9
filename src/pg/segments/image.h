/*
 * image.h
 *	  A backend's view of an index's image.
 *
 * The image is the set of segment files that are derived from the index's pages.  Each segment has
 * a copy of the records of one span, and a search structure over them.
 */
#ifndef FLASH_SEGMENTS_IMAGE_H
#define FLASH_SEGMENTS_IMAGE_H

#include "core/segment/segment.h"
#include "pg/segments/store.h"

typedef struct FlashMapping
{
	FlashSegmentFile file;
	FlashSegment segment;
	int references;
} FlashMapping;

/* The segments, mapped.  Their spans are consecutive from sequence number 1.  There may be none. */
typedef struct FlashImage
{
	FlashImageId id;
	int count;
	FlashMapping **mappings;
} FlashImage;

/* The image as it is now.  It stays mapped until the current memory context is reset. */
extern FlashImage flash_map_image(Relation index, const FlashMeta *meta);

/*
 * The order of an approximate search depends on the image, which may be replaced at any time.
 * Successive queries with growing OFFSETs must see one order, or they would repeat or skip rows.
 * So a search reuses the image of the backend's latest search of the same index, if that had the
 * same query and no page has been opened since.  It is then said to continue that search.  Searches
 * that continue no other are numbered from 1.
 */
typedef struct FlashContinuation
{
	uint32 query;	 /* a hash of the query's value */
	uint64 sequence; /* from the metapage */
	uint64 after;	 /* only a search with a greater number may be continued */
} FlashContinuation;

extern uint64 flash_last_search_number;

/* The image of the search that is continued, or else 'latest', which has just been mapped. */
extern FlashImage flash_continued_image(Relation index, FlashImage latest,
										const FlashContinuation *continuation);

/* The last page sequence number that the image covers. */
static inline uint64
flash_image_end(const FlashImage *image)
{
	return image->count > 0 ? image->mappings[image->count - 1]->file.span.last : 0;
}

extern uint64 flash_image_rows(const FlashImage *image);

#endif /* FLASH_SEGMENTS_IMAGE_H */
