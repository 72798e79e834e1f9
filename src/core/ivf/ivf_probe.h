/*
 * ivf_probe.h
 *	  Chooses the rows that a scan visits: all, or those of the cells that may hold a neighbour.
 */
#ifndef FLASH_IVF_IVF_PROBE_H
#define FLASH_IVF_IVF_PROBE_H

#include "core/ivf/pruning.h"
#include "core/structure/request.h"

/* What is kept from one scan of a segment to the next. */
typedef struct FlashIvfProbe
{
	FlashRequest request;
	FlashFastscan fastscan;
	float *margins;	 /* of each cell, if there are several; see calibrate.h */
	float top;		 /* the nearest cell's cosine */
	float lag_error; /* by how much a cell's cosine is seldom off */
	float ratio_factor;
	FlashPruningRule rule;
	FlashVisit *visits;
	uint32_t room;

	/* About the last tour.  The cells are those that its final limit did not rule out. */
	bool on_device;
	uint32_t cells;
	size_t rows;
} FlashIvfProbe;

/* The arrays come from flash_alloc().  The tour must stay where it is. */
extern void flash_ivf_probe_init(FlashIvfProbe *ivf_probe, const FlashSegment *segment,
								 const FlashQuery *query, const FlashAllowedRows *allowed);

/* Sets the request to visit every row. */
extern void flash_ivf_probe_all(FlashIvfProbe *ivf_probe);

/* Offers 'best' the rows that belong in it, at the query's recall. */
extern void flash_ivf_probe(FlashIvfProbe *ivf_probe, const FlashResources *resources,
							FlashTopK *best);

/* Offers it those of the nearest so many cells. */
extern void flash_ivf_probe_cells(FlashIvfProbe *ivf_probe, uint32_t count,
								  const FlashResources *resources, FlashTopK *best);

#endif /* FLASH_IVF_IVF_PROBE_H */
