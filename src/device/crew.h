/*
 * crew.h
 *	  What the service tells the kernels about a join.
 *
 * A work-group has a crew of consecutive seekers, and takes them through the cells that any of them
 * visits.  No other work-group touches their heaps, so there are no locks.  This file is compiled
 * both as C and as OpenCL C.  Fields that end in _at are offsets in bytes.
 */
#ifndef FLASH_CREW_H
#define FLASH_CREW_H

#ifndef __OPENCL_VERSION__
#include "core/seeker.h"
#include "device/job.h"
#endif

/* A crew has no more seekers than a work-group has items.  A step takes as many rows. */
#define FLASH_CREW_WORDS (FLASH_ITEMS / 32)

/* A seeker collects the rows that clear its hurdle, until some seeker has more than this many. */
#define FLASH_PATIENCE 32
#define FLASH_MAX_PENDING (FLASH_PATIENCE + FLASH_ITEMS)

/* The seekers that one item scores against a centre. */
#define FLASH_SCORED_SEEKERS 8

typedef struct FlashJoinJob
{
	/* In the segment. */
	uint64_t rows_at;
	uint64_t cells_at;
	uint64_t pack_at;

	/* In the working space, which starts with the number of crews that have stops left. */
	uint64_t counts_at;
	uint64_t heaps_at;
	uint64_t seekers_at;
	uint64_t passed_at;
	uint64_t allowed_at; /* 0 if every row is */
	uint64_t others_at;	 /* the codes of the seekers that are not rows */
	uint64_t codes_at;	 /* of all seekers, in the form that tiles multiply */
	uint64_t scores_at;	 /* of each seeker with each centre */
	uint64_t routes_at;
	uint64_t crews_at;
	uint64_t stops_at;
	uint64_t pending_at;

	FlashScope scope;
	uint32_t rows;
	uint32_t row_size;
	uint32_t code_size;
	uint32_t units; /* of 16 bytes, in a code as tiles multiply it */
	uint32_t cells; /* 1 if the segment has none */
	uint32_t count;
	uint32_t crew_size;
	uint32_t round;
	uint32_t budget; /* for one launch: the tiles of 32 seekers that a crew may multiply */
	uint32_t padding;
} FlashJoinJob;

static_assert(sizeof(FlashJoinJob) == 232, "FlashJoinJob is read by kernels");

/* How far a crew has come in a round. */
typedef struct FlashCrew
{
	uint32_t stops;
	uint32_t stop;
	uint32_t rows; /* of that stop */
} FlashCrew;

typedef struct FlashStop
{
	uint32_t first_row;
	uint32_t end_row;
	uint32_t visitors[FLASH_CREW_WORDS];
} FlashStop;

typedef struct FlashPending
{
	uint32_t row;
	int score;
} FlashPending;

#endif /* FLASH_CREW_H */
