/*
 * route.h
 *	  Chooses the cells that each seeker of a join visits in a round.
 */
#ifndef FLASH_ROUTE_H
#define FLASH_ROUTE_H

#include "core/tiling.h"

typedef struct FlashRouting
{
	const FlashTiling *tiling;
	uint32_t rounds;
	uint32_t round;
	size_t words;		/* for each cell */
	uint32_t *visitors; /* cell by cell, a bit for each seeker */
	FlashRoute *routes;
	char *spaces; /* one for each thread */
} FlashRouting;

/* The arrays come from flash_alloc(). */
extern FlashRouting flash_routing_begin(const FlashTiling *tiling, int threads);
extern void flash_routing_free(FlashRouting *routing);

/* Sets the visitors of the next round from the seekers' limits, or returns false after the last. */
extern bool flash_route(FlashRouting *routing, int threads);

#endif /* FLASH_ROUTE_H */
