/*
 * segment_search.h
 *	  Searches one segment ever more widely, for a caller that does not know how many rows it needs.
 *
 * The search starts in the tables, if there are any.  While those may have missed a row that the
 * caller needs, it probes more, and in the end it scans the signatures: all, or those of the nearer
 * cells.  The few rows that pass a narrow filter are refined instead.  It ends when it has offered
 * every row.  A row may be offered more than once.
 *
 * In an exact search only a scan of all cells moves the frontier.  The tables or the nearest cells
 * are still asked first, since a caller that wants any row within a radius may need no more.
 */
#ifndef FLASH_SEARCH_SEGMENT_SEARCH_H
#define FLASH_SEARCH_SEGMENT_SEARCH_H

#include "core/ivf/ivf_probe.h"
#include "core/lsh/lsh_recall.h"

/* How far a source of candidates has come. */
typedef struct FlashProgress
{
	float frontier; /* rows with smaller keys have been offered, at the query's recall */
	float cutoff;	/* the key at which the last answer was cut off */
	size_t first_wanted;
	size_t growth;	/* of that, from one answer to the next */
	size_t wanted;	/* the most rows that the last answer could have; 0 before the first */
	bool exhausted; /* every row has been offered */
} FlashProgress;

extern FlashProgress flash_no_progress(const FlashQuery *query);

/* How far the caller wants a frontier to move. */
typedef struct FlashGoal
{
	float needed; /* infinite if the caller needs more rows, whatever their keys */
	float
		enough; /* rows with greater keys are of no use yet; ignored if that is less than needed */
} FlashGoal;

/* The expert settings. */
typedef struct FlashSearchOptions
{
	uint32_t probes; /* probe so many buckets a table, or cells, and trust the result, unless 0 */
	FlashSelection selection;
} FlashSearchOptions;

typedef enum FlashStage
{
	FLASH_STAGE_NONE,  /* the frontier moved, on the strength of an earlier answer */
	FLASH_STAGE_CHECK, /* this and the next are the host's */
	FLASH_STAGE_PAGES,
	FLASH_STAGE_TABLES,
	FLASH_STAGE_SCAN,
	FLASH_STAGE_FILTER,
	FLASH_STAGE_PREPARE, /* these two are the host's too */
	FLASH_STAGE_STOP
} FlashStage;

/* What one step did. */
typedef struct FlashStep
{
	FlashStage stage;
	bool on_device;
	uint32_t buckets;
	size_t rows; /* in those */
} FlashStep;

typedef struct FlashSegmentSearch
{
	const FlashSegment *segment;
	const FlashQuery *query;
	FlashSearchOptions tactics;
	FlashProgress progress;
	FlashStep last;

	FlashRangeFilter *range_filter;

	bool scanning;
	FlashIvfProbe ivf_probe;

	FlashTableKeys *spelling; /* set once the tables have been tried */
	float *flips;
	FlashProbing probing;
	uint32_t shortlist;
	uint32_t cut;
} FlashSegmentSearch;

extern void flash_segment_search_init(FlashSegmentSearch *segment_search,
									  const FlashSegment *segment, const FlashQuery *query,
									  FlashSearchOptions tactics);

/*
 * Takes one step toward the goal: moves the frontier, or offers rows in 'found', or both.  If there
 * is an array of candidates, the caller frees it.
 */
extern void flash_segment_search_next(FlashSegmentSearch *segment_search, FlashGoal goal,
									  const FlashResources *resources, FlashTopK *found);

/* For a source that looks at all its 'rows': prepares the next answer, and takes note of it. */
extern void flash_progress_ask(FlashProgress *progress, FlashGoal goal, size_t rows,
							   FlashTopK *found);
extern void flash_progress_note(FlashProgress *progress, const FlashTopK *found);

#endif /* FLASH_SEARCH_SEGMENT_SEARCH_H */
