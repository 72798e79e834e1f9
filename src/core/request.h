/*
 * request.h
 *	  The work that may be done on a device instead of the CPU.
 *
 * Requests keep no state from one to the next, so the CPU can take over from a device at any time.
 */
#ifndef FLASH_REQUEST_H
#define FLASH_REQUEST_H

#include "core/best.h"
#include "core/fill.h"
#include "core/lookup.h"
#include "core/select.h"

/*
 * Asks a segment for its best rows, by one of two routes:
 *
 *	  probes > 0	probe, gather, select, refine
 *	  probes = 0	scan, refine
 */
typedef struct FlashRequest
{
	const FlashSegment *segment;
	const FlashQuery *query;

	uint32_t probes;	  /* in each table */
	const uint32_t *keys; /* of those probes, table by table */
	uint32_t shortlist;	  /* the number of rows to select */
	FlashSelection selection;

	const FlashLookup *lookup; /* for a scan, if the segment has signatures */
} FlashRequest;

typedef struct FlashAnswer
{
	FlashBest best; /* initialised by the caller, to say how many rows it wants and how near */
	uint32_t cut;	/* every row that was gathered this many times was selected */
} FlashAnswer;

/* Each function returns false, with the result untouched, to leave the work to the CPU. */
typedef struct FlashDevice
{
	bool (*hash)(const FlashBatch *batch);
	bool (*fill)(const FlashFill *fill);
	bool (*answer)(const FlashRequest *request, FlashAnswer *answer);

	/* Whether a scan of this segment would now go to the device. */
	bool (*would_scan)(const FlashSegment *segment);
} FlashDevice;

/* What there is to work with. */
typedef struct FlashResources
{
	const FlashDevice *device; /* or NULL */
	int threads;
	size_t memory; /* bytes that a build should stay within */
} FlashResources;

extern void flash_answer(const FlashRequest *request, const FlashResources *resources,
						 FlashAnswer *answer);

#endif /* FLASH_REQUEST_H */
