/*
 * nearest.h
 *	  The k nearest rows of a corpus, for each of many questions.
 */
#ifndef FLASH_JOIN_NEAREST_H
#define FLASH_JOIN_NEAREST_H

#include "pg/join/block_join.h"

typedef struct FlashNeighbour
{
	double distance;
	uint32 row;
} FlashNeighbour;

/* Takes a question's neighbours, nearest first.  None is at a distance of NaN. */
typedef void (*FlashNeighbourSink)(void *argument, const FlashBatchQuery *query,
								   const FlashNeighbour *neighbours, uint32 count);

/* Questions reach the sink in the order of the supply. */
extern void flash_find_nearest(FlashJoinInput *input, FlashQueryStream *stream,
							   FlashNeighbourSink sink, void *argument);

#endif /* FLASH_JOIN_NEAREST_H */
