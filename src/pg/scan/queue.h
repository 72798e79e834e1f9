/*
 * queue.h
 *	  The rows that a search has measured and not yet returned, nearest first.
 *
 * NaN comes last, and equal distances go by TID.  The rows that do not fit the queue's memory are
 * kept in temporary files.
 */
#ifndef FLASH_SCAN_QUEUE_H
#define FLASH_SCAN_QUEUE_H

#include "storage/itemptr.h"

/* A visible row, by the TID that is indexed, with its exact distance. */
typedef struct FlashMeasured
{
	double distance;
	ItemPointerData tid;
} FlashMeasured;

typedef struct FlashQueue FlashQueue;

/* It takes at most about 'memory' bytes.  All calls must be made in the same memory context. */
extern FlashQueue *flash_queue_create(size_t memory);

/* Closes the temporary files. */
extern void flash_queue_end(FlashQueue *queue);

extern void flash_queue_add(FlashQueue *queue, FlashMeasured row);

/* Gives the distance of the first row.  Returns false if the queue is empty. */
extern bool flash_queue_peek(const FlashQueue *queue, double *distance);

/* Removes the first row, which must exist. */
extern FlashMeasured flash_queue_take(FlashQueue *queue);

#endif /* FLASH_SCAN_QUEUE_H */
