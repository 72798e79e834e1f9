/*
 * compaction_plan.h
 *	  What an image costs its searches, what a new segment would cost, and which one is due.
 *
 * Nothing here reads a page, takes a lock or changes anything.  The unit of all costs is the time
 * to search one page of records, which is about a microsecond.
 */
#ifndef FLASH_COMPACTION_COMPACTION_PLAN_H
#define FLASH_COMPACTION_COMPACTION_PLAN_H

#include "core/structure/progress.h"
#include "pg/segments/image.h"

/* The segments at later positions in an image share the last of these. */
#define FLASH_MERGE_POSITIONS 7

/* The work that compaction would have spared one search, or all searches since it was last done. */
typedef struct FlashWaste
{
	uint64 pages;						  /* in reading the index's pages */
	uint64 merges[FLASH_MERGE_POSITIONS]; /* because the segments from there on are not merged */
} FlashWaste;

/* Who would do a job.  That decides how much waste it takes for the job to be due. */
typedef enum FlashCompactor
{
	FLASH_BY_WORKER,
	FLASH_BY_VACUUM, /* which merges only to drop deleted rows */
	FLASH_BY_SCAN,	 /* whose query has to wait for it */
	FLASH_BY_COMMAND /* that has asked for a complete image */
} FlashCompactor;

typedef struct FlashCompactionInput
{
	FlashCompactor compactor;
	FlashMeta meta;
	FlashImage image;
	FlashWaste waste; /* accumulated */
	int kept;		  /* so many of the first segments must not be replaced */
	uint64 max_cost;  /* no job may cost more */
} FlashCompactionInput;

/* The building of one segment. */
typedef struct FlashCompactionJob
{
	FlashSpan span;
	int position; /* in the image; it replaces the segments from there on */
	uint64 cost;  /* 0 if there is no job */
} FlashCompactionJob;

/* What one search of the image wastes. */
extern FlashWaste flash_search_waste(const FlashImage *image, const FlashMeta *meta);

/* The cost of a step that has scanned cells of a segment. */
extern uint64 flash_step_cost(const FlashSegment *segment, const FlashStep *step);

/* The job that is due for the pages beyond the image, with any due merge that adds little to it. */
extern FlashCompactionJob flash_plan_extension(const FlashCompactionInput *input);

/* The largest merge that is due. */
extern FlashCompactionJob flash_plan_merge(const FlashCompactionInput *input);

/* The cost of flash_update_deletions() if that is due, or else 0. */
extern uint64 flash_plan_deletions(const FlashCompactionInput *input);

/* Whether the pages that arrive during a job would slow searches, unless they get a segment. */
extern bool flash_job_is_long(const FlashCompactionJob *job, const FlashMeta *meta);

#endif /* FLASH_COMPACTION_COMPACTION_PLAN_H */
