/*
 * stored_vector.h
 *	  A dense vector that is left in pinned pages, for a thread to assemble, decompress and widen.
 */
#ifndef FLASH_ROWSET_STORED_VECTOR_H
#define FLASH_ROWSET_STORED_VECTOR_H

#include "core/quantize/dense.h"
#include "pg/rowset/visibility.h"

typedef struct FlashStoredVector
{
	const FlashToastChunk *chunks; /* the value without its header; one chunk if it is in line */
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

/*
 * Locates a datum of the fetcher's table, whose tuple must stay pinned.  It uses up to 'most' of
 * the chunks, which the caller unpins in the end.  Returns false if only the backend can read it.
 */
extern bool flash_locate_vector(FlashFetcher *fetcher, Datum datum, FlashToastChunk *chunks,
								int most, FlashStoredVector *vector);

/*
 * Returns the vector's numbers, in its page or in the room, or NULL if it is damaged.  See
 * FlashColumnType for the size of an element.  This may run on a thread.
 */
extern const float *flash_stored_numbers(const FlashStoredVector *vector, uint32 dimensions,
										 size_t element_size, FlashVectorRoom *room);

#endif /* FLASH_ROWSET_STORED_VECTOR_H */
