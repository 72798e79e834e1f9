/*
 * join_args.h
 *	  What the service tells the kernels about a join.
 *
 * Each round lists the visitors of every cell.  A stop is a tile's worth of those with some of the
 * cell's rows, and a crew is a work-group that takes one stop after another.  It notes in its own
 * log the few scores that clear their hurdles.  After each launch the notes are filed in their
 * seekers' inboxes, and each seeker moves its inbox to its heap.  So there are no locks.
 *
 * This file is compiled both as C and as OpenCL C.  Fields that end in _at are offsets in bytes.
 */
#ifndef FLASH_PROTOCOL_JOIN_ARGS_H
#define FLASH_PROTOCOL_JOIN_ARGS_H

#ifndef __OPENCL_VERSION__
#include "core/join/probe_round.h"
#include "device/protocol/search_args.h"
#endif

#define FLASH_JOIN_GROUP_SIZE 128

/* A tile has this many rows and seekers, on a device of an NVIDIA compute capability or of 0. */
#define FLASH_TILE_SIDE(capability) ((capability) >= 80 ? 128U : 64U)

/* So many items look for the first cells of one seeker. */
#define FLASH_PROBE_ITEMS 16
#define FLASH_PROBE_QUERIES (FLASH_WORK_GROUP_SIZE / FLASH_PROBE_ITEMS)

typedef struct FlashJoinJob
{
	/* In the segment. */
	uint64_t rows_at;
	uint64_t cells_at;
	uint64_t pack_at;

	/* In the working space, which starts with a FlashJoinProgress. */
	uint64_t cell_counts_at; /* how many visitors each cell has */
	uint64_t groups_at;
	uint64_t queued_at; /* how many finds were offered to each inbox */
	uint64_t counts_at;
	uint64_t heaps_at;
	uint64_t others_at; /* the codes of the seekers that are not rows */
	uint64_t queries_at;
	uint64_t passed_at;
	uint64_t allowed_at; /* 0 if every row is */
	uint64_t codes_at;	 /* of all seekers and then all centres, in the form that tiles multiply */
	uint64_t thresholds_at;
	uint64_t plans_at;
	uint64_t scores_at;		  /* for each cell, those of its centre with all seekers */
	uint64_t cell_queries_at; /* for each of several cells, with room for all seekers */
	uint64_t runs_at;
	uint64_t logs_at;
	uint64_t queues_at;

	FlashJoinParams params;
	uint32_t rows;
	uint32_t row_size;
	uint32_t code_size;
	uint32_t units; /* of 16 bytes, in a code as tiles multiply it */
	uint32_t cells; /* 1 if the segment has none */
	uint32_t count;
	uint32_t run_rows; /* the most that a stop has */
	uint32_t log_room;
	uint32_t queue_room;
	uint32_t budget; /* the tiles that a crew may multiply in one launch */

	/* A round has laps, each of which takes these rows of every cell, counted from its first. */
	uint32_t round;
	uint32_t phase_start;
	uint32_t phase_end;
	uint32_t padding;
} FlashJoinJob;

static_assert(sizeof(FlashJoinJob) == 216 + sizeof(FlashJoinParams),
			  "FlashJoinJob is read by kernels");

typedef struct FlashJoinProgress
{
	/* Of a launch: whether some crew ran out of budget, ran out of log, or has notes left. */
	uint32_t is_spent;
	uint32_t is_full;
	uint32_t has_leftovers;

	/* Of a lap. */
	uint32_t runs;
	uint32_t taken;
} FlashJoinProgress;

typedef struct FlashTileRun
{
	uint32_t first_row;
	uint32_t end_row;
	uint32_t first_entry; /* among those of all cells */
	uint32_t query_count;
} FlashTileRun;

/* What a crew keeps from one launch to the next. */
typedef struct FlashJoinGroup
{
	FlashTileRun run; /* the rest of it */
	uint32_t hits;
	uint32_t has_leftovers; /* notes for which an inbox had no room */
} FlashJoinGroup;

typedef struct FlashJoinHit
{
	uint32_t query; /* UINT32_MAX once it has been filed */
	uint32_t row;
	int score;
} FlashJoinHit;

#endif /* FLASH_PROTOCOL_JOIN_ARGS_H */
