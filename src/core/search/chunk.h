/*
 * chunk.h
 *	  Cuts a segment that is too large for a device into chunks, and merges the chunks' answers.
 *
 * To a device, a chunk is much like a segment.  It has a range of the rows, all the cells, of which
 * many may be empty, and the rows' places in each filter column.  It has no tables, features or
 * directories.  On the host it is only a view, which the CPU cannot search.  A segment whose
 * hashes are features has no chunks.
 *
 * The chunks for scans have only the rows' signatures, if the kind of value has any, and the host
 * refines the rows that pass.  Signatures are a small part of a segment, so one such chunk usually
 * covers all rows.  Joins need the codes.
 */
#ifndef FLASH_SEARCH_CHUNK_H
#define FLASH_SEARCH_CHUNK_H

#include "core/structure/request.h"

/* In a chunk's name, this follows the segment's. */
#define FLASH_CHUNK_MARK '#'
#define FLASH_CHUNK_NAME_SIZE 256

/* How a segment is divided. */
typedef struct FlashChunking
{
	uint32_t rows; /* the most in one chunk, or 0 if the segment is whole */
	bool is_signatures_only;
} FlashChunking;

/* A chunk points into itself, so it must not be copied. */
typedef struct FlashChunk
{
	FlashSegment view; /* the chunk's name, header and layout, with the segment's centroids */
	FlashSegmentHeader header;
	char name[FLASH_CHUNK_NAME_SIZE];
	const FlashSegment *whole;
	uint32_t first_row;
	bool is_signatures_only;
} FlashChunk;

/* The layout of a chunk that has all the rows that a header states. */
extern FlashLayout flash_chunk_layout(const FlashSegmentHeader *header, bool is_signatures_only);

/* The bytes that a filter column takes in a chunk. */
static inline size_t
flash_chunk_column_size(const FlashLayout *layout)
{
	return layout->column_rows * sizeof(uint32_t);
}

/* Makes chunks of whole blocks, as large as 'size' bytes allow.  If none fits, they have 0 rows. */
extern FlashChunking flash_plan_chunks(const FlashSegmentHeader *header, size_t size,
									   bool is_signatures_only);

extern void flash_chunk_open(FlashChunk *chunk, const FlashSegment *whole, uint32_t first_row,
							 FlashChunking chunking);

/* The chunk whose view this is, or NULL. */
extern const FlashChunk *flash_segment_chunk(const FlashSegment *segment);

/*
 * Gives a part of the chunk's bytes, and verifies what it copies.  If that fails, it sets
 * 'damaged_at' to an offset in the segment that is less than 'size' bytes before the damage.  May
 * run on a thread.
 */
extern bool flash_chunk_read(const FlashChunk *chunk, size_t offset, size_t size, char *bytes,
							 size_t *damaged_at);

/*
 * These call a function for each chunk that has work to do.  If that returns false, so do they,
 * which leaves the work to the CPU.  The request must be a scan.  A chunk's request numbers the
 * rows from the chunk's start, but its answer has the segment's numbers.
 */
extern bool flash_answer_in_chunks(const FlashRequest *request, FlashAnswer *answer,
								   FlashChunking chunking,
								   bool (*ask)(const FlashRequest *request, FlashAnswer *answer));
extern bool flash_join_in_chunks(FlashTiling *tiling, uint32_t rows,
								 bool (*join)(FlashTiling *tiling));

#endif /* FLASH_SEARCH_CHUNK_H */
