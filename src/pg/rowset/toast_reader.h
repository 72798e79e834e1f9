/*
 * toast_reader.h
 *	  Reads many out-of-line values of one heap table.
 *
 * PostgreSQL opens the TOAST table and its index for each value, which takes as long as reading a
 * wide vector does.  A reader keeps them open.  It can also leave a value's chunks in their pages,
 * for threads to copy.  Whatever is unusual or damaged is left to PostgreSQL's own code.
 */
#ifndef FLASH_ROWSET_TOAST_READER_H
#define FLASH_ROWSET_TOAST_READER_H

#include "access/heaptoast.h"
#include "storage/buf.h"

/* The greatest size of a value that is read by chunks.  That covers all dense vectors. */
#define FLASH_MAX_CHUNKED_SIZE (68 * 1024)
#define FLASH_MAX_TOAST_CHUNKS (FLASH_MAX_CHUNKED_SIZE / TOAST_MAX_CHUNK_SIZE + 1)

typedef struct FlashToastChunk
{
	const char *data;
	uint32 size;
	Buffer pin; /* InvalidBuffer if the chunk relies on another pin */
} FlashToastChunk;

typedef struct FlashToastReader FlashToastReader;

/* The table must have a TOAST table.  The reader holds no pin between calls. */
extern FlashToastReader *flash_toast_reader_begin(Relation table);
extern void flash_toast_reader_end(FlashToastReader *reader);

/*
 * Lists the chunks of an on-disk TOAST pointer, and pins their pages.  Returns their number, or 0
 * if there are more than 'most', or if they are not as the pointer says.
 */
extern int flash_pin_chunks(FlashToastReader *reader, Datum pointer, FlashToastChunk *chunks,
							int most);
extern void flash_unpin_chunks(const FlashToastChunk *chunks, size_t count);

/* Copies chunks end to end, and returns their size.  This may run on a thread. */
extern size_t flash_copy_chunks(const FlashToastChunk *chunks, size_t count, char *copy);

/* As PG_DETOAST_DATUM(), for an on-disk TOAST pointer. */
extern Datum flash_read_toasted(FlashToastReader *reader, Datum pointer);

#endif /* FLASH_ROWSET_TOAST_READER_H */
