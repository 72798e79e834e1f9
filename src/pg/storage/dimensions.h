/*
 * dimensions.h
 *	  Decides which dimensions an index accepts, and changes those in its metapage.
 *
 * All records of an index have the dimensions in its metapage.  A new value must match them only
 * while the index has a live row with a value.  Otherwise it must match the option "dimensions", if
 * that is set.  A row counts as live unless its transaction has aborted, or it has been pruned from
 * the table.
 *
 * These functions read the table, so the caller must not have a page locked.
 */
#ifndef FLASH_STORAGE_DIMENSIONS_H
#define FLASH_STORAGE_DIMENSIONS_H

#include "pg/storage/page.h"

/* Whether any row with a value is live.  Reads the pages until it finds one. */
extern bool flash_has_live_values(Relation index, const FlashMeta *meta);

/* The shape that a new value must have.  Its dimensions are 0 if any will do. */
extern FlashShape flash_required_shape(Relation index, const FlashMeta *meta);

/*
 * Raises an error unless the index can be searched for this value.  Returns false if the metapage
 * has other dimensions or none: then no snapshot that was taken earlier sees a row with a value.
 */
extern bool flash_check_query(Relation index, const FlashMeta *meta, const FlashValue *value);

/*
 * Zeroes the dimensions in a copy of the metapage if a value need not match them.  This is for
 * callers that have not seen their queries yet, and so cannot use flash_check_query().
 */
extern void flash_ignore_dead_dimensions(Relation index, FlashMeta *meta);

/*
 * Raises an error unless the value can be inserted, and returns a metapage with its dimensions.
 * Another inserter may change them again until the value's record is in place.
 */
extern FlashMeta flash_admit_value(Relation index, const FlashValue *value);

#endif /* FLASH_STORAGE_DIMENSIONS_H */
