/*
 * block_join.h
 *	  Puts a stream of questions to all pieces of a corpus, a block at a time.
 */
#ifndef FLASH_JOIN_BLOCK_JOIN_H
#define FLASH_JOIN_BLOCK_JOIN_H

#include "pg/join/join_input.h"

/* Where a row is in the corpus. */
typedef struct FlashLocation
{
	uint32 segment;
	uint32 position;
} FlashLocation;

/* A row of the corpus, or a value from elsewhere. */
typedef struct FlashBatchQuery
{
	const FlashHash *hash;
	uint32 row;				/* FLASH_NO_ROW for a value */
	FlashLocation location; /* of a row */
	Datum value;			/* of a value */
	NullableDatum id;		/* of a value: whatever the supplier knows it by */

	double limit; /* farther rows are of no use; a consumer may lower it */
	double seen;  /* the frontier when this piece was last asked, or minus infinity */
} FlashBatchQuery;

/* One piece's answer to one question. */
typedef struct FlashBlockReply
{
	FlashBatchQuery *query;
	uint32 number; /* the question's, in its block */
	FlashInnerSegment *inner;
	const FlashMatch *matches;
	size_t count;
	double frontier; /* infinite if the piece has no more */
} FlashBlockReply;

/*
 * Writes up to 'most' questions, all but their limits, and returns how many; 0 only at the end. The
 * current memory context lasts as long as they are needed.
 */
typedef struct FlashQueryStream FlashQueryStream;
struct FlashQueryStream
{
	uint32 (*next)(FlashQueryStream *stream, FlashJoinInput *input, FlashBatchQuery *queries,
				   uint32 most);
};

typedef struct FlashBlockJoin FlashBlockJoin;
struct FlashBlockJoin
{
	FlashJoinInput *input;
	uint32 wanted; /* of each piece, at first */
	uint32 kept;   /* as in FlashJoin */

	/* Asks a row only about the rows after it, in the order of places. */
	bool looks_ahead;

	/* The bytes that the consumer needs for each question of a block. */
	size_t query_size;

	/* Unless NULL, sees all replies of a join first.  Only this can deal with presumed rows. */
	void (*rerank)(FlashBlockJoin *block_join, const FlashBlockReply *replies, uint32 count);

	/* Returns false to have the piece asked again, for more rows.  It is aimed at a question's row.
	 */
	bool (*consume)(FlashBlockJoin *block_join, const FlashBlockReply *reply);

	/* Unless NULL, called when a block has been to all pieces, before the next goes to any. */
	void (*end_block)(FlashBlockJoin *block_join, const FlashBatchQuery *queries, uint32 count);
};

/* The most questions in a block. */
extern uint32 flash_block_join_block_size(const FlashBlockJoin *block_join);

extern void flash_block_join_run(FlashBlockJoin *block_join, FlashQueryStream *stream);

/* Supplies the rows that are sources, in the order of their places. */
extern FlashQueryStream *flash_source_stream(void);

/* For a supplier of rows. */
extern FlashBatchQuery flash_row_query(FlashJoinInput *input, FlashLocation location);

#endif /* FLASH_JOIN_BLOCK_JOIN_H */
