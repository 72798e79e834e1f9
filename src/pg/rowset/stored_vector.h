/*
 * stored_vector.h
 *	  A dense vector that is left in pinned pages, for a thread to assemble, decompress and widen.
 */
#ifndef FLASH_ROWSET_STORED_VECTOR_H
#define FLASH_ROWSET_STORED_VECTOR_H

#include "core/quantize/dense.h"
#include "pg/rowset/toast_reader.h"

typedef struct FlashStoredVector
{
	const FlashToastChunk *chunks; /* the value without its header; one chunk if it is in line */
	Oid identifier;				   /* in the TOAST table, or InvalidOid if it is in line */
	uint16 count;
	bool is_compressed;
} FlashStoredVector;

/* The working space of flash_stored_numbers(). */
typedef struct FlashVectorRoom
{
	float numbers[FLASH_MAX_WIDTH];
	char assembled[FLASH_MAX_CHUNKED_SIZE + TOAST_MAX_CHUNK_SIZE];
	char decompressed[FLASH_MAX_CHUNKED_SIZE];
} FlashVectorRoom;

/* Whether threads can read a datum: it is in line or on disk, and is not compressed by LZ4. */
extern bool flash_is_plainly_stored(Datum datum);

/* Describes such a datum that is in line, with one chunk.  Its tuple must stay pinned. */
extern FlashStoredVector flash_inline_vector(Datum datum, FlashToastChunk *chunk);

/* Describes one that is out of line, from its pinned chunks. */
extern FlashStoredVector flash_toasted_vector(const FlashToastedValue *value,
											  const FlashToastChunk *chunks);

/*
 * Returns the vector's numbers, in its page or in the room, or NULL if it is damaged.  See
 * FlashColumnType for the size of an element.  This may run on a thread.
 */
extern const float *flash_stored_numbers(const FlashStoredVector *vector, uint32 dimensions,
										 size_t element_size, FlashVectorRoom *room);

#endif /* FLASH_ROWSET_STORED_VECTOR_H */
