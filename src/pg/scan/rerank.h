/*
 * rerank.h
 *	  A row's exact distance, from the heap and by the operator's own function.
 */
#ifndef FLASH_SCAN_RERANK_H
#define FLASH_SCAN_RERANK_H

#include "access/relscan.h"
#include "nodes/execnodes.h"

typedef struct FlashReranker FlashReranker;

/* Holds a buffer pin from its first use until flash_rerank_end(). */
extern FlashReranker *flash_rerank_begin(IndexScanDesc scan);
extern void flash_rerank_end(FlashReranker *reranker);

/* Sets what rows are measured by and from.  The query must stay where it is while they are. */
extern void flash_rerank_aim(FlashReranker *reranker, Oid function, Datum query);

/* Returns false if the scan's snapshot sees no version of the row. */
extern bool flash_rerank(FlashReranker *reranker, ItemPointerData tid, double *distance);

#endif /* FLASH_SCAN_RERANK_H */
