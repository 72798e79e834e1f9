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

#include "pg/common/compat.h"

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

/* An out-of-line value of the reader's table, and where its chunks are. */
typedef struct FlashToastedValue
{
	varatt_external pointer;
	uint32 count; /* of its chunks; 0 if the index does not have as many as the pointer says */
	ItemPointer tids;
} FlashToastedValue;

/* The number of chunks that an on-disk TOAST pointer has, or 0 if the reader cannot read them. */
extern uint32 flash_count_chunks(const FlashToastReader *reader, const varatt_external *pointer);

/*
 * Looks values up in the index, which is quickest if their identifiers lie close together.  Those
 * must ascend.  Each value has the count that the function above gives, and room for so many TIDs.
 */
extern void flash_find_chunks(FlashToastReader *reader, FlashToastedValue *values, size_t count);

/* Prefetches what the next function will read. */
extern void flash_prefetch_chunks(const FlashToastReader *reader, const FlashToastedValue *value);

/* Lists a value's chunks, and pins their pages.  Returns false if one has the wrong size. */
extern bool flash_pin_chunks(const FlashToastReader *reader, const FlashToastedValue *value,
							 FlashToastChunk *chunks);
extern void flash_unpin_chunks(const FlashToastChunk *chunks, size_t count);

/*
 * Copies chunks end to end, and returns their size.  Returns 0 if they are not those of the value
 * with this identifier.  This may run on a thread.
 */
extern size_t flash_copy_chunks(const FlashToastChunk *chunks, size_t count, Oid value, char *copy);

/* As PG_DETOAST_DATUM(), for an on-disk TOAST pointer. */
extern Datum flash_read_toasted(FlashToastReader *reader, Datum datum);

#endif /* FLASH_ROWSET_TOAST_READER_H */
