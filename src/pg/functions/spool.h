/*
 * spool.h
 *	  Keeps the rows of a graph or a batch in 16 bytes each, until the executor asks for them.
 *
 * It serves where both names in a row are passed by value and not NULL.  What exceeds work_mem goes
 * to a temporary file.
 */
#ifndef FLASH_FUNCTIONS_SPOOL_H
#define FLASH_FUNCTIONS_SPOOL_H

#include "executor/tuptable.h"

#define FLASH_SPOOL_COLUMNS 4

typedef struct FlashSpool FlashSpool;

/* In the current memory context. */
extern FlashSpool *flash_spool_begin(void);
extern void flash_spool_end(FlashSpool *spool);

extern void flash_spool_put(FlashSpool *spool, Datum name, Datum key, double distance, int32 rank);

/* Ends the putting, and goes to the first row. */
extern void flash_spool_rewind(FlashSpool *spool);

/* Sets the values of the next row, or returns false if there is none. */
extern bool flash_spool_get(FlashSpool *spool, Datum *values);

#endif /* FLASH_FUNCTIONS_SPOOL_H */
