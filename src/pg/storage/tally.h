/*
 * tally.h
 *	  Counts the values that an index has been given, and chooses its search structure from that.
 *
 * Under buckets = auto, an index of sparse vectors or sets starts with inverted lists.  If its
 * values prove long, it turns to LSH tables, and keeps those until it is built again.  The records
 * of each page are counted when the next page is opened, so that no other insert has to change the
 * metapage.
 */
#ifndef FLASH_STORAGE_TALLY_H
#define FLASH_STORAGE_TALLY_H

#include "pg/storage/page.h"

/* Values with more features than this, on average, get LSH tables. */
#define FLASH_MAX_LIST_ELEMENTS 128
#define FLASH_MAX_LIST_NONZEROS 192

/* Whether an index that turns to LSH tables goes on to store features. */
extern bool flash_would_keep_features(Relation index, const FlashMeta *meta);

/* Counts the records that a locked page has with this sequence number. */
extern FlashValueTally flash_tally_page(const FlashMeta *meta, Page page, uint64 sequence);

/*
 * Adds a count to the fields of a metapage that is locked exclusively.  Returns true if that has
 * turned the index to LSH tables.  The caller must then open a page before it unlocks the metapage,
 * unless no one else can see the index yet.
 *
 * 'unseen' is a number of further values that are assumed to be empty.  With it, a build does not
 * judge a table by its first few rows.
 */
extern bool flash_add_tally(Relation index, FlashMeta *meta, FlashValueTally tally, double unseen);

#endif /* FLASH_STORAGE_TALLY_H */
