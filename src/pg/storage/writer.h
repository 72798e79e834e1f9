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

/* The caller sets the first three, and zeroes the rest. */
typedef struct FlashWriter
{
	Relation index;
	FlashMeta *meta;  /* the caller's copy, in which the writer notes a turn to LSH tables */
	double unseen;	  /* as for flash_add_tally() */
	uint64 records;	  /* the number of rows written to the index */
	uint64 last_slot; /* of the last record written to the index */
	int count;		  /* the number of pages that are waiting to be written */
	PGAlignedBlock pages[FLASH_RUN_PAGES];
} FlashWriter;

extern void flash_write_record(FlashWriter *writer, FlashRecord *record, size_t size);

/* A FlashPartSink.  The slot that it returns stands for the real one, which is not yet known. */
extern uint64 flash_write_part(void *writer, FlashRecord *part, size_t size);

/* Writes and logs the pages that are waiting. */
extern void flash_flush_pages(FlashWriter *writer);

/* Copies a page to a block, which may be P_NEW. */
extern void flash_write_page(Relation index, ForkNumber fork, BlockNumber block,
							 const PGAlignedBlock *page);

/* Locks the metapage exclusively and marks it dirty.  The caller releases the buffer. */
extern FlashMetaPage *flash_lock_new_metapage(Relation index, Buffer *buffer);

#endif /* FLASH_STORAGE_WRITER_H */
