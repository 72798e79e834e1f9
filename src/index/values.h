/*
 * values.h
 *	  The indexed values of a roster's rows, from the heap, and their exact distances.
 */
#ifndef FLASH_VALUES_H
#define FLASH_VALUES_H

#include "index/roster.h"

typedef struct FlashValues FlashValues;

/*
 * Values that had to be computed or detoasted are cached, up to 'memory' bytes; with 'recur', all
 * are.  Holds a buffer pin until flash_values_end().
 */
extern FlashValues *flash_values_begin(const FlashRoster *roster, FlashMetric metric, size_t memory,
									   bool recur);
extern void flash_values_end(FlashValues *values);

/* The detoasted value, or 0 for NULL.  It lasts until the next call of a function in this file. */
extern Datum flash_row_value(FlashValues *values, uint32 row);

/* Sets what rows are measured from: a value that stays where it is, or a row that is not NULL. */
extern void flash_aim_at_value(FlashValues *values, Datum query);
extern void flash_aim_at_row(FlashValues *values, uint32 row);

/* The operator's own distance to a row that is not NULL. */
extern double flash_measure_row(FlashValues *values, uint32 row);

/* The same.  Also says whether every other value is as far from that row as from the aim. */
extern double flash_compare_row(FlashValues *values, uint32 row, bool *alike);

#endif /* FLASH_VALUES_H */
