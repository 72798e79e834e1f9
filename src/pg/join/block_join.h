/*
 * block_join.h
 *	  Joins a stream of queries with all segments of a join's input, one block of queries at a
 *	  time.
 *
 * This is the loop that all whole-table functions share.  A consumer (nearest.c, pairs.c or
 * groups.c) gets each query's matches in each segment, and may ask for more.
 */
#ifndef FLASH_JOIN_BLOCK_JOIN_H
#define FLASH_JOIN_BLOCK_JOIN_H

#include "pg/join/join_input.h"

/* Where a row is in a join's input. */
typedef struct FlashLocation
{
	uint32 segment;
	uint32 position;
} FlashLocation;

/* A query is either a row of the input, or a value from elsewhere. */
typedef struct FlashBatchQuery
{
	const FlashHash *hash;
	const FlashFeatures *features; /* NULL unless the input has features */
	uint32 row;					   /* FLASH_NO_ROW for a value */
	FlashLocation location;		   /* of a row */
	Datum value;				   /* of a value */
	NullableDatum id;			   /* of a value: what the result calls it */

	double limit; /* farther rows are of no use; a consumer may lower it */
	double seen;  /* the frontier of this segment's previous reply, or -infinity */
} FlashBatchQuery;

/* The matches of one query in one segment. */
typedef struct FlashBlockReply
{
	FlashBatchQuery *query;
	uint32 number; /* of the query, in its block */
	FlashInnerSegment *inner;
	const FlashMatch *matches;
	size_t count;
	bool is_repeat;	 /* the matches include those of an earlier reply */
	bool is_final;	 /* their distances need no rerank; the same for all replies of a join */
	double frontier; /* the least bound of any other row; infinite if there is none */
} FlashBlockReply;

/*
 * 'next' writes up to 'most' queries, except for their limits, and returns how many.  It returns 0
 * only at the end.  The current memory context lasts as long as those queries are needed.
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
	uint32 wanted; /* the matches to ask each segment for at first */
	uint32 kept;   /* as in FlashJoin */

	/* Matches a row only with those at later locations, so that each pair is found once. */
	bool looks_ahead;

	/* The bytes that the consumer needs for each query of a block. */
	size_t query_size;

	/*
	 * If set, gets all replies of a join before 'consume' does, to rerank them together.  A
	 * segment whose positions are resolved lazily needs this.
	 */
	void (*rerank)(FlashBlockJoin *block_join, const FlashBlockReply *replies, uint32 count);

	/* Takes one reply.  Returns false to have the segment searched again, for more rows. */
	bool (*consume)(FlashBlockJoin *block_join, const FlashBlockReply *reply);

	/* If set, is called when a block is finished, before any reply for the next is delivered. */
	void (*end_block)(FlashBlockJoin *block_join, const FlashBatchQuery *queries, uint32 count);
};

/* The most queries in a block. */
extern uint32 flash_block_join_block_size(const FlashBlockJoin *block_join);

extern void flash_block_join_run(FlashBlockJoin *block_join, FlashQueryStream *stream);

/* Is called once for each source, and returns whether that is to be a query. */
typedef bool (*FlashSourceTest)(void *argument, uint32 source);

/* A stream of the rows that are sources, in the order of their locations.  'test' may be NULL. */
extern FlashQueryStream *flash_source_stream(FlashSourceTest test, void *argument);

/* Makes a query of the row at a location.  Returns the bytes that it had to copy. */
extern size_t flash_row_query(FlashJoinInput *input, FlashLocation location,
							  FlashBatchQuery *query);

/* Two blocks are under way at a time.  A stream ends a block once its queries take this much. */
static inline size_t
flash_block_memory(const FlashJoinInput *input)
{
	return input->resources.memory / 2;
}

#endif /* FLASH_JOIN_BLOCK_JOIN_H */
