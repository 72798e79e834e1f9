/*
 * walk_args.h
 *	  What the service tells the kernels about walks, and what they keep for each group.
 *
 * This file is compiled both as C and as OpenCL C.  Fields that end in _at are offsets in bytes.
 */
#ifndef FLASH_PROTOCOL_WALK_ARGS_H
#define FLASH_PROTOCOL_WALK_ARGS_H

#ifndef __OPENCL_VERSION__
#include "core/pagerank/walk_step.h"
#endif

/*
 * A node's standing is its visits, and then the number of nodes after it.  That of the last node
 * wanted is found a byte at a time.  The lowest bytes are those that break ties.
 */
#define FLASH_TIE_BYTES 4
#define FLASH_BYTE_VALUES 256

/* For one of the groups that are walked for at once.  It starts as zeros. */
typedef struct FlashWalkGroup
{
	uint32_t total_low;
	uint32_t total_high;
	uint64_t threshold_visits; /* the bytes of that standing that are known so far */
	uint32_t threshold_after;
	uint32_t above; /* the nodes that are known to stand higher */
} FlashWalkGroup;

/* The start of the working space.  The boards follow. */
typedef struct FlashWalkProgress
{
	uint32_t unfinished; /* whether any walker is */
	uint32_t found;
} FlashWalkProgress;

typedef struct FlashWalkJob
{
	FlashWalkTerms terms;

	/* As they were sent. */
	uint64_t group_ids_at;
	uint64_t edges_at;
	uint64_t starts_at;

	/* For each board. */
	uint64_t histograms_at; /* of one byte of the standings */
	uint64_t lows_at;		/* the two halves of each node's visits */
	uint64_t highs_at;
	uint64_t walkers_at;

	uint64_t found_at;

	uint32_t first_group; /* that of the first board */
	uint32_t top;
	uint32_t budget;	 /* the visits that a walker makes in one launch */
	uint32_t is_resumed; /* whether the walkers have set out */
	uint32_t byte;
	uint32_t has_highs; /* whether any node may have 2^32 visits */
} FlashWalkJob;

#endif /* FLASH_PROTOCOL_WALK_ARGS_H */
