/*
 * ivf_probe.h
 *	  Chooses the rows that a scan visits: all, or those of the cells that may hold a neighbour.
 */
#ifndef FLASH_IVF_IVF_PROBE_H
#define FLASH_IVF_IVF_PROBE_H

#include "core/search/request.h"

/* What is kept from one scan of a segment to the next. */
typedef struct FlashTour
{
	FlashRequest request;
	FlashLookup lookup;
	float *lags;	 /* of each cell, if there are several; see calibrate.h */
	float top;		 /* the nearest cell's cosine */
	float lag_error; /* by how much a cell's cosine is seldom off */
	float stray_factor;
	FlashVisit *visits;
	uint32_t room;

	/* About the last tour.  The cells are those that its final limit did not rule out. */
	bool on_device;
	uint32_t cells;
	size_t rows;
} FlashTour;

/* The arrays come from flash_alloc().  The tour must stay where it is. */
extern void flash_tour_init(FlashTour *tour, const FlashSegment *segment, const FlashQuery *query,
							const FlashSieve *sieve);

/* Sets the request to visit every row. */
extern void flash_tour_all(FlashTour *tour);

/* Offers 'best' the rows that belong in it, at the query's recall. */
extern void flash_tour(FlashTour *tour, const FlashResources *resources, FlashBest *best);

/* Offers it those of the nearest so many cells. */
extern void flash_tour_cells(FlashTour *tour, uint32_t count, const FlashResources *resources,
							 FlashBest *best);

#endif /* FLASH_IVF_IVF_PROBE_H */
