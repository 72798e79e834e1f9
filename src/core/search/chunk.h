/*
 * chunk.h
 *	  Cuts a segment that is too large for a device into slabs, and merges their answers.
 *
 * To a device, a slab is a segment like any other.  It has a run of the rows, all cells, of which
 * many may be empty, and no tables.  On the host it is only a view, which the CPU cannot search.
 */
#ifndef FLASH_SEARCH_CHUNK_H
#define FLASH_SEARCH_CHUNK_H

#include "core/structure/request.h"

/* In a slab's name, this follows the segment's. */
#define FLASH_CHUNK_MARK '#'
#define FLASH_CHUNK_NAME_SIZE 256

/* It must not be copied. */
typedef struct FlashChunk
{
	FlashSegment view; /* with the slab's name, header and layout, and the segment's centres */
	FlashSegmentHeader header;
	char name[FLASH_CHUNK_NAME_SIZE];
	const FlashSegment *whole;
	uint32_t first_row;
} FlashChunk;

/* The rows of a slab of at most so many bytes: a number of whole blocks, which may be 0. */
extern uint32_t flash_chunk_rows(const FlashSegmentHeader *header, size_t size);

/* The last slab of a segment has fewer rows than it is given here. */
extern void flash_chunk_open(FlashChunk *chunk, const FlashSegment *whole, uint32_t first_row,
							 uint32_t rows);

/* The slab whose view this is, or NULL. */
extern const FlashChunk *flash_segment_chunk(const FlashSegment *segment);

/* Gives a part of the bytes that the slab would have as a segment of its own. */
extern void flash_chunk_read(const FlashChunk *chunk, size_t offset, size_t size, char *bytes);

/*
 * These have a function do the work on each slab that has any.  If that returns false, so do they,
 * and leave the work to the CPU.  The request must be a scan.
 */
extern bool flash_answer_in_chunks(const FlashRequest *request, FlashAnswer *answer, uint32_t rows,
								   bool (*ask)(const FlashRequest *request, FlashAnswer *answer));
extern bool flash_join_in_chunks(FlashTiling *tiling, uint32_t rows,
								 bool (*join)(FlashTiling *tiling));

#endif /* FLASH_SEARCH_CHUNK_H */
