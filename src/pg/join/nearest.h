/*
 * nearest.h
 *	  The k nearest rows of a join's input, for each of many queries.
 */
#ifndef FLASH_JOIN_NEAREST_H
#define FLASH_JOIN_NEAREST_H

#include "pg/join/block_join.h"

typedef struct FlashNeighbour
{
	double distance;
	uint32 row;
} FlashNeighbour;

/* Receives a query's neighbours, nearest first.  None is at a distance of NaN. */
typedef void (*FlashNeighbourSink)(void *argument, const FlashBatchQuery *query,
								   const FlashNeighbour *neighbours, uint32 count);

/* Queries reach the sink in the order of the stream. */
extern void flash_find_nearest(FlashJoinInput *input, FlashQueryStream *stream,
							   FlashNeighbourSink sink, void *argument);

#endif /* FLASH_JOIN_NEAREST_H */
