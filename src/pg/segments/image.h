/*
 * image.h
 *	  A backend's view of an index's image.
 *
 * The image is the set of segment files that are derived from the index's pages.  Each segment has
 * a copy of the records of one span, and a search structure over them.
 */
#ifndef FLASH_SEGMENTS_IMAGE_H
#define FLASH_SEGMENTS_IMAGE_H

#include "pg/segments/mapping.h"

/* The segments, mapped.  Their spans are consecutive from sequence number 1.  There may be none. */
typedef struct FlashImage
{
	FlashImageId id;
	int count;
	FlashMapping **mappings;
} FlashImage;

/*
 * The image as it is now.  It stays mapped until the current memory context is reset, but may be
 * read only while the caller keeps its lock on the index.  Apart from the head of each segment, the
 * caller must flash_verify() what it reads.
 */
extern FlashImage flash_map_image(Relation index, const FlashMeta *meta);

/* The same, for a caller that reads much of the image.  It ends before any damaged segment. */
extern FlashImage flash_map_verified_image(Relation index, const FlashMeta *meta);

/*
 * Must be called before the index is changed.  It discards the files that are newer than the pages,
 * which changes could make look as if they described them.  Only a backend's first call does work.
 */
extern void flash_check_image_files(Relation index, const FlashMeta *meta);

/*
 * The order of an approximate search depends on the image, which may be replaced at any time.
 * Successive queries with growing OFFSETs must see one order, or they would repeat or skip rows.
 * So a search reuses the image of the backend's latest search of the same index, if that had the
 * same query and no page has been opened since.  It is then said to continue that search.  Searches
 * that continue no other are numbered from 1.  Replaced segments are kept for this for a minute
 * after their last use, unless their space is needed.
 */
typedef struct FlashContinuation
{
	uint32 query;	 /* a hash of the query's value */
	uint64 sequence; /* from the metapage */
	uint64 after;	 /* only a search with a greater number may be continued */
} FlashContinuation;

extern uint64 flash_last_search_number;

/* The image of the search that is continued, or else 'latest', which has just been mapped. */
extern FlashImage flash_continued_image(Relation index, const FlashMeta *meta, FlashImage latest,
										const FlashContinuation *continuation);

/* The last page sequence number that the image covers. */
static inline uint64
flash_image_end(const FlashImage *image)
{
	return image->count > 0 ? image->mappings[image->count - 1]->file.span.last : 0;
}

extern uint64 flash_image_rows(const FlashImage *image);

#endif /* FLASH_SEGMENTS_IMAGE_H */
