/*
 * measure.h
 *	  The exact distances of many rows at once, on all threads.
 */
#ifndef FLASH_MEASURE_H
#define FLASH_MEASURE_H

#include "core/tags.h"
#include "index/corpus.h"

/*
 * Each tag asks for distances[number]: that from the row 'key', which has a value, to aims[detail].
 * The tags are reordered.  Presumed rows are confirmed, and those that are not visible get nothing.
 */
extern void flash_measure(FlashCorpus *corpus, const FlashExact *aims, FlashTag *tags, size_t count,
						  double *distances);

#endif /* FLASH_MEASURE_H */
