/*
 * join_input.h
 *	  A roster's rows, as segments that can be joined.
 *
 * Each row that has a value is in one piece.  A piece is a segment of some partition's image, or a
 * private one, made of rows that those lack.  All pieces have the same shape.
 */
#ifndef FLASH_JOIN_JOIN_INPUT_H
#define FLASH_JOIN_JOIN_INPUT_H

#include "pg/join/progress.h"
#include "pg/join/value_cache.h"
#include "pg/scan/search_request.h"
#include "pg/storage/page.h"

/* A row that no shared segment has. */
typedef struct FlashTempRow
{
	uint64 slot; /* 0 if it has to be hashed from the heap */
	uint32 row;
} FlashTempRow;

typedef struct FlashTempRows
{
	size_t count;
	size_t capacity;
	FlashTempRow *rows;
} FlashTempRows;

typedef struct FlashInnerSegment
{
	uint32 count;	 /* of the segment's rows */
	uint32 *rows;	 /* the roster's number for each of those, or FLASH_NO_ROW */
	uint8 *roles;	 /* of each, to spare a look at the roster */
	uint32 findable; /* how many are allowed */
	uint32 *allowed; /* as for FlashJoin */

	const FlashSegment *segment;   /* NULL if it is made anew for each use */
	const FlashTempRow *temp_rows; /* what a private one is made of */
	uint32 temp_count;

	/*
	 * NULL unless rows are presumed and none is a source.  Then this has a bit for each position
	 * whose row is set, and there are no roles.
	 */
	uint32 *known;
	uint32 leaf;
	FlashSpan span;
} FlashInnerSegment;

typedef struct FlashJoinInput
{
	FlashRowset *rowset;
	FlashSearchRequest request;
	FlashProgressSlot *progress;
	FlashResources resources;
	FlashReranker *reranker;
	FlashValueCache *values;

	FlashMeta *metas;	 /* of the leaves */
	uint32 largest_leaf; /* the leaf whose shape the pieces have */
	uint32 findable;	 /* rows that have a value and that role, or are presumed to */
	uint32 sources;		 /* likewise */
	bool is_symmetric;	 /* each row has both roles */

	uint32 segment_count;
	FlashInnerSegment *segments; /* from the most rows that are findable to the fewest */

	MemoryContext transient_context; /* has the segment that was last made anew */
	const FlashInnerSegment *transient_owner;
	const FlashSegment *transient_segment;
} FlashJoinInput;

/* Sets whether a position's row may be found.  Unless it is presumed, no join may be under way. */
extern void flash_allow_position(FlashInnerSegment *inner, uint32 position, bool allowed);

extern void flash_add_temp_row(FlashTempRows *temp_rows, uint64 slot, uint32 row);

/* Checks a detoasted value against the corpus's shape.  There must be a piece. */
extern FlashValue flash_join_input_read(const FlashJoinInput *input, Datum datum);

static inline const FlashShape *
flash_join_input_shape(const FlashJoinInput *input)
{
	return &input->metas[input->largest_leaf].shape;
}

#endif /* FLASH_JOIN_JOIN_INPUT_H */
