/*
 * walk_args.h
 *	  The structs through which the service describes random walks to the kernels.
 *
 * This file is compiled both as C and as OpenCL C.  Fields that end in _at are offsets in bytes.  A
 * group is a group of start nodes, as in flash_pagerank_from(), and not a work-group.
 */
#ifndef FLASH_PROTOCOL_WALK_ARGS_H
#define FLASH_PROTOCOL_WALK_ARGS_H

#ifndef __OPENCL_VERSION__
#include "core/pagerank/walk_step.h"
#endif

/*
 * Nodes are ranked by a 12-byte key: the node's visits, followed by the number of nodes after it,
 * which breaks ties.  The threshold is the key of the last node wanted.  A radix select finds it
 * one byte at a time.
 */
#define FLASH_TIE_BYTES 4
#define FLASH_BYTE_VALUES 256

/* The state of one group of a round.  It starts as zeros. */
typedef struct FlashWalkGroup
{
	uint32_t total_low;
	uint32_t total_high;
	uint64_t threshold_visits; /* the bytes of the threshold that are known so far */
	uint32_t threshold_after;
	uint32_t above; /* the nodes that are known to be above the threshold */
} FlashWalkGroup;

/* The start of the working space.  A FlashWalkGroup follows for each group of the round. */
typedef struct FlashWalkProgress
{
	uint32_t unfinished; /* whether any walker has walks left */
	uint32_t found;
} FlashWalkProgress;

typedef struct FlashWalkJob
{
	FlashWalkTerms terms;

	/* The graph, as it was in the message. */
	uint64_t group_ids_at;
	uint64_t edges_at;
	uint64_t starts_at;

	/* These have a part for each group of the round. */
	uint64_t histograms_at; /* of one byte of the nodes' keys */
	uint64_t lows_at;		/* the two halves of each node's visits */
	uint64_t highs_at;
	uint64_t walkers_at;

	uint64_t found_at;

	uint32_t first_group; /* of the round */
	uint32_t top;
	uint32_t budget;	 /* the visits that a walker makes in one launch */
	uint32_t is_resumed; /* whether the walkers continue from an earlier launch */
	uint32_t byte;
	uint32_t has_highs; /* whether any node may have 2^32 visits */
} FlashWalkJob;

#endif /* FLASH_PROTOCOL_WALK_ARGS_H */
