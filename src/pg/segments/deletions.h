/*
 * deletions.h
 *	  Finds out which rows of an image's segments no longer have a record.
 *
 * A segment has copies of its rows' TIDs, and a TID can be reused once VACUUM has removed its
 * record.  A search that knows which rows those are can use the other copies.  Otherwise it has to
 * read each candidate's slot.
 *
 * A pass marks the rows whose records are present, rather than those that it sees removed, because
 * an earlier VACUUM may have been cancelled, or may have run on another server.
 */
#ifndef FLASH_SEGMENTS_DELETIONS_H
#define FLASH_SEGMENTS_DELETIONS_H

#include "pg/storage/page.h"

typedef struct FlashDeletionPass FlashDeletionPass;

/*
 * For a caller that reads all pages anyway.  It adds each of them, with no page locked.  'removed'
 * is a value of FlashMeta.removed such that no TID has been freed under it unless its record was
 * gone when its page was added.  A failure to write is logged.
 */
extern FlashDeletionPass *flash_deletions_begin(Relation index);
extern void flash_deletions_add_page(void *argument, BlockNumber block);
extern void flash_deletions_end(FlashDeletionPass *pass, uint64 removed);

/* Makes a pass for the segments that lack flash_has_tids().  Returns false if a write failed. */
extern bool flash_update_deletions(Relation index);

#endif /* FLASH_SEGMENTS_DELETIONS_H */
