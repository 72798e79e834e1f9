/*
 * record.h
 *	  Makes the record of a value, and puts the features of a long one together again.
 *
 * Features that are too long for one record are cut into parts, each in a record of its own.  Those
 * are added first, and each is linked to the one before it.  The row's own record comes last, and
 * is linked to the last part.  All have the row's TID, so VACUUM removes them like any other
 * record, even if the insert that added them failed halfway.
 */
#ifndef FLASH_STORAGE_RECORD_H
#define FLASH_STORAGE_RECORD_H

#include "pg/storage/page.h"

/* Adds a part to the index, and returns its slot. */
typedef uint64 (*FlashPartSink)(void *argument, FlashRecord *part, size_t size);

/*
 * Completes a record whose TID and filter keys are set, and returns its size.  It has room for a
 * page.  'value' is NULL for a NULL.  This allocates in the current memory context.
 */
extern size_t flash_make_record(const FlashMeta *meta, const FlashValue *value, FlashRecord *record,
								FlashPartSink add_part, void *argument);

extern bool flash_is_part_size(size_t size);

/*
 * Returns the whole features of a FLASH_RECORD_LONG, in palloc'd memory.  The slot must be a copy,
 * for no page may be locked.  Returns NULL if a part is missing, as when VACUUM is removing the
 * row.
 */
extern FlashFeatures *flash_assemble_features(const FlashReader *reader, const FlashSlot *slot);

#endif /* FLASH_STORAGE_RECORD_H */
