/*
 * structure.h
 *	  The interface of a search structure: what a segment keeps so that a search can skip rows.
 *
 * A segment has one structure: learned cells (ivf/ or voronoi/), LSH tables (lsh/), inverted lists
 * (inverted/), the centroids of multi-vector rows (plaid/), or none, in which case it is scanned
 * whole ("flat").  The builder, the segment search, the choice of a device and the diagnostics all
 * reach it through a FlashStructure, which they get from registry.h.
 *
 * To add a structure, write these functions in a folder of its own, list it in registry.c, and give
 * its data a place in segment/segment.h.
 */
#ifndef FLASH_STRUCTURE_STRUCTURE_H
#define FLASH_STRUCTURE_STRUCTURE_H

#include "core/structure/builder.h"
#include "core/structure/estimate.h"
#include "core/structure/top_search.h"

typedef struct FlashStructure FlashStructure;

/* The settings flash.probes and flash.selection. */
typedef struct FlashSearchOptions
{
	uint32_t probes; /* if not 0, probe this many cells, or buckets a table, whatever the recall */
	FlashSelection selection;
} FlashSearchOptions;

/* The state of one query's search of one segment.  search/segment_search.h drives it. */
typedef struct FlashSegmentSearch
{
	const FlashSegment *segment;
	const FlashQuery *query;
	FlashAllowedRows allowed;
	uint32_t most_allowed; /* flash_most_allowed() of those */
	FlashSearchOptions options;
	FlashProgress progress;
	FlashStep last;
	bool is_direct; /* so few rows are allowed that a scan must give what refining them would */

	const FlashStructure *structure; /* the segment's own, or the flat one after that gives up */
	void *state;					 /* private to the structure; NULL before its first step */
} FlashSegmentSearch;

/*
 * The diagnostics show every structure as tables of buckets, whose rows are kept in reservoirs.
 * Learned cells are one table, with a bucket and a reservoir for each cell.  So are inverted lists.
 */
typedef struct FlashBucketCounts
{
	uint32_t tables;
	uint32_t buckets;	 /* in each table */
	uint32_t reservoirs; /* in each table; if there are fewer, consecutive buckets share one */
	uint32_t capacity;	 /* of a reservoir, or 0 if it keeps every row */
	bool is_by_feature;	 /* there is one table, in which a row has a bucket for each feature */
} FlashBucketCounts;

/* The rows of one reservoir are at the positions from 'start' up to 'start' + 'kept'. */
typedef struct FlashReservoirRows
{
	const uint32_t *rows; /* the row at each position, or NULL if positions are row numbers */
	uint32_t start;
	uint32_t kept;
	uint32_t offered;
	uint32_t shift; /* the low bits of each of 'rows' that are no part of the row's number */
} FlashReservoirRows;

/* Where a value belongs in one table, or where one of its features does. */
typedef struct FlashValueBucket
{
	uint32_t bucket;
	bool has_key;
	uint64_t key;
} FlashValueBucket;

#define FLASH_NO_BUCKET UINT32_MAX

struct FlashStructure
{
	/* Whether it is learned from the rows, so that a rebuild helps when the data has drifted. */
	bool is_learned;

	/*
	 * Sizing.  'plan' sets the structure's counts in a new header, if the options and the number
	 * of rows call for it.  The segment's layout follows from those counts, and 'is_in' tests them.
	 * The flat structure needs neither.
	 */
	void (*plan)(const FlashSegmentOptions *options, FlashSegmentHeader *header);
	bool (*is_in)(const FlashSegmentHeader *header);

	/* Building.  The flat structure has nothing to build, and no builder. */
	const FlashBuilder *builder;

	/*
	 * Searching.  'next' takes one step toward the goal: it offers candidates with their bounds in
	 * 'found', or advances the frontier, or both.  It returns false instead if a flat scan would be
	 * cheaper from here on.
	 */
	bool (*next)(FlashSegmentSearch *search, FlashGoal goal, const FlashResources *resources,
				 FlashTopK *found);

	/* If not NULL, 'next' is flash_next_top(), which uses this. */
	const FlashTopMethod *top_method;

	/* Answers one of the requests that 'next' makes, on a device or on the CPU. */
	void (*answer)(const FlashRequest *request, const FlashResources *resources,
				   FlashAnswer *answer);

	/* Estimates the CPU's time for a request, as the bytes that a scan reads in the same time. */
	size_t (*cost)(const FlashRequest *request);

	/* For a planner.  NULL in a structure that sets and sparse vectors do not have. */
	FlashEstimate (*estimate)(const FlashSegmentHeader *header, FlashMetric metric, double radius);

	/* Whether refining all allowed rows is quicker.  If NULL, it is compared with a flat scan. */
	bool (*favours_direct)(FlashSegmentSearch *search);

	/* Diagnostics.  'locate' fills in one location for each table, or for each feature. */
	FlashBucketCounts (*count_buckets)(const FlashSegmentHeader *header);
	FlashReservoirRows (*read_reservoir)(const FlashSegment *segment, uint32_t table,
										 uint32_t reservoir);
	void (*locate)(const FlashSegment *segment, const FlashHash *hash, FlashValueBucket *locations);

	/*
	 * The bucket through which a row came to a shared reservoir, or FLASH_NO_BUCKET if it does not
	 * belong there.  NULL if buckets never share a reservoir.
	 */
	uint32_t (*row_bucket)(const FlashSegment *segment, uint32_t table, uint32_t reservoir,
						   uint32_t row);
};

/* Each step is one search by the structure's 'top_method'.  An exact search is left to a scan. */
extern bool flash_next_top(FlashSegmentSearch *search, FlashGoal goal,
						   const FlashResources *resources, FlashTopK *found);

/* The diagnostics of a structure whose buckets are cells, and of one that has no buckets. */
extern FlashBucketCounts flash_count_cells(const FlashSegmentHeader *header);
extern FlashReservoirRows flash_read_cell(const FlashSegment *segment, uint32_t table,
										  uint32_t cell);
extern FlashBucketCounts flash_count_one_bucket(const FlashSegmentHeader *header);
extern FlashReservoirRows flash_read_one_bucket(const FlashSegment *segment, uint32_t table,
												uint32_t reservoir);
extern void flash_locate_one_bucket(const FlashSegment *segment, const FlashHash *hash,
									FlashValueBucket *location);

#endif /* FLASH_STRUCTURE_STRUCTURE_H */
