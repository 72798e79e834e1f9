/*
 * search_args.h
 *	  The structs through which the service describes a search to the kernels.
 *
 * This file is compiled both as C and as OpenCL C.  Fields that end in _at are offsets in bytes.
 */
#ifndef FLASH_PROTOCOL_SEARCH_ARGS_H
#define FLASH_PROTOCOL_SEARCH_ARGS_H

#ifndef __OPENCL_VERSION__
#include "core/segment/segment.h"
#endif

/* The work-items in a work-group: of most kernels, and of the one that hashes dense vectors. */
#define FLASH_WORK_GROUP_SIZE 256
#define FLASH_HASH_GROUP_SIZE 64

/* The rows that one work-group assigns to their cells. */
#define FLASH_ASSIGN_ROWS 16

/*
 * A sub-group is a run of consecutive work-items that work together on one code, one reservoir or
 * one block of signatures.  It is a convention of these kernels, and needs no OpenCL extension.
 */
#define FLASH_SUB_GROUP_SIZE 8
#define FLASH_SUB_GROUPS (FLASH_WORK_GROUP_SIZE / FLASH_SUB_GROUP_SIZE)

/* Consecutive rows of one cell that are to be scanned.  One sub-group takes each block of them. */
typedef struct FlashScanRange
{
	uint32_t first_row;
	uint32_t end_row;
	uint32_t first_block; /* the number of blocks in the ranges before it */
	float radius;		  /* the query's distance from the cell's centroid */
	float key;
} FlashScanRange;

static_assert(sizeof(FlashScanRange) == 20, "FlashScanRange is sent");

/* The rows whose scores from inverted lists one work-group keeps. */
#define FLASH_DEVICE_WINDOW 2048

/* The part of a FlashListTerm that a device needs. */
typedef struct FlashPostingRange
{
	uint32_t start;
	uint32_t end;
	uint32_t weight;
} FlashPostingRange;

static_assert(sizeof(FlashPostingRange) == 12, "FlashPostingRange is sent");

/*
 * One pass of a scan, which reads every 'step'th block, 'blocks' of them in all.  Sub-group s of
 * the job's work-group g takes the one numbered s * sub_group_pitch + g * group_pitch.  A pass
 * over inverted lists has no blocks, and a work-group for each window.
 */
typedef struct FlashScanPass
{
	uint32_t blocks;
	uint32_t step;
	uint32_t first_group; /* the job's first work-group in a launch that other jobs share */
	uint32_t groups;
	uint32_t sub_group_pitch; /* between the blocks of two sub-groups in a work-group */
	uint32_t group_pitch;
} FlashScanPass;

/* The first pass samples the scan to find a threshold.  The second reads all of it. */
#define FLASH_PASS_SAMPLE 0
#define FLASH_PASS_FULL 1

/* One search, as the kernels see it. */
typedef struct FlashJob
{
	/* In the segment. */
	uint64_t rows_at;
	uint64_t blocks_at;
	uint64_t token_rows_at;
	uint64_t tokens_at;
	uint64_t reservoirs_at;
	uint64_t entries_at;
	uint64_t postings_at;
	uint64_t norm_ranges_at;
	uint64_t columns_at;
	uint64_t column_size;
	uint64_t features_at;
	uint64_t features_size;

	/* In the input. */
	uint64_t progress_at;
	uint64_t operand_at;
	uint64_t lookup_at; /* see flash_lookup_size() */
	uint64_t range_filter_at;
	uint64_t ranges_at;
	uint64_t allowed_at; /* a word for each block of the ranges, or 0 if all rows are allowed */
	uint64_t keys_at;	 /* those of the query's features */
	uint64_t shares_at;

	/* In the scratch space. */
	uint64_t extents_at;   /* a FlashPlacedExtent for each probe */
	uint64_t gathered_at;  /* the rows that were gathered; later, those that were selected */
	uint64_t tallies_at;   /* a hash table of FlashTally */
	uint64_t unchecked_at; /* the ranks of the rows that wait for the check stage */
	uint64_t ranks_at;	   /* the list of candidates that the top-k is taken from */
	uint64_t bounds_at;	   /* the bound of each row in that list */

	/* In the output: a FlashOutcome, and then the candidates. */
	uint64_t outcome_at;

	uint64_t first_rank; /* the rows that rank lower are left out */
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
	uint32_t samples; /* the rows that a work-group refines when sampling; a power of two */
	uint32_t is_exact;
	uint32_t wanted;
	float limit;
	uint32_t probes;
	uint32_t shortlist;
	uint32_t tallies; /* a power of two, unless they are in stripes */
	uint32_t stripes; /* 0 unless the selection is lossy */
	uint32_t is_signatures_only;
	uint32_t list_terms;
	uint32_t is_checked;
	uint32_t has_weights;
	uint32_t keys;
	float rounding;
	uint32_t operand_size;
	uint32_t tokens; /* the most that the segment has room for */
	uint32_t token_centroids;
	uint32_t token_groups;
} FlashJob;

static_assert(sizeof(FlashJob) == 472, "FlashJob is read by kernels");

/* The state that one kernel leaves for the next.  All fields but the threshold start as zeros. */
typedef struct FlashJobProgress
{
	uint64_t threshold; /* no row of a greater rank is in the top-k */
	uint32_t gathered;
	uint32_t distinct;
	uint32_t selected;
	uint32_t left_out; /* the greatest count of a row that was not selected */
	uint32_t unchecked;
	uint32_t listed;
	uint32_t lost; /* the most counts that a lossy selection took from a row */
} FlashJobProgress;

/* The entries of one probed reservoir, and where they are to be gathered. */
typedef struct FlashPlacedExtent
{
	uint32_t start; /* among its table's entries */
	uint32_t count;
	uint32_t place; /* among the gathered rows */
} FlashPlacedExtent;

/* An entry of the hash table that counts how often each row was gathered. */
typedef struct FlashTally
{
	uint32_t owner; /* its row plus 1, or 0 where the place is free */
	uint32_t count;
} FlashTally;

/* The start of a job's output: the number of candidates, and the 'cut' of its FlashAnswer. */
typedef struct FlashOutcome
{
	uint32_t count;
	uint32_t cut;
} FlashOutcome;

#endif /* FLASH_PROTOCOL_SEARCH_ARGS_H */
