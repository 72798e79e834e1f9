/*
 * spool.h
 *	  Keeps the result rows of a graph or a batch in 16 bytes each, until the executor reads them.
 *
 * It can hold a row only if the query's name and the neighbour's key are passed by value and are
 * not NULL.  What exceeds work_mem goes to a temporary file.
 */
#ifndef FLASH_FUNCTIONS_SPOOL_H
#define FLASH_FUNCTIONS_SPOOL_H

#include "executor/tuptable.h"

typedef struct FlashSpool FlashSpool;

/* Allocates the spool in the current memory context. */
extern FlashSpool *flash_spool_begin(void);
extern void flash_spool_end(FlashSpool *spool);

extern void flash_spool_put(FlashSpool *spool, Datum name, Datum key, double distance, int32 rank);

/* Ends the writing, and goes back to the first row. */
extern void flash_spool_rewind(FlashSpool *spool);

/* Sets the three or four values of the next row, or returns false if there is none. */
extern bool flash_spool_get(FlashSpool *spool, Datum *values, int columns);

#endif /* FLASH_FUNCTIONS_SPOOL_H */
