/*
 * join_args.h
 *	  The arguments and working space of a join's kernels.
 *
 * In each round (core/join/probe_round.h), kernels list the queries that probe each cell.  That
 * work is cut into runs.  A run is up to FLASH_TILE_SIDE of those queries and a range of the cell's
 * rows, and a work-group scores it one square tile at a time.
 *
 * The few scores that reach their thresholds are hits, which a work-group appends to its own log.
 * After each launch, one kernel turns the hits into candidates in the queries' queues, and another
 * merges each query's queue into its heap.  So nothing needs a lock.  In a checked join, a kernel
 * between those two raises the candidates' keys to those of their features.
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

/* The rows and the queries in a tile, given NVIDIA's compute capability, or 0 on other devices. */
#define FLASH_TILE_SIDE(capability) ((capability) >= 80 ? 128U : 64U)

/* This many work-items share the search for one query's first cells. */
#define FLASH_PROBE_ITEMS 16
#define FLASH_PROBE_QUERIES (FLASH_WORK_GROUP_SIZE / FLASH_PROBE_ITEMS)

/* Longer values would hold up the device, so the host has to check them. */
#define FLASH_MAX_CHECKED_FEATURES 16384

typedef struct FlashJoinJob
{
	/* In the segment. */
	uint64_t rows_at;
	uint64_t cells_at;
	uint64_t pack_at;
	uint64_t features_at;
	uint64_t features_size;

	/* In the working space, which starts with a FlashJoinProgress. */
	uint64_t cell_counts_at; /* how many queries probe each cell */
	uint64_t groups_at;
	uint64_t queued_at; /* how many candidates were offered to each queue */
	uint64_t counts_at;
	uint64_t heaps_at;
	uint64_t others_at;			/* the codes of the queries that are not rows */
	uint64_t other_features_at; /* as in FlashJoinSizes */
	uint64_t other_features_size;
	uint64_t queries_at;
	uint64_t passed_at;
	uint64_t allowed_at; /* 0 if every row is allowed */
	uint64_t codes_at;	 /* of all queries, then all centroids, as tiles multiply them */
	uint64_t thresholds_at;
	uint64_t plans_at;
	uint64_t scores_at;		  /* for each cell, its centroid's score with each query */
	uint64_t cell_queries_at; /* for each cell, a list with room for all queries */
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
	uint32_t run_rows; /* the most rows in a run */
	uint32_t log_room;
	uint32_t queue_room;
	uint32_t budget; /* the tiles that a work-group may score in one launch */

	uint32_t is_checked;
	uint32_t mean_features; /* of a row */
	float rounding;			/* as in FlashQuery */

	/* A round has phases.  Each covers this range of every cell's rows, counted from its first. */
	uint32_t round;
	uint32_t phase_start;
	uint32_t phase_end;
} FlashJoinJob;

static_assert(sizeof(FlashJoinJob) == 256 + sizeof(FlashJoinParams),
			  "FlashJoinJob is read by kernels");

/* A few queries may have most of the candidates, so work-groups check a queue in shares. */
#define FLASH_CHECK_SHARE 32U
#define FLASH_QUEUE_SHARES(job) (((job).queue_room + FLASH_CHECK_SHARE - 1) / FLASH_CHECK_SHARE)
#define FLASH_ALL_SHARES(job) ((job).count * FLASH_QUEUE_SHARES(job))

typedef struct FlashJoinProgress
{
	/* Of a launch: whether some work-group used up its budget, filled its log, or has hits left. */
	uint32_t is_spent;
	uint32_t is_full;
	uint32_t has_leftovers;

	/* The shares that have been taken for checking since then.  It may exceed their number. */
	uint32_t checked;

	/* Of a phase: the number of runs, and of those that work-groups have taken. */
	uint32_t runs;
	uint32_t taken;
} FlashJoinProgress;

typedef struct FlashTileRun
{
	uint32_t first_row;
	uint32_t end_row;
	uint32_t first_entry; /* of its queries, in the lists at cell_queries_at */
	uint32_t query_count;
} FlashTileRun;

/* What a work-group keeps from one launch to the next. */
typedef struct FlashJoinGroup
{
	FlashTileRun run; /* the part of its run that is still to do */
	uint32_t hits;
	uint32_t has_leftovers; /* whether some hits found their queue full */
} FlashJoinGroup;

typedef struct FlashJoinHit
{
	uint32_t query; /* UINT32_MAX once the hit has been dealt with */
	uint32_t row;
	int score;
} FlashJoinHit;

#endif /* FLASH_PROTOCOL_JOIN_ARGS_H */
