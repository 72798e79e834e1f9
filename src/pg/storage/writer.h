/*
 * writer.h
 *	  Appends one process's records to a new index, a run of pages at a time.
 *
 * The metapage is all that the processes of a build share.  No one else can see the index yet, so
 * changes to the metapage are not logged: the leader does that at the end.
 */
#ifndef FLASH_STORAGE_WRITER_H
#define FLASH_STORAGE_WRITER_H

#include "pg/storage/page.h"

#define FLASH_RUN_PAGES 32

/* The caller sets the index, and zeroes the rest. */
typedef struct FlashWriter
{
	Relation index;
	uint64 records; /* the number written to the index */
	int count;		/* the number of pages that are waiting to be written */
	PGAlignedBlock pages[FLASH_RUN_PAGES];
} FlashWriter;

extern void flash_write_record(FlashWriter *writer, FlashRecord *record, size_t size);

/* Writes and logs the pages that are waiting. */
extern void flash_flush_pages(FlashWriter *writer);

/* Copies a page to a block, which may be P_NEW. */
extern void flash_write_page(Relation index, ForkNumber fork, BlockNumber block,
							 const PGAlignedBlock *page);

/* Locks the metapage exclusively and marks it dirty.  The caller releases the buffer. */
extern FlashMetaPage *flash_lock_new_metapage(Relation index, Buffer *buffer);

#endif /* FLASH_STORAGE_WRITER_H */
