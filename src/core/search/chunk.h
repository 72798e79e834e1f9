/*
 * chunk.h
 *	  Cuts a segment that is too large for a device into chunks, and merges the chunks' answers.
 *
 * To a device, a chunk is a segment like any other.  It has a range of the rows, all the cells, of
 * which many may be empty, and no tables or directories.  On the host it is only a view, which the
 * CPU cannot search.
 */
#ifndef FLASH_SEARCH_CHUNK_H
#define FLASH_SEARCH_CHUNK_H

#include "core/structure/request.h"

/* In a chunk's name, this follows the segment's. */
#define FLASH_CHUNK_MARK '#'
#define FLASH_CHUNK_NAME_SIZE 256

/* A chunk points into itself, so it must not be copied. */
typedef struct FlashChunk
{
	FlashSegment view; /* the chunk's name, header and layout, with the segment's centroids */
	FlashSegmentHeader header;
	char name[FLASH_CHUNK_NAME_SIZE];
	const FlashSegment *whole;
	uint32_t first_row;
} FlashChunk;

/* The most rows in a chunk of this many bytes: a number of whole blocks, which may be 0. */
extern uint32_t flash_chunk_rows(const FlashSegmentHeader *header, size_t size);

/* 'rows' is the most that a chunk has.  The last one of a segment may have fewer. */
extern void flash_chunk_open(FlashChunk *chunk, const FlashSegment *whole, uint32_t first_row,
							 uint32_t rows);

/* The chunk whose view this is, or NULL. */
extern const FlashChunk *flash_segment_chunk(const FlashSegment *segment);

/* Gives a part of the bytes that the chunk would have as a segment of its own. */
extern void flash_chunk_read(const FlashChunk *chunk, size_t offset, size_t size, char *bytes);

/*
 * These call a function for each chunk that has work to do.  If that returns false, so do they,
 * which leaves the work to the CPU.  The request must be a scan.
 */
extern bool flash_answer_in_chunks(const FlashRequest *request, FlashAnswer *answer, uint32_t rows,
								   bool (*ask)(const FlashRequest *request, FlashAnswer *answer));
extern bool flash_join_in_chunks(FlashTiling *tiling, uint32_t rows,
								 bool (*join)(FlashTiling *tiling));

#endif /* FLASH_SEARCH_CHUNK_H */
