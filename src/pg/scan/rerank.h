/*
 * rerank.h
 *	  The exact distance between a candidate row and a query, as the SQL operator computes it.
 *
 * Scans and whole-table functions both get their distances here, unless features give the same.  A
 * scan calls the operator's function.  A whole-table function computes distances on threads, which
 * cannot call PostgreSQL.  So it first converts values to FlashExact, for which the core gives the
 * same result bit for bit, or a more precise one if the operator sums in single precision.  If a
 * type has no such form, a FlashExact has the datum in 'keys', and the operator is called anyway.
 */
#ifndef FLASH_SCAN_RERANK_H
#define FLASH_SCAN_RERANK_H

#include "fmgr.h"

#include "pg/types/column.h"

typedef struct FlashReranker
{
	const FlashColumnType *type;
	Oid collation;
	FlashMetric metric;
	FmgrInfo function;
	MemoryContext scratch; /* is reset before each call of the function */
	bool needs_backend;	   /* the type has no FlashExact form; set by flash_rerank_operand() */

	/*
	 * The most features that two values may have together, if flash_measure_features() is to stand
	 * in for flash_exact_distance().
	 */
	uint32 max_final_features;
} FlashReranker;

/* It lasts as long as the current memory context. */
extern FlashReranker *flash_reranker_create(Relation index);

/* Sets the metric, and the function of its operator.  This must precede the functions below. */
extern void flash_reranker_set_metric(FlashReranker *reranker, FlashMetric metric, Oid function);

/* Calls the operator's function. */
extern double flash_rerank_datum(FlashReranker *reranker, Datum row, Datum query);

/* Converts a detoasted datum.  The result points into it, or into the current memory context. */
extern FlashExact flash_rerank_operand(FlashReranker *reranker, Datum datum);

/* The distance between two converted values.  It may run on a thread unless 'needs_backend'. */
extern double flash_rerank(FlashReranker *reranker, const FlashExact *row, const FlashExact *query);

#endif /* FLASH_SCAN_RERANK_H */
