/*
 * sparse.h
 *	  Values of the type flash_sparse.
 */
#ifndef FLASH_TYPES_SPARSE_H
#define FLASH_TYPES_SPARSE_H

#include "fmgr.h"
#include "nodes/nodes.h"

#include "core/values/entries.h"
#include "core/values/sparse.h"

/* The result points into the datum, or into a detoasted copy of it. */
extern FlashSparse flash_sparse_read(Datum datum);

/* Makes a value from entries that have passed flash_entries_finish(). */
extern Datum flash_sparse_create(const FlashEntries *entries);

/* The first index, for a constructor whose overload has the argument zero_based at this place. */
static inline int
flash_first_index_argument(FunctionCallInfo fcinfo, int number)
{
	return PG_NARGS() > number && PG_GETARG_BOOL(number) ? 0 : 1;
}

/* For an error about dimensions that differ, of which these are the greater; inside ereport(). */
extern int flash_sparse_errhint_dimensions(int64 dimensions);

/* Raises the error for a fault that is not one of syntax, or saves it in a soft error's context. */
extern void flash_sparse_report(const FlashEntries *entries, Node *context);

/* The detail for a fault of syntax, to be called inside ereport(). */
extern int flash_sparse_errdetail(const FlashEntries *entries);

#endif /* FLASH_TYPES_SPARSE_H */
