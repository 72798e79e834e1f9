/*
 * progress.h
 *	  How far a source of candidates has come, and how far its caller needs it to go.
 *
 * A caller that does not know how many rows it needs asks a source for its top k again and again,
 * with a growing k.  The source's frontier is the key below which it has offered every row.
 */
#ifndef FLASH_STRUCTURE_PROGRESS_H
#define FLASH_STRUCTURE_PROGRESS_H

#include "core/quantize/query.h"
#include "core/util/topk.h"

/* The factor by which k grows from one answer to the next, in an approximate search. */
#define FLASH_WANTED_GROWTH 6

/* The first k of an exact search, each of whose answers reads all signatures. */
#define FLASH_EXACT_FIRST_WANTED 32

/* The same where a large k costs little, as when a radius limits the rows that are refined. */
#define FLASH_LARGE_FIRST_WANTED 1024

/* The number of rows that are selected for refining, at first, out of probed buckets or cells. */
#define FLASH_FIRST_SHORTLIST 128

typedef struct FlashProgress
{
	float frontier;		 /* rows with smaller keys have been offered, at the query's recall */
	float cutoff;		 /* the key at which the last answer was cut off */
	size_t first_wanted; /* the least k */
	size_t most_wanted;	 /* the greatest k; see flash_segment_search_narrow() */
	size_t growth;		 /* the factor by which k grows */
	size_t wanted;		 /* the k of the last answer; 0 before the first */
	bool exhausted;		 /* every row has been offered */
} FlashProgress;

/* How far the caller wants a frontier to move. */
typedef struct FlashGoal
{
	float needed; /* infinite if the caller needs more rows, whatever their keys */
	float enough; /* greater keys are of no use yet; ignored if this is less than 'needed' */
} FlashGoal;

typedef enum FlashStage
{
	FLASH_STAGE_NONE,  /* the frontier moved, on the strength of an earlier answer */
	FLASH_STAGE_CHECK, /* this and the next are steps that the host takes */
	FLASH_STAGE_PAGES,
	FLASH_STAGE_TABLES,
	FLASH_STAGE_PARTITION,
	FLASH_STAGE_LISTS,
	FLASH_STAGE_SCAN,
	FLASH_STAGE_FILTER,
	FLASH_STAGE_PREPARE, /* these two are the host's too */
	FLASH_STAGE_STOP
} FlashStage;

/* What one step of a search did. */
typedef struct FlashStep
{
	FlashStage stage;
	bool on_device;
	uint32_t buckets; /* the buckets or cells that were read */
	size_t rows;	  /* the rows in those */
} FlashStep;

/* The progress of a source that has not been asked yet. */
extern FlashProgress flash_no_progress(const FlashQuery *query);

/* Makes the next answer fit a guess at the number of rows needed, if that is not yet reached. */
extern void flash_progress_expect(FlashProgress *progress, const FlashQuery *query, size_t rows);

/* For a source that looks at all its 'rows': prepares the next answer, and records its result. */
extern void flash_progress_ask(FlashProgress *progress, FlashGoal goal, size_t rows,
							   FlashTopK *found);
extern void flash_progress_note(FlashProgress *progress, const FlashTopK *found);

/* Takes an answer to be complete up to its last row, as flash.probes asks. */
extern void flash_progress_trust(FlashProgress *progress, const FlashTopK *found);

#endif /* FLASH_STRUCTURE_PROGRESS_H */
