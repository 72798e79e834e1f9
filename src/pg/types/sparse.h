/*
 * sparse.h
 *	  Values of the type flash_sparse.
 */
#ifndef FLASH_TYPES_SPARSE_H
#define FLASH_TYPES_SPARSE_H

#include "nodes/nodes.h"

#include "core/values/entries.h"
#include "core/values/sparse.h"

/* The result points into the datum, or into a detoasted copy of it. */
extern FlashSparse flash_sparse_read(Datum datum);

/* Makes a value from entries that have passed flash_entries_finish(). */
extern Datum flash_sparse_create(const FlashEntries *entries);

/* Raises the error for a fault that is not one of syntax, or saves it in a soft error's context. */
extern void flash_sparse_report(const FlashEntries *entries, Node *context);

/* The detail for a fault of syntax, to be called inside ereport(). */
extern int flash_sparse_errdetail(const FlashEntries *entries);

#endif /* FLASH_TYPES_SPARSE_H */
