/*
 * search_args.h
 *	  What the service tells the kernels about one request for an answer.
 *
 * This file is compiled both as C and as OpenCL C.  Fields that end in _at are offsets in bytes.
 */
#ifndef FLASH_PROTOCOL_SEARCH_ARGS_H
#define FLASH_PROTOCOL_SEARCH_ARGS_H

#ifndef __OPENCL_VERSION__
#include "core/segment/segment.h"
#endif

/* The items in a work-group. */
#define FLASH_WORK_GROUP_SIZE 256
#define FLASH_HASH_GROUP_SIZE 64

/* The rows that a work-group assigns. */
#define FLASH_ASSIGN_ROWS 16

/* The items that work on one code, one reservoir or one block of signatures. */
#define FLASH_SUB_GROUP_SIZE 8
#define FLASH_SUB_GROUPS (FLASH_WORK_GROUP_SIZE / FLASH_SUB_GROUP_SIZE)

/* A FlashVisit, with what a kernel cannot work out cheaply.  A team takes each block of it. */
typedef struct FlashScanRange
{
	uint32_t first_row;
	uint32_t end_row;
	uint32_t first_block; /* the blocks of the ranges before it */
	float radius;		  /* the query's distance from the cell's centre */
	float key;
} FlashScanRange;

static_assert(sizeof(FlashScanRange) == 20, "FlashScanRange is sent");

/* The blocks of a scan that one launch takes: so many, at this step from the first on. */
typedef struct FlashScanPass
{
	uint32_t blocks;
	uint32_t step;
	uint32_t first_group; /* in the launch, which other jobs share */
	uint32_t groups;
	uint32_t sub_group_pitch; /* from one of a work-group's blocks to the next */
	uint32_t group_pitch;
} FlashScanPass;

#define FLASH_PASS_SAMPLE 0
#define FLASH_PASS_FULL 1

typedef struct FlashJob
{
	/* In the segment. */
	uint64_t rows_at;
	uint64_t blocks_at;
	uint64_t reservoirs_at;
	uint64_t entries_at;
	uint64_t columns_at;
	uint64_t column_size;

	/* In the input. */
	uint64_t progress_at;
	uint64_t operand_at;
	uint64_t lookup_at; /* the lookup's entries, or the probes' keys */
	uint64_t range_filter_at;
	uint64_t ranges_at;

	/* In the scratch space. */
	uint64_t extents_at;  /* a FlashPlacedExtent for each probe */
	uint64_t gathered_at; /* the rows that were gathered; later, those that were selected */
	uint64_t tallies_at;  /* a hash table of FlashTally */
	uint64_t ranks_at;	  /* the list that the best are picked from */
	uint64_t bounds_at;	  /* the bound of each row in that list */

	/* In the output: a FlashOutcome, and then the candidates. */
	uint64_t outcome_at;

	uint64_t seed;
	uint32_t kind;
	uint32_t width;
	uint32_t rows;
	uint32_t row_size;
	uint32_t block_size;
	uint32_t table_entries;
	FlashTables tables;

	FlashTerms terms;
	FlashFastscanTerms fastscan;
	uint32_t conditions;
	uint32_t ranges;
	FlashScanPass passes[2];
	uint32_t samples; /* the rows that each work-group refines in the first; a power of two */
	uint32_t is_exact;
	uint32_t wanted;
	float limit;
	uint32_t probes;
	uint32_t shortlist;
	uint32_t tallies; /* a power of two, unless they are in stripes */
	uint32_t stripes; /* 0 unless the selection is lossy */
} FlashJob;

static_assert(sizeof(FlashJob) == 344, "FlashJob is read by kernels");

/* What one kernel leaves for the next.  It starts as zeros, but for the threshold. */
typedef struct FlashJobProgress
{
	uint64_t threshold; /* no row of a greater rank is among the best */
	uint32_t gathered;
	uint32_t distinct;
	uint32_t selected;
	uint32_t left_out; /* the greatest count of a row that was not selected */
	uint32_t listed;
	uint32_t lost; /* the most counts that a lossy selection took from a row */
} FlashJobProgress;

typedef struct FlashPlacedExtent
{
	uint32_t start; /* among its table's entries */
	uint32_t count;
	uint32_t place; /* among the gathered rows */
} FlashPlacedExtent;

typedef struct FlashTally
{
	uint32_t owner; /* its row plus 1, or 0 where the place is free */
	uint32_t count;
} FlashTally;

typedef struct FlashOutcome
{
	uint32_t count;
	uint32_t cut;
} FlashOutcome;

#endif /* FLASH_PROTOCOL_SEARCH_ARGS_H */
