/*
 * ivf_probe.h
 *	  Chooses the cells that one query scans: those that may hold a neighbour, at its recall.
 *
 * A segment without learned cells is scanned whole.
 */
#ifndef FLASH_IVF_IVF_PROBE_H
#define FLASH_IVF_IVF_PROBE_H

#include "core/ivf/pruning.h"
#include "core/structure/request.h"

/* One query's state for a segment, which is kept from one scan to the next. */
typedef struct FlashIvfProbe
{
	FlashRequest request;
	FlashFastscan fastscan;
	FlashShortQuery short_query;
	float *margins;		/* of each cell, or NULL without learned cells; see pruning.h */
	float top;			/* the nearest cell's cosine */
	float margin_error; /* an error that a cell's cosine seldom exceeds */
	float ratio_factor;
	FlashPruningRule rule;
	FlashVisit *visits;
	uint32_t room;

	/* What the last scan did.  It counts the cells that its final limit did not rule out. */
	bool on_device;
	uint32_t cells;
	size_t rows;
} FlashIvfProbe;

/* The arrays come from flash_alloc().  The struct must not be moved.  'allowed' may be NULL. */
extern void flash_ivf_probe_init(FlashIvfProbe *ivf_probe, const FlashSegment *segment,
								 const FlashQuery *query, const FlashAllowedRows *allowed);

/* Has later scans read the short codes, if those help to find the rows within this limit. */
extern void flash_ivf_probe_shorten(FlashIvfProbe *ivf_probe, float limit);

/* Sets the request to visit every row. */
extern void flash_ivf_probe_all(FlashIvfProbe *ivf_probe);

/* Offers 'best' the rows that belong in it, at the query's recall. */
extern void flash_ivf_probe(FlashIvfProbe *ivf_probe, const FlashResources *resources,
							FlashTopK *best);

/* Offers it the rows of the 'count' nearest cells instead. */
extern void flash_ivf_probe_nearest(FlashIvfProbe *ivf_probe, uint32_t count,
									const FlashResources *resources, FlashTopK *best);

#endif /* FLASH_IVF_IVF_PROBE_H */
